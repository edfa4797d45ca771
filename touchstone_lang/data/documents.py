"""JSON and JSON Lines.

orjson reads almost everything. It keeps the last of two equal keys and rounds integers past 64 bits, so wherever
that might have happened, or it refuses, the standard library reads the text again and decides.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

import orjson

from touchstone_lang.data.files import (
    CONFLICT_MARKER,
    MAX_ROWS,
    DataError,
    has_too_many_lines,
    lines_in,
    merge_conflict,
    too_many_rows,
)
from touchstone_lang.data.outline import Outline, looks_deep
from touchstone_lang.grading.json_text import MAX_DEPTH, MAX_DIGITS, BadNumber, decoder, lone_surrogate, too_deep

MAX_VALUES = 20_000_000
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = 19  # digits
_TOO_DEEP = f"lists and maps are nested more than {MAX_DEPTH} deep, the limit"
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'


def check_json(pieces: Collection[bytes]) -> None:
    """Refuses what is past a limit, before any of it is in memory as values. Ordinary files are cleared at a glance."""
    if _is_small(pieces):
        return
    if any(map(_has_long_digits, pieces)):
        line = 1
        for content in pieces:
            if _has_long_digits(content):
                _check_integers(content.decode(errors="replace"), line)
            line += content.count(b"\n")
    if sum(content.count(b",") for content in pieces) > MAX_VALUES or any(map(looks_deep, pieces)):
        outline = Outline()
        for content in pieces:
            _check_count(outline.add(content))
        if outline.is_too_deep():
            raise DataError(_TOO_DEEP)


def check_json_lines(pieces: Collection[bytes]) -> None:
    """The same for JSON Lines. A piece that looks to be past a limit is parsed, to name the line."""
    if has_too_many_lines(pieces):
        raise too_many_rows()
    before = counted = 0
    for place, content in enumerate(() if _is_small(pieces) else pieces):
        for source in content.splitlines() if len(content) > MAX_VALUES else ():
            if len(source) > MAX_VALUES:
                _check_count(Outline().add(source))
        if _has_long_digits(content) or (looks_deep(content) and Outline().add(content).is_too_deep()):
            before += sum(map(lines_in, islice(pieces, counted, place)))
            counted = place
            parse_json_lines([content.decode("utf-8-sig", "replace").encode()], before)


def _is_small(pieces: Collection[bytes]) -> bool:
    """Too small to have too many values. Deep nesting or a long integer in it is found soon enough by parsing."""
    return sum(map(len, pieces)) <= MAX_VALUES


def parse_json(text: str) -> Any:
    content = text.encode()
    try:
        value = orjson.loads(content)
        if _faithful(content, value):
            return value
    except orjson.JSONDecodeError:
        pass
    return _parse_exactly(text, "if each line is a row of its own, name the file .jsonl")


def parse_json_lines(pieces: Iterable[bytes], before: int = 0) -> tuple[list[Any], list[int]]:
    """`pieces` are whole lines of UTF-8, which follow so many others. Only one is in memory at a time."""
    rows: list[Any] = []
    lines: list[int] = []
    for content in pieces:
        sources = content.splitlines()  # of bytes, so that U+2028 within a string ends no line
        if before + len(sources) > MAX_ROWS:
            raise too_many_rows()
        filled = {number: line for number, line in enumerate(sources, before + 1) if line and not line.isspace()}
        rows += _rows(content, filled, is_first=not rows)
        lines += filled
        before += len(sources)
    return rows, lines


def _rows(content: bytes, sources: dict[int, bytes], is_first: bool) -> list[Any]:
    try:
        rows = list(map(orjson.loads, sources.values()))
        if _faithful(content, rows):
            return rows
    except orjson.JSONDecodeError:
        pass
    rows = []
    for number, source in sources.items():
        try:
            # Joining files that each begin with a byte order mark leaves one at the start of a line.
            rows.append(_parse_exactly(source.decode("utf-8-sig"), "put each row on a line of its own"))
        except DataError as error:
            whole = is_first and not rows and source.strip() in (b"[", b"{")
            hint = "each line must be a whole row; if the file is one document, name it .json" if whole else error.hint
            raise DataError(error.problem, hint, number) from None
    return rows


def _check_count(outline: Outline) -> None:
    """Three bytes of `{},` take seventy in memory, so a file within the limit on size could still fill it."""
    if outline.commas > MAX_VALUES:
        raise DataError(f"the JSON holds more than {MAX_VALUES:,} values, the limit", "split it, or use a sample")


def _has_digits(content: bytes, count: int) -> bool:
    """So many in a row, in a string or not."""
    return b"0" * count in content.translate(_DIGITS_TO_ZERO)


def _has_long_digits(content: bytes) -> bool:
    """Past the limit of an integer. Every hundredth byte rules out most texts."""
    return _has_digits(content[::100], MAX_DIGITS // 100) and _has_digits(content, MAX_DIGITS + 1)


def _check_integers(text: str, first_line: int) -> None:
    for token in re.finditer(rf"{_STRING}|(?<![-+.\w])(-?\d{{{MAX_DIGITS + 1},}}+)(?![.eE])", text):
        try:
            _DECODER.decode(token[1] or "0")
        except BadNumber as error:
            raise _bad_number(error, first_line - 1 + _line(text, token.start())) from None


def _faithful(content: bytes, value: Any) -> bool:
    """Whether orjson certainly lost nothing. A dropped key would take its colon with it."""
    if too_deep(value) or _has_digits(content, _LONG_NUMBER):
        return False
    if b"\\u003a" in content or b"\\u003A" in content:
        return False
    return orjson.dumps(value).count(b":") == content.count(b":")


class _RepeatedKey(Exception):
    pass


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return entries


_DECODER = decoder(_unique_keys)


def _parse_exactly(text: str, hint_for_more: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        if text.startswith(CONFLICT_MARKER, error.pos):
            raise merge_conflict(error.lineno) from None
        if error.msg == "Extra data":
            raise DataError("more text follows the JSON value", hint_for_more, error.lineno) from None
        problem = f"this is not valid JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}"
        raise DataError(f"{problem} at column {error.colno}", _syntax_hint(error), error.lineno) from None
    except BadNumber as error:
        raise _bad_number(error, _line_of_number(text, error.written)) from None
    except _RepeatedKey as error:
        key = error.args[0]
        raise DataError(f"the key `{key}` appears twice in one map", "remove one", _line_of_repeat(text, key)) from None
    except RecursionError:
        raise DataError(_TOO_DEEP) from None
    if too_deep(value):
        raise DataError(_TOO_DEEP)
    if half := lone_surrogate(text):
        problem = f"`{half[0]}` is half of a character, which no model can be sent"
        raise DataError(problem, "the text was probably cut within an emoji; remove it", _line(text, half.start()))
    return value


def _bad_number(error: BadNumber, line: int | None) -> DataError:
    return DataError(str(error), "write `null`, or put it in quotes", line)


def _syntax_hint(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 5]
    if not rest or error.msg.startswith("Unterminated"):
        return "the text ends too early; was it cut short?"
    if "trailing comma" in error.msg or (before.endswith(",") and rest[0] in "]}"):
        return "remove the comma before the closing bracket"
    if rest[0] in "'“”":
        return 'JSON strings take straight double quotes (")'
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest.startswith("```"):
        return "remove the Markdown fence around it"
    if rest.startswith(("True", "False", "None")):
        return "JSON spells these `true`, `false` and `null`"
    return ""


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _line_of_number(text: str, written: str) -> int | None:
    tokens = re.finditer(rf"{_STRING}|[-+.\w]+", text)
    return next((_line(text, token.start()) for token in tokens if token[0] == written), None)


def _line_of_repeat(text: str, key: str) -> int | None:
    holds_key = []  # for each map that is open
    for token in re.finditer(rf"({_STRING})(\s*:)?|[{{}}]", text):
        if token[0] == "{":
            holds_key.append(False)
        elif token[0] == "}":
            holds_key.pop()
        elif token[2] and json.loads(token[1]) == key:
            if holds_key[-1]:
                return _line(text, token.start())
            holds_key[-1] = True
    return None
