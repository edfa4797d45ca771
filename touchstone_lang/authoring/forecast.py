"""What a run would do, without doing any of it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from touchstone_lang.authoring.estimate import Estimate, Experience, combined, obstacle_to
from touchstone_lang.authoring.judge_calls import JudgeCalls, JudgeForecast
from touchstone_lang.authoring.misses import Misses, Reason
from touchstone_lang.errors import UserError
from touchstone_lang.execute.baselines import Baselines
from touchstone_lang.execute.graders import Graders
from touchstone_lang.execute.jobs import Job, jobs_of
from touchstone_lang.execute.lookup import look_up, oldest_usable
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.stages import stages_of
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.attempts import from_recording
from touchstone_lang.models.clients import Clients
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.results.run import Calls, Run
from touchstone_lang.store import runs
from touchstone_lang.store.answers import Stored
from touchstone_lang.store.database import Database

_FIGURES = ("cost", "latency", "input_tokens", "output_tokens")


class Miss(NamedTuple):
    case: Case
    number: int
    reason: Reason


@dataclass
class CandidateForecast:
    candidate: Candidate
    stored: int = 0
    recorded: int = 0
    unfinished: int = 0  # they reach a `todo`, and are errors without a call
    misses: list[Miss] = field(default_factory=list)
    estimate: Estimate = field(default_factory=Estimate)
    obstacle: UserError | None = None  # what would stop its first call, such as a missing key

    @property
    def trials(self) -> int:
        return self.stored + self.recorded + self.unfinished + len(self.misses)


@dataclass(frozen=True)
class Forecast:
    candidates: list[CandidateForecast]
    judges: list[JudgeForecast]
    compared_with: str | None  # the last run's id
    may_stop_early: bool

    @property
    def obstacles(self) -> list[UserError]:
        found = (*(each.obstacle for each in self.candidates), *(each.obstacle for each in self.judges))
        return [*{each.message: each for each in found if each}.values()]

    @property
    def estimate(self) -> Estimate:
        """Models are asked side by side, but the candidates that share one take turns."""
        by_model: dict[str, list[Estimate]] = {}
        for each in self.candidates:
            by_model.setdefault(each.candidate.model.name, []).append(each.estimate)
        parts = [combined(own, at_once=False) for own in by_model.values()]
        return combined([*parts, *(judge.estimate for judge in self.judges)], at_once=True)


def forecast(plan: Plan, spec: Path, settings: Settings) -> Forecast:
    with _store(spec.parent) as database:
        entry = next(runs.entries(database, spec.name), None)
        last = runs.load(database, entry, plan) if entry else None
        baselines = Baselines(plan, spec.parent, database, settings.only)
        with Graders(plan.gradings, spec.parent).at_work() as graders:
            judges = JudgeCalls(plan, database, last, graders, settings.fresh)
            oldest = oldest_usable(plan, spec.name, database, settings)
            survey = _Survey(plan, database, judges, last, settings.fresh, oldest)
            for batch in look_up(database, jobs_of(plan, settings.only), {}):
                for job, stored in batch:
                    survey.add(job, stored)
            for trial in baselines.to_grade():
                judges.count(*trial)
        staged = stages_of(plan, settings.only) is not None
        return Forecast(survey.candidates(), survey.judges.forecasts(), last.id if last else None, staged)


@contextmanager
def _store(root: Path) -> Iterator[Database]:
    """An empty one elsewhere stands in for a store that does not exist yet."""
    with TemporaryDirectory() as empty, closing(Database(root if Database.exists(root) else Path(empty))) as database:
        yield database


class _Survey:
    def __init__(
        self,
        plan: Plan,
        database: Database,
        judges: JudgeCalls,
        last: Run | None,
        fresh: bool,
        oldest: dict[str, float],
    ) -> None:
        self._last, self._fresh, self._oldest = last, fresh, oldest
        self._misses = Misses(plan, last, database)
        self._forecasts: dict[str, CandidateForecast] = {}
        self._experience: dict[tuple[str, bool], Experience] = {}
        self.judges = judges

    def add(self, job: Job, stored: Stored | None) -> None:
        candidate, case = job.candidate, job.case
        if candidate.name not in self._forecasts:
            self._forecasts[candidate.name] = CandidateForecast(candidate)
        own = self._forecasts[candidate.name]
        attempt: Attempt | None = None
        if case.todo or candidate.todo:
            own.unfinished += 1
            return
        if candidate.recordings and (rows := candidate.recordings.get(case.id)):
            own.recorded += 1
            attempt = from_recording(rows[job.number - 1])
        elif stored is None:
            own.misses.append(Miss(case, job.number, self._misses.reason(job)))
        else:
            value = stored.value()
            self._experience_of(candidate, case).add(case, **{name: value.get(name) for name in _FIGURES})
            if stored.made >= self._oldest.get(candidate.name, 0):
                own.stored += 1
                attempt = value
            else:
                own.misses.append(Miss(case, job.number, "asked for afresh" if self._fresh else "too old for a gate"))
        self.judges.count(job, attempt)

    def _experience_of(self, candidate: Candidate, case: Case) -> Experience:
        single = _is_single_reply(candidate, case)
        if (candidate.name, single) not in self._experience:
            self._experience[candidate.name, single] = Experience(single)
        return self._experience[candidate.name, single]

    def candidates(self) -> list[CandidateForecast]:
        clients = Clients(Calls())
        for own in (each for each in self._forecasts.values() if each.misses):
            candidate, model = own.candidate, own.candidate.model
            shapes: dict[bool, list[Case]] = {}
            for miss in own.misses:
                shapes.setdefault(_is_single_reply(candidate, miss.case), []).append(miss.case)
            estimates = []
            for cases in shapes.values():
                experience = self._experience_of(candidate, cases[0])
                if not experience.samples:
                    self._recall(candidate, experience)
                estimates.append(experience.estimate(model, cases, clients.width(model)))
            own.estimate = combined(estimates, at_once=False)
            own.obstacle = None if candidate.harness else obstacle_to([model])
        return list(self._forecasts.values())

    def _recall(self, candidate: Candidate, experience: Experience) -> None:
        """With no attempt at today's cases, the same model's attempts in the last run are the best guide."""
        if self._last is None:
            return
        plan, model = self._last.plan, candidate.model
        alike = {
            (each.name, case.id): case
            for each in plan.candidates
            if (each.model.id, each.model.endpoint, each.harness) == (model.id, model.endpoint, candidate.harness)
            for case in plan.cases_of(each)
            if _is_single_reply(each, case) == experience.is_single_reply
        }
        for trial in self._last.trials:
            if trial.stop is not None and (case := alike.get(trial[:2])):
                experience.add(case, **{name: getattr(trial, name) for name in _FIGURES})


def _is_single_reply(candidate: Candidate, case: Case) -> bool:
    return candidate.harness is None and case.conversation is None and case.environment is None
