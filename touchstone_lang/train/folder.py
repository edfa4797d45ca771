"""The output folder. Files are drafted beside their places, and moved in only once all are complete."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

import orjson
from filelock import FileLock, Timeout

from touchstone_lang.errors import UserError

MANIFEST = "manifest.json"
MAKER = "touchstone train"
FORMAT = 1
CASES_BEGIN = b'  "cases": [\n'  # the manifest's line after which it lists only cases

_DRAFT = ".touchstone-draft"
_LOCK = ".touchstone-lock"


class Draft:
    def __init__(self, out: Path, stack: ExitStack) -> None:
        self.out = out
        self.rows: Counter[str] = Counter()
        self._folder = out / _DRAFT
        self._stack = stack
        self._files: dict[str, BinaryIO] = {}
        self._earlier = _earlier_files(out)

    @property
    def names(self) -> list[str]:
        return list(self._files)

    def file(self, name: str) -> BinaryIO:
        """A file exists only once something is written to it."""
        if name not in self._files:
            if name not in self._earlier and (self.out / name).exists():
                raise UserError(f"{self.out / name} is in the way, and Touchstone did not make it", "name a new folder")
            self._files[name] = self._stack.enter_context((self._folder / name).open("wb"))
        return self._files[name]

    def add_row(self, name: str, row: Any) -> None:
        self.file(name).write(to_json(row) + b"\n")
        self.rows[name] += 1

    def scratch(self) -> BinaryIO:
        return self._stack.enter_context((self._folder / ".scratch").open("w+b"))

    def publish(self) -> None:
        """What an earlier export wrote and this one did not is removed: it could hold cases that are now held out."""
        for file in self._files.values():
            file.close()
        for name in self._earlier.difference(self._files):
            (self.out / name).unlink(missing_ok=True)
        # The manifest lists what is ours, so it goes first: an export that is killed here can be run again.
        for name in sorted(self._files, key=lambda name: name != MANIFEST):
            (self._folder / name).replace(self.out / name)


@contextmanager
def drafting(out: Path) -> Iterator[Draft]:
    """Unless the draft is published, the folder is left as it was."""
    is_new = not out.exists()
    try:
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / _LOCK, timeout=0), ExitStack() as stack:
            stack.callback((out / _LOCK).unlink, missing_ok=True)
            shutil.rmtree(out / _DRAFT, ignore_errors=True)
            (out / _DRAFT).mkdir()
            stack.callback(shutil.rmtree, out / _DRAFT, ignore_errors=True)
            yield Draft(out, stack)
    except Timeout:
        raise UserError(
            f"another `touchstone train` is writing to {out}", "wait for it, or name a new folder"
        ) from None
    except OSError as error:
        raise UserError(f"cannot write {error.filename or out}: {error.strerror}") from None
    finally:
        if is_new:
            with suppress(OSError):
                out.rmdir()


def to_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # an integer past 64 bits, or half of a surrogate pair
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _head(manifest: Path) -> dict[str, Any]:
    """All but its cases, or nothing where it is absent or is not JSON."""
    try:
        with manifest.open("rb") as file:
            text = b"".join(takewhile(CASES_BEGIN.__ne__, file))
            head = json.loads(text + b'"cases": []}' if file.read(1) else text)
    except (OSError, ValueError, RecursionError):
        return {}
    return head if isinstance(head, dict) else {}


def _earlier_files(out: Path) -> set[str]:
    manifest = _head(out / MANIFEST)
    if manifest.get("made_by") != MAKER:
        return set()
    if manifest.get("format") != FORMAT:
        raise UserError(f"{out} was made by another version of Touchstone", "name a new folder")
    return {MANIFEST, *(Path(name).name for name in manifest.get("files", ()))}
