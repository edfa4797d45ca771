"""Reads string and number literals."""

import math
import re
from decimal import Decimal
from os.path import commonprefix

from touchstone_lang.syntax.tree import Number, String

UNITS: dict[str, tuple[str, Decimal]] = {
    "%": ("percent", Decimal("0.01")),
    "ms": ("duration", Decimal("0.001")),
    "s": ("duration", Decimal(1)),
    "m": ("duration", Decimal(60)),
    "h": ("duration", Decimal(3600)),
    "KB": ("size", Decimal(1024)),
    "MB": ("size", Decimal(1024**2)),
    "GB": ("size", Decimal(1024**3)),
}
MAX_DIGITS = 300
TEMPLATE_MARK = re.compile(r"\{[{%]")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\", "{": "{", "}": "}", "\n": ""}
_ESCAPE = re.compile(
    r"\\(u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"(\$?)([\d_.]+(?:[eE][+-]?\d+)?)(.*)")


class BadLiteral(Exception):
    def __init__(self, code: str, message: str, start: int, end: int, hint: str) -> None:
        super().__init__(message)
        self.code, self.start, self.end, self.hint = code, start, end, hint


def read_number(written: str, start: int) -> Number:
    end = start + len(written)
    if _DATE.fullmatch(written):
        hint = f'a date is text: write "{written}"; to subtract, put spaces around `-`'
        raise BadLiteral("bad-number", "this looks like a date, and would be a subtraction", start, end, hint)
    if written[0] == "0" and written[1:2].isdecimal():
        hint = "write a thousand as `1000` or `1_000`, with no comma; put a code such as 007 in quotes"
        raise BadLiteral("bad-number", "a number cannot start with a 0", start, end, hint)
    if written.isdecimal() and len(written) < 19:
        return Number(start, end, int(written), "number", written)
    if "," in written:
        hint = f"write `{written.replace(',', '_')}`, or put a space after the comma to separate two values"
        raise BadLiteral("bad-number", "an amount cannot hold a comma", start, end, hint)
    parts = _NUMBER.fullmatch(written)
    assert parts is not None
    dollar, digits, suffix = parts.groups()
    if suffix and (dollar or suffix not in UNITS):
        hint = "the units are %, ms, s, m, h, KB, MB, GB and a leading $"
        raise BadLiteral("unknown-unit", f"`{suffix}` is not a unit here", end - len(suffix), end, hint)
    digits = digits.replace("_", "")
    unit, scale = UNITS.get(suffix, ("money" if dollar else "number", Decimal(1)))
    if len(digits) > MAX_DIGITS or not math.isfinite(float(digits) * float(scale)):
        raise BadLiteral("bad-number", "this number is too large", start, end, "write it as a string")
    if digits.isdecimal() and scale >= 1:
        return Number(start, end, int(digits) * int(scale), unit, written)
    return Number(start, end, float(Decimal(repr(float(digits))) * scale), unit, written)


def read_string(written: str, start: int) -> String:
    """`raw` on the result means that it is no template: written `r"..."`, or with every `{{` and `{%` escaped."""
    raw = written[0] == "r"
    quoted = written[raw:]
    text = _unindented(quoted[3:-3]) if quoted.startswith('"""') else quoted[1:-1]
    if raw or "\\" not in text:
        return String(start, start + len(written), text, raw, written)

    is_template = TEMPLATE_MARK.search(_ESCAPE.sub(" ", text)) is not None

    def unescape(match: re.Match[str]) -> str:
        escape = match[1]
        if escape == "{" and is_template:
            return "{{ '{' }}"
        if escape in _ESCAPES:
            return _ESCAPES[escape]
        if "\\" in escape:
            return bytes.fromhex(escape[1:5] + escape[7:]).decode("utf-16-be")
        if len(escape) > 1 and (point := int(escape[1:], 16)) <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF:
            return chr(point)
        at = start + next(found.start() for found in _ESCAPE.finditer(written) if found[0] == match[0])
        hint = 'for a regular expression or a path write a raw string, r"..."; for a backslash write \\\\'
        raise BadLiteral("bad-escape", f"`{match[0]}` is not an escape", at, at + len(match[0]), hint)

    text = _ESCAPE.sub(unescape, text)
    return String(start, start + len(written), text, not is_template and bool(TEMPLATE_MARK.search(text)), written)


def _unindented(text: str) -> str:
    first, newline, rest = text.partition("\n")
    if not newline:
        return text
    return (first + newline if first.strip() else "") + dedent(rest)


def dedent(text: str) -> str:
    """As `textwrap.dedent`, whose idea of a blank line differs between Pythons; a plan must not."""
    lines = [line if line.strip(" \t") else "" for line in text.split("\n")]
    indents = [line[: -len(line.lstrip(" \t"))] for line in lines if line]
    margin = len(commonprefix(indents))  # noqa: RUF071 (these are not paths)
    return "\n".join(line[margin:] for line in lines)
