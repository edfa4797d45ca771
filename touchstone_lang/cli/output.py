"""Where commands write: results on standard output, everything else on standard error."""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from touchstone_lang.errors import UserError
from touchstone_lang.syntax.diagnostic import Diagnostic

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_WIDTH_OF_A_LOG = 2000  # a log's reader wraps lines, so they are left whole


def console(stderr: bool = False) -> "Console":
    """Users' text is never read as markup. Away from a terminal the output is plain."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _WIDTH_OF_A_LOG
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def show(renderable: "RenderableType") -> None:
    out = console()
    if out.is_terminal:
        out.print(renderable)
    else:
        print("\n".join(line.rstrip() for line in _plain_lines(renderable, out)), flush=True)


def _plain_lines(renderable: "RenderableType", out: "Console") -> Iterator[str]:
    """Text that is only indented needs none of Rich's layout, which would be most of the work of a long listing."""
    from rich.console import Group
    from rich.padding import Padding
    from rich.text import Text

    if isinstance(renderable, Group):
        yield from (line for part in renderable.renderables for line in _plain_lines(part, out))
    elif isinstance(renderable, Padding) and not (renderable.top or renderable.bottom):
        yield from (" " * renderable.left + line for line in _plain_lines(renderable.renderable, out))
    elif isinstance(renderable, Text) and renderable.end == "\n":
        yield from renderable.plain.expandtabs().split("\n")
    else:
        with out.capture() as captured:
            out.print(renderable)
        yield from captured.get().splitlines()


def print_json(document: dict[str, Any], indent: int | None = 2) -> None:
    print(json.dumps(document, indent=indent, allow_nan=False), flush=True)


def print_diagnostics(diagnostics: Sequence[Diagnostic]) -> None:
    if diagnostics:
        from touchstone_lang.report.diagnostics import render

        console(stderr=True).print(render(diagnostics), soft_wrap=True)


def error_document(error: UserError) -> dict[str, Any]:
    from touchstone_lang.report.diagnostics import fields
    from touchstone_lang.scrub import scrub_secrets

    diagnostics = [fields(each) for each in getattr(error, "diagnostics", ())]
    return {"format": 1, "error": scrub_secrets(error.message), "hint": error.hint, "diagnostics": diagnostics}


def print_error(error: UserError, as_json: bool = False) -> None:
    from rich.text import Text

    from touchstone_lang.report.wording import printable
    from touchstone_lang.scrub import scrub_secrets

    if diagnostics := getattr(error, "diagnostics", None):
        print_diagnostics(diagnostics)
    else:
        text = Text.assemble(("error: ", "bold red"), printable(scrub_secrets(error.message)))
        if error.hint:
            text += Text.assemble(("\nhint: ", "bold"), printable(scrub_secrets(error.hint)))
        console(stderr=True).print(text, soft_wrap=True)
    if as_json:
        print_json(error_document(error))
