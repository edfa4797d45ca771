"""Values, names and comments as source, for the tools that write specs. `format_source` lays out the whole."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Container, Mapping
from itertools import count

from touchstone_lang.errors import UserError
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.formatter import format_expression
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.literals import MAX_DIGITS, TEMPLATE_MARK, dedent
from touchstone_lang.syntax.parser import MAX_NESTING

_SHORT = 60  # up to this length, a text with line breaks reads best on one line
_COMMENT_WIDTH = 110  # leaves room for indentation
_NAME_LENGTH = 60
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_JOINERS = "\u200c\u200d"  # invisible, but part of ordinary Persian and emoji


def literal(value: object) -> str:
    """A JSON value as source that evaluates to exactly that value. No text in it acts as a template.

    The result may take several lines, and means the same at any indentation. Half a surrogate pair, which
    no file can hold, becomes U+FFFD.
    """
    return format_expression(_node(value, 0))


def identifier(text: str, taken: Container[str] = ()) -> str:
    """A name that resembles `text` and is neither a keyword nor in `taken`."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", text))
    if name != text:
        name = name.strip("_").lower()
    name = re.sub(r"\W", "", name)[:_NAME_LENGTH] or "unnamed"
    if name[0].isdecimal():
        name = f"n{name}"
    if name in KEYWORDS:
        name += "_"
    numbered = (f"{name.rstrip('_')}_{number}" for number in count(2))
    return next(other for other in numbered if other not in taken) if name in taken else name


def comment(text: str) -> str:
    """`text` as comment lines, wrapped, with no final newline."""
    lines = [
        part
        for line in text.splitlines() or [""]
        for part in textwrap.wrap(line, _COMMENT_WIDTH, break_long_words=False, break_on_hyphens=False) or [""]
    ]
    return "\n".join(f"# {''.join(map(_visible, line))}".rstrip() for line in lines)


def _node(value: object, depth: int) -> tree.Expression:
    if depth > MAX_NESTING - 8:  # the blocks and the statement around it nest too
        raise UserError("this value is nested too deeply to write in a spec", "keep it in a JSON file and `load` that")
    match value:
        case None | bool():
            return tree.Constant(0, 0, value)
        case int() | float():
            if abs(value) >= 10**MAX_DIGITS if isinstance(value, int) else not math.isfinite(value):
                raise UserError("a number that is infinite, undefined or huge cannot be written", "make it a string")
            return tree.Number(0, 0, value, "number", repr(value))
        case str():
            return _string(value)
        case list() | tuple():
            return tree.List(0, 0, [_node(item, depth + 1) for item in value])
        case Mapping():
            return tree.Map(0, 0, [(_key(str(key)), _node(item, depth + 1)) for key, item in value.items()])
    raise TypeError(f"{type(value).__name__} is not a JSON value")


def _key(key: str) -> tree.Name | tree.String:
    bare = key.isascii() and key.isidentifier() and key not in KEYWORDS
    return tree.Name(0, 0, key) if bare else _string(key, one_line=True)


def _string(text: str, one_line: bool = False) -> tree.String:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    tall = not one_line and "\n" in text.strip() and len(text) > _SHORT
    written = _tall(text) if tall else _flat(text)
    return tree.String(0, 0, text, written[0] == "r", written)


def _flat(text: str) -> str:
    if text.isprintable():
        needs_raw = "\\" in text or TEMPLATE_MARK.search(text)
        if needs_raw and '"' not in text:
            return f'r"{text}"'
        if '"' in text and '"""' not in text and text[0] != '"' != text[-1]:
            return f'{"r" if needs_raw else ""}"""{text}"""'
    return '"' + _escaped(text).replace('"', '\\"') + '"'


def _tall(text: str) -> str:
    lines = text.split("\n")
    tidy = all(line.isprintable() and not line.endswith(" ") for line in lines)
    if tidy and dedent(text) == text and '"""' not in text and text[-1] != '"':
        return f'{"r" if "\\" in text or TEMPLATE_MARK.search(text) else ""}"""\n{text}"""'
    # Editors strip spaces from the ends of lines, and the reader strips a margin that all lines share.
    body = "\n".join(re.sub(r" \Z", r"\\u0020", _escaped(line)) for line in lines)
    body = re.sub(r'"(?=""|"?\Z)', r'\\"', body)
    if dedent(body) != body:
        body = body.replace(" ", "\\u0020", 1)
    return f'"""\n{body}"""'


def _escaped(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character) or _visible(character) for character in text)
    return re.sub(r"\{(?=[{%])", r"\\{", escaped)


def _visible(character: str) -> str:
    if character.isprintable() or character in _JOINERS:
        return character
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"
