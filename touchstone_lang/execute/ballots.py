"""Asks a judge's models, paying for each ballot once."""

from functools import cache
from typing import TYPE_CHECKING

from touchstone_lang.execute.jobs import Job, key_of, model_key
from touchstone_lang.grading.judging.prompt import Prompt
from touchstone_lang.grading.judging.question import Ballot, Question
from touchstone_lang.grading.judging.reading import Inquiry
from touchstone_lang.models.exchange import CallError, Request
from touchstone_lang.plan.judge import Judge
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Plan
from touchstone_lang.store import answers
from touchstone_lang.store.database import Database

if TYPE_CHECKING:
    from touchstone_lang.execute.workshop import Workshop


def ballot_keys(judge: Judge, prompts: list[Prompt]) -> dict[str, list[bytes]]:
    """By juror, one for each prompt. A threshold is not in a prompt, so changing it costs nothing."""
    jurors = {model.name: model_key(model) for model in judge.models}
    return {
        name: [key_of("ballot", juror, prompt.messages, prompt.swapped) for prompt in prompts]
        for name, juror in jurors.items()
    }


def verdicts_key(judge: Judge) -> bytes:
    """Made void when none of the judge's earlier verdicts will do."""
    return key_of("verdicts", judge.name, [model_key(model) for model in judge.models])


class Voidings:
    """The earliest time that a stored verdict may be from."""

    def __init__(self, plan: Plan, database: Database) -> None:
        self._database = database
        self._of_judge = cache(lambda name: answers.voided_at(database, verdicts_key(plan.judges[name])))

    def oldest(self, job: Job, judge: str) -> float:
        return max(answers.voided_at(self._database, job.verdicts_key), self._of_judge(judge))


async def ballots_of(
    workshop: "Workshop", judge: Judge, question: Question, prompts: list[Prompt], oldest: float = 0.0
) -> dict[str, list[Ballot]]:
    """Raises `Unreadable` or `CallError` if any juror fails, once the others' ballots are stored."""
    import asyncio

    async def ballot(model: Model, prompt: Prompt, key: bytes) -> Ballot:
        return await workshop.remember(key, lambda: _ask(workshop, model, question, prompt), oldest)

    keys = ballot_keys(judge, prompts)
    asked = [ballot(model, *each) for model in judge.models for each in zip(prompts, keys[model.name], strict=True)]
    if len(asked) == 1:
        return {judge.models[0].name: [await asked[0]]}
    heard = await asyncio.gather(*asked, return_exceptions=True)
    for failure in heard:
        if isinstance(failure, BaseException):
            raise failure
    in_order = (each for each in heard if not isinstance(each, BaseException))
    return {model.name: [next(in_order) for _ in prompts] for model in judge.models}


async def _ask(workshop: "Workshop", model: Model, question: Question, prompt: Prompt) -> Ballot:
    if model.todo:
        raise CallError(model.todo)
    inquiry = Inquiry(question, prompt, model.name)
    while True:
        reply = await workshop.clients.ask(model, Request(inquiry.messages, None, prompt.response_format))
        if (ballot := inquiry.hear(reply["text"], "blocked" if reply.get("refused") else reply["stop"])) is not None:
            return ballot
