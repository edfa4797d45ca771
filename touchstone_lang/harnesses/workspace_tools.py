"""The built-in tools of a case with an environment. All that they do happens inside its box."""

import shlex
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from touchstone_lang.grading.trace import ToolKind
from touchstone_lang.harnesses import ToolError
from touchstone_lang.harnesses.toolbox import Arguments, LiveTool
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.conversation import WORKSPACE_TOOLS
from touchstone_lang.sandbox.box import Box
from touchstone_lang.sandbox.session import Completed, SandboxLost

MAX_RESULT = 30_000  # characters
_LINES = 2000
_SECONDS, _MOST_SECONDS = 120, 1800
_PATH = {"type": "string", "description": "Absolute, or relative to the working folder."}


async def _read(box: Box, path: str, offset: int, limit: int) -> str:
    lines = (await box.read(path)).decode(errors="replace").splitlines(keepends=True)
    start = int(offset) - 1
    end = start + int(limit)
    more = f"\n[{len(lines) - end} more lines; read on with offset {end + 1}]" if len(lines) > end else ""
    return "".join(lines[start:end]) + more or f"[nothing: the file has {len(lines)} lines]"


async def _write(box: Box, path: str, content: str) -> str:
    await box.write(path, content.encode(errors="replace"))
    return f"Wrote {path}"


async def _search(box: Box, pattern: str, path: str) -> str:
    command = f"grep -rnHIE --exclude-dir=.git -e {shlex.quote(pattern)} -- {shlex.quote(path)}"
    done = await box.run(command, timeout=_SECONDS)
    if done.timed_out or (done.exit_code > 1 and not done.stdout):
        raise ToolError(_printed(done))
    # The order of a folder's entries differs between trials, which would defeat the replay of stored steps.
    return "\n".join(sorted(done.stdout.splitlines(), key=lambda line: line.partition(":")[0])) or "No matches."


async def _shell(box: Box, command: str, timeout: float) -> str:
    return _printed(await box.run(command, timeout=timeout))


def _printed(done: Completed) -> str:
    ending = "[timed out]" if done.timed_out else f"[exit code {done.exit_code}]"
    return "\n".join(filter(None, (done.stdout.rstrip("\n"), done.stderr.rstrip("\n"), ending)))


_TOOLS: dict[ToolKind, tuple[Callable[..., Awaitable[str]], str, dict[str, dict[str, Any]]]] = {
    "read": (
        _read,
        "Read a text file.",
        {
            "path": _PATH,
            "offset": {"type": "integer", "minimum": 1, "default": 1, "description": "The first line."},
            "limit": {"type": "integer", "minimum": 1, "default": _LINES, "description": "The most lines."},
        },
    ),
    "write": (_write, "Create or replace a text file.", {"path": _PATH, "content": {"type": "string"}}),
    "search": (
        _search,
        "Find the lines that match a POSIX extended regular expression, in a file or under a folder.",
        {"pattern": {"type": "string"}, "path": _PATH | {"default": "."}},
    ),
    "execute": (
        _shell,
        "Run a bash command in the working folder.",
        {
            "command": {"type": "string"},
            "timeout": {
                "type": "number",
                "minimum": 1,
                "maximum": _MOST_SECONDS,
                "default": _SECONDS,
                "description": "In seconds.",
            },
        },
    ),
}


def workspace_tools(box: Box, kinds: Collection[ToolKind] | None = None) -> list[LiveTool]:
    return [_live(box, kind) for kind in _TOOLS if kinds is None or kind in kinds]


def _live(box: Box, kind: ToolKind) -> LiveTool:
    function, description, properties = _TOOLS[kind]

    async def run(args: Arguments) -> str:
        if any("\0" in value for name, value in args.items() if isinstance(value, str) and name != "content"):
            raise ToolError("an argument holds a null character")
        try:
            text = await function(box, **args)
        except SandboxLost as error:
            raise CallError(str(error)) from None
        except OSError as error:
            raise ToolError(error.strerror or str(error)) from None
        half, dropped = MAX_RESULT // 2, len(text) - MAX_RESULT
        return text if dropped <= 0 else f"{text[:half]}\n[{dropped} characters left out]\n{text[-half:]}"

    defaults = {name: each["default"] for name, each in properties.items() if "default" in each}
    required = [name for name in properties if name not in defaults]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return LiveTool(WORKSPACE_TOOLS[kind], description, schema, run, kind, defaults)
