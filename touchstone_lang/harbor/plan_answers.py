"""Answers for a job that stock Harbor runs from a compiled dataset's plan.json."""

from functools import lru_cache
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.names import task_name
from touchstone_lang.models.attempts import from_recording, from_reply
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import Request
from touchstone_lang.plan.case import Case, Message
from touchstone_lang.plan.model import Model, Recording
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Calls

_CLAIM = "recorded-row.txt"


class PlanAnswers:
    """Shared by the trials of one job, so that they keep to one rate limit and replay no row twice."""

    def __init__(self, plan: Plan, job: Path) -> None:
        self._candidates = {candidate.name: candidate for candidate in plan.candidates}
        self._cases = {(each.name, task_name(case.id, each)): case for each, case in plan.all_cases()}
        self._claimed = {claim.read_text() for claim in job.glob(f"*/agent/{_CLAIM}")}  # before the job was resumed
        self._clients = Clients(Calls())
        self._asking = 0

    @staticmethod
    @lru_cache(maxsize=8)
    def of(plan: Path, job: Path) -> "PlanAnswers":
        if not plan.is_file():
            raise UserError(f"there is no plan at {plan.resolve()}; start the job in the dataset's folder")
        return PlanAnswers(Plan.from_json(plan.read_bytes()), job)

    async def answer(self, name: str, task: str, trial: Path) -> tuple[list[Message], Attempt]:
        if name not in self._candidates:
            raise UserError(f"the plan has no candidate `{name}`; it has {', '.join(self._candidates) or 'none'}")
        candidate = self._candidates[name]
        case = self._cases.get((candidate.variation, task))
        if case is None:
            raise UserError(f"task {task} is not one of the cases of `{name}`")
        if candidate.todo:
            raise UserError(f"todo: {candidate.todo}")
        if candidate.recordings is None:
            return case.messages, await self._ask(candidate.model, case)
        return case.messages, from_recording(self._claim(candidate.recordings[case.id], f"{name} {task}", trial))

    async def _ask(self, model: Model, case: Case) -> Attempt:
        clients = self._clients
        self._asking += 1
        try:
            return from_reply(await clients.ask(model, Request(case.messages)))
        finally:
            # Harbor does not tell an agent when its job ends, so connections close whenever none is in use.
            self._asking -= 1
            if not self._asking:
                self._clients = Clients(Calls())
                await clients.__aexit__()

    def _claim(self, rows: list[Recording], whose: str, trial: Path) -> Recording:
        for number, row in enumerate(rows, 1):
            if (claim := f"{whose} {number}\n") not in self._claimed:
                self._claimed.add(claim)
                (trial / "agent" / _CLAIM).write_text(claim)
                return row
        raise UserError(f"all {len(rows)} recorded answers to this case are used; ask for fewer attempts")
