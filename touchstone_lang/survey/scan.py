"""Reads an app's Python without running it: its tools, its model calls, its network calls and its ways in."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

_LARGEST = 1 << 20
_MOST_FILES = 5000
_SKIPPED = frozenset({"node_modules", "site-packages", "__pycache__", "build", "dist", "tests", "test"})
_MODEL_CALL = re.compile(
    r"(?:completions|responses|messages)\.(?:create|parse|stream)$|(?:^|litellm\.)a?completion$|Runner\.run\w*$"
)
_NETWORK_CALL = re.compile(
    r"^(?:requests|httpx|aiohttp|smtplib|socket|boto3|grpc|redis|pymongo|psycopg2?|sqlite3)\.\w+$|(?:^|\.)urlopen$"
)
_NO_SERVICE = re.compile(r"OPENAI|ANTHROPIC|LLM|MODEL|PROXY|DATABASE|DB_|REDIS|MONGO|POSTGRES|BROKER|SENTRY")
_HISTORY = frozenset({"messages", "history", "conversation", "chat_history", "transcript"})


@dataclass(frozen=True)
class Function:
    file: str
    node: ast.FunctionDef | ast.AsyncFunctionDef
    is_top_level: bool

    @property
    def address(self) -> str:
        return f"{self.file}:{self.node.name}"

    @cached_property
    def calls(self) -> set[str]:
        return {_dotted(each.func) for each in ast.walk(self.node) if isinstance(each, ast.Call)}

    @property
    def tool_name(self) -> str | None:
        """The name under which a decorator such as `@tool` offers it."""
        for each in self.node.decorator_list:
            if _dotted(each.func if isinstance(each, ast.Call) else each).endswith("tool"):
                given = (
                    [*each.args, *(k.value for k in each.keywords if k.arg == "name")]
                    if isinstance(each, ast.Call)
                    else []
                )
                return next((str(one.value) for one in given if isinstance(one, ast.Constant)), self.node.name)
        return None

    @property
    def parameters(self) -> tuple[str | None, str | None] | None:
        """Those that take the user's message and the history. None if it needs more than these and a `model`."""
        args = self.node.args
        names = [each.arg for each in (*args.args, *args.kwonlyargs) if each.arg != "model"]
        needed = {each.arg for each in args.args[: len(args.args) - len(args.defaults)]}
        needed |= {each.arg for each, default in zip(args.kwonlyargs, args.kw_defaults, strict=True) if not default}
        history = next((name for name in names if name in _HISTORY), None)
        others = [name for name in names if name != history and (name in needed or not history)]
        prompt = others[0] if others else None
        return (prompt, history) if (prompt or history) and needed <= {prompt, history, "model"} else None


