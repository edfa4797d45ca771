"""Digests of the files that a run's plan was compiled from, which tell an unchanged spec without compiling it."""

import os
from pathlib import Path

from touchstone_lang.bundled import STDLIB
from touchstone_lang.data.folders import content_of
from touchstone_lang.plan.plan import Reading
from touchstone_lang.results.run import Opened
from touchstone_lang.store import attachments
from touchstone_lang.store.database import Database


def digests(reading: Reading, root: Path) -> dict[str, str | None]:
    """There are none if a file was saved after the compiler began, since it may have read the earlier text."""
    paths = {path for path in reading.paths if not path.is_relative_to(STDLIB)}
    if any(map(os.path.isdir, paths)):  # a file may be added at any depth
        paths |= {path.parent for path in paths} - {root, root.parent}
    found = {os.path.relpath(path, root): content_of(path) for path in paths}
    return {} if any(_saved(path) > reading.began for path in paths) else found


def are_unchanged(database: Database, run: str) -> bool:
    """False also where they are not on record."""
    return hold(attachments.read(database, run, "sources") or {}, database.folder.parent)


def hold(read: Opened, root: Path) -> bool:
    """Whether what `digests` gave is still so."""
    return bool(read) and all(content_of(root / path) == then for path, then in read.items())


def _saved(path: Path) -> float:
    try:
        return path.stat().st_ctime
    except OSError:
        return 0.0
