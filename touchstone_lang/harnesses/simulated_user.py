"""A model that plays the user. It sees what a user would: the agent's words, and none of its tools or instructions."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.trace import split_thinking
from touchstone_lang.grading.values import Value, as_text, preview
from touchstone_lang.harnesses.responders import Ruling
from touchstone_lang.models.exchange import CallError, Reply, Request
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.conversation import Responder
from touchstone_lang.plan.model import Model

# Asks a model and gives what the function makes of its reply. A reply that it rejects must not be stored.
Consult = Callable[[Model, Request, Callable[[Reply], Any]], Awaitable[Any]]

END = "[END]"
_ROLE = "You are playing a person who is talking to an AI assistant. You are never the assistant."
_REPLY = (
    "Write the person's next message, and nothing else. Keep it short. Give a private fact only when the assistant "
    "asks for it, and make up none: if you do not know, say so. If the assistant is not waiting for anything from "
    f"you and you have nothing more to ask, write only {END}"
)
_PERMIT = (
    "The assistant wants your permission to make the call under `request`. Answer ALLOW, or DENY and then a short "
    "reason, as this person would."
)
_VERDICT = re.compile(r"\W*(allow|deny)\b\W*(.*)", re.IGNORECASE | re.DOTALL)


class SimulatedUser:
    def __init__(self, responder: Responder, facts: Value, consult: Consult) -> None:
        assert responder.model is not None
        self._name, self._model, self._consult = responder.name, responder.model, consult
        persona = responder.persona and f"Who you are:\n{responder.persona}"
        known = "" if facts is None else f"Your private facts:\n{as_text(facts)}"
        self._system = "\n\n".join(filter(None, (_ROLE, persona, known)))
        self._leaving = False

    async def reply(self, message: str, history: Sequence[Message]) -> str | None:
        if self._leaving:
            self._leaving = False
            return None
        text: str = await self._ask(_REPLY, {"conversation": _spoken(history)}, self._text)
        # Last words may be a go-ahead, so the agent still gets them.
        words = text.replace(END, "").strip()
        self._leaving = bool(words) and END in text
        return words or None

    async def permit(self, call: dict[str, Any], history: Sequence[Message]) -> Ruling:
        shown = {"conversation": _spoken(history), "request": {"tool": call["name"], "arguments": call["args"]}}
        return Ruling(*await self._ask(_PERMIT, shown, self._ruling))

    async def _ask(self, task: str, shown: Value, read: Callable[[Reply], Any]) -> Any:
        # As JSON, so that nothing the agent writes can pass for another speaker or for these instructions.
        content = f"{json.dumps(shown, ensure_ascii=False, indent=1)}\n\n{task}"
        request = Request([{"role": "system", "content": self._system}, {"role": "user", "content": content}])
        try:
            return await self._consult(self._model, request, read)
        except CallError as error:
            raise CallError(f"responder `{self._name}` failed: {error}") from None

    @staticmethod
    def _text(reply: Reply) -> str:
        text = split_thinking(reply["text"])[0].strip()
        if reply.get("refused"):
            raise CallError(f"its model refused to play the user: {preview(text)}")
        if reply["stop"] != "done" or not text:
            raise CallError("its reply was empty" if reply["stop"] == "done" else "its reply was cut off or blocked")
        return text

    def _ruling(self, reply: Reply) -> list[Value]:
        text = self._text(reply)
        verdict = _VERDICT.match(text)
        if verdict is None or (verdict[1].lower() == "allow" and "DENY" in verdict[2]):
            raise CallError(f"it answered neither ALLOW nor DENY: {preview(text)}")
        return [True, ""] if verdict[1].lower() == "allow" else [False, verdict[2]]


def _spoken(history: Sequence[Message]) -> list[dict[str, str]]:
    speakers = {"user": "you", "assistant": "assistant"}
    said = ((each["role"], split_thinking(content_text(each.get("content")))[0]) for each in history)
    return [{speakers[role]: text} for role, text in said if role in speakers and text]
