"""The JSON values in a file: one a line, one list, or one document; plain or gzipped."""

import gzip
import json
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.capture.importing.report import Problem

MOST_BYTES = 256 * 2**20  # of one line, or of a file that is one document


class Row(NamedTuple):
    where: str
    value: Any


def read_rows(file: Path) -> Iterator[Row | Problem]:
    number = 0
    try:
        with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "rb") as stream:
            lines = enumerate(iter(lambda: stream.readline(MOST_BYTES + 1), b""), 1)
            first = next(((n, line) for n, line in lines if line.strip()), None)
            if first is None:
                return
            if first[1].startswith((b"\xff\xfe", b"\xfe\xff")):
                yield Problem(str(file), "it is UTF-16; save it as UTF-8")
                return
            opening = first[1].removeprefix(b"\xef\xbb\xbf").strip()
            if opening in (b"{", b"[", b"[{") or (".json" in file.suffixes and not _is_json(opening)):
                yield from _values(file, None, first[1] + stream.read(MOST_BYTES))
                return
            for number, line in chain([first], lines):
                if line.strip():
                    yield from _values(file, number, line)
                if len(line) > MOST_BYTES:
                    return
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        yield Problem(str(file), f"it cannot be read{f' past line {number}' if number else ''}: {reason}")


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _values(file: Path, line: int | None, text: bytes) -> Iterator[Row | Problem]:
    where = f"{file}:{line}" if line else str(file)
    if len(text) > MOST_BYTES:
        yield Problem(where, f"it is longer than {MOST_BYTES >> 20} MB; reading stopped here")
        return
    try:
        value = json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        yield Problem(
            f"{file}:{line or error.lineno}", f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        )
    except (ValueError, RecursionError) as error:
        yield Problem(where, f"not JSON: {error}")
    else:
        if not isinstance(value, list):
            yield Row(where, value)
        elif any(isinstance(item, dict) and "role" in item for item in value):
            yield Row(where, {"messages": value})
        else:
            yield from (Row(f"{where}, item {n}", item) for n, item in enumerate(value, 1))
