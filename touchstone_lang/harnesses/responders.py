"""The user's side of a conversation: rules first, then a model or a person for what they miss."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from touchstone_lang.grading.evaluator import prepare
from touchstone_lang.grading.faults import Fault
from touchstone_lang.grading.frame import Evaluate, Frame
from touchstone_lang.grading.values import Value
from touchstone_lang.harnesses.states import TrialState
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.conversation import Responder, Rule


class Ruling(NamedTuple):
    allowed: bool
    reason: str = ""  # told to the model with a denial
    args: dict[str, Any] | None = None  # to run the call with, in place of its own


class User(Protocol):
    """One for each trial. When it cannot decide it raises `CallError`, so a failure is never an approval."""

    async def reply(self, message: str, history: Sequence[Message]) -> str | None:
        """The answer to the agent's `message`, which ends `history`. None when there is no more to say."""

    async def permit(self, call: dict[str, Any], history: Sequence[Message]) -> Ruling:
        """`call` has a `name`, `args` and a `kind`."""


class _Prepared(NamedTuple):
    rule: Rule
    value: Evaluate | None
    condition: Evaluate | None


class Rules:
    """A responder's rules, prepared once for any number of trials."""

    def __init__(self, responder: Responder) -> None:
        self.responder = responder
        prepared = [
            _Prepared(
                rule, prepare(rule.value) if rule.value else None, prepare(rule.condition) if rule.condition else None
            )
            for rule in responder.rules
        ]
        self.replies = [each for each in prepared if each.rule.action == "reply"]
        self.permissions = [each for each in prepared if each.rule.action != "reply"]


class RuledUser:
    """The first rule that matches decides. `fallback` is asked when none does."""

    def __init__(self, rules: Rules, facts: Value, state: TrialState, fallback: User | None = None) -> None:
        self._responder = rules.responder
        self._replies = list(rules.replies)
        self._permissions = rules.permissions
        self._facts = facts
        self._state = state
        self._fallback = fallback
        self._said: list[str] = []

    async def reply(self, message: str, history: Sequence[Message]) -> str | None:
        found, text = self._first(self._replies, message, None)
        if found is None:
            text = await self._fallback.reply(message, history) if self._fallback else None
        elif not text.strip():
            raise CallError(f"the rule `{found.rule.label}` of responder `{self._responder.name}` gave a blank reply")
        elif found.condition is None:  # it would match for ever
            self._replies.remove(found)
        if text is not None:
            self._said.append(text)
        return None if text is None else str(text)

    async def permit(self, call: dict[str, Any], history: Sequence[Message]) -> Ruling:
        found, value = self._first(self._permissions, "", call)
        if found is None:
            if self._fallback and call["kind"] in self._responder.approves:
                return await self._fallback.permit(call, history)
            return Ruling(True)
        if found.rule.action == "rewrite":
            return Ruling(True, args=call["args"] | value)
        return Ruling(found.rule.action == "allow", value or "")

    def _first(self, rules: list[_Prepared], message: str, call: Value) -> tuple[_Prepared | None, Value]:
        for each in rules:
            frame = Frame(None, (message, call, self._facts, self._state.current, self._said))
            try:
                if each.condition is None or each.condition(frame):
                    return each, each.value and each.value(frame)
            except (Fault, ArithmeticError, LookupError, TypeError, ValueError) as fault:
                about = f" on a call of `{call['name']}`" if call else ""
                where = f"`{each.rule.label}` of responder `{self._responder.name}`"
                raise CallError(f"the rule {where} failed{about}: {fault}") from None
        return None, None
