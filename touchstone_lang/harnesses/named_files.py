"""The paths and variables that stand in a source or a settings file. A program or a C library reads them unheard."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from touchstone_lang.harnesses.file_access import OF_THE_MACHINE
from touchstone_lang.harnesses.spelled_paths import Spelled, spelled_paths

_CODE = {".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".go", ".sql", ".sh"}
_SETTINGS = {".json", ".yaml", ".yml", ".toml", ".ini", ".cfg"}
_QUOTES_NEEDLESS = {".sh", ".yaml", ".yml", ".ini", ".cfg"}
_LARGEST_CODE, _LARGEST_SETTINGS = 1_000_000, 20_000  # bytes; past that it is a bundle, or data

# A string, with what would make it a subscript, a comparison or a map's key, also in `get`.
_STRING = re.compile(r"""([\w)\]]\[|[=!]= ?|\.get\()?(["'`])((?:(?!\2).){0,500}+)\2(:)?""")
_WORD = re.compile(r"[\w./-]+")
_PATTERN = re.compile(r"[^/]*[*?{%$].*")
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*+\)|.+)", re.MULTILINE)
_VARIABLE = re.compile(r"""\b(?:environ\[|environ\.get\(|getenv\()\s*["'](\w+)|["']([A-Z][A-Z0-9]*_[A-Z0-9_]+)["']""")
_START_OF_NAMES = re.compile(r"""["']([A-Z][A-Z0-9_]*_)["']""")
_SETTINGS_CLASS = re.compile(r"^class \w+\([\w.]*BaseSettings\b.*\n((?:[ \t].*\n?|\n)*+)", re.MULTILINE)
_PREFIX = re.compile(r"""env_prefix["']?\s*[=:]\s*["'](\w*)""")
_LOADS_DOTENV = re.compile(r"dotenv|env_file|decouple|environs|(?<!\w)\.env\b")
_RUN_AS_MAIN = re.compile(r" -m +([\w.]+)")
_FIELD = re.compile(r"^[ \t]+([A-Za-z]\w*): *\S", re.MULTILINE)


class Source:
    """Any other kind of file names nothing."""

    def __init__(self, path: Path, *, or_settings: bool) -> None:
        self._suffix, self._text = path.suffix, ""
        if path.suffix in _CODE or (or_settings and path.suffix in _SETTINGS):
            with suppress(OSError):
                if path.stat().st_size <= (_LARGEST_CODE if path.suffix in _CODE else _LARGEST_SETTINGS):
                    self._text = path.read_text(errors="replace")

    def paths(self) -> set[str]:
        """Whole strings, the words with a dot or a slash in longer ones, and modules. Of a pattern, its folder."""
        texts = [text for before, _, text, is_key in _STRING.findall(self._text) if not before and not is_key]
        words = _WORD.findall(self._text if self._suffix in _QUOTES_NEEDLESS else " ".join(texts))
        names = {*(_PATTERN.sub("", text) for text in texts), *(word for word in words if "." in word or "/" in word)}
        names |= {name.lstrip("/") for name in names}  # what follows `{ROOT}`
        if self._suffix == ".py":
            names.update(self.module_files())
        elif self._suffix == ".sh":
            names.update(module_files(f"{name}.__main__" for name in _RUN_AS_MAIN.findall(self._text)))
        elif self._suffix in _CODE:  # JavaScript leaves a module's ending out
            names |= {os.path.splitext(name)[0] + self._suffix for name in names if name.startswith(".")}  # noqa: PTH122
        return {name for name in names if name.strip("./") and "\0" not in name}

    def module_files(self) -> set[str]:
        """Where what it imports would lie."""
        return {*module_files(self._modules())} if self._suffix == ".py" else set()

    def extends_import_path(self) -> bool:
        return self._suffix == ".py" and ("sys.path" in self._text or "addsitedir" in self._text)

    def words(self) -> set[str]:
        return {*re.findall(r"\w+", self._text)}

    def loads_dotenv(self) -> bool:
        return _LOADS_DOTENV.search(self._text) is not None

    def replaces_python_path(self) -> bool:
        return self._suffix == ".sh" and "PYTHONPATH=" in self._text and not re.search(r"\$\{?PYTHONPATH", self._text)

    def reads_dotenv_alone(self) -> bool:
        return "dotenv_values" in self._text and "environ" not in self._text and "getenv" not in self._text

    def spelled(self, file: str) -> set[Spelled]:
        """For copying, where `paths` would take too much of Python code. `file` is its own path."""
        return (
            spelled_paths(self._text, file)
            if self._suffix == ".py"
            else {Spelled(each, is_string=True) for each in self.paths()}
        )

    def variables(self) -> set[str]:
        found = _VARIABLE.findall(self._text) if self._suffix == ".py" else ()
        return {*(read or named for read, named in found), *self._settings_fields()} - OF_THE_MACHINE

    def variable_patterns(self) -> set[str]:
        """Code that goes through the environment picks variables by the start of their names."""
        return {f"{start}*" for start in _START_OF_NAMES.findall(self._text)} if "environ" in self._text else set()

    def _settings_fields(self) -> Iterator[str]:
        """pydantic-settings goes through all variables, and takes those named after a class's fields."""
        for body in _SETTINGS_CLASS.findall(self._text) if self._suffix == ".py" else ():
            prefix = next(iter(_PREFIX.findall(body)), "")
            yield from (f"{prefix}{field}".upper() for field in _FIELD.findall(body))

    def _modules(self) -> Iterator[str]:
        for package, names in _IMPORT.findall(self._text):
            yield from (f"{package}.{name}" for name in _WORD.findall(names))


def is_code(path: str) -> bool:
    return os.path.splitext(path)[1] in _CODE  # noqa: PTH122


def module_files(modules: Iterable[str]) -> Iterator[str]:
    """Where each module, and each package above it, would lie under a folder that Python imports from."""
    for module in modules:
        parts = [part for part in module.split(".") if part]
        for path in ("/".join(parts[: n + 1]) for n in range(len(parts))):
            for top in ("", "src/"):
                yield from (f"{top}{path}.py", f"{top}{path}/__init__.py")