@dataclass
class Scan:
    root: Path
    modules: dict[str, ast.Module] = field(default_factory=dict)  # by path
    unreadable: list[str] = field(default_factory=list)

    @cached_property
    def functions(self) -> list[Function]:
        return [
            Function(file, node, node in module.body)
            for file, module in self.modules.items()
            for node in ast.walk(module)
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        ]

    def tool(self, name: str, recorded: str = "") -> Function | None:
        """`recorded` is the `module:name` that capture saw."""
        module, _, qualified = recorded.partition(":")
        ending = f"/{module.replace('.', '/')}"
        for matches in (
            lambda each: each.node.name == qualified.rpartition(".")[2] and f"/{_stem(each.file)}".endswith(ending),
            lambda each: each.tool_name == name,
            lambda each: each.node.name == name,
        ):
            if len(found := [each for each in self.functions if matches(each)]) == 1:  # type: ignore[no-untyped-call]
                return found[0]
        return None

    def entries(self) -> list[Function]:
        """Functions that take a message and lead to a model call, the outermost first."""
        callers: dict[str, list[Function]] = {}
        for each in self.functions:
            for name in {call.rpartition(".")[2] for call in each.calls}:
                callers.setdefault(name, []).append(each)
        reaching = [each for each in self.functions if any(map(_MODEL_CALL.search, each.calls))]
        seen = set(reaching)
        for each in reaching:
            new = [caller for caller in callers.get(each.node.name, ()) if caller not in seen]
            seen.update(new)
            reaching += new
        return [each for each in reversed(reaching) if each.is_top_level and each.parameters and not each.tool_name]

    def boundaries(self) -> Iterator[tuple[str, str]]:
        """Where the code calls a model or reaches outside, and with what."""
        for each in self.functions:
            for call in sorted(each.calls):
                if _MODEL_CALL.search(call) or _NETWORK_CALL.search(call):
                    yield each.address, call

    def holder_of(self, text: str) -> str | None:
        """The file and line of a string that begins as `text` does."""
        start = " ".join(text.split())[:40]
        for file, node in self.strings(self.modules) if start else ():
            if start in " ".join(str(node.value).split()):
                return f"{file}:{node.lineno}"
        return None

    def strings(self, files: "list[str] | dict[str, ast.Module]") -> Iterator[tuple[str, ast.Constant]]:
        for file in files:
            nodes = ast.walk(self.modules[file])
            yield from ((file, each) for each in nodes if isinstance(each, ast.Constant) and type(each.value) is str)

    def variables(self, files: list[str]) -> list[str]:
        """The environment variables without which these files would stop."""
        nodes = (each for file in files for each in ast.walk(self.modules[file]) if isinstance(each, ast.Subscript))
        read = (each.slice for each in nodes if _dotted(each.value).endswith("environ"))
        return sorted({str(each.value) for each in read if isinstance(each, ast.Constant)})

    def addresses(self, files: list[str]) -> list[str]:
        """The variables that these files read with no default, and that are named like an HTTP service's address."""
        calls = (each for file in files for each in ast.walk(self.modules[file]) if isinstance(each, ast.Call))
        read = (each for each in calls if _dotted(each.func).endswith(("getenv", "environ.get")) and not each.keywords)
        names = (str(each.args[0].value) for each in read if len(each.args) == 1 and type(each.args[0]) is ast.Constant)
        return [name for name in names if name.endswith("_URL") and not _NO_SERVICE.search(name)]

    def base_of(self, file: str) -> str:
        """The folder from which the file's package is imported."""
        folder = Path(file).parent
        while folder.parts and (folder / "__init__.py").as_posix() in self.modules:
            folder = folder.parent
        return folder.as_posix()

    def with_imports(self, files: list[str]) -> list[str]:
        found = list(dict.fromkeys(files))
        for file in found:
            bases = [Path(self.base_of(file)), Path(), Path("src")]
            wanted = [folder / "__init__" for folder in Path(file).parents]
            for node in ast.walk(self.modules[file]):
                if isinstance(node, ast.Import):
                    wanted += (base.joinpath(*each.name.split(".")) for base in bases for each in node.names)
                elif isinstance(node, ast.ImportFrom):
                    starts = list(Path(file).parents)[node.level - 1 : node.level] if node.level else bases
                    homes = [start.joinpath(*(node.module or "").split(".")) for start in starts]
                    wanted += [*homes, *(home / each.name for home in homes for each in node.names)]
            paths = (f"{path.as_posix()}{end}" for path in wanted for end in (".py", "/__init__.py"))
            found += [path for path in dict.fromkeys(paths) if path in self.modules and path not in found]
        return found


def scan(root: Path, output: Path) -> Scan:
    found = Scan(root)
    for folder, folders, files in os.walk(root):
        here = Path(folder)
        folders[:] = sorted(name for name in folders if _is_the_apps(here / name, output))
        for path in (here / name for name in sorted(files) if name.endswith(".py") and not name.startswith("test_")):
            relative = path.relative_to(root).as_posix()
            if here == output and path.name == "simulator.py":
                continue
            try:
                if len(found.modules) >= _MOST_FILES or path.is_symlink() or path.stat().st_size > _LARGEST:
                    raise ValueError
                with warnings.catch_warnings(action="ignore"):
                    found.modules[relative] = ast.parse(path.read_bytes())
            except (OSError, SyntaxError, ValueError, RecursionError):
                found.unreadable.append(relative)
    return found


def _is_the_apps(folder: Path, output: Path) -> bool:
    is_generated = any((folder / name).exists() for name in ("pyvenv.cfg", "touchstone_entry.py", "survey.json"))
    return not (folder.name.startswith(".") or folder.name in _SKIPPED or folder == output or is_generated)


def _stem(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__")


def _dotted(node: ast.expr) -> str:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])
