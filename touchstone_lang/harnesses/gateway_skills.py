"""Gives the model behind a program its skills, whether or not the program knows of them."""

import json
from collections.abc import Mapping

from touchstone_lang.grading.chat import content_text
from touchstone_lang.harnesses.equipment import SKILL_TOOL, SKILLS, announcement, skill_texts, skill_tool
from touchstone_lang.harnesses.gateway_formats import message_of
from touchstone_lang.harnesses.loop import Ask
from touchstone_lang.models.exchange import Call, Reply, Request
from touchstone_lang.plan.case import Message

_NOT_RUN = f"Not run, as it came together with `{SKILL_TOOL}`. Call it again."


class SkilledAsk:
    """One trial's. It answers the model's calls of the skill tool itself, so the program never sees them."""

    def __init__(self, ask: Ask, skills: Mapping[str, bytes]) -> None:
        self._ask, self._skills = ask, skills
        self._texts, self._lacking = skill_texts(skills)
        tool = skill_tool(SKILLS, skills).model_dump(include={"name", "description", "parameters"})
        self._tool = {"type": "function", "function": tool}
        self._readings: list[tuple[list[Message], list[Message]]] = []  # what the program sent, and that with readings

    async def __call__(self, request: Request) -> Reply:
        sent, tools = request.messages, request.tools or []
        is_ours = all(tool.get("function", {}).get("name") != SKILL_TOOL for tool in tools)
        earlier = (
            each for each in self._readings[::-1] if len(sent) > len(each[0]) and sent[: len(each[0])] == each[0]
        )
        known, told = next(earlier, ([], []))
        messages = [*told, *sent[len(known) :]] if known else self._announced(sent)
        while True:
            reply = await self._ask(request._replace(messages=messages, tools=[*tools, *[self._tool] * is_ours]))
            calls = reply.get("calls", ())
            if not is_ours or all(call["name"] != SKILL_TOOL for call in calls):
                return reply
            results = [{"role": "tool", "tool_call_id": call["id"], "content": self._result(call)} for call in calls]
            messages = [*messages, message_of(reply), *results]
            self._readings.append((sent, messages))

    def _announced(self, messages: list[Message]) -> list[Message]:
        passed_on = announcement(self._skills, by_tool=False)
        if any(passed_on in content_text(message.get("content")) for message in messages):
            return messages
        has_system = bool(messages) and messages[0].get("role") in ("system", "developer")
        first = messages[0] if has_system else {"role": "system"}
        text = f"{content_text(first.get('content'))}\n\n{announcement(self._skills, by_tool=True)}".lstrip()
        return [{**first, "content": text}, *messages[has_system:]]

    def _result(self, call: Call) -> str:
        if call["name"] != SKILL_TOOL:
            return _NOT_RUN
        try:
            return self._texts[json.loads(call["arguments"])["path"].removeprefix(f"{SKILLS}/")]
        except (ValueError, LookupError, TypeError, AttributeError):
            return self._lacking
