"""The `touchstone` command. Each module of `commands/` is one command, imported only when it is called."""

import importlib
import io
import pkgutil
import signal
import sys
from pathlib import Path

import click

from touchstone_lang.errors import UserError
from touchstone_lang.garbage import as_one_command

_COMMANDS = Path(__file__).parent / "commands"
_ELSEWHERE = {"eval": "run", "view": "serve", "validate": "check", "list": "runs"}  # as other tools call them
_ALIKE = {"--model": "--candidate", "--candidate": "--only", "--case": "--only", "--tag": "--only"}


class _Commands(click.Group):
    """`commands/NAME.py` is `touchstone NAME`, and `commands/import_NAME.py` is `touchstone import NAME`."""

    prefix = ""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = [module.name for module in pkgutil.iter_modules([str(_COMMANDS)])]
        return sorted(
            {name.removeprefix(self.prefix).partition("_")[0] for name in names if name.startswith(self.prefix)}
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        if cmd_name == "import":
            group = _Commands("import", help="Bring existing work in.")
            group.prefix = "import_"
            return group
        command: click.Command = importlib.import_module(f"{__name__}.commands.{self.prefix}{cmd_name}").command
        command.name = cmd_name
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and args[0] not in self.list_commands(ctx) and not args[0].startswith("-"):
            from touchstone_lang.spelling import closest

            near = _ELSEWHERE.get(args[0]) or closest(args[0], self.list_commands(ctx))
            hint = f"did you mean `{near}`?" if near else f"the commands are {', '.join(self.list_commands(ctx))}"
            hint = f"did you mean `touchstone run {args[0]}`?" if args[0].endswith(".tstone") else hint
            raise UserError(f"there is no command `{args[0]}`", hint)
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="touchstone-lang", message="touchstone %(version)s")
def touchstone() -> None:
    """Evaluate models and agents from a typed spec.

    \b
    Start with:
      touchstone init my-evals     write a spec that runs at once
      touchstone run               run the spec in this folder
    """


def invoke(arguments: list[str]) -> int:
    """Run one command and return its exit code. A command gives its own by returning it."""
    try:
        code = touchstone.main(arguments, "touchstone", standalone_mode=False)
    except click.ClickException as error:
        error = _with_its_own_flag(error)
        error.show()
        if "--json" in arguments:
            from touchstone_lang.cli.output import error_document, print_json

            print_json(error_document(UserError(error.format_message())))
        return 2
    except (click.Abort, KeyboardInterrupt):
        return 130
    except (UserError, OSError) as error:
        from touchstone_lang.cli.output import print_error

        print_error(error if isinstance(error, UserError) else _explained(error), "--json" in arguments)
        return 2
    return code if isinstance(code, int) else 0


def _with_its_own_flag(error: click.ClickException) -> click.ClickException:
    if not isinstance(error, click.NoSuchOption) or error.ctx is None:
        return error
    alike = _ALIKE.get(error.option_name)
    has_it = any(alike in param.opts for param in error.ctx.command.params)
    return click.UsageError(f"{error.message} Did you mean {alike!r}?", error.ctx) if has_it else error


def _explained(error: OSError) -> UserError:
    if error.filename is None:
        return UserError(str(error))
    return UserError(f"cannot use {error.filename}: {error.strerror}", "check the path, and that you may write there")


def main() -> None:
    # Stop as Ctrl-C does, which keeps what has arrived and leaves no sandbox behind.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with as_one_command():
        code = invoke(sys.argv[1:])
    sys.exit(code)
