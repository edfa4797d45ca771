"""The lane for cases that our own tool loop runs."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakKeyDictionary

from touchstone_lang.execute import chat
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.steps import Steps
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harnesses.conductor import Conductor
from touchstone_lang.harnesses.loop import Ask

_AT_FIRST = 2
# The user's tool files are loaded once for a run, however many stages it has.
_CONDUCTORS: WeakKeyDictionary[Workshop, Conductor] = WeakKeyDictionary()


def _conductor(workshop: Workshop) -> Conductor:
    if workshop not in _CONDUCTORS:
        _CONDUCTORS[workshop] = Conductor(workshop.plan, workshop.root, workshop.opened)
    return _CONDUCTORS[workshop]


def prepare(workshop: Workshop, jobs: list[Job]) -> None:
    chat.prepare(workshop, jobs)
    conductor = _conductor(workshop)
    unmade = [job for job in jobs if job.stored is None]
    if placed := [job for job in unmade if job.case.environment is not None]:
        from touchstone_lang.execute.workspaces import prepare_workspaces

        prepare_workspaces(workshop, placed)
    for job in unmade:
        conductor.prepare(job.candidate.variation, job.case)
        if (responder := conductor.responder_of(job.case)) and responder.model:
            workshop.clients.prepare(responder.model)


def asker(workshop: Workshop) -> Callable[..., Awaitable[Attempt]]:
    """Makes the attempt of any job that has no harness, a plain chat case included. `ask` stands in for its model."""
    conductor, steps, ask_once = _conductor(workshop), Steps(workshop), chat.asker(workshop)

    async def attempt(job: Job, ask: Ask | None = None) -> Attempt:
        if job.case.conversation is None and job.case.environment is None:
            return await ask_once(job)
        ask = ask or steps.asker(job)
        trial = partial(conductor.attempt, job.candidate.variation, job.case, ask, steps.consulter(job))
        if job.case.environment is None:
            return await trial()
        from touchstone_lang.execute.workspaces import open_workspace

        async with open_workspace(workshop, job) as workspace:
            return await trial(workspace.box, workspace.save)

    return attempt


async def run(workshop: Workshop, jobs: list[Job]) -> None:
    attempt = asker(workshop)
    await chat.run_by_model(workshop, jobs, attempt if workshop.settings.budget is None else _few_at_first(attempt))


def _few_at_first(attempt: Callable[[Job], Awaitable[Attempt]]) -> Callable[[Job], Awaitable[Attempt]]:
    """Each conversation that ends makes room for two, or a small budget would start many and finish none."""
    places: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_FIRST))

    async def in_its_turn(job: Job) -> Attempt:
        async with (own := places[job.candidate.model.name]):
            try:
                return await attempt(job)
            finally:
                own.release()

    return in_its_turn
