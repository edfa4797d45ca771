"""Notes a change before its first file is written, so that one which a kill cut short is finished and can be undone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from touchstone_lang.errors import UserError
from touchstone_lang.review import edits
from touchstone_lang.review.edits import Edit
from touchstone_lang.store.database import FOLDER
from touchstone_lang.store.reviews import Reviews


class Entry(BaseModel):
    """What goes on record: a new change, or that an earlier one is undone."""

    words: str = ""
    reviewer: str = ""
    run: str = ""
    mark: str = ""
    replaces: list[int] = []
    undoes: int | None = None


class Note(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: int = 1
    entry: Entry
    files: list[tuple[str, bytes | None, bytes | None]]
    changes: int  # how many were on record before

    def enter(self, reviews: Reviews) -> int:
        """The id of the change that it makes or undoes."""
        entry = self.entry
        if entry.undoes is None:
            return reviews.add_change(entry.words, entry.reviewer, entry.run, self.files, entry.mark, entry.replaces)
        reviews.mark_undone(entry.undoes)
        return entry.undoes


class Journal:
    def __init__(self, spec: Path) -> None:
        self._spec, self._path = spec, spec.parent / FOLDER / f"{spec.name}.journal"

    @contextmanager
    def making(self, changes: Sequence[Edit], entry: Entry, reviews: Reviews) -> Iterator[Note]:
        """The block writes `changes` and enters the note, or else puts the files back."""
        files = [(os.path.relpath(path, self._spec.parent), before, after) for path, before, after in changes]
        with self._locked():
            note = Note(entry=entry, files=files, changes=len(reviews.changes()))
            try:
                self._path.write_text(note.model_dump_json())
                yield note
            finally:
                self._path.unlink(missing_ok=True)

    def recover(self) -> None:
        if not self._path.exists():
            return
        with self._locked():
            # A note that is half written was killed before any file was touched.
            with suppress(FileNotFoundError, ValidationError):
                note, reviews = Note.model_validate_json(self._path.read_bytes()), Reviews(self._spec)
                made = [Edit(self._spec.parent / name, before, after) for name, before, after in note.files]
                edits.write([each for each in made if edits.content(each.path) == each.before])
                if len(reviews.changes()) == note.changes:
                    note.enter(reviews)
            self._path.unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with FileLock(self._path.with_suffix(".lock")):
                yield
        except OSError as error:
            raise UserError(f"I cannot write to {self._path.parent}: {error.strerror}") from None
