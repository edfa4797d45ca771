"""Reads free speech with a model.

The model is shown the reviewer's words and the checks as the spec spells them, and nothing that a candidate wrote.
It can only draft: applying, undoing and labelling take the reviewer's own plain word.
"""

import asyncio
import json
from typing import Any

from pydantic import ValidationError

from touchstone_lang.errors import UserError
from touchstone_lang.grading.json_text import embedded
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import BudgetSpent, CallError, Request
from touchstone_lang.plan.model import Model
from touchstone_lang.results.run import Calls
from touchstone_lang.review.checks import FORMS
from touchstone_lang.review.commands import Command, Verb
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.regrading import Purse
from touchstone_lang.review.sites import Site
from touchstone_lang.semantics.candidates import model_named
from touchstone_lang.semantics.compiler import Compilation
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline

_PATIENCE = 60  # seconds; a person is waiting
_VERDICTS: tuple[Verb, ...] = ("agree", "should_pass", "should_fail", "next")
_KINDS = "\n".join(f"  {kind}: the answer {form.words.format('VALUE')}" for kind, form in FORMS.items())
_INSTRUCTIONS = f"""A person is reviewing how an AI's answer was graded. Turn what they say into one JSON object:
{{"verdict": VERDICT, "correction": CORRECTION}}

VERDICT is "agree", "should_pass", "should_fail", "next" if they want to skip, or null if they gave none.
CORRECTION is null if they named no change to the grading, or else one of these:
{{"action": "add", "check": CHECK}}  (with "required": false if it should only earn credit)
{{"action": "replace", "line": N, "check": CHECK}}
{{"action": "remove", "line": N}}
{{"action": "limit", "line": N, "number": X}}  (changes the one number in that check)
{{"action": "weight", "line": N, "number": X}}
{{"action": "threshold", "number": X}}  (the score that passes, from 0 to 1; with "line": N, that of one check)
{{"action": "extend_rubric", "text": "a sentence for the judge"}}  (or "rubric" to replace it all)
{{"action": "extend_instruction", "text": "a sentence"}}  (or "instruction" to replace it all)
Add "turn": T to either of those two if they name a turn of the conversation.
Add "always": true only if they say that it holds for every case.
N is the number of a check. CHECK is {{"kind": KIND, "value": "VALUE"}}, and KIND is one of:
{_KINDS}

Reply with only the JSON object."""


class Assistant:
    def __init__(self, name: str, compilation: Compilation, purse: Purse | None = None) -> None:
        """`name` is a declared model, a LiteLLM id or ID@URL."""
        self.model: Model = model_named(name, compilation.root)
        self._purse = purse or Purse(Calls(), None)
        if self.model.id is None:
            raise UserError(f"`{name}` holds recorded answers, so it cannot assist", "name a live model")
        Clients(*self._purse).prepare(self.model)

    def read(self, words: str, site: Site, outcome: str) -> list[Command] | None:
        checks = [f"{'  ' * len(each.uses)}{n}. {_spelt(each.line)}" for n, each in enumerate(site.lines, 1)]
        question = "\n".join([f"The answer was graded as {outcome}. The checks are:", *checks, "", "The person says:"])
        messages = [{"role": "system", "content": _INSTRUCTIONS}]
        messages.append({"role": "user", "content": f"{question}\n{json.dumps(words, ensure_ascii=False)}"})
        try:
            reply = asyncio.run(asyncio.wait_for(self._ask(messages), _PATIENCE))
        except (CallError, BudgetSpent, TimeoutError) as error:
            cause = str(error) or ("it took too long" if isinstance(error, TimeoutError) else "the budget has run out")
            raise UserError(
                f"I could not ask {self.model.name}: {cause}", "plain commands and forms still work"
            ) from None
        return _commands(next((each for each in embedded(reply) if isinstance(each, dict)), {})) or None

    async def _ask(self, messages: list[dict[str, Any]]) -> str:
        async with Clients(*self._purse) as clients:
            return (await clients.ask(self.model, Request(messages, None, {"type": "json_object"})))["text"]


def _spelt(line: tree.Line) -> str:
    return f"{line.keyword} {inline(line.test)}{f' as {inline(line.label)}' if line.label else ''}"


def _commands(reply: dict[str, Any]) -> list[Command]:
    commands = [Command(verb=reply["verdict"])] if reply.get("verdict") in _VERDICTS else []
    if isinstance(fields := reply.get("correction"), dict):
        fields = {name: value for name, value in fields.items() if value is not None}
        if isinstance(check := fields.get("check"), dict):
            fields["check"] = check | {"value": str(check.get("value") or "")}
        try:
            correction = Correction.model_validate(fields)
        except ValidationError:
            return []
        # Agreeing or skipping would move on, and the draft would land on another trial.
        verdicts = [each for each in commands if each.verb.startswith("should")]
        return [*verdicts, Command(verb="correct", correction=correction)]
    return commands
