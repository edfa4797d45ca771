"""The paths and variables that stand in a source file, in any language. A program or a C library reads them unheard."""

import re
from collections.abc import Iterator
from pathlib import Path

# A string, with what would make it a subscript, a map's key or a comparison.
_STRING = re.compile(r"""([\w)\]]\[|[=!]= ?)?(["'`])((?:(?!\2).){0,500}+)\2(:)?""")
_PATH_IN_TEXT = re.compile(r"[\w.-]*+(?:/[\w./-]*+|(?<=\w))")
_UP_TO_A_PATTERN = re.compile(r"[^/]*[*?{%$].*")
_VARIABLE = re.compile(r"""\b(?:environ\[|environ\.get\(|getenv\()\s*["'](\w+)""")
_LARGEST = 1_000_000  # characters; past that it is data or a bundle


def source_text(path: Path) -> str:
    try:
        with path.open(errors="replace") as file:
            return file.read(_LARGEST)
    except OSError:
        return ""


def named_paths(source: str) -> Iterator[str]:
    """Whole strings, and the words with a dot or a slash in longer ones. Of a pattern, the folder that it starts in."""
    for is_subscript, _, text, is_key in _STRING.findall(source):
        if not is_subscript and not is_key:
            words = (word for word in _PATH_IN_TEXT.findall(text) if "." in word or "/" in word)
            yield from (each for each in (_UP_TO_A_PATTERN.sub("", text), *words) if each.strip("./"))


def named_variables(source: str) -> list[str]:
    return _VARIABLE.findall(source)
