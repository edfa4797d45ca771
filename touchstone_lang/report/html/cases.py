"""The JSON documents from which the page's script draws the grid and the transcripts."""

import json
from collections.abc import Iterator
from functools import cached_property
from math import fsum
from typing import Any

from touchstone_lang.decide.decision import Decision
from touchstone_lang.grading.chat import to_steps
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.grading.trace import Change, Step, ToolCall
from touchstone_lang.plan.case import Case, Message
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html.notes import note_views
from touchstone_lang.report.trial_text import own_reason, request, telling_values
from touchstone_lang.report.trust import JudgeMarks
from touchstone_lang.report.wording import dollars, percent, seconds
from touchstone_lang.results.positions import Positions
from touchstone_lang.results.run import Run, TrialDetail, TrialResult

FORMAT = 1
LONGEST = 100_000  # characters of one message, argument list or result
_PREVIEW = 140

Document = dict[str, Any]


class Cases:
    """A file embeds `index()` and every `case()`. A server answers the script's three requests with one method each."""

    def __init__(self, run: Run, decision: Decision) -> None:
        self._run = run
        self._clean = Cleaner(run.plan)
        self._positions = Positions(run.plan)
        self._marks = JudgeMarks(run.plan, decision)
        self._trials: dict[str, dict[str, list[TrialResult]]] = {case.id: {} for _, case in run.plan.all_cases()}
        for trial in run.trials:
            self._trials[trial.case].setdefault(trial.candidate, []).append(trial)
        self.ids = [case for case, trials in self._trials.items() if trials]
        ran = {trial.candidate for trial in run.trials}
        self._candidates = [each.name for each in run.plan.candidates if each.name in ran]

    def index(self) -> Document:
        """A row for each case. It reads no transcript."""
        return {
            "format": FORMAT,
            "candidates": [self._clean(name) for name in self._candidates],
            "rows": [self._row(case) for case in self.ids],
        }

    def case(self, case_id: str) -> Document | None:
        """Every candidate's trials of one case."""
        if not self._trials.get(case_id):
            return None
        case, clean = self._case(case_id), self._clean
        prompts: list[list[Message]] = []
        columns = []
        for candidate, trials in self._trials[case_id].items():
            given = self._positions.case(candidate, case_id).messages
            views = []
            for detail in self._run.details(trials):
                messages = (detail.attempt and detail.attempt.get("opening")) or given
                if messages not in prompts:
                    prompts.append(messages)
                views.append(self._trial(detail) | {"prompt": prompts.index(messages)})
            columns.append({"candidate": clean(candidate), "trials": views})
        return {
            "id": clean(case_id),
            "suite": clean(case.suite),
            "tags": [clean(tag) for tag in case.tags],
            "judges": [clean(mark) for mark in self._marks.of(case)],
            "solution": case.solution and clean(case.solution, LONGEST),
            "prompts": [[self._step(step) for step in to_steps(messages)] for messages in prompts],
            "columns": columns,
        }

    def search(self, words: str) -> list[int]:
        """The rows whose case holds `words` in any of its text, whatever the letter case."""
        wanted = words.lower()
        return [row for row, text in enumerate(self._texts) if wanted in text]

    @cached_property
    def _texts(self) -> list[str]:
        """Read once, since a search comes with each pause in typing."""
        return ["\0".join(set(_searched(self.case(case)))).lower() for case in self.ids]

    def _case(self, case_id: str) -> Case:
        return self._positions.case(next(iter(self._trials[case_id])), case_id)

    def _row(self, case_id: str) -> list[Any]:
        """Id, suite, tags, preview, judges in doubt, a letter for each candidate's trials, and fractional scores."""
        case, clean = self._case(case_id), self._clean
        cells = [self._trials[case_id].get(name, ()) for name in self._candidates]
        outcomes = ["".join([trial.outcome[0] for trial in cell]) for cell in cells]
        scores = [[trial.score for trial in cell if trial.score is not None] for cell in cells]
        means = [percent(fsum(each) / len(each)) if {*each} - {0, 1} else "" for each in scores]
        words = clean(case_id), clean(case.suite), [clean(tag) for tag in case.tags]
        return [*words, clean.line(request(case), _PREVIEW), clean(self._marks.doubt(case)), outcomes, means]

    def _trial(self, detail: TrialDetail) -> Document:
        result, attempt, grade = detail
        steps: list[Step] = list(attempt.get("steps", ())) if attempt else []
        if attempt and not any(step["source"] == "agent" and step["text"] == attempt["output"] for step in steps):
            steps += [{"source": "agent", "text": attempt["output"]}] if attempt["output"] or not steps else []
        figures = [] if result.score in (None, 0, 1) else [f"score {percent(result.score)}"]
        figures += [] if result.cost is None else [dollars(result.cost)]
        figures += [] if result.latency is None else [seconds(result.latency)]
        if result.input_tokens is not None and result.output_tokens is not None:
            figures.append(f"{result.input_tokens:,} tokens in, {result.output_tokens:,} out")
        if attempt and "entropy" in attempt:
            figures.append(f"mean entropy {attempt['entropy']['mean']:.2f}")
        return {
            "number": result.number,
            "outcome": result.outcome,
            "figures": figures,
            "reason": self._clean(grade.get("reason", ""), LONGEST),
            "lines": [self._line(line) for line in grade["lines"]],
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
        clean = self._clean
        figures = [percent(line.get("score"))] if line["outcome"] == "partial" else []
        figures += [f"weight {line['weight']:g}"] if line.get("weight", 1) != 1 else []
        return _present(
            kind=line["kind"],
            label=clean(line["label"]),
            outcome=line["outcome"],
            figures=figures,
            reason=clean(own_reason(line), LONGEST),
            values=self._pairs(dict(telling_values(line))),
            notes=[view for note in line.get("notes", ()) for view in note_views(note, clean, self._marks)],
            lines=[self._line(inner) for inner in line.get("lines", ())],
        )

    def _step(self, step: Step) -> Document:
        clean = self._clean
        return _present(
            source=step["source"],
            text=clean(step["text"], LONGEST),
            subagent=clean(step.get("subagent", "")),
            copied=step.get("copied"),
            reasoning=clean(step.get("reasoning", ""), LONGEST),
            observation=clean(step.get("observation", ""), LONGEST),
            calls=[self._call(call) for call in step.get("calls", ())],
        )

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
            [self._clean(name), self._clean(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False), LONGEST)]
            for name, v in self._clean.value(named).items()
        ]


def _present(**fields: Any) -> Document:
    return {name: value for name, value in fields.items() if value}


# Words of ours, which would match nearly every case. sources.js has the same list.
_UNSEARCHED = frozenset(("kind", "outcome", "source", "figures", "candidate", "badges"))


def _searched(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        yield from (text for item in value for text in _searched(item))
    elif isinstance(value, dict):
        yield from (text for key, item in value.items() if key not in _UNSEARCHED for text in _searched(item))
