"""What reviewers said of one run's trials, and the trust in the grading that follows from it."""

from collections.abc import Collection
from typing import NamedTuple

from touchstone_lang.decide.interval import Interval, rate_interval
from touchstone_lang.plan.base import digest
from touchstone_lang.results.run import TrialDetail
from touchstone_lang.review.regraded import Key, Original, Regraded
from touchstone_lang.store import runs
from touchstone_lang.store.answers import encode
from touchstone_lang.store.reviews import Reviews, Verdict


class Share(NamedTuple):
    agreed: int
    reviewed: int
    interval: Interval | None = None

    @property
    def rate(self) -> float | None:
        return self.agreed / self.reviewed if self.reviewed else None


class Trust(NamedTuple):
    """`sample` and `picked` count the grade that the reviewer first saw, so no correction can flatter them."""

    sample: Share  # the only one that speaks for the whole run
    picked: Share  # hard cases and the like
    overall: Share
    matching: Share  # the reviewed trials whose grade is now what the reviewer wanted


class Verdicts:
    """One for each trial. A verdict given in an earlier run holds while the answer is the same."""

    def __init__(self, reviews: Reviews, original: Original) -> None:
        self._reviews, self._original = reviews, original
        self._protected = False
        kept = reviews.verdicts()
        reviewed = {each[:3] for each in kept}
        trials = [trial for trial in original.run.trials if trial[:3] in reviewed] if kept else []
        answers = {detail.result[:3]: answer_hash(detail) for detail in original.run.details(trials)}
        self.by_trial: dict[Key, Verdict] = {each[:3]: each for each in kept if answers.get(each[:3]) == each.answer}

    def record(self, detail: TrialDetail, wanted: str, reviewer: str, sampled: bool) -> None:
        key, run = detail.result[:3], self._original.run.id
        earlier = self.by_trial.get(key)
        shown, sampled = (earlier.shown, earlier.sampled or sampled) if earlier else (detail.result.outcome, sampled)
        if not self._protected:
            runs.mark(self._original.database, run, "reviewed")
            self._protected = True
        self._keep(Verdict(*key, answer_hash(detail), shown, wanted, sampled, reviewer, run))

    def count_in_sample(self, key: Key) -> None:
        """The sample drew a trial that was already reviewed. Passing over it would leave hard cases out."""
        if not self.by_trial[key].sampled:
            self._keep(self.by_trial[key]._replace(sampled=True))

    def trust(self, graded: Regraded) -> Trust:
        every = list(self.by_trial.values())
        now = [graded.results[each[:3]].outcome == each.wanted for each in every if each[:3] in graded.results]
        sample = [each.agreed for each in every if each.sampled]
        return Trust(
            _share(sample)._replace(interval=rate_interval(map(float, sample)) if sample else None),
            _share([each.agreed for each in every if not each.sampled]),
            _share([each.agreed for each in every]),
            _share(now),
        )

    def _keep(self, verdict: Verdict) -> None:
        self._reviews.keep(verdict)
        self.by_trial[verdict[:3]] = verdict


def _share(agreements: Collection[bool]) -> Share:
    return Share(sum(agreements), len(agreements))


def answer_hash(detail: TrialDetail) -> str:
    attempt = detail.attempt
    return digest(encode([attempt["output"], attempt.get("steps")] if attempt else None).decode())
