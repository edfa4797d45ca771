"""Decides what becomes of each trial, and writes the examples and pairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from touchstone_lang.grading.trace import own_calls
from touchstone_lang.harbor.atif import to_atif
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.training import Training
from touchstone_lang.results.run import TrialDetail, TrialResult
from touchstone_lang.results.scratch import DiskMap
from touchstone_lang.train.examples import Example, to_example
from touchstone_lang.train.folder import FORMAT, Draft
from touchstone_lang.train.pairs import Pairing
from touchstone_lang.train.reasons import LeftOut
from touchstone_lang.train.roles import Roles
from touchstone_lang.train.sources import Posed, Texts

SFT = "sft.jsonl"
DISTILL = "distill.jsonl"
PREFERENCES = "preferences.jsonl"


@dataclass(slots=True)
class Tally:
    examples: int = 0
    pairs: int = 0
    copied_steps: int = 0  # taken out of the examples
    scrubbed: int = 0  # examples whose prompt or tool results held a secret
    left_out: Counter[LeftOut] = field(default_factory=Counter)  # with `examples`, these add up to the trials

    def add(self, other: "Tally") -> None:
        self.examples += other.examples
        self.pairs += other.pairs
        self.copied_steps += other.copied_steps
        self.scrubbed += other.scrubbed
        self.left_out.update(other.left_out)


class Selection:
    def __init__(self, training: Training, roles: Roles, secrets: Sequence[str], draft: Draft) -> None:
        self.structured: set[str] = set()  # the files with more than plain text turns
        self._training = training
        self._roles = roles
        self._secrets = secrets
        self._draft = draft
        self._seen = DiskMap()

    def unusable(self, posed: Posed, trial: TrialResult) -> LeftOut | None:
        """Why a trial is of no use even as a bad example. This is known without reading its text."""
        if trial.outcome == "error":
            return LeftOut.ERROR
        if posed.objection:
            return posed.objection
        if trial.stop not in (None, "done"):
            return LeftOut.CUT_OFF
        if trial.candidate not in self._roles.teachers and trial.candidate not in self._roles.students:
            return LeftOut.NO_ROLE
        return None

    def select(self, posings: Sequence[Posed], texts: Texts) -> Tally:
        """Write all that one case gives. `texts` streams its usable trials next."""
        tally, pairing = Tally(), Pairing(self._training.gap)
        scores = {trial.score for posed in posings for trial in posed.trials if trial.score is not None}
        for posed in posings:
            unusable = [reason for trial in posed.trials if (reason := self.unusable(posed, trial))]
            tally.left_out.update(unusable)
            for detail in texts.take(posed.source, len(posed.trials) - len(unusable)):
                if reason := self._use(posed, detail, pairing if len(scores) > 1 else None, tally):
                    tally.left_out[reason] += 1
        for chosen, rejected in pairing.pairs():
            sides = {"prompt": chosen.prompt, "chosen": chosen.completion, "rejected": rejected.completion}
            if self._is_new(sides):
                self._draft.add_row(PREFERENCES, sides | chosen.tools_column())
                tally.pairs += 1
                if not (chosen.plain and rejected.plain):
                    self.structured.add(PREFERENCES)
        return tally

    def _use(self, posed: Posed, detail: TrialDetail, pairing: Pairing | None, tally: Tally) -> LeftOut | None:
        trial = detail.result
        flaw = self._flaw(posed, detail)
        if flaw and pairing is None:
            return flaw
        example = to_example(posed, detail.attempt, self._training.reasoning, self._secrets)
        if isinstance(example, LeftOut):
            return flaw or example
        if pairing is not None:
            pairing.add(example, trial.score or 0, may_be_chosen=not flaw and trial.candidate in self._roles.preferred)
        if flaw:
            return flaw
        if trial.candidate not in self._roles.teachers:
            return LeftOut.NOT_TEACHER
        row = example.sft_row()
        if not self._is_new(row):
            return LeftOut.DUPLICATE
        self._draft.add_row(SFT, row)
        self._draft.add_row(DISTILL, _distilled(posed, trial, example))
        if not example.plain:
            self.structured.add(SFT)
        tally.examples += 1
        tally.copied_steps += example.copied_steps
        tally.scrubbed += example.scrubbed
        return None

    def _flaw(self, posed: Posed, detail: TrialDetail) -> LeftOut | None:
        trial, attempt, grade = detail
        if attempt is not None and not attempt["output"].strip():
            # Tool calls are an answer too, unless the case wants text. Without a trace, they may have been made.
            did_nothing = "steps" in attempt and not own_calls(attempt["steps"])
            if did_nothing or "output" in posed.grading.reads:
                return LeftOut.EMPTY
        if any(line["kind"] == "require" and line["outcome"] == "failed" for line in grade["lines"]):
            return LeftOut.BROKE_REQUIRE
        threshold = self._training.threshold
        good = trial.outcome == "passed" if threshold is None else (trial.score or 0) >= round(threshold, 9)
        return None if good else LeftOut.BELOW_THRESHOLD

    def _is_new(self, row: object) -> bool:
        return self._seen.add(digest(row, 24))


def _distilled(posed: Posed, trial: TrialResult, example: Example) -> dict[str, object]:
    return {
        "format": FORMAT,
        "run": posed.source.run.id,
        "case": trial.case,
        "candidate": trial.candidate,
        "trial": trial.number,
        "score": trial.score,
        "trajectory": to_atif([], example.attempt, agent=trial.candidate),
    }
