"""How many calls a run's judges will make."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from touchstone_lang.authoring.estimate import Estimate, obstacle_to, rough_tokens
from touchstone_lang.errors import UserError
from touchstone_lang.execute.audits import Audits
from touchstone_lang.execute.ballots import Voidings, ballot_keys
from touchstone_lang.execute.graders import Graders
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.replay import Need, Work
from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.judging.question import Hearing
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.prices import price_of
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run
from touchstone_lang.store import answers
from touchstone_lang.store.database import Database


@dataclass(frozen=True)
class JudgeForecast:
    name: str
    calls: int  # if no earlier line fails, and every reply can be read the first time
    audit_calls: int
    stored: int
    estimate: Estimate
    obstacle: UserError | None


class JudgeCalls:
    """Stored attempts are graded against the stored ballots; that runs no code of the user's and asks nobody."""

    def __init__(self, plan: Plan, database: Database, last: Run | None, graders: Graders, fresh: bool) -> None:
        self._fresh, self._voidings = fresh, Voidings(plan, database)
        self._plan, self._database, self._graders = plan, database, graders
        self._each_trial = {key: self._ballots_in(key) for key, each in plan.gradings.items() if each.judges}
        self._needed: Counter[str] = Counter()
        self._stored: Counter[str] = Counter()
        self._tokens: dict[str, float] = {}
        self._graded = _graded_in(last) if last and self._each_trial else {}

    def _ballots_in(self, key: str) -> Counter[str]:
        grading, ballots = self._plan.gradings[key], Counter[str]()
        uses = Counter(_judges_named(grading.tree))
        for name in grading.judges:
            judge = self._plan.judges[name]
            ballots[name] = max(uses[name], 1) * len(judge.models) * (2 if judge.against else 1)
        return ballots

    def count(self, job: Job, attempt: Attempt | None) -> None:
        if (needed := self._each_trial.get(job.case.grading)) is None:
            return
        if attempt is not None and not self._fresh:
            found, complete = self._replay(job, attempt)
            self._stored.update(found)
            same = self._graded.get((job.candidate.name, job.case.id, job.number)) == (
                job.case.grading,
                job.case.values,
            )
            needed = Counter() if complete or (same and complete is None) else needed - found
        for name in self._plan.judges_of(job.case):
            self._needed[name] += needed[name]
            read = rough_tokens(job.case) + len(self._plan.judges[name].rubric) / 4
            self._tokens[name] = self._tokens.get(name, 0) + needed[name] * read

    def _replay(self, job: Job, attempt: Attempt) -> tuple[Counter[str], bool | None]:
        """The ballots found, and whether they were enough. None if a line that needs another service came first."""
        found: Counter[str] = Counter()
        work = Work(job.case.grading, attempt, job.case.messages, job.case.values, ("judge",), [])
        while isinstance(step := self._graders.advance(work), Need):
            question, prompts = step.arguments
            judge = self._plan.judges[question["judge"]]
            keys = ballot_keys(judge, prompts)
            stored = answers.find(self._database, wanted := [key for own in keys.values() for key in own])
            oldest = self._voidings.oldest(job, judge.name)
            stored = {key: ballot for key, ballot in stored.items() if ballot.made >= oldest}
            found[judge.name] += len(stored)
            if any(key not in stored for key in wanted):
                return found, False
            ballots = {juror: [stored[key].value() for key in own] for juror, own in keys.items()}
            work = work._replace(replies=[*step.replies, Hearing(ballots, judge.audit is not None)])
        return found, None if step["outcome"] == "error" else True

    def forecasts(self) -> list[JudgeForecast]:
        forecasts = []
        for name, calls in self._needed.items():
            audits = Audits(self._plan, self._database, [name], self._fresh)
            is_asked, stored = calls or audits.calls_needed, self._stored[name] + audits.cached
            estimate = self._estimate(name) if is_asked else Estimate()
            obstacle = obstacle_to(self._plan.judges[name].models) if is_asked else None
            forecasts.append(JudgeForecast(name, calls, audits.calls_needed, stored, estimate, obstacle))
        return forecasts

    def _estimate(self, name: str) -> Estimate:
        """A ballot keeps no token counts, so only the price of what a judge is sure to read can be given."""
        prices = [price_of(model) for model in self._plan.judges[name].models]
        known = [price for price in prices if price is not None]
        if len(known) == len(prices) and not any(price.input or price.output for price in known):
            return Estimate(None, None, 0.0, None)
        least = self._tokens[name] * sum(price.input for price in known) / len(prices) / 1e6
        return Estimate(None, None, None, None, least or None)


def _judges_named(tree: Tree) -> Iterator[str]:
    form, data, *children = tree
    if form == "const" and isinstance(data, dict) and data.keys() >= {"judge", "verdicts"}:
        yield data["judge"]
    for child in children:
        yield from _judges_named(child)


def _graded_in(run: Run) -> dict[tuple[str, str, int], tuple[str, list[object]]]:
    """The grading and values of each trial that the run graded."""
    cases = {(each.name, case.id): case for each in run.plan.candidates for case in run.plan.cases_of(each)}
    graded = ((trial, cases[trial[:2]]) for trial in run.trials if trial.outcome != "error")
    return {trial[:3]: (case.grading, case.values) for trial, case in graded}
