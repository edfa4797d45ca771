"""Runs a harness of the user's as a process, and reads what it hands back. docs/agents.md has the protocol."""

import json
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from time import monotonic
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from touchstone_lang.grading.atif import from_atif
from touchstone_lang.grading.chat import content_text, to_steps
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.trace import Attempt, Stop, final_answer, split_thinking
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.harness import Harness
from touchstone_lang.sandbox.box import Box

FORMAT = 1
FOLDER = "/tmp/harness"
_RUNNER, _REQUEST, _RESULT = (f"/tmp/touchstone/{name}" for name in ("run.py", "request.json", "result.json"))
_MAX_RESULT = 64 << 20
_GIVE_IT_MORE = """
Of the project, it is given only its code. Give it more with `folder = dir("...")`, and name its files from there."""
_SHOWN = 1500


class Result(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    format: Literal[1] = 1
    output: str | None = None
    messages: list[dict[str, Any]] | None = None
    trajectory: dict[str, Any] | None = None
    stop: Stop = "done"
    error: str | None = None
    cost: float | None = Field(default=None, ge=0)
    input_tokens: int | None = Field(default=None, ge=0)
    output_tokens: int | None = Field(default=None, ge=0)
    changes: list[dict[str, Any]] | None = None


class Process:
    """One trial's harness, whose files are in `FOLDER`. It is started afresh for each prompt."""

    def __init__(
        self,
        harness: Harness,
        box: Box,
        own_files: Collection[str],
        settings: Mapping[str, Any],
        variables: Mapping[str, str],
    ) -> None:
        """`settings` are the request's fields that last through the trial."""
        self._harness, self._box, self._files = harness, box, own_files
        self._settings, self._variables = settings, variables

    async def answer(self, messages: Sequence[Message], tools: Sequence[Any], timeout: float) -> Attempt:
        """Raises `CallError` if the harness crashes, which says nothing about the model."""
        box, name = self._box, self._harness.name
        system = content_text(messages[0]["content"]) if messages[0]["role"] == "system" else None
        request = {"format": FORMAT, "prompt": content_text(messages[-1].get("content")), "system": system}
        request |= {"messages": messages, "tools": tools, "options": self._harness.options, **self._settings}
        await box.write(_REQUEST, json.dumps(request).encode())
        await box.write(_RESULT, b"")
        if self._harness.python:
            await box.write(_RUNNER, files(__package__).joinpath("function.py").read_bytes())
        variables = {"TOUCHSTONE_REQUEST": _REQUEST, "TOUCHSTONE_RESULT": _RESULT, **self._variables}
        started = monotonic()
        done = await box.run(self._line(request), stdin=str(request["prompt"]), timeout=timeout, env=variables)
        latency = monotonic() - started
        if done.timed_out:
            return {"output": "", "stop": "time_limit", "latency": latency}
        if not done.ok:
            printed = (done.stderr or done.stdout).strip()[-_SHOWN:]
            if "No such file" in (last := printed.rpartition("\n")[2]) and (FOLDER in last or "'/" not in last):
                printed += _GIVE_IT_MORE
            raise CallError(f"harness `{name}` exited with {done.exit_code}: {printed or 'it printed nothing'}")
        try:
            result = Result.model_validate_json(await box.read(_RESULT, _MAX_RESULT) or b"{}")
            if result.error is not None:
                raise CallError(f"harness `{name}` reported an error: {result.error[:_SHOWN]}")
            attempt = self._attempt(result, messages, done.stdout.removesuffix("\n"))
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
            raise CallError(f"the result of harness `{name}` is not valid: {problem}") from None
        except (OSError, GradingError, AttributeError, TypeError) as error:
            raise CallError(f"the result of harness `{name}` cannot be read: {error}") from None
        attempt["latency"] = latency
        return attempt

    def _line(self, request: Mapping[str, Any]) -> str:
        def word(written: str) -> str:
            if found := re.fullmatch(r"(--?[\w-]+=)?\{(prompt|system|model|endpoint)\}", written):
                return f"{found[1] or ''}{request[found[2]] or ''}"
            inner = os.path.normpath(written)
            return f"{FOLDER}/{inner}" if inner in self._files else written

        python = self._harness.python
        words = ["python3", _RUNNER, FOLDER, python] if python else [*map(word, self._harness.command)]
        start = f"mkdir -p {FOLDER}; cd {shlex.quote(request['workspace'] or FOLDER)}"
        return f"{start} && PYTHONPATH={FOLDER}${{PYTHONPATH:+:$PYTHONPATH}} exec {shlex.join(words)}"

    def _attempt(self, result: Result, given: Sequence[Message], printed: str) -> Attempt:
        attempt: Attempt = {"output": printed, "stop": result.stop}
        if result.trajectory is not None:
            attempt = from_atif(result.trajectory, None, self._harness.tool_kinds)
            attempt["stop"] = result.stop
        elif result.messages is not None:
            start = _first_of_its_own(result.messages, given)
            steps = to_steps(result.messages[start:], self._harness.tool_kinds)
            attempt |= {"steps": steps, "output": final_answer(steps)}
            if start:
                attempt["opening"] = result.messages[:start]
        attempt["output"] = split_thinking(attempt["output"] if result.output is None else result.output)[0]
        figures = result.model_dump(include={"cost", "input_tokens", "output_tokens", "changes"}, exclude_none=True)
        return attempt | figures  # type: ignore[return-value]


def _first_of_its_own(messages: Sequence[Message], given: Sequence[Message]) -> int:
    """A harness may hand back only what it added, or the whole conversation, under a system prompt of its own."""
    replies = [index for index, message in enumerate(messages) if message.get("role") == "assistant"]
    earlier = sum(message["role"] == "assistant" for message in given) if replies and replies[0] else 0
    return replies[earlier] if earlier < len(replies) else replies[0] if replies else len(messages)
