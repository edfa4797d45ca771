"""Diagnostics for a terminal and as JSON."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from touchstone_lang.report.wording import counted, printable
from touchstone_lang.scrub import scrub_secrets
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.source import Span

_MOST_SHOWN = 50
_WIDTH = 110
_STRING = re.compile(r'(?<=")[^"\n]+(?="\s*(?:[,})\]#]|$))')
_STYLES = {"error": "bold red", "warning": "bold yellow"}


def render(diagnostics: Sequence[Diagnostic]) -> Text:
    hidden = [each.span for each in diagnostics if each.code == "literal-secret"]
    shown = sorted(diagnostics, key=lambda each: each.level != "error")[:_MOST_SHOWN]
    parts = [Text("\n").join(_lines(each, hidden)) for each in diagnostics if each in shown]
    errors = sum(each.level == "error" for each in diagnostics)
    counts = [
        counted(count, noun) for count, noun in ((errors, "error"), (len(diagnostics) - errors, "warning")) if count
    ]
    cut = f"; the first {_MOST_SHOWN} are shown" if len(diagnostics) > _MOST_SHOWN else ""
    return Text("\n\n").join([*parts, Text(", ".join(counts) + cut, _STYLES["error" if errors else "warning"])])


def _lines(diagnostic: Diagnostic, hidden: list[Span]) -> Iterator[Text]:
    style = _STYLES[diagnostic.level]
    places = [(diagnostic.span, ""), *diagnostic.related]
    margin = " " * max(len(str(span.source.position(span.start)[0])) for span, _ in places)
    yield Text.assemble((f"{diagnostic.level}[{diagnostic.code}]", style), (f": {_safe(diagnostic.message)}", "bold"))
    for index, (span, note) in enumerate(places):
        number, line, before, length = _excerpt(span, hidden)
        yield Text.assemble((f"{margin}--> ", "blue"), printable(str(span)))
        yield Text.assemble((f"{number:>{len(margin)}} | ", "blue"), line)
        marks = ("-" * length + f" {note}", "blue") if index else ("^" * length, style)
        yield Text.assemble((f"{margin} | ", "blue"), " " * before, marks)
    yield Text.assemble((f"{margin} = ", "blue"), ("hint: ", "bold"), _safe(diagnostic.hint))


def _excerpt(span: Span, hidden: list[Span]) -> tuple[int, str, int, int]:
    """The line's number and text, then the cells before the span and under it."""
    number, column = span.source.position(span.start)
    whole = span.source.line(number)
    first = max(0, column - 1 - _WIDTH // 2) if column > _WIDTH - 20 else 0
    line = whole.text
    if any(
        each.source.name == span.source.name and each.start <= whole.end and whole.start < each.end for each in hidden
    ):
        line = _STRING.sub(lambda match: "*" * len(match[0]), line)
    line = _safe(line[: first + 4 * _WIDTH]).replace("\t", " ")
    start = column - 1 - first
    shown = "…" * bool(first) + line[first + bool(first) : first + _WIDTH] + "…" * (len(line) > first + _WIDTH)
    return number, shown, cell_len(shown[:start]), max(1, cell_len(shown[start : start + span.end - span.start]))


def _safe(text: str) -> str:
    return printable(scrub_secrets(text))


def fields(diagnostic: Diagnostic) -> dict[str, Any]:
    span = diagnostic.span
    line, column = span.source.position(span.start)
    place = {"file": span.source.name, "line": line, "column": column}
    words = {"message": _safe(diagnostic.message), "hint": _safe(diagnostic.hint)}
    return {"level": diagnostic.level, "code": diagnostic.code, **place, **words}
