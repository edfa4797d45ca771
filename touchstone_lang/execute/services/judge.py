"""Judges' models, for grading lines."""

from contextlib import AsyncExitStack

from touchstone_lang.execute.ballots import ballots_of
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.services import BaseService, Serve
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.judging.prompt import Prompt
from touchstone_lang.grading.judging.question import Hearing, Question
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import CallError


class Service(BaseService):
    def prepare(self) -> None:
        plan = self.workshop.plan
        for name in sorted({name for grading in plan.gradings.values() for name in grading.judges}):
            for model in plan.judges[name].models:
                self.workshop.clients.prepare(model)

    def bind(self, job: Job, attempt: Attempt, stack: AsyncExitStack) -> Serve:
        return self._hear

    async def _hear(self, question: Question, prompts: list[Prompt]) -> Hearing:
        judge = self.workshop.plan.judges[question["judge"]]
        try:
            ballots = await ballots_of(self.workshop, judge, question, prompts)
        except CallError as error:
            raise GradingError(f"judge `{judge.name}` could not be asked: {error}") from None
        return Hearing(ballots, judge.audit is not None)
