"""The JSON documents from which the page's script draws the grid and the cases."""

from collections.abc import Callable, Iterator, Sequence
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
        self._run = run
        self._clean = Cleaner(run.plan)
        self._label = lru_cache(_LABELS)(self._clean)  # for suites, tags and grading lines, which repeat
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
        return next(self.cases([case_id])) if self.has(case_id) else None

    def cases(self, ids: Sequence[str]) -> Iterator[Document]:
        """Every candidate's trials of each."""
        transcripts = Transcripts(self._clean, self._label, self._marks)
        for case_id, details in self._details(ids):
            prompts: list[list[Message]] = []
            columns: dict[str, list[Document]] = {}
            for detail in details:
                view = transcripts.trial(detail)
                view["figures"], view["prompt"] = figures_of(detail), self._place_of_prompt(detail, prompts)
                columns.setdefault(detail.result.candidate, []).append(view)
            yield self._heading(case_id, self._clean, self._label) | {
                "prompts": [transcripts.prompt(messages) for messages in prompts],
                "columns": [{"candidate": self._label(name), "trials": views} for name, views in columns.items()],
            }

    def texts(self, ids: Sequence[str]) -> Iterator[str]:
        """All that a search of each looks through. It is cleaned in one piece, which is several times quicker."""
        collect = _Collector(self._clean)
        transcripts = Transcripts(collect, collect, self._marks)
        for case_id, details in self._details(ids):
            prompts: list[list[Message]] = []
            collect.texts.clear()
            self._heading(case_id, collect, collect)
            for detail in details:
                transcripts.trial(detail)
                self._place_of_prompt(detail, prompts)
            for messages in prompts:
                transcripts.prompt(messages)
            yield self._clean("\n".join(collect.texts))

    def _details(self, ids: Sequence[str]) -> Iterator[tuple[str, Iterator[TrialDetail]]]:
        details = self._run.details(trial for case_id in ids for trial in self._trials[case_id])
        return ((case_id, islice(details, len(self._trials[case_id]))) for case_id in ids)

    def _place_of_prompt(self, detail: TrialDetail, prompts: list[list[Message]]) -> int:
        """One that is new is added."""
        result, attempt, _ = detail
        messages = (attempt and attempt.get("opening")) or self._positions.case(result.candidate, result.case).messages
        if messages not in prompts:
            prompts.append(messages)
        return prompts.index(messages)

    def _heading(self, case_id: str, clean: Cleaner, label: Callable[[str], str]) -> Document:
        case = self._case(case_id)
        return {
            "id": clean(case_id),
            "suite": label(case.suite),
            "tags": [label(tag) for tag in case.tags],
            "judges": [label(mark) for mark in self._marks.of(case)],
            "solution": case.solution and clean(case.solution, LONGEST),
        }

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
        preview, doubt = clean.line(request(case), _PREVIEW), self._marks.doubt(case)
        return [clean(case_id), *self.labels(case_id), preview, doubt, self.outcomes(case_id), means]


class _Collector(Cleaner):
    """Keeps the texts, and leaves them as they are. Values are scrubbed, since that goes by the names beside them."""

    def __init__(self, clean: Cleaner) -> None:
        self._known = clean._known
        self.texts: dict[str, None] = {}

    def __call__(self, text: str, longest: int | None = None) -> str:
        self.texts[text] = None
        return text
