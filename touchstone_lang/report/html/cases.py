"""The JSON documents from which the page's script draws the grid and the transcripts."""

import json
from copy import copy
from functools import cache, cached_property
from itertools import groupby
from math import fsum
from operator import attrgetter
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
    """A file embeds `index()` and every `case()`. A server sends a page of rows, or a case, when it is asked."""

    def __init__(self, run: Run, decision: Decision) -> None:
        self._run = run
        self._clean = Cleaner(run.plan)
        self._label = cache(self._clean)  # of suites and tags, which repeat
        self._positions = Positions(run.plan)
        self._marks = JudgeMarks(run.plan, decision)
        self._trials: dict[str, list[TrialResult]] = {case.id: [] for _, case in run.plan.all_cases()}
        for trial in run.trials:
            self._trials[trial.case].append(trial)
        self.ids = [case for case, trials in self._trials.items() if trials]
        ran = {trial.candidate for trial in run.trials}
        self._candidates = [each.name for each in run.plan.candidates if each.name in ran]
        self.candidates = [self._clean(name) for name in self._candidates]

    def has(self, case_id: str) -> bool:
        return bool(self._trials.get(case_id))

    def index(self) -> Document:
        """A row for each case. It reads no transcript."""
        return {"format": FORMAT, "candidates": self.candidates, "rows": [self.row(case) for case in self.ids]}

    def case(self, case_id: str) -> Document | None:
        """Every candidate's trials of one case."""
        if not self.has(case_id):
            return None
        case, clean = self._case(case_id), self._clean
        prompts: list[list[Message]] = []
        columns = []
        for candidate, trials in groupby(self._trials[case_id], attrgetter("candidate")):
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

    def text(self, case_id: str) -> str:
        """All that a search of the case looks through. It is cleaned in one piece, which is several times quicker."""
        texts: set[str] = set()
        _gather(self._verbatim.case(case_id), texts)
        return self._clean("\n".join(texts))

    @cached_property
    def _verbatim(self) -> "Cases":
        twin = copy(self)
        twin._clean = _Verbatim(self._run.plan)
        return twin

    def _case(self, case_id: str) -> Case:
        return self._positions.case(self._trials[case_id][0].candidate, case_id)

    def labels(self, case_id: str) -> tuple[str, tuple[str, ...]]:
        """Its suite and its tags."""
        case = self._case(case_id)
        return self._label(case.suite), tuple(map(self._label, case.tags))

    def outcomes(self, case_id: str) -> list[str]:
        """For each candidate, the first letter of each trial's."""
        letters = dict.fromkeys(self._candidates, "")
        for trial in self._trials[case_id]:
            letters[trial.candidate] += trial.outcome[0]
        return list(letters.values())

    def row(self, case_id: str) -> list[Any]:
        """Id, suite, tags, preview, judges in doubt, a letter for each candidate's trials, and fractional scores."""
        case, clean = self._case(case_id), self._clean
        scores: dict[str, list[float]] = {name: [] for name in self._candidates}
        for trial in self._trials[case_id]:
            scores[trial.candidate] += [] if trial.score is None else [trial.score]
        means = [percent(fsum(each) / len(each)) if {*each} - {0, 1} else "" for each in scores.values()]
        preview, doubt = clean.line(request(case), _PREVIEW), clean(self._marks.doubt(case))
        return [clean(case_id), *self.labels(case_id), preview, doubt, self.outcomes(case_id), means]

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


class _Verbatim(Cleaner):
    """Only values are scrubbed, since that goes by the names beside them."""

    def __call__(self, text: str, longest: int | None = None) -> str:
        return text


def _present(**fields: Any) -> Document:
    return {name: value for name, value in fields.items() if value}


# Words of ours, which would match nearly every case. sources.js has the same list.
_UNSEARCHED = frozenset(("kind", "outcome", "source", "figures", "candidate", "badges"))


def _gather(value: Any, texts: set[str]) -> None:
    items = value if type(value) is list else [item for key, item in value.items() if key not in _UNSEARCHED]
    for item in items:
        if type(item) is str:
            texts.add(item)
        elif type(item) in (list, dict):
            _gather(item, texts)
