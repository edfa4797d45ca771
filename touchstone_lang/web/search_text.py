"""The text that a search of a case looks through: all that its page shows of a user's or a model's."""

from collections.abc import Iterator, Sequence

from touchstone_lang.plan.case import Message
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.html.cases import Cases
from touchstone_lang.report.html.transcripts import Transcripts
from touchstone_lang.review.regraded import Regraded

_GRADES_AT_HAND = 1024


class SearchText:
    """Each part is cleaned in one piece, which is several times quicker. For one thread at a time."""

    def __init__(self, cases: Cases, graded: Regraded | None) -> None:
        self._cases, self._graded, self._collect = cases, graded, _Collector(Cleaner(cases.run.plan))
        self._transcripts = Transcripts(self._collect, self._collect, cases.marks)
        self._numbered: dict[int, str] = {}

    def whole(self, ids: Sequence[str]) -> Iterator[tuple[str, str]]:
        """What each case's trials were asked and did, and how they were graded."""
        for case_id, found in self._cases.details(ids):
            details, case = list(found), self._cases.planned(case_id)
            prompts: list[list[Message]] = []
            for detail in details:
                self._transcripts.attempt(detail.attempt)
                if (messages := self._cases.prompt(detail)) not in prompts:
                    prompts.append(messages)
                    self._transcripts.prompt(messages)
            done = self._collect.taken(case_id, case.suite, *case.tags, case.solution or "")
            for detail in details:
                self._transcripts.grade(detail.grade)
            yield done, self._collect.taken(*self._cases.marks.of(case))

    def of_grades(self, ids: Sequence[str]) -> Iterator[str]:
        """The second part alone. No answer is read for a trial that a correction has graded."""
        assert self._graded is not None
        cases, number_of = self._cases, self._graded.grade_number
        numbers = [{trial: number_of(trial) for trial in cases.trials(case_id)} for case_id in ids]
        stored = cases.run.details(trial for own in numbers for trial, number in own.items() if not number)
        for case_id, own in zip(ids, numbers, strict=True):
            texts = {self._of_number(number) for number in own.values() if number}
            for number in own.values():
                if not number:
                    self._transcripts.grade(next(stored).grade)
            yield "\n".join([*texts, self._collect.taken(*cases.marks.of(cases.planned(case_id)))])

    def _of_number(self, number: int) -> str:
        assert self._graded is not None
        if number not in self._numbered:
            if len(self._numbered) == _GRADES_AT_HAND:
                self._numbered.clear()
            self._transcripts.grade(self._graded.original.grades.read(number))
            self._numbered[number] = self._collect.taken()
        return self._numbered[number]


def folded(text: str) -> str:
    """Some letters have two small forms, or another in capitals. sources.js folds the same."""
    return text.lower().replace("ß", "ss").replace("ς", "σ").replace("ı", "i").replace("i\u0307", "i")


class _Collector(Cleaner):
    """Keeps the texts, and leaves them as they are. Values are scrubbed, since that goes by the names beside them."""

    def __init__(self, clean: Cleaner) -> None:
        self._known, self._clean = clean._known, clean
        self._texts: dict[str, None] = {}

    def __call__(self, text: str, longest: int | None = None) -> str:
        self._texts[text] = None
        return text

    def taken(self, *more: str) -> str:
        """Those since the last call, cleaned and folded."""
        texts, self._texts = [*self._texts, *more], {}
        return folded(self._clean("\n".join(texts))) if texts else ""
