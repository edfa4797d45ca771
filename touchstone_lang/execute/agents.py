"""The lane for candidates with a harness, and for cases that are someone else's Harbor task."""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakKeyDictionary

from touchstone_lang.execute import conversation
from touchstone_lang.execute.harnessed import Harnessed
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.execute.workspaces import Workspaces, environment_of
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.plan.stock_agents import stock_agent

_OF_RUN: WeakKeyDictionary[Workshop, Harnessed] = WeakKeyDictionary()


def _harnessed(workshop: Workshop) -> Harnessed:
    if workshop not in _OF_RUN:
        _OF_RUN[workshop] = Harnessed(workshop)
    return _OF_RUN[workshop]


def agent_of(job: Job) -> str | None:
    return job.candidate.harness.agent if job.candidate.harness else None


def needs_harbor(workshop: Workshop, job: Job) -> bool:
    return agent_of(job) is not None or environment_of(workshop, job).task is not None


def prepare(workshop: Workshop, jobs: list[Job]) -> None:
    conversation.prepare(workshop, [job for job in jobs if job.candidate.harness is None])
    prepared: set[tuple[str, str | None]] = set()
    for job in jobs:
        harness, environment = job.candidate.harness, environment_of(workshop, job)
        if harness is None or job.stored is not None:
            continue
        if harness.agent is None:
            _harnessed(workshop).prepare(job)
        if (job.candidate.name, job.case.environment) not in prepared:
            prepared.add((job.candidate.name, job.case.environment))
            if harness.agent or harness.is_process or job.case.environment:
                installs = harness.agent is not None and stock_agent(harness.agent).is_installed
                Workspaces.of(workshop).prepare(environment, installs=installs)
    if stock := [job for job in jobs if agent_of(job) and job.stored is None]:
        from touchstone_lang.execute import harbor_trials

        harbor_trials.prepare(workshop, stock)


def asker(workshop: Workshop) -> Callable[[Job], Awaitable[Attempt]]:
    """Makes the attempt of any job but one of Harbor's agents."""
    plain = conversation.asker(workshop)
    return lambda job: plain(job) if job.candidate.harness is None else _harnessed(workshop).attempt(job)


async def run(workshop: Workshop, jobs: list[Job]) -> None:
    attempt = asker(workshop)
    ours: dict[str, list[Job]] = {}
    theirs: list[Job] = []
    for job in jobs:
        is_theirs = job.stored is None and needs_harbor(workshop, job)
        (theirs if is_theirs else ours.setdefault(job.candidate.name, [])).append(job)
    async with asyncio.TaskGroup() as group:
        for own in ours.values():
            width = max(workshop.clients.width(own[0].candidate.model), workshop.settings.width or 1)
            group.create_task(workshop.each(own, min(width, len(own)), attempt))
    if theirs and workshop.halt is None:  # after ours, whose latency a busy Harbor would add to
        from touchstone_lang.execute import harbor_trials

        await harbor_trials.run(workshop, theirs, attempt)
