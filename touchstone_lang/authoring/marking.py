"""Grades answers that no candidate gave. It makes no run, and pays for judges through the store as a run does."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from touchstone_lang.errors import UserError
from touchstone_lang.execute import services
from touchstone_lang.execute.graders import Graders
from touchstone_lang.execute.jobs import Job, key_of
from touchstone_lang.execute.ledger import Ledger
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.workshop import GRADED_AT_ONCE, Workshop
from touchstone_lang.grading.grade import Grade, ungraded
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import BudgetSpent, CallError
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.results.run import Calls
from touchstone_lang.store.database import Database

if TYPE_CHECKING:
    from touchstone_lang.harnesses.loop import Ask

_RUN_STANDARD_INPUT = 'file=$(mktemp) && cat > "$file" && chmod +x "$file" && "$file"'


class Play(NamedTuple):
    """An attempt that is still to be made, by the case's own tool loop."""

    ask: "Ask"
    on_attempt: Callable[[Attempt], None] | None = None


class Paper(NamedTuple):
    case: Case
    attempt: "Attempt | Play"
    on_grade: Callable[[Grade], None]
    variation: str
    script: str | None = None  # is run in the workspace before that is graded
    is_solution: bool = False  # then what the script prints is the answer, and it is graded however it exits


class Marking:
    def __init__(self, plan: Plan, root: Path, settings: Settings) -> None:
        self._plan, self._root, self._settings = plan, root, settings
        self._waiting: Iterator[tuple[int, Paper]] = iter(())
        self.calls = Calls()
        self.halt: Exception | None = None  # why some papers were not graded

    def mark(self, papers: Iterable[Paper]) -> None:
        """Every paper gets a grade. The store is opened only if one needs a service."""
        served: list[Paper] = []
        with Graders(self._plan.gradings, self._root).at_work() as graders:
            for paper in papers:
                needs_service = not services.NAMES.isdisjoint(self._plan.gradings[paper.case.grading].reads)
                if isinstance(paper.attempt, Play) or paper.script is not None or needs_service:
                    served.append(paper)
                else:
                    paper.on_grade(graders.grade(paper.case, paper.attempt))
        if served:
            self._mark_with_services(served)

    def _mark_with_services(self, papers: list[Paper]) -> None:
        from touchstone_lang.execute.driver import Driver

        database = Database(self._root)
        workshop = Workshop(self._plan, self._root, database, Ledger(database), self._settings)
        self.calls, self._waiting = workshop.calls, enumerate(papers)
        driver = Driver(workshop)
        try:
            driver.complete({}, [], self)
        finally:
            driver.close()
            database.close()

    async def gather(self, workshop: Workshop) -> None:
        import asyncio

        from touchstone_lang.execute.conversation import asker

        converse = asker(workshop)
        nobody = {name: Candidate(name="", model=Model(name=""), variation=name) for name in self._plan.variations}

        async def work() -> None:
            for position, paper in self._waiting:
                given = position if isinstance(paper.attempt, Play) else paper.attempt
                job = Job(position, nobody[paper.variation], paper.case, 1, key_of("marking", paper.case, given))
                try:
                    grade = await workshop.graded(job, await _attempt_of(paper, job, workshop, converse))
                except CallError as error:
                    grade = ungraded(str(error))
                except (UserError, BudgetSpent) as error:
                    # The other papers may need no call, or only stored ones.
                    self.halt = self.halt or error
                    grade = ungraded(str(error))
                paper.on_grade(grade)

        async with asyncio.TaskGroup() as group:
            for _ in range(GRADED_AT_ONCE):
                group.create_task(work())


async def _attempt_of(
    paper: Paper, job: Job, workshop: Workshop, converse: Callable[..., Awaitable[Attempt]]
) -> Attempt:
    if isinstance(paper.attempt, Play):
        attempt = await converse(job, paper.attempt.ask)
        if paper.attempt.on_attempt:
            paper.attempt.on_attempt(attempt)
        return attempt
    if paper.script is None:
        return paper.attempt
    from touchstone_lang.execute.workspaces import open_workspace
    from touchstone_lang.harbor.environment_files import SETUP_SECONDS

    script = paper.script if paper.script.startswith("#!") else f"#!/usr/bin/env bash\n{paper.script}"
    async with open_workspace(workshop, job) as workspace:
        done = await workspace.box.run(_RUN_STANDARD_INPUT, stdin=script, timeout=SETUP_SECONDS)
        left = {"workspace": await workspace.save()}
    if paper.is_solution:
        left["output"] = done.stdout
    elif not done.ok:
        raise CallError(f"the script exited with {done.exit_code}: {(done.stdout + done.stderr).strip()[-1000:]}")
    turns = {"turns": [turn | left for turn in paper.attempt["turns"]]} if "turns" in paper.attempt else {}
    return cast(Attempt, {**paper.attempt, **left, **turns})
