"""Our tool loop, and the user's own harnesses, as a Harbor agent.

The model is called and the declared tools run on the host, so no key enters an environment.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any, override

from harbor.environments.base import BaseEnvironment

from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.box import box_of
from touchstone_lang.harbor.chat_agent import ChatAgent
from touchstone_lang.harbor.kit import Kit
from touchstone_lang.harbor.loop_files import tools_in
from touchstone_lang.harbor.names import task_name
from touchstone_lang.harbor.rig import Rig, Seat
from touchstone_lang.harbor.task_files import keep_workspace
from touchstone_lang.harbor.variables import direct_variables, keys_in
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
                # Harbor reads these again when the trial ends, and blanks them in its files.
                self._extra_env |= {f"SECRET_{name}": value for name, value in job.keys(*found).items()}
                return found[1].messages, await job.attempt(*found, task, self._environment)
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
        return case.messages, await job.attempt(oracle, case, task, self._environment, Player(case.solution_steps))


class _Job:
    """Shared by the trials of one job, so that they load the tools once and keep to one rate limit."""

    def __init__(self, path: Path, folder: Path) -> None:
        self._plan = plan = Plan.from_json(path.read_bytes())
        self._dataset, self._rigs = path.parent, dict[str, Rig]()
        self._clients, self._users = Clients(Calls()), 0
        # A job that is resumed has finished some trials already.
        self._begun = Counter(file.parent.name.rpartition("__")[0] for file in folder.glob("*/result.json"))
        self.cases = {
            (candidate.name, task_name(case.id, plan.variations[candidate.variation])): (candidate, case)
            for candidate in plan.candidates
            if candidate.recordings is None and not candidate.todo
            for case in plan.cases_of(candidate)
            if candidate.harness is not None or case.conversation is not None or case.environment is not None
        }
        nobody = partial(Candidate, model=Model(name=""))
        self.solved = {
            task_name(case.id, each): (nobody(name=f"oracle {each.name}", variation=each.name), case)
            for each, case in plan.all_cases()
            if case.solution_steps
        }

    def keys(self, candidate: Candidate, case: Case) -> dict[str, str]:
        """Those that its environment is given."""
        environment = self._plan.variations[candidate.variation].environments.get(case.environment or "")
        given = [each.env for each in (candidate.harness, environment) if each]
        return keys_in(*given, direct_variables(candidate))

    async def attempt(
        self, candidate: Candidate, case: Case, task: str, environment: BaseEnvironment, player: Player | None = None
    ) -> Attempt:
        if candidate.name not in self._rigs:
            (root, guard), kit = tools_in(self._dataset), Kit.compiled(candidate, self._dataset)
            self._rigs[candidate.name] = Rig(self._plan, candidate, root, kit, guard)
        self._begun[task] += 1
        rig, number, turns = self._rigs[candidate.name], self._begun[task], count(1)
        box = await box_of(environment) if rig.needs_box(case) else None

        async def keep_turn() -> str:
            """The verifier finds it by the turn's number."""
            assert box is not None
            await box.run(keep_workspace(box.workdir, next(turns)))
            return ""

        save = keep_turn if case.environment and case.conversation and case.conversation.turns else None
        async with self._open() as clients:

            async def consult(model: Model, request: Request, read: Callable[[Reply], Any]) -> Any:
                return read(await clients.ask(model, request))

            ask = player or partial(clients.ask, candidate.model)
            return await rig.attempt(case, Seat(number, ask, consult, box, save))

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
    return _Job(plan, folder)
