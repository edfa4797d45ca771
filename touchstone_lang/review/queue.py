"""Which trial a reviewer sees next."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from hashlib import blake2b
from itertools import islice
from typing import Literal, NamedTuple

from touchstone_lang.grading.judging.note import judge_notes
from touchstone_lang.results.run import TrialResult
from touchstone_lang.review.regraded import Key, Regraded
from touchstone_lang.review.verdicts import Verdicts

Reason = Literal["unsure", "disagree", "unreviewed", "gate", "sample"]

TITLES: dict[Reason, str] = {
    "unsure": "The grader was unsure",
    "disagree": "The candidates disagree",
    "unreviewed": "Never reviewed",
    "gate": "It counts against a gate",
    "sample": "Drawn at random",
}
# They take turns, or a long list of one kind would hide the rest.
_ROUND: tuple[Reason, ...] = ("unsure", "disagree", "sample", "unreviewed", "gate", "sample")
_HELD_FOR = 15 * 60  # seconds that a trial stays with a reviewer who has gone quiet
_MOST_READ = 5000  # grades to read in search of split juries


class Pick(NamedTuple):
    key: Key
    reason: Reason


class Queue:
    """Two reviewers are never given the same trial. The caller holds a lock."""

    def __init__(self, graded: Regraded, verdicts: Verdicts) -> None:
        self._graded, self._verdicts = graded, verdicts
        self._trials = [trial for trial in graded.run.trials if trial.outcome != "error"]
        self._held: dict[str, tuple[Key, float]] = {}
        self._turn = 0

    def next(self, graded: Regraded, reviewer: str, skipped: set[Key], only: Reason | None = None) -> Pick | None:
        """`graded` may have lost trials since the queue was made."""
        now, reviewed = time.monotonic(), self._verdicts.by_trial
        self._held.pop(reviewer, None)
        taken = skipped | {key for key, since in self._held.values() if now - since < _HELD_FOR}
        seen_cases = {key[1] for key in (*reviewed, *taken)}
        for _ in _ROUND:
            reason = only or _ROUND[self._turn % len(_ROUND)]
            self._turn += only is None
            for key in self._lists[reason]:
                if key in reviewed:
                    if reason == "sample":
                        self._verdicts.count_in_sample(key)
                elif key not in taken and key in graded.results and graded.results[key].outcome != "error":
                    if reason == "unreviewed" and key[1] in seen_cases:
                        continue
                    self._held[reviewer] = key, now
                    return Pick(key, reason)
        return None

    def waiting(self) -> dict[Reason, int]:
        reviewed = self._verdicts.by_trial
        counts = {reason: len(keys) - sum(key in keys for key in reviewed) for reason, keys in self._lists.items()}
        return counts | {"unreviewed": len(self._lists["unreviewed"]) - len({key[1] for key in reviewed})}

    @cached_property
    def _lists(self) -> dict[Reason, dict[Key, None]]:
        """Each in order. The order of the sample depends on nothing that a trial did."""
        shuffled = sorted(self._trials, key=lambda trial: blake2b(repr(trial[:3]).encode(), digest_size=8).digest())
        # The hard cases start from the other end, so that they do not use up the sample.
        backwards = shuffled[::-1]
        return {
            "unsure": _one_a_case(self._unsure(backwards)),
            "disagree": _one_a_case(self._disagreeing(backwards)),
            "unreviewed": _one_a_case(backwards),
            "gate": _one_a_case(self._against_gates(backwards)),
            "sample": dict.fromkeys(trial[:3] for trial in shuffled),
        }

    def _unsure(self, trials: list[TrialResult]) -> Iterator[TrialResult]:
        """A split jury, then partial credit, the nearest to a half first."""
        if any(len(judge.models) > 1 or judge.against for judge in self._graded.run.plan.judges.values()):
            for result, _, grade in self._graded.run.details(islice(trials, _MOST_READ)):
                if any(finding["split"] for note in judge_notes(grade["lines"]) for finding in note["findings"]):
                    yield result
        partial = [trial for trial in trials if 0 < (trial.score or 0) < 1]
        yield from sorted(partial, key=lambda trial: abs((trial.score or 0) - 0.5))

    def _disagreeing(self, trials: list[TrialResult]) -> Iterator[TrialResult]:
        """Trials of the cases on which the candidates' usual outcomes differ."""
        leads: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for trial in trials:
            leads[trial.case][trial.candidate] += 1 if trial.outcome == "passed" else -1
        divided = {case for case, own in leads.items() if min(own.values()) <= 0 < max(own.values())}
        return (trial for trial in trials if trial.case in divided)

    def _against_gates(self, trials: list[TrialResult]) -> Iterator[TrialResult]:
        """The failures of a candidate whose gate has not passed, first those that its report names."""
        for gate in self._graded.decision.gates:
            if gate.verdict in ("fail", "inconclusive"):
                named = {flip.case for flip in gate.worse}.union(*(check.failing for check in gate.checks))
                failed = (each for each in trials if each.candidate == gate.candidate and each.outcome == "failed")
                yield from sorted(failed, key=lambda trial: trial.case not in named)


def _one_a_case(trials: Iterable[TrialResult]) -> dict[Key, None]:
    firsts: dict[str, TrialResult] = {}
    for trial in trials:
        firsts.setdefault(trial.case, trial)
    return dict.fromkeys(trial[:3] for trial in firsts.values())
