"""Judges' models, for grading lines."""

from contextlib import AsyncExitStack
from functools import partial

from touchstone_lang.execute.ballots import ballots_of
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.services import BaseService, Serve
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.judging.prompt import Prompt
from touchstone_lang.grading.judging.question import Hearing, Question
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import CallError
from touchstone_lang.store import answers


class Service(BaseService):
    def prepare(self) -> None:
        plan = self.workshop.plan
        for name in sorted({name for grading in plan.gradings.values() for name in grading.judges}):
            for model in plan.judges[name].models:
                self.workshop.clients.prepare(model)

    def bind(self, job: Job, attempt: Attempt, stack: AsyncExitStack) -> Serve:
        return partial(self._hear, answers.voided_at(self.workshop.database, job.verdicts_key))

    async def _hear(self, oldest: float, question: Question, prompts: list[Prompt]) -> Hearing:
        judge = self.workshop.plan.judges[question["judge"]]
        try:
            ballots = await ballots_of(self.workshop, judge, question, prompts, oldest)
        except CallError as error:
            raise GradingError(f"judge `{judge.name}` could not be asked: {error}") from None
        return Hearing(ballots, judge.audit is not None)
