"""Our tool loop as a Harbor agent. The model and the declared tools run on the host, so no key enters a sandbox."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, override

from harbor.environments.base import BaseEnvironment

from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.box import box_of
from touchstone_lang.harbor.chat_agent import ChatAgent
from touchstone_lang.harbor.loop_files import loop_folder
from touchstone_lang.harbor.names import task_name
from touchstone_lang.harbor.task_files import keep_workspace
from touchstone_lang.harnesses.conductor import Conductor
from touchstone_lang.harnesses.player import Player
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import Reply, Request
from touchstone_lang.plan.case import Case, Message
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.results.run import Calls


class LoopAgent(ChatAgent):
    """It also answers the plain cases of its job, as its parent does."""

    @override
    async def _answer(self, task: str) -> tuple[list[Message], Attempt]:
        path = self.options.plan
        if path is not None and path.is_file():
            job = _job(path.resolve(), self.logs_dir.parents[1])
            if found := job.cases.get((self.options.candidate, task)):
                return found[1].messages, await job.attempt(*found, self._environment)
        return await super()._answer(task)


class SolutionAgent(ChatAgent):
    """The oracle of cases whose solution is replies and tool calls."""

    @staticmethod
    @override
    def name() -> str:
        return "oracle"

    @override
    async def _answer(self, task: str) -> tuple[list[Message], Attempt]:
        assert self.options.plan is not None
        job = _job(self.options.plan.resolve(), self.logs_dir.parents[1])
        oracle, case = job.solved[task]
        return case.messages, await job.attempt(oracle, case, self._environment, Player(case.solution_steps))


class _Job:
    """Shared by the trials of one job, so that they load the tools once and keep to one rate limit."""

    def __init__(self, path: Path) -> None:
        plan = Plan.from_json(path.read_bytes())
        self._conductor = Conductor(plan, path.parent / loop_folder(plan))
        self._clients, self._users = Clients(Calls()), 0
        self.cases = {
            (candidate.name, task_name(case.id, plan.variations[candidate.variation])): (candidate, case)
            for candidate in plan.candidates
            if candidate.recordings is None and not candidate.todo
            for case in plan.cases_of(candidate)
            if case.conversation is not None or case.environment is not None
        }
        self.solved = {
            task_name(case.id, each): (Candidate(name="", model=Model(name=""), variation=each.name), case)
            for each, case in plan.all_cases()
            if case.solution_steps
        }

    async def attempt(
        self, candidate: Candidate, case: Case, environment: BaseEnvironment, player: Player | None = None
    ) -> Attempt:
        box = None if case.environment is None else await box_of(environment)
        numbers = count(1)

        async def keep_turn() -> str:
            """The verifier finds it by the turn's number."""
            assert box is not None
            await box.run(keep_workspace(box.workdir, next(numbers)))
            return ""

        save = keep_turn if box and case.conversation and case.conversation.turns else None
        async with self._open() as clients:

            async def ask(request: Request) -> Reply:
                return await clients.ask(candidate.model, request)

            async def consult(model: Model, request: Request, read: Callable[[Reply], Any]) -> Any:
                return read(await clients.ask(model, request))

            return await self._conductor.attempt(candidate.variation, case, player or ask, consult, box, save)

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[Clients]:
        """Harbor does not tell an agent when its job ends, so connections close whenever none is in use."""
        clients = self._clients
        self._users += 1
        try:
            yield clients
        finally:
            self._users -= 1
            if not self._users:
                self._clients = Clients(Calls())
                await clients.__aexit__()


@lru_cache(maxsize=8)
def _job(plan: Path, folder: Path) -> _Job:
    return _Job(plan)
