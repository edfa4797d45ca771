"""One trial's grading lines and transcript, as the page's script draws them."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from touchstone_lang.grading.chat import to_steps
from touchstone_lang.grading.grade import Grade
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.grading.trace import Attempt, Change, Step, ToolCall
from touchstone_lang.plan.case import Message
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html.notes import note_views
from touchstone_lang.report.trial_text import own_reason, telling_values
from touchstone_lang.report.trust import JudgeMarks
from touchstone_lang.report.wording import dollars, percent, seconds
from touchstone_lang.results.run import TrialDetail

LONGEST = 100_000  # characters of one message, argument list or result

Document = dict[str, Any]

_TEXTS = frozenset(("text", "subagent", "reasoning", "observation"))
_EXPLAINING = frozenset(("reason", "notes", "lines"))


def figures_of(detail: TrialDetail) -> list[str]:
    result, attempt, _ = detail
    figures = [] if result.score in (None, 0, 1) else [f"score {percent(result.score)}"]
    if result.cost is not None:
        figures.append(dollars(result.cost))
    if result.latency is not None:
        figures.append(seconds(result.latency))
    if result.input_tokens is not None and result.output_tokens is not None:
        figures.append(f"{result.input_tokens:,} tokens in, {result.output_tokens:,} out")
    if attempt and "entropy" in attempt:
        figures.append(f"mean entropy {attempt['entropy']['mean']:.2f}")
    return figures


class Transcripts:
    """All of a user's or a model's text passes through `clean`, or through `label` if it is the kind that repeats."""

    def __init__(self, clean: Cleaner, label: Callable[[str], str], marks: JudgeMarks) -> None:
        self._clean, self._label, self._marks = clean, label, marks

    def prompt(self, messages: Iterable[Message]) -> list[Document]:
        return [self._step(step) for step in to_steps(messages)]

    def trial(self, detail: TrialDetail) -> Document:
        result, attempt, grade = detail
        return {"number": result.number, "outcome": result.outcome, **self.grade(grade), **self.attempt(attempt)}

    def grade(self, grade: Grade) -> Document:
        return {
            "reason": self._clean(grade["reason"], LONGEST) if "reason" in grade else "",
            "lines": [self._line(line) for line in grade["lines"]],
        }

    def attempt(self, attempt: Attempt | None) -> Document:
        steps: list[Step] = attempt.get("steps", []) if attempt else []
        if attempt and (not steps or attempt["output"]):
            output = attempt["output"]
            if output not in [step["text"] for step in steps if step["source"] == "agent"]:
                steps = [*steps, {"source": "agent", "text": output}]
        return {
            "steps": [self._step(step) for step in steps],
            "changes": [self._change(change) for change in (attempt.get("changes", ()) if attempt else ())],
        }

    def _change(self, change: Change) -> list[str]:
        """Its path, and what became of the value there."""
        key = str(change["path"][-1]) if change["path"] else ""  # a value is scrubbed by its name too
        before, after = (
            json.dumps(self._clean.value({key: change.get(end)})[key], ensure_ascii=False)
            if end in change
            else "(none)"
            for end in ("before", "after")
        )
        return [self._clean(".".join(map(str, change["path"])) or "state"), self._clean(f"{before} → {after}", LONGEST)]

    def _line(self, line: LineResult) -> Document:
        view: Document = {"kind": line["kind"], "label": self._label(line["label"]), "outcome": line["outcome"]}
        if len(line) == len(view):
            return view
        figures = [percent(line.get("score"))] if line["outcome"] == "partial" else []
        figures += [f"weight {line['weight']:g}"] if line.get("weight", 1) != 1 else []
        if figures:
            view["figures"] = figures
        if values := telling_values(line):
            view["values"] = self._pairs(dict(values))
        if _EXPLAINING.isdisjoint(line):
            return view
        return view | _present(
            reason=self._clean(own_reason(line), LONGEST),
            notes=[each for note in line.get("notes", ()) for each in note_views(note, self._clean, self._marks)],
            lines=[self._line(inner) for inner in line.get("lines", ())],
        )

    def _step(self, step: Step) -> Document:
        view: Document = {"source": step["source"]}
        for name, text in step.items():
            if text and name in _TEXTS:
                view[name] = self._clean(str(text), LONGEST)
        if step.get("copied"):
            view["copied"] = True
        if calls := step.get("calls"):
            view["calls"] = [self._call(call) for call in calls]
        return view

    def _call(self, call: ToolCall) -> Document:
        view = _present(
            name=self._clean(call["name"]),
            args=self._pairs(call["args"]),
            ran_with=self._pairs(call.get("ran_with", {})),
            unparsed=self._clean(call.get("unparsed", ""), LONGEST),
            permission=call.get("permission"),
            failed=call.get("failed"),
        )
        return view | ({"result": self._clean(call["result"], LONGEST)} if "result" in call else {})

    def _pairs(self, named: dict[str, Any]) -> list[list[str]]:
        """Text stays as it is, so that a command or a file's content keeps its lines."""
        return [
            [self._label(name), self._clean(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False), LONGEST)]
            for name, v in self._clean.value(named).items()
        ]


def _present(**fields: Any) -> Document:
    return {name: value for name, value in fields.items() if value}
