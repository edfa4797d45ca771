"""Formats specs where they lie."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.project import SpecError
from touchstone_lang.semantics.files import MOST_READ, read_spec
from touchstone_lang.syntax.formatter import format_file
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

_NOT_SEARCHED = ("node_modules", "site-packages")


class Tidied(NamedTuple):
    before: str
    after: str

    @property
    def changed(self) -> bool:
        return self.before != self.after


def specs_under(paths: list[Path]) -> list[Path]:
    """The files themselves, and the specs in the folders, leaving out hidden and installed ones."""
    found = (spec for path in paths for spec in (_search(path) if path.is_dir() else [path]))
    if specs := list({os.path.realpath(spec): spec for spec in found}.values()):
        return specs
    raise UserError(
        f"there is no .tstone file in {', '.join(f'`{path}`' for path in paths)}", "name a spec or its folder"
    )


def _tidy(name: str, text: str) -> Tidied:
    """A text with Windows line endings keeps them. Raises `SpecError` for one that does not parse."""
    source = Source.of(name, text)
    file, diagnostics = parse(source)
    if diagnostics:
        raise SpecError(diagnostics)
    formatted = format_file(file, source.text)
    return Tidied(text, formatted.replace("\n", "\r\n") if "\r\n" in text else formatted)


def tidy_stream(stream: BinaryIO) -> Tidied:
    try:
        saved = stream.read(MOST_READ)
        return _tidy("<stdin>", saved.decode("utf-8-sig", "strict" if len(saved) < MOST_READ else "replace"))
    except UnicodeDecodeError:
        raise UserError("standard input is not UTF-8 text", "save it as UTF-8") from None


def tidy_file(path: Path, *, write: bool) -> Tidied:
    text = read_spec(path)
    if path.suffix.lower() != ".tstone":
        raise UserError(f"{path} is not a spec", "a spec's name ends in .tstone")
    tidied = _tidy(str(path), text)
    if write and tidied.changed:
        _replace(path, tidied.after)
    return tidied


def _search(folder: Path) -> Iterator[Path]:
    for parent, folders, files in folder.walk():
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_SEARCHED)
        yield from (parent / name for name in sorted(files) if name.endswith(".tstone") and not name.startswith("."))


def _replace(path: Path, text: str) -> None:
    """In one step, so that a full disk or a crash leaves the old text. A link stays a link."""
    target = path.resolve()
    scratch = target.with_name(f".{target.name}.{os.getpid()}")
    if not os.access(target, os.W_OK):
        raise UserError(f"cannot write {path}: it is read-only", "make it writable, or use `--check`")
    try:
        scratch.write_bytes(text.encode())
        shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}", "check that you may write there") from None
    finally:
        scratch.unlink(missing_ok=True)
