"""Matches recorded answers to cases."""

import re
import unicodedata
from collections import deque
from typing import Any

from touchstone_lang.grading.values import Value, as_text, preview
from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.model import Recording
from touchstone_lang.semantics.session import Session
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Diagnostic, Mistake
from touchstone_lang.syntax.source import Span

_FIGURES = ("cost", "latency", "input_tokens", "output_tokens")
_COLUMNS = ("prompt", "messages", "system", "output", "reasoning", "finish_reason", "error", *_FIGURES)
_NO_ERROR = ("", "false", "no", "0", "none", "null", "nan", "na", "n/a", "-")  # as spreadsheets and pandas leave it
_GROUPED = re.compile(r"\d{1,3}([,.])\d{3}(?:\1\d{3})*")

Match = tuple[Any, str]


def _word(cell: Value) -> str:
    return as_text(cell or "").strip(" \t.").casefold().replace(" ", "_")


def _figure(name: str, cell: Value) -> float:
    """A count has no decimals, so `1,200` and `1.200` are one number there; anywhere else a comma could mean either."""
    is_count = name.endswith("tokens")
    if isinstance(cell, str):
        grouped = is_count and _GROUPED.fullmatch(cell.strip())
        cell = cell.replace(grouped[1], "") if grouped else cell.strip().removeprefix("$" if name == "cost" else "")
    figure = float(cell)
    if isinstance(cell, bool) or not 0 <= figure < 1e15 or (is_count and not figure.is_integer()):
        raise ValueError
    return int(figure) if is_count else figure


def _looks(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).split()


class Recorded:
    """One table of answers. Each row is handed out once."""

    def __init__(self, rows: list[dict[str, Value]], span: Span, session: Session) -> None:
        self._span = span
        self._session = session
        if not rows:
            raise Mistake(
                "bad-recording", "there are no recorded answers here", span, "add rows of `prompt` and `output`"
            )
        self._columns: dict[str, str] = {}
        for key in dict.fromkeys(key for row in rows for key in row):
            name = re.sub(r"[\s-]+", "_", key.strip().casefold())
            if self._columns.setdefault(name, key) != key and name in _COLUMNS:
                message = f"the columns `{self._columns[name]}` and `{key}` would both be read as `{name}`"
                raise Mistake("bad-recording", message, span, "rename one, or spell it alike in every row")
        self._asked = "messages" if "messages" in self._columns and "prompt" not in self._columns else "prompt"
        for needed in (self._asked, "output"):
            if needed not in self._columns:
                hint = (
                    f"recorded answers are rows of `prompt` and `output`; {suggest(needed, self._columns, 'columns')}"
                )
                raise Mistake("bad-recording", f"these answers have no `{needed}` column", span, hint)
        self._rows: dict[Match, deque[Recording]] = {}
        self._requests: dict[tuple[str, Match], bytes] = {}
        failures = []
        for number, row in enumerate(rows, 1):
            if _word(self._cell(row, "error")) not in _NO_ERROR or _word(self._cell(row, "finish_reason")) == "error":
                failures.append((row, number))
                continue
            try:
                asked, system = self._cell(row, self._asked, needed=True), self._cell(row, "system") or ""
                match = (asked if isinstance(asked, str) else canonical(asked), as_text(system))
                self._rows.setdefault(match, deque()).append(self._recording(row))
            except Mistake as mistake:
                mistake.diagnostic = session.in_row(mistake.diagnostic, row, number)
                raise
        if failures:
            message, hint = "a failed call is no answer, so it is left out", "record it again, or remove the row"
            warning = Diagnostic("bad-recording", message, span, hint, "warning")
            session.report(session.in_row(warning, *failures[0], len(failures) - 1))

    def _cell(self, row: dict[str, Value], name: str, needed: bool = False) -> Value:
        column = self._columns.get(name)
        if needed and column not in row:
            raise Mistake(
                "bad-recording", f"a recorded answer has no `{name}`", self._span, "fill it in or remove the row"
            )
        return row.get(column) if column else None

    def _recording(self, row: dict[str, Value]) -> Recording:
        output = self._cell(row, "output", needed=True)
        fields: dict[str, Any] = {"finish_reason": _word(self._cell(row, "finish_reason")) or "stop"}
        fields["reasoning"] = as_text(self._cell(row, "reasoning") or "")
        for name in _FIGURES:
            if (value := self._cell(row, name)) not in (None, ""):
                try:
                    fields[name] = _figure(name, value)
                except (TypeError, ValueError, OverflowError):
                    message = f"a recorded `{name}` is {preview(value, 40)}"
                    hint = "give a plain number (dollars, seconds or tokens), or leave it blank"
                    raise Mistake("bad-recording", message, self._span, hint) from None
        return Recording(output="" if output is None else as_text(output), **fields)

    def _match(self, case: Case) -> Match:
        if self._asked == "messages":
            return canonical(case.messages), ""
        prompt = next((each["content"] for each in reversed(case.messages) if each["role"] == "user"), "")
        system = (case.system or "") if "system" in self._columns else ""
        return prompt if isinstance(prompt, str) else canonical(prompt), system

    def take(self, cases: list[Case], trials: int) -> dict[str, list[Recording]]:
        taken: dict[str, list[Recording]] = {}
        short: list[tuple[Case, int]] = []
        for case in cases:
            if case.todo:
                continue
            match = self._match(case)
            request = canonical(case.messages)
            if self._requests.setdefault((case.id, match), request) != request:
                message = f"`{case.id}` is varied in a way that these recorded answers do not match on"
                raise Mistake("bad-recording", message, self._span, "record each variation, with a `system` column")
            rows = self._rows.get(match) or deque()
            if len(rows) < trials:
                short.append((case, len(rows)))
            else:
                taken[case.id] = [rows.popleft() for _ in range(trials)]
        if short:
            raise self._too_few(*short[0], trials, len(short) - 1)
        return taken

    def _too_few(self, case: Case, left: int, trials: int, others: int) -> Mistake:
        prompt, system = match = self._match(case)
        more = f", and {others:,} more case{'s are' if others > 1 else ' is'} short too" if others else ""
        if match in self._rows:
            message = f"`{case.id}` needs {trials} recorded answer{'s' * (trials > 1)} and has {left}{more}"
            hint = "a row is used only once: record more, or lower `trials`"
        else:
            message = f"no recorded answer matches `{case.id}`{more}"
            hint = f"its prompt is {preview(prompt)}; a row must match it exactly"
            for other, other_system in self._rows:
                if other == prompt:
                    hint = f"its system prompt is {preview(system)}, but the recording has {preview(other_system)}"
                elif isinstance(other, str) and isinstance(prompt, str) and _looks(other) == _looks(prompt):
                    hint = f"a row differs only in spaces or accents' encoding: {other[:200]!a} and {prompt[:200]!a}"
        place = self._session.places["/".join(case.id.split("/")[:2])]
        return Mistake("missing-recording", message, self._span, hint, (place, "the case"))
