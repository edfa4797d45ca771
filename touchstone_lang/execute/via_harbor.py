"""The lane for `run --via harbor`: every answer is handed to a Harbor trial, and its verifier gives the score.

Models are asked beside the job and at their own pace, so a few sandboxes do not hold back many calls.
"""

import asyncio
import os
from functools import partial
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.execute import agents
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.execute.workspaces import Workspaces, environment_of
from touchstone_lang.grading.grade import ungraded
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.dataset import write_tasks
from touchstone_lang.harbor.job_files import chat_agent
from touchstone_lang.harbor.jobs import JobTrial, grade_of, job_name, run_job
from touchstone_lang.harbor.judge_settings import SERVICES
from touchstone_lang.harbor.sites import Site
from touchstone_lang.harbor.task_files import KEPT_TURNS
from touchstone_lang.models.exchange import BudgetSpent, CallError
from touchstone_lang.plan.case import Message
from touchstone_lang.sandbox.box import Box
from touchstone_lang.store import answers

_VERIFIER_SERVICES = {"python", "state", "workspace", *SERVICES}


def prepare(workshop: Workshop, jobs: list[Job]) -> None:
    for job in jobs:
        if reason := _why_not(workshop, job):
            message = f"case `{job.case.id}` cannot run via Harbor: {reason}"
            raise UserError(message, "run it without --via, or leave it out with --only")
    agents.prepare(workshop, jobs)
    relayed = (environment_of(workshop, job) for job in jobs if not agents.needs_harbor(workshop, job))
    for environment in {id(each): each for each in relayed}.values():
        Workspaces.of(workshop).prepare(environment)


def _why_not(workshop: Workshop, job: Job) -> str | None:
    if lacking := set(workshop.services_of(job)) - _VERIFIER_SERVICES:
        return f"its grading needs `{min(lacking)}`, which a verifier does not have"
    if workshop.settings.budget is not None and SERVICES.intersection(workshop.services_of(job)):
        return "--budget cannot count the calls that a verifier makes to a judge"
    return None


async def run(workshop: Workshop, jobs: list[Job]) -> None:
    by_site: dict[Site | None, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: job.stored is None):
        site = (
            None if agents.needs_harbor(workshop, job) else Workspaces.of(workshop).site(environment_of(workshop, job))
        )
        by_site.setdefault(site, []).append(job)
    async with asyncio.TaskGroup() as group:
        for site, own in by_site.items():
            group.create_task(_relayed(workshop, own, site) if site else agents.run(workshop, own))


async def _relayed(workshop: Workshop, jobs: list[Job], site: Site) -> None:
    # Each job has its own tasks: another run may be compiling a different spec, and `harbor view` reads them later.
    home, name = workshop.database.folder / "harbor", job_name()
    cases = {(job.candidate.variation, job.case.id): job.case for job in jobs}
    tasks = write_tasks(workshop.plan, cases, workshop.root, home / "datasets" / name)
    relay = _Relay(workshop, jobs)
    trials = [
        JobTrial(
            tasks[job.candidate.variation, job.case.id],
            {"agents": [chat_agent(job.candidate.name)]},
            partial(relay.answer, job),
        )
        for job in jobs
    ]
    width = workshop.settings.width or max(4, os.cpu_count() or 1)
    async with asyncio.TaskGroup() as group:
        running = run_job(home / "jobs" / name, trials, relay.finished, width=width, environment=site.config())
        harbor = group.create_task(running)
        await relay.ask_all()
        if workshop.halt is not None:
            if isinstance(workshop.halt, BudgetSpent):
                await relay.all_graded()
            harbor.cancel()


class _Relay:
    """Carries answers from the models through the store to Harbor, and grades back. It holds ids, never answers."""

    def __init__(self, workshop: Workshop, jobs: list[Job]) -> None:
        self._workshop = workshop
        self._jobs = jobs
        self._ungraded = {job.position: job.stored for job in jobs if job.stored is not None}
        self._asked = {job.position: asyncio.Event() for job in jobs if job.stored is None}
        self._ask = agents.asker(workshop)
        self._graded_one = asyncio.Event()

    async def ask_all(self) -> None:
        by_model: dict[str, list[Job]] = {}
        for job in self._jobs:
            if job.stored is None:
                by_model.setdefault(job.candidate.model.name, []).append(job)
        async with asyncio.TaskGroup() as group:
            for own in by_model.values():
                own.reverse()
                for _ in range(min(self._workshop.clients.width(own[0].candidate.model), len(own))):
                    group.create_task(self._ask_each(own))

    async def _ask_each(self, waiting: list[Job]) -> None:
        workshop, ask = self._workshop, self._ask
        while waiting:
            job = waiting.pop()
            try:
                if workshop.halt is None:
                    self._ungraded[job.position], _ = await workshop.obtain(job, ask)
            except CallError as error:
                workshop.record(job, None, None, ungraded(str(error)))
            except (UserError, BudgetSpent) as error:
                workshop.halt = workshop.halt or error
            self._asked.pop(job.position).set()

    async def answer(self, job: Job, box: Box) -> tuple[list[Message], Attempt]:
        await self._until_asked(job)
        if job.position not in self._ungraded:
            raise CallError("the model gave no answer; `touchstone show` says why")
        attempt: Attempt = answers.read(self._workshop.database, self._ungraded[job.position])
        workspaces = Workspaces.of(self._workshop)
        if "workspace" in attempt:
            await workspaces.restore(box, attempt["workspace"])
            for turn, mark in enumerate(attempt.get("turns", ()), 1):
                await workspaces.put(box, mark["workspace"], f"{KEPT_TURNS}/{turn}/workspace")
        return job.case.messages, attempt

    async def finished(self, index: int, folder: Path | None) -> None:
        grade = grade_of(folder) if folder else ungraded("Harbor did not run this trial")
        job = self._jobs[index]
        await self._until_asked(job)  # a trial can fail before its answer has come
        if (stored := self._ungraded.pop(job.position, None)) is not None:
            self._workshop.record(job, stored, answers.read(self._workshop.database, stored), grade)
            self._graded_one.set()

    async def all_graded(self) -> None:
        while self._ungraded:
            self._graded_one.clear()
            await self._graded_one.wait()

    async def _until_asked(self, job: Job) -> None:
        if job.position in self._asked:
            await self._asked[job.position].wait()
