"""One trial for a terminal: briefly why it failed, or all of it."""

import json
import re
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from touchstone_lang.grading.builtins.behaviour import ends_on_a_question
from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.grading.trace import Attempt, Step
from touchstone_lang.grading.values import preview
from touchstone_lang.plan.case import Case
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.trial_text import own_reason, telling_values
from touchstone_lang.report.wording import dollars, percent, printable, seconds
from touchstone_lang.results.run import TrialDetail

STYLES = {"passed": "green", "partial": "yellow", "failed": "red", "error": "yellow", "skipped": "dim"}
_MARKS = {"passed": "✓", "partial": "~", "failed": "✗", "error": "!", "skipped": "-"}
_TURN = re.compile(r"turn (\d+): ")  # how the label of a turn's line begins
_UNANSWERED = "nobody answered this question; a `responder` with a matching `reply` rule would"


def explanation(detail: TrialDetail, numbered: bool, clean: Cleaner) -> RenderableType:
    """With no credential in it, since a run's summary ends up in the log of a build."""
    detail = detail._replace(grade=clean.value(detail.grade))
    parts: list[RenderableType] = [_heading(detail, numbered)]
    if reason := detail.grade.get("reason"):
        parts.append(_indented(reason, 2))
    by_turn: dict[int | None, list[LineResult]] = {}
    for line in detail.grade["lines"]:
        if line["outcome"] not in ("passed", "skipped"):
            by_turn.setdefault(_turn_of(line, detail.attempt), []).append(line)
    for turn, own in (by_turn or {None: []}).items():
        if detail.attempt:
            parts += _ending(detail.attempt, turn, clean)
        parts += lines(own, everything=False)
    return Group(*parts)


def _turn_of(line: LineResult, attempt: Attempt | None) -> int | None:
    found = _TURN.match(line["label"])
    return int(found[1]) if found and attempt and 0 < int(found[1]) <= len(attempt.get("turns", ())) else None


def _ending(attempt: Attempt, turn: int | None, clean: Cleaner) -> Iterator[RenderableType]:
    """How one turn ended, or the whole trial."""
    output, steps = attempt["output"], attempt.get("steps", [])
    if turn is not None:
        mark = attempt["turns"][turn - 1]
        output, steps = mark["output"], steps[slice(*mark.get("span", (0, 0)))]
    if output.strip() or turn:
        yield _indented(f"{f'turn {turn}: ' if turn else ''}output = {preview(clean.value(output))}", 2, "dim")
    if attempt["stop"] == "done" and (turn or "tools" in attempt) and ends_on_a_question(steps):
        yield _indented(_UNANSWERED, 2, "dim")


def whole(detail: TrialDetail, case: Case, numbered: bool) -> RenderableType:
    result, attempt = detail.result, detail.attempt
    parts: list[RenderableType] = [_heading(detail, numbered)]
    for message in case.messages:
        parts += _said(message["role"], content_text(message.get("content")))
    if attempt is not None:
        steps: list[Step] = attempt.get("steps") or []
        for step in steps:
            parts += _step(step)
        if not steps or steps[-1]["text"] != attempt["output"]:
            parts += _said("output", attempt["output"])
    if case.solution is not None:
        parts += _said("solution", case.solution)
    parts.append(Text("\ngrading", "bold"))
    if reason := detail.grade.get("reason"):
        parts.append(_indented(reason, 2))
    parts += lines(detail.grade["lines"], everything=True)
    if attempt is not None:
        tokens = "unknown" if result.output_tokens is None else f"{result.input_tokens} in, {result.output_tokens} out"
        parts.append(Text(f"\ncost {dollars(result.cost)}, latency {seconds(result.latency)}, tokens {tokens}", "dim"))
    return Group(*parts)


def _heading(detail: TrialDetail, numbered: bool) -> Text:
    result = detail.result
    number = f", trial {result.number}" if numbered else ""
    score = f", score {percent(result.score)}" if result.score not in (None, 0, 1) else ""
    where = printable(f"{result.candidate}{number}{score}")
    return Text.assemble(
        (f"{result.outcome} ", f"bold {STYLES[result.outcome]}"), (printable(result.case), "bold"), f"  {where}"
    )


def _step(step: Step) -> Iterator[RenderableType]:
    who = step.get("subagent") or step["source"].replace("agent", "assistant")
    if reasoning := step.get("reasoning"):
        yield from _said("thinking", reasoning, "dim")
    if step["text"] or not step.get("calls"):
        yield from _said(who, step["text"])
    for call in step.get("calls", ()):
        notes = [call.get("permission", ""), "failed" * call.get("failed", False)]
        title = " ".join(["call", call["name"], *(f"({note})" for note in notes if note)])
        yield from _said(
            title, f"{json.dumps(call['args'], ensure_ascii=False)}\n→ {call.get('result', '(no result)')}"
        )


def _said(who: str, text: str, style: str = "") -> list[RenderableType]:
    return [Text(printable(f"\n{who}"), "bold"), _indented(text.rstrip() or "(empty)", 2, style)]


def lines(results: Sequence[LineResult], everything: bool, indent: int = 2) -> Iterator[RenderableType]:
    for line in results:
        outcome = line["outcome"]
        if not everything and outcome in ("passed", "skipped") and indent == 2:
            continue
        figures = [percent(line.get("score"))] if outcome == "partial" else []
        figures += [f"weight {line['weight']:g}"] if line.get("weight", 1) != 1 else []
        figures += ["unaudited judge"] * any(note.get("audited") is False for note in line.get("notes", ()))
        label = printable(f" {line['kind']} {line['label']}" + (f"  ({', '.join(figures)})" if figures else ""))
        yield Padding(Text.assemble((_MARKS[outcome], STYLES[outcome]), label), (0, 0, 0, indent), expand=False)
        for text, value in telling_values(line):
            yield _indented(f"{text} = {value}", indent + 4, "cyan")
        if reason := own_reason(line):
            yield _indented(reason, indent + 4, STYLES[outcome])
        for note in line.get("notes", ()):
            yield _indented(str(note.get("text") or preview(note, 600)), indent + 4, "dim")
        yield from lines(line.get("lines", ()), everything, indent + 4)


def _indented(text: str, indent: int, style: str = "") -> RenderableType:
    return Padding(Text(printable(text), style), (0, 0, 0, indent), expand=False)
