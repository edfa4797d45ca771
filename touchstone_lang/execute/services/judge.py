"""Judges' models, for grading lines."""

from contextlib import AsyncExitStack
from functools import cached_property, partial

from touchstone_lang.execute.ballots import Voidings, ballots_of
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.services import BaseService, Serve
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.judging.prompt import Prompt
from touchstone_lang.grading.judging.question import Hearing, Question
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.models.exchange import CallError


class Service(BaseService):
    @cached_property
    def _voidings(self) -> Voidings:
        return Voidings(self.workshop.plan, self.workshop.database)

    def prepare(self) -> None:
        plan = self.workshop.plan
        for name in sorted({name for grading in plan.gradings.values() for name in grading.judges}):
            for model in plan.judges[name].models:
                self.workshop.clients.prepare(model)

    def bind(self, job: Job, attempt: Attempt, stack: AsyncExitStack) -> Serve:
        return partial(self._hear, job)

    async def _hear(self, job: Job, question: Question, prompts: list[Prompt]) -> Hearing:
        judge = self.workshop.plan.judges[question["judge"]]
        oldest = self._voidings.oldest(job, judge.name)
        try:
            ballots = await ballots_of(self.workshop, judge, question, prompts, oldest)
        except CallError as error:
            raise GradingError(f"judge `{judge.name}` could not be asked: {error}") from None
        return Hearing(ballots, judge.audit is not None)
