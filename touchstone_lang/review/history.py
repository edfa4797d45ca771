"""The changes on record, and how a later one bears on an earlier."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.review.edits import Edit, content, reversal_of, reverse
from touchstone_lang.store.reviews import Change, Reviews


class Touched(NamedTuple):
    """The one-case changes on the lines that a draft edits."""

    replaced: list[Change]
    kept: list[Change]


class History:
    def __init__(self, reviews: Reviews, folder: Path) -> None:
        self._reviews, self._folder = reviews, folder

    def reversal(self, change: Change, check_own: Callable[[Path], None]) -> list[Edit]:
        made = self._edits_of(change)
        for edit in made:
            check_own(edit.path)
            if reversal_of(edit, content(edit.path)) is None and (later := next(self._over(change, edit), None)):
                message = f"those lines of {edit.path.name} have been changed since"
                raise UserError(message, f"undo this later change first: {later.words}")
        return [reverse(each) for each in reversed(made)]

    def _over(self, change: Change, edit: Edit) -> Iterator[Change]:
        """The later changes that altered the lines of an edit."""
        for later in (each for each in self._reviews.changes() if each.id > change.id and not each.undone):
            for each in self._edits_of(later):
                if each.path == edit.path and reversal_of(edit, each.before) and not reversal_of(edit, each.after):
                    yield later

    def touched_by(self, edits: Sequence[Edit]) -> Touched:
        touched = Touched([], [])
        standing = [each for each in self._reviews.changes() if not (each.undone or each.is_replaced)]
        for edit in edits:
            gone, come = edit.removed, edit.added
            for change in reversed(standing):
                if not change.mark:
                    continue
                mark = re.compile(rf"(?<![\w.]){re.escape(change.mark)}(?![\w.])".encode())
                if any(map(mark.search, gone)) and self._line_of(change, mark, edit) in gone:
                    before, after = (len(mark.findall(b"\n".join(each))) for each in (gone, come))
                    (touched.replaced if after < before else touched.kept).append(change)
        return touched

    def _line_of(self, change: Change, mark: re.Pattern[bytes], edit: Edit) -> bytes | None:
        """Of the lines that have its mark before `edit`, the one most like the line that it wrote."""
        own = (each for each in self._edits_of(change) if each.path == edit.path)
        written = next((line for each in own for line in each.added if mark.search(line)), None)
        lines = filter(mark.search, (edit.before or b"").splitlines())
        return written and max(lines, key=lambda line: SequenceMatcher(None, line, written).ratio())

    def _edits_of(self, change: Change) -> list[Edit]:
        files = self._reviews.files_of(change.id)
        return [Edit(Path(os.path.normpath(self._folder / name)), old, new) for name, old, new in files]
