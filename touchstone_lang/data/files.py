"""From a path to text."""

import gzip
import stat
import zlib
from codecs import getincrementaldecoder
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from touchstone_lang.errors import UserError
from touchstone_lang.spelling import closest

MAX_BYTES = 256 * 1024 * 1024  # after decompression
MAX_ROWS = 2_000_000
_PIECE = 1024 * 1024
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_USE_LESS = "split it, or use a sample"
CONFLICT_MARKER = "<<<<<<< "
SAVE_AS_UTF8 = 'save it as UTF-8 (in Excel, as "CSV UTF-8")'


class DataError(UserError):
    """A file that cannot be read. `problem` and `line` say what and where; `message` adds the file's name."""

    def __init__(self, problem: str, hint: str = "", line: int | None = None, path: Path | None = None) -> None:
        place = ":".join(str(part) for part in (path and path.name, line) if part)
        super().__init__(f"{place}: {problem}" if path else problem, hint)
        self.problem = problem
        self.line = line

    def within(self, path: Path) -> "DataError":
        return DataError(self.problem, self.hint, self.line, path)


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, gzipped or not, with its line endings as they are."""
    try:
        return "".join(decoded(byte_pieces(path)))
    except DataError as error:
        raise error.within(path) from None


def decoded(pieces: Iterable[bytes]) -> Iterator[str]:
    line = 1
    decoder = getincrementaldecoder("utf-8-sig")()
    for piece in pieces:
        if line == 1 and piece.startswith(_LFS_POINTER):
            raise DataError("this is a Git LFS pointer, not the file itself", "fetch it with `git lfs pull`")
        try:
            yield decoder.decode(piece, final=True)
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise DataError("the file is not UTF-8 text", SAVE_AS_UTF8, line) from None
        line += piece.count(b"\n")


def byte_pieces(path: Path) -> Iterator[bytes]:
    """The content, in pieces that end where lines do."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DataError("this is a folder, not a file" if path.is_dir() else "this is not an ordinary file")
        _check_size(status.st_size)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            while piece := stream.read(_PIECE):
                yield piece + _rest_of_line(stream)
    except FileNotFoundError:
        raise DataError("there is no such file", _neighbour(path)) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError("the file is not gzip data, or is cut short", "compress or download it again") from None
    except OSError as error:
        raise DataError(f"the file cannot be read: {error.strerror}") from None
    except ValueError:
        raise DataError("this is not a valid path") from None


def _rest_of_line(stream: gzip.GzipFile | BinaryIO) -> bytes:
    parts = [stream.readline(_PIECE)]
    while parts[-1] and not parts[-1].endswith(b"\n"):
        _check_size(stream.tell())
        parts.append(stream.readline(_PIECE))
    _check_size(stream.tell())
    return b"".join(parts)


def lines_in(piece: bytes) -> int:
    """As many as `splitlines` gives."""
    returns = piece.count(b"\r") - piece.count(b"\r\n") if b"\r" in piece else 0
    return piece.count(b"\n") + returns + (not piece.endswith((b"\n", b"\r")))


def has_too_many_lines(pieces: Collection[bytes]) -> bool:
    """Every 101st byte clears most files. One that it clears wrongly is refused as it is parsed."""
    about = 101 * sum(lines_in(piece[::101]) for piece in pieces)
    return about > MAX_ROWS // 2 and sum(map(lines_in, pieces)) > MAX_ROWS


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(f"the file holds more than {MAX_BYTES >> 20} MB, the limit", _USE_LESS)


def empty_file() -> DataError:
    return DataError("the file is empty", "add rows to it, or save it again")


def merge_conflict(line: int) -> DataError:
    return DataError("a Git merge conflict is not resolved", "keep one side of it, and remove the markers", line)


def too_many_rows() -> DataError:
    return DataError(f"the file has more than {MAX_ROWS:,} rows, the limit", _USE_LESS)


def _neighbour(path: Path) -> str:
    try:
        match = closest(path.name, [entry.name for entry in path.parent.iterdir()])
    except OSError:
        return f"there is no folder `{path.parent}`"
    return f"did you mean `{match}`?" if match else f"it was looked for in `{path.parent}`"
