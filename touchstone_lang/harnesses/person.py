"""A person at the terminal as the user. Their trials run one at a time."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.values import Value, as_text
from touchstone_lang.harnesses.backends import in_thread
from touchstone_lang.harnesses.responders import Ruling
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.case import Message


def check_terminal(responder: str) -> None:
    if sys.stdin is None or not sys.stdin.isatty():
        hint = "run it in a terminal, or give the responder rules or a `model` in place of `person`"
        raise UserError(f"responder `{responder}` needs a person, and there is no terminal", hint)


class Person:
    def __init__(self, case: str, facts: Value) -> None:
        self._heading = f"\n== {case} ==" + ("" if facts is None else f"\nYou know: {as_text(facts)}")
        self._shown = 0

    async def reply(self, message: str, history: Sequence[Message]) -> str | None:
        text = await self._read(history, "Your reply, or nothing to end the conversation:")
        self._shown += bool(text)
        return text or None

    async def permit(self, call: dict[str, Any], history: Sequence[Message]) -> Ruling:
        question = f"Allow {call['name']}({json.dumps(call['args'], ensure_ascii=False)})? y, n, or why not:"
        answer = await self._read(history, question)
        return Ruling(answer.lower() in ("y", "yes"), "" if answer.lower() in ("y", "yes", "n", "no") else answer)

    async def _read(self, history: Sequence[Message], question: str) -> str:
        lines = [] if self._shown else [self._heading]
        for each in history[self._shown :]:
            if each["role"] in ("user", "assistant") and (text := content_text(each.get("content"))):
                lines.append(f"{each['role']}: {text}")
        self._shown = len(history)
        # A model's escape sequences could redraw the question.
        text = "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in "\n".join([*lines, question]))
        print(text, file=sys.stderr, flush=True)
        line = await in_thread(sys.stdin.readline)
        if not line:
            raise CallError("the terminal closed before the person answered")
        return str(line).strip()
