"""Changes files, and changes them back. A file that is not as it was read is never overwritten."""

import difflib
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.errors import UserError

_CONTEXT = 2  # lines around a change, in a diff


class Edit(NamedTuple):
    path: Path
    before: bytes | None  # None where there is no file
    after: bytes | None

    @property
    def removed(self) -> list[bytes]:
        """Its lines that are there less often afterwards."""
        before, after = (Counter((each or b"").splitlines()) for each in (self.before, self.after))
        return list((before - after).elements())

    @property
    def added(self) -> list[bytes]:
        return Edit(self.path, self.after, self.before).removed


class ChangedMeanwhile(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.name} was changed meanwhile, so I left it alone")


def content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def write(edits: Sequence[Edit]) -> None:
    """All or none."""
    for done, edit in enumerate(edits):
        try:
            _swap(edit)
        except (UserError, OSError) as error:
            write([reverse(each) for each in reversed(edits[:done])])
            if isinstance(error, UserError):
                raise
            raise UserError(f"I cannot write {edit.path.name}: {error.strerror}") from None


def _swap(edit: Edit) -> None:
    target = edit.path.resolve()
    if edit.before is not None and target.exists() and not os.access(target, os.W_OK):
        raise UserError(f"{edit.path.name} is read-only")
    draft = target.with_name(f".{target.name}.writing")  # the next write clears away one that a kill left
    try:
        with draft.open("wb") as file:
            file.write(edit.after or b"")
            file.flush()
            os.fsync(file.fileno())
        if content(target) != edit.before:  # last, so that an editor has no time to save in between
            raise ChangedMeanwhile(edit.path)
        if edit.after is None:
            target.unlink()
            return
        if edit.before is not None:
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def reverse(edit: Edit) -> Edit:
    """What takes an edit back, keeping whatever has been changed since in other lines."""
    if (reversal := reversal_of(edit, content(edit.path))) is None:
        raise UserError(f"those lines of {edit.path.name} have been changed since, outside the room", "use an editor")
    return reversal


def reversal_of(edit: Edit, now: bytes | None) -> Edit | None:
    """None if the edit's own lines are no longer in `now` as it left them."""
    if now == edit.after:
        return Edit(edit.path, now, edit.before)
    if now is None or edit.before is None or edit.after is None:
        return None
    before, after, lines = (each.splitlines(keepends=True) for each in (edit.before, edit.after, now))
    kept = {old + n: new + n for old, new, size in _matcher(after, lines).get_matching_blocks() for n in range(size)}
    for tag, start, end, old_start, old_end in reversed(_matcher(after, before).get_opcodes()):
        if tag == "equal":
            continue
        # Lines that the edit deleted go back beside a neighbour that is still there.
        place = kept[start - 1] + 1 if start == end and start - 1 in kept else kept.get(start)
        if place is None or any(kept.get(start + n) != place + n for n in range(end - start)):
            return None
        lines[place : place + end - start] = before[old_start:old_end]
    return Edit(edit.path, now, b"".join(lines))


def _matcher(one: list[bytes], other: list[bytes]) -> difflib.SequenceMatcher[bytes]:
    return difflib.SequenceMatcher(None, one, other)


def diff(edit: Edit) -> Iterator[tuple[str, int, str]]:
    """A sign (" ", "-", "+", or "…" between groups), a line number and the line."""
    before, after = ((each or b"").decode("utf-8-sig").splitlines() for each in (edit.before, edit.after))
    for count, group in enumerate(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT)):
        if count:
            yield "…", 0, ""
        for tag, start, end, new_start, new_end in group:
            if tag != "equal":
                yield from (("-", n + 1, before[n]) for n in range(start, end))
            yield from ((" " if tag == "equal" else "+", n + 1, after[n]) for n in range(new_start, new_end))
