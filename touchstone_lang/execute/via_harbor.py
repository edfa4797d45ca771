"""The lane for `run --via harbor`: every answer is handed to a Harbor trial, and its verifier gives the score.

Models are asked beside the job and at their own pace, so a few sandboxes do not hold back many calls.
"""

import asyncio
import os
import time
from functools import partial
from pathlib import Path
from secrets import token_hex

from touchstone_lang.errors import UserError
from touchstone_lang.execute import chat
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.grading.grade import Grade, ungraded
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.dataset import write_dataset
from touchstone_lang.harbor.job_files import TASKS, chat_agent
from touchstone_lang.harbor.jobs import JobTrial, run_job
from touchstone_lang.harbor.task_files import why_no_task
from touchstone_lang.models.exchange import BudgetSpent, CallError
from touchstone_lang.plan.case import Message
from touchstone_lang.sandbox.session import check_sandbox
from touchstone_lang.store import answers

_VERIFIER_SERVICES = {"python"}


def prepare(workshop: Workshop, jobs: list[Job]) -> None:
    for job in jobs:
        if reason := _why_not(workshop, job):
            message = f"case `{job.case.id}` cannot run via Harbor: {reason}"
            raise UserError(message, "run it without --via, or leave it out with --only")
    chat.prepare(workshop, jobs)
    asyncio.run(check_sandbox())


def _why_not(workshop: Workshop, job: Job) -> str | None:
    if job.candidate.harness is not None:
        return f"`{job.candidate.name}` has a harness"
    if lacking := set(workshop.services_of(job)) - _VERIFIER_SERVICES:
        return f"its grading needs `{min(lacking)}`, which a verifier does not have"
    return why_no_task(job.case)


async def run(workshop: Workshop, jobs: list[Job]) -> None:
    home = workshop.database.folder / "harbor"
    # Each job has its own tasks: another run may be compiling a different spec, and `harbor view` reads them later.
    name = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}-{token_hex(3)}"
    jobs = sorted(jobs, key=lambda job: job.stored is None)
    tasks = _write_tasks(workshop, jobs, home / "datasets" / name)
    relay = _Relay(workshop, jobs)
    trials = [
        JobTrial(
            tasks[job.candidate.variation, job.case.id], chat_agent(job.candidate.name), partial(relay.answer, job)
        )
        for job in jobs
    ]
    async with asyncio.TaskGroup() as group:
        width = max(4, os.cpu_count() or 1)
        harbor = group.create_task(run_job(home / "jobs" / name, trials, relay.finished, width=width))
        await relay.ask_all()
        if workshop.halt is not None:
            if isinstance(workshop.halt, BudgetSpent):
                await relay.all_graded()
            harbor.cancel()


def _write_tasks(workshop: Workshop, jobs: list[Job], out: Path) -> dict[tuple[str, str], Path]:
    wanted = {(job.candidate.variation, job.case.id) for job in jobs}
    variations = {
        name: variation.model_copy(update={"cases": [case for case in variation.cases if (name, case.id) in wanted]})
        for name, variation in workshop.plan.variations.items()
    }
    dataset = write_dataset(
        workshop.plan.model_copy(update={"variations": variations, "candidates": []}), workshop.root, out
    )
    return {(task.variation, task.case.id): out / TASKS / task.name for task in dataset.tasks}


class _Relay:
    """Carries answers from the models through the store to Harbor, and grades back. It holds ids, never answers."""

    def __init__(self, workshop: Workshop, jobs: list[Job]) -> None:
        self._workshop = workshop
        self._jobs = jobs
        self._ungraded = {job.position: job.stored for job in jobs if job.stored is not None}
        self._asked = {job.position: asyncio.Event() for job in jobs if job.stored is None}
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
        workshop, ask = self._workshop, chat.asker(self._workshop)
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

    async def answer(self, job: Job) -> tuple[list[Message], Attempt]:
        await self._until_asked(job)
        if job.position not in self._ungraded:
            raise CallError("the model gave no answer; `touchstone show` says why")
        return job.case.messages, answers.read(self._workshop.database, self._ungraded[job.position])

    async def finished(self, index: int, grade: Grade) -> None:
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
