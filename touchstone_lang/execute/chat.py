"""The lane for cases that are one request and one reply."""

import asyncio
from collections.abc import Awaitable, Callable

from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.attempts import from_reply
from touchstone_lang.models.exchange import Request


def prepare(workshop: Workshop, jobs: list[Job]) -> None:
    for candidate in {job.candidate.name: job.candidate for job in jobs if job.stored is None}.values():
        workshop.clients.prepare(candidate.model)


def asker(workshop: Workshop) -> Callable[[Job], Awaitable[Attempt]]:
    ask = workshop.clients.ask

    async def attempt(job: Job) -> Attempt:
        return from_reply(await ask(job.candidate.model, Request(job.case.messages)))

    return attempt


async def run(workshop: Workshop, jobs: list[Job]) -> None:
    await run_by_model(workshop, jobs, asker(workshop))


async def run_by_model(workshop: Workshop, jobs: list[Job], attempt: Callable[[Job], Awaitable[Attempt]]) -> None:
    """Each model has workers of its own, so a slow one holds no other up."""
    by_model: dict[str, list[Job]] = {}
    for job in jobs:
        by_model.setdefault(job.candidate.model.name, []).append(job)
    async with asyncio.TaskGroup() as group:
        for own in by_model.values():
            width = workshop.clients.width(own[0].candidate.model)
            # While some workers wait for a judge, others keep the model busy; its client holds the limit.
            width *= 2 if any(map(workshop.services_of, own)) else 1
            group.create_task(workshop.each(own, min(width, len(own)), attempt))
