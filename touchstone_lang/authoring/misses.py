"""Why the store cannot supply a trial, found by comparing with the last run."""

from typing import Literal

from touchstone_lang.execute.jobs import Job
from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run
from touchstone_lang.store import answers
from touchstone_lang.store.database import Database

Reason = Literal[
    "never run",
    "new candidate",
    "new case",
    "model settings changed",
    "harness changed",
    "prompt changed",
    "tools or environment changed",
    "more trials",
    "earlier error",
    "not reached last time",
    "server changed",
    "too old for a gate",
    "asked for afresh",
]


class Misses:
    def __init__(self, plan: Plan, last: Run | None, database: Database) -> None:
        self._plan, self._last, self._database = plan, last, database
        self._outcomes = {trial[:3]: trial.outcome for trial in last.trials} if last else {}
        self._candidates = {each.name: each for each in last.plan.candidates} if last else {}
        self._cases = {(each.name, case.id): case for each, case in last.plan.all_cases()} if last else {}
        self._by_candidate = {each.name: self._candidate_change(each.name) for each in plan.candidates}

    def _candidate_change(self, name: str) -> Reason | None:
        if (before := self._candidates.get(name)) is None:
            return "new candidate"
        now = next(each for each in self._plan.candidates if each.name == name)
        if before.model.identity() != now.model.identity():
            return "model settings changed"
        return "harness changed" if canonical(before.identity()) != canonical(now.identity()) else None

    def reason(self, job: Job) -> Reason:
        """For a job that has no stored attempt of any age."""
        if self._last is None:
            return "never run"
        name, case, plan = job.candidate.name, job.case, self._last.plan
        if reason := self._by_candidate[name]:
            return reason
        variation = self._candidates[name].variation
        if (before := self._cases.get((variation, case.id))) is None:
            return "new case"
        if before.messages != case.messages:
            return "prompt changed"
        given = self._plan.input_of(self._plan.variations[job.candidate.variation], case)
        if canonical(plan.input_of(plan.variations[variation], before)) != canonical(given):
            return "tools or environment changed"
        if job.number > plan.trials:
            return "more trials"
        outcome = self._outcomes.get((name, case.id, job.number))
        if outcome is None:
            return "not reached last time"
        if outcome == "error":
            return "earlier error"
        if answers.voided_at(self._database, job.key) and not answers.find(self._database, [job.key]):
            return "asked for afresh"  # by a run that was refused at once
        # All that is left is what a tool reads, a value behind `env(...)`, or an address such as OPENAI_BASE_URL's.
        is_plain = case.conversation is None and case.environment is None and job.candidate.harness is None
        return "server changed" if is_plain else "tools or environment changed"
