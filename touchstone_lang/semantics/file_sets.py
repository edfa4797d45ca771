"""Folders and repositories"""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from touchstone_lang.data.folders import files_in, folder_digest
from touchstone_lang.errors import UserError
from touchstone_lang.grading.faults import Lack
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.semantics import types
from touchstone_lang.semantics.calls import Place
from touchstone_lang.semantics.files import display
from touchstone_lang.semantics.session import Session
from touchstone_lang.semantics.signatures import ALIASES, compile_time
from touchstone_lang.semantics.types import STRING, Type
from touchstone_lang.spelling import closest
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

FOLDER = ALIASES["FileSet"] = Type("folder")
FILES = types.either(FOLDER, types.list_of(FOLDER), types.map_of(STRING))


@compile_time
def dir_(place: Place, path: str, *, at: str = "") -> FileSet:
    """A folder's files, placed in the subfolder `at`. Left out are `.git`, `.env`, specs and tools' caches."""
    found = folder_set(place.scope.path(path), place.span, place.scope.session)
    return found.model_copy(update={"at": inner_path(at) if at else ""})


@compile_time
def git(place: Place, repository: str, *, commit: str, at: str = "") -> FileSet:
    """The files of one commit, without any history. `repository` is a URL or a path."""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        hint = "a branch or a tag can move; `git rev-parse NAME` gives the full hash"
        raise Mistake("bad-value", f"`{commit}` is not a commit's full hash", place.span, hint)
    if re.match(r"https?://[^/]*@", repository):
        hint = "leave it out, and let git's credential helper supply it"
        raise Mistake("literal-secret", "a URL must not hold a credential", place.span, hint)
    if not re.match(r"(https?|ssh|git|file)://|\w[\w.-]*@[\w.-]+:", repository):
        path = place.scope.path(repository)
        if not path.is_dir():
            raise no_folder(path, place.span)
        repository = f"./{place.scope.session.relative(path)}"
    return FileSet(git=repository, commit=commit, at=inner_path(at) if at else "")


@compile_time
def texts(place: Place, files: dict[str, str]) -> FileSet:
    """Files written in the spec, by their paths, for a list that also has a `dir(...)`."""
    return as_sets(files)[0]


def folder_set(path: Path, span: Span, session: Session, only: Iterable[str] | None = None) -> FileSet:
    session.read.add(path)
    if not path.is_dir():
        raise no_folder(path, span)
    try:
        paths = files_in(path) if only is None else sorted(set(only))
        session.read.update(path / each for each in paths)
        digest = folder_digest(path, paths)
    except UserError as error:
        raise Mistake("bad-file", error.message, span, error.hint or "correct the folder") from None
    return FileSet(folder=session.relative(path), only=None if only is None else tuple(paths), digest=digest)


def as_sets(value: Any) -> tuple[FileSet, ...]:
    """A value of the type `FILES`."""
    if isinstance(value, dict):
        return (FileSet(texts={inner_path(path): text for path, text in value.items()}),)
    sets = tuple(value) if isinstance(value, list) else (value,)
    if not all(isinstance(each, FileSet) for each in sets):
        raise Lack("expected `dir(...)`, `git(...)`, a list of them, or a map from paths to texts")
    return sets


def holds(files: FileSet, path: Path, session: Session) -> bool:
    """Whether `path`, a file or a folder, is among these files."""
    if files.folder is None:
        return False
    folder = (session.spec.parent / files.folder).resolve()
    if files.only is None:
        return path.resolve().is_relative_to(folder)
    return any((folder / each).is_relative_to(path.resolve()) for each in files.only)


def inner_path(written: str) -> str:
    path = PurePosixPath(written)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in written:
        raise Lack(f"`{written}` is not a path inside the workspace")
    return str(path)


def no_folder(path: Path, span: Span) -> Mistake:
    beside = [each.name for each in path.parent.iterdir() if each.is_dir()] if path.parent.is_dir() else []
    near = closest(path.name, beside)
    hint = f"did you mean `{near}`?" if near else "a path is relative to the file that names it"
    return Mistake("missing-file", f"there is no folder `{display(path)}`", span, hint)
