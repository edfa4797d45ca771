"""The lane for `run --via harbor`: every answer is handed to a Harbor trial, and its verifier gives the score.

Models are asked first. Harbor keeps the event loop busy, which would be measured as their latency.
"""

import asyncio
import os
from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from touchstone_lang.errors import UserError
from touchstone_lang.execute import agents
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.execute.workspaces import Workspaces, environment_of
from touchstone_lang.grading.grade import ungraded
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.dataset import write_tasks
from touchstone_lang.harbor.job_files import chat_agent
from touchstone_lang.harbor.jobs import JobTrial, Start, grade_of, job_name, run_job
from touchstone_lang.harbor.judge_settings import SERVICES
from touchstone_lang.harbor.sites import Site
from touchstone_lang.harbor.task_files import KEPT_TURNS
from touchstone_lang.harbor.variables import masks_of
from touchstone_lang.models.exchange import BudgetSpent, CallError
from touchstone_lang.plan.case import Message
from touchstone_lang.sandbox.box import Box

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
    by_site: dict[Site, list[Job]] = {}
    for job in await _answered(workshop, [job for job in jobs if not agents.needs_harbor(workshop, job)]):
        by_site.setdefault(Workspaces.of(workshop).site(environment_of(workshop, job)), []).append(job)
    if not isinstance(workshop.halt, UserError):  # what a spent budget has paid for is still graded
        for site, own in by_site.items():
            await _grade(workshop, own, site)
    if workshop.halt is None:
        await agents.run(workshop, [job for job in jobs if agents.needs_harbor(workshop, job)])


async def _answered(workshop: Workshop, jobs: list[Job]) -> list[Job]:
    """Those whose attempts are now in the store, in order. The trial of one that could not be asked is recorded."""
    ask, answered = agents.asker(workshop), [job for job in jobs if job.stored is not None]
    by_model: dict[str, list[Job]] = {}
    for job in (job for job in jobs if job.stored is None):
        by_model.setdefault(job.candidate.model.name, []).append(job)

    async def work(waiting: Iterator[Job]) -> None:
        for job in takewhile(lambda _: workshop.halt is None, waiting):
            try:
                stored, _ = await workshop.obtain(job, ask)
                answered.append(job._replace(stored=stored))
            except CallError as error:
                workshop.record(job, None, None, ungraded(str(error)))
            except (UserError, BudgetSpent) as error:
                workshop.halt = workshop.halt or error

    async with asyncio.TaskGroup() as group:
        for own in by_model.values():
            waiting = iter(own)
            for _ in range(min(workshop.clients.width(own[0].candidate.model), len(own))):
                group.create_task(work(waiting))
    return sorted(answered, key=lambda job: job.position)


async def _grade(workshop: Workshop, jobs: list[Job], site: Site) -> None:
    # Each job has its own tasks: another run may be compiling a different spec, and `harbor view` reads them later.
    home, name = workshop.database.folder / "harbor", job_name()
    cases = {(job.candidate.variation, job.case.id): job.case for job in jobs}
    tasks = write_tasks(workshop.plan, cases, workshop.root, home / "datasets" / name)
    workspaces, masks = Workspaces.of(workshop), masks_of(workshop.plan)

    def stored(job: Job) -> Attempt:
        assert job.stored is not None
        return workshop.stored(job)

    async def hand_in(job: Job, box: Box) -> tuple[list[Message], Attempt]:
        attempt = stored(job)
        if "workspace" in attempt:
            await workspaces.restore(box, attempt["workspace"])
            for turn, mark in enumerate(attempt.get("turns", ()), 1):
                await workspaces.put(box, mark["workspace"], f"{KEPT_TURNS}/{turn}/workspace")
        return job.case.messages, attempt

    async def conduct(index: int, start: Start) -> None:
        await asyncio.to_thread(masks.hide_under, folder := await start({}))
        grade = grade_of(folder)
        workshop.record(jobs[index], jobs[index].stored, stored(jobs[index]), grade)

    trials = [
        JobTrial(
            tasks[job.candidate.variation, job.case.id],
            {"agents": [chat_agent(job.candidate.name)]},
            partial(hand_in, job),
        )
        for job in jobs
    ]
    width = workshop.settings.width or max(4, os.cpu_count() or 1)
    await run_job(home / "jobs" / name, trials, conduct, width=width, environment=site.config())
