"""The edit that a diagnostic's "did you mean" stands for."""

import re

from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.source import Span

_MEANT = re.compile(r"did you mean `([^`]+)`\?")
_QUOTED = re.compile(r"`([^`]+)`")
_IN_CODE = re.compile(r"[\w.]+|\w+\([\w:, ]+\)")
_IN_TEXT = re.compile(r'[^"\\{]+')


def fix(diagnostic: Diagnostic) -> tuple[Span, str] | None:
    """Only where the marked text ends in something that the message quotes, so that it is plain what to replace."""
    span, meant = diagnostic.span, _MEANT.match(diagnostic.hint)
    marked = re.sub(r'"\)?\Z', "", span.text)  # a path's mark covers its call
    if not meant or not (_IN_CODE if marked == span.text else _IN_TEXT).fullmatch(meant[1]):
        return None
    for wrong in sorted(_QUOTED.findall(diagnostic.message), key=len, reverse=True):
        if "/" not in meant[1] and diagnostic.code == "missing-file":
            wrong = wrong.rpartition("/")[2]  # the hint names a file in the same folder
        if wrong and re.search(rf"(?<!\w){re.escape(wrong)}\Z", marked):
            end = span.start + len(marked)
            return Span(span.source, end - len(wrong), end), meant[1]
    return None
