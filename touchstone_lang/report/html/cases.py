"""The JSON documents from which the page's script draws the grid and the cases."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from math import fsum
from typing import Any

from touchstone_lang.decide.decision import Decision
from touchstone_lang.plan.case import Case, Message
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html.transcripts import LONGEST, Document, Transcripts, figures_of
from touchstone_lang.report.trial_text import request
from touchstone_lang.report.trust import JudgeMarks
from touchstone_lang.report.wording import percent
from touchstone_lang.results.positions import Positions
from touchstone_lang.results.run import Run, TrialDetail, TrialResult

FORMAT = 1
_PREVIEW = 140
_LABELS = 4096


class Cases:
    """A file embeds `index()` and `cases(ids)`. A server sends a page of rows, or a case, when it is asked."""

    def __init__(self, run: Run, decision: Decision) -> None:
        self.run = run
        self._clean = Cleaner(run.plan)
        self._label = lru_cache(_LABELS)(self._clean)  # for suites, tags and grading lines, which repeat
        self._positions = Positions(run.plan)
        self.marks = JudgeMarks(run.plan, decision)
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
        return next(self.cases([case_id])) if self.has(case_id) else None

    def cases(self, ids: Sequence[str]) -> Iterator[Document]:
        """Every candidate's trials of each."""
        transcripts = Transcripts(self._clean, self._label, self.marks)
        for case_id, details in self.details(ids):
            prompts: list[list[Message]] = []
            columns: dict[str, list[Document]] = {}
            for detail in details:
                if (messages := self.prompt(detail)) not in prompts:
                    prompts.append(messages)
                view = transcripts.trial(detail) | {"figures": figures_of(detail), "prompt": prompts.index(messages)}
                columns.setdefault(detail.result.candidate, []).append(view)
            case = self.planned(case_id)
            yield {
                "id": self._clean(case_id),
                "suite": self._label(case.suite),
                "tags": [self._label(tag) for tag in case.tags],
                "judges": [self._label(mark) for mark in self.marks.of(case)],
                "solution": case.solution and self._clean(case.solution, LONGEST),
                "prompts": [transcripts.prompt(messages) for messages in prompts],
                "columns": [{"candidate": self._label(name), "trials": views} for name, views in columns.items()],
            }

    def trials(self, case_id: str) -> list[TrialResult]:
        return self._trials[case_id]

    def details(self, ids: Sequence[str]) -> Iterator[tuple[str, Iterator[TrialDetail]]]:
        details = self.run.details(trial for case_id in ids for trial in self._trials[case_id])
        return ((case_id, islice(details, len(self._trials[case_id]))) for case_id in ids)

    def prompt(self, detail: TrialDetail) -> list[Message]:
        result, attempt, _ = detail
        return (attempt and attempt.get("opening")) or self._positions.case(result.candidate, result.case).messages

    def planned(self, case_id: str) -> Case:
        return self._positions.case(self._trials[case_id][0].candidate, case_id)

    def labels(self, case_id: str) -> tuple[str, tuple[str, ...]]:
        """Its suite and its tags."""
        case = self.planned(case_id)
        return self._label(case.suite), tuple(map(self._label, case.tags))

    def outcomes(self, case_id: str) -> list[str]:
        """For each candidate, the first letter of each trial's."""
        letters = dict.fromkeys(self._candidates, "")
        for trial in self._trials[case_id]:
            letters[trial.candidate] += trial.outcome[0]
        return list(letters.values())

    def row(self, case_id: str) -> list[Any]:
        """Id, suite, tags, preview, judges in doubt, a letter for each candidate's trials, and fractional scores."""
        case, clean = self.planned(case_id), self._clean
        scores: dict[str, list[float]] = {name: [] for name in self._candidates}
        for trial in self._trials[case_id]:
            scores[trial.candidate] += [] if trial.score is None else [trial.score]
        means = [percent(fsum(each) / len(each)) if {*each} - {0, 1} else "" for each in scores.values()]
        preview, doubt = clean.line(request(case), _PREVIEW), self.marks.doubt(case)
        return [clean(case_id), *self.labels(case_id), preview, doubt, self.outcomes(case_id), means]
