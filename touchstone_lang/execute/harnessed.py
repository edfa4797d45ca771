"""Gives the harnesses that Touchstone runs itself a run's workspaces, models and stored steps."""

from touchstone_lang.errors import UserError
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.steps import Steps
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.execute.workspaces import Workspaces, environment_of
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.kit import Kit
from touchstone_lang.harbor.rig import Rig, Seat
from touchstone_lang.harnesses.loop import Ask


class Harnessed:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop, self._workspaces, self._steps = workshop, Workspaces.of(workshop), Steps(workshop)
        self._rigs: dict[str, Rig] = {}

    def prepare(self, job: Job) -> None:
        harness = job.candidate.harness
        self._rig(job).prepare(job.case, self._workshop.clients)
        if harness and harness.direct and self._workshop.settings.budget is not None:
            message = f"a budget cannot be kept, because harness `{harness.name}` calls its model directly"
            raise UserError(message, "remove `direct = true`, or the budget")

    async def attempt(self, job: Job) -> Attempt:
        if not (job.candidate.harness and job.candidate.harness.is_process):
            return await self._attempt(job, self._steps.asker(job))
        with self._steps.asker_for_a_program(job) as ask:
            return await self._attempt(job, ask)

    async def _attempt(self, job: Job, ask: Ask) -> Attempt:
        harness, rig, workshop = job.candidate.harness, self._rig(job), self._workshop
        assert harness is not None
        seat = Seat(job.number, ask, self._steps.consulter(job))
        if not rig.needs_box(job.case):
            return await rig.attempt(job.case, seat)
        with rig.discreetly(job.case):
            async with self._workspaces.open(environment_of(workshop, job), network=harness.direct) as workspace:
                save = workspace.save if job.case.environment is not None else None
                return await rig.attempt(job.case, seat._replace(box=workspace.box, save=save))

    def _rig(self, job: Job) -> Rig:
        candidate, workshop = job.candidate, self._workshop
        if candidate.name not in self._rigs:
            kit = Kit.of(candidate, workshop.root)
            self._rigs[candidate.name] = Rig(workshop.plan, candidate, workshop.root, kit, workshop.opened)
        return self._rigs[candidate.name]
