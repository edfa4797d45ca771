import asyncio
import gzip
import json

from tests.support.needs import shared_data
from touchstone_lang.grading.chat import to_steps
from touchstone_lang.harnesses.loop import converse
from touchstone_lang.harnesses.responders import Ruling
from touchstone_lang.harnesses.toolbox import LiveTool
from touchstone_lang.plan.conversation import Limits


class Recorded:
    """Plays every part of a recorded conversation."""

    def __init__(self, messages):
        self.messages, self.at = messages, 2

    def _next(self, role):
        if self.at == len(self.messages):
            return None
        self.at += 1
        assert self.messages[self.at - 1]["role"] == role
        return self.messages[self.at - 1]

    async def ask(self, request):
        assert [each.get("content") for each in request.messages] == [
            each["content"] for each in self.messages[: self.at]
        ]
        message = self._next("assistant") or {"content": ""}
        calls = [{"id": each["id"], **each["function"]} for each in message.get("tool_calls") or ()]
        return {"text": message["content"] or "", "stop": "done", "calls": calls, "message": message}

    async def run(self, args):
        return self._next("tool")["content"]

    async def reply(self, message, history):
        return (self._next("user") or {}).get("content")

    async def permit(self, call, history):
        return Ruling(True)


def test_tau_bench_through_the_loop_pairs_every_call_with_its_result():
    rows = gzip.decompress(shared_data("tau-bench/airline.jsonl.gz").read_bytes()).splitlines()
    paired = 0
    for messages in (json.loads(row)["messages"] for row in rows):
        parts = Recorded(messages)
        names = {call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()}
        tools = [LiveTool(name, "", {"type": "object"}, parts.run) for name in names]
        attempt = asyncio.run(converse(parts.ask, messages[:2], tools, parts, limits=Limits(steps=100)))
        made, expected = (
            [
                (call["id"], call["name"], call["args"], call["result"])
                for step in steps
                for call in step.get("calls", ())
            ]
            for steps in (attempt["steps"], to_steps(messages))
        )
        assert made == expected and attempt["stop"] == "done"
        paired += len(made)
    assert paired == sum(each["role"] == "tool" for row in rows for each in json.loads(row)["messages"]) > 500
