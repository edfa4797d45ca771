"""Chooses a report's format by its file's suffix, and writes the file whole or not at all."""

import contextlib
import importlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from touchstone_lang.errors import UserError

if TYPE_CHECKING:
    from touchstone_lang.decide.decision import Decision
    from touchstone_lang.results.run import Run

# Each module has `render(run, decision)`, which yields the file's text, and `MARK`, which stands near the start of that
# text and tells an earlier report from a file that must not be replaced.
_MODULES = {".html": "html.page", ".htm": "html.page", ".md": "markdown", ".xml": "junit", ".csv": "spreadsheet"}
_START = 1000
_FOR_PEOPLE = (".html", ".htm", ".md")  # their `render` also takes `notices`


def check(path: Path) -> None:
    """Raises `UserError` for anything that would stop `write`, so that it is known before a call is paid for."""
    if path.suffix.lower() not in _MODULES:
        raise UserError(
            f"cannot tell a report format from the name `{path}`",
            "end it in .html, .md (for a pull request), .xml (JUnit) or .csv",
        )
    with _scratch(path):
        if path.exists() and not path.is_file():
            raise UserError(f"cannot write {path}: it is not a file", "name a file, such as report.html")
        if path.exists():
            with path.open(encoding="utf-8", errors="replace") as file:
                start = file.read(_START)
            if start and importlib.import_module(_module(path)).MARK not in start:
                raise UserError(f"{path} exists and is not a report", "choose another name, or delete that file")


def write(path: Path, run: "Run", decision: "Decision", notices: Sequence[str] = ()) -> None:
    """`notices` open a report that is for people to read."""
    check(path)
    given = (run, decision, notices) if path.suffix.lower() in _FOR_PEOPLE else (run, decision)
    with _scratch(path) as file:
        file.writelines(importlib.import_module(_module(path)).render(*given))
        file.close()
        Path(file.name).replace(path.resolve())


def _module(path: Path) -> str:
    return f"{__package__}.{_MODULES[path.suffix.lower()]}"


@contextlib.contextmanager
def _scratch(path: Path) -> Iterator[TextIO]:
    """A new file beside `path`, which is removed unless it is renamed."""
    scratch = path.resolve().parent / f".touchstone-{os.urandom(4).hex()}.writing"
    try:
        scratch.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("x", encoding="utf-8", newline="") as file:
            try:
                yield file
            finally:
                scratch.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            f"cannot write {path}: {error.strerror}", "name a file in a folder that you may write to"
        ) from None
