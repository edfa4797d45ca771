"""From a data file to a value."""

from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.data.documents import check_json, check_json_lines, parse_json, parse_json_lines
from touchstone_lang.data.files import DataError, byte_pieces, decoded, empty_file, read_text
from touchstone_lang.data.tables import check_table, parse_table

__all__ = ["SUFFIXES", "DataError", "Loaded", "load", "read_text"]

_CHECKS = {
    ".csv": check_table,
    ".tsv": check_table,
    ".json": check_json,
    ".jsonl": check_json_lines,
    ".ndjson": check_json_lines,
}
SUFFIXES = tuple(_CHECKS)


class Loaded(NamedTuple):
    value: Any  # a JSON value; for a table, a list of maps of strings
    lines: list[int] | None  # the line on which each row starts, counted from 1; None for a .json file


def load(path: Path, *, trim: bool = True) -> Loaded:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in SUFFIXES:
        kind = f"`{suffix}` files" if suffix else "a file with no suffix"
        raise DataError(f"cannot load {kind}", f"save it as one of {', '.join(SUFFIXES)}", path=path)
    try:
        return _parse(path, suffix, trim)
    except DataError as error:
        raise error.within(path) from None


def _parse(path: Path, suffix: str, trim: bool) -> Loaded:
    pieces = deque(byte_pieces(path))
    _CHECKS[suffix](pieces)
    texts = decoded(pieces.popleft() for _ in range(len(pieces)))  # each is let go once it is read
    if suffix in (".jsonl", ".ndjson"):
        rows, lines = parse_json_lines(map(str.encode, texts))
        if not rows:
            raise empty_file()
        return Loaded(rows, lines)
    text = "".join(texts)
    if not text or text.isspace():
        raise empty_file()
    if suffix == ".json":
        return Loaded(parse_json(text), None)
    return Loaded(*parse_table(text, "\t" if suffix == ".tsv" else ",", trim=trim))
