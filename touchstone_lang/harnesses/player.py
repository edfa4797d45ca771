"""Plays a solution's steps in a model's place."""

import json
from collections import deque
from collections.abc import Iterable

from touchstone_lang.harnesses.toolbox import sendable
from touchstone_lang.models.exchange import Reply, Request
from touchstone_lang.plan.conversation import SolutionStep


class Player:
    """An `Ask` for one trial. It is free and instant, and has nothing more to say once its steps are played."""

    def __init__(self, steps: Iterable[SolutionStep]) -> None:
        self.left = deque(steps)

    async def __call__(self, request: Request) -> Reply:
        step = self.left.popleft() if self.left else SolutionStep()
        reply: Reply = {"text": step.agent, "stop": "done", "cost": 0, "latency": 0}
        reply.update({"input_tokens": 0, "output_tokens": 0})
        if step.call is not None:
            id_, name, arguments = f"call_{len(self.left)}", sendable(step.call), json.dumps(step.args)
            reply["calls"] = [{"id": id_, "name": step.call, "arguments": arguments}]
            call = {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
            reply["message"] = {"role": "assistant", "content": step.agent, "tool_calls": [call]}
        return reply
