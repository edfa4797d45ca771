"""A reward function for TRL's GRPO trainer, written by `touchstone train`. A reward is the score that the spec gives.

It needs Python 3.9 or later. Plain lines are graded by the evaluator that is packed in each task beside this file.
Where there is a reward/plan.json, grading takes judges, a sandbox or tools, and is left to a `touchstone reward`
process. That can be in any other Python environment: TOUCHSTONE names the command, if it is not on PATH.
"""

from __future__ import annotations

import asyncio
import atexit
import json
import os
import subprocess
import sys
import threading
import uuid
import warnings
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FORMAT = 1

_followed: dict[str, Any] = {}


def follow(trainer: Any) -> None:
    """Call this before training. TRL tells a reward function neither its tokenizer nor the tokens that end a reply."""
    tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
    _followed.update(tokenizer=tokenizer, ends={*trainer.eos_token_ids, tokenizer.pad_token_id})


def reward(completions: list[Any], task: list[str], **given: Any) -> list[float | None]:
    """Each completion's score from 0 to 1. One that cannot be graded gets None, which TRL leaves out of its group.

    One that was cut off gets 0, as in a run. Telling so takes `follow`, and so does counting tokens.
    """
    tokenizer, ends, ids = _followed.get("tokenizer"), _followed.get("ends"), given.get("completion_ids")
    if ids and not ends:
        warnings.warn("cut-off completions are graded as whole ones until you call `follow(trainer)`", stacklevel=1)
    cut_off = [not ends.intersection(each[-1:]) for each in ids] if ids and ends else [False] * len(completions)
    completions = [[{"role": "assistant", "content": each}] if isinstance(each, str) else each for each in completions]
    if (HERE / "reward/plan.json").is_file():
        waiting = []
        for n, completion in enumerate(completions):
            own = {key: given[key][n] for key in ("prompts", "completion_ids", "environments") if given.get(key)}
            environment = own.get("environments", _Environment())
            tokens = _tokens(completion, own.get("completion_ids"), own.get("prompts"), environment.tools, tokenizer)
            facts = {"rollout": environment.rollout, "cut_off": cut_off[n], **tokens}
            waiting.append(_touchstone().ask("grade", task=task[n], completion=completion, **facts))
        grades = [each.result() for each in waiting]
    else:
        grades = [_graded_here(completion, task[n], cut_off[n]) for n, completion in enumerate(completions)]
    for n, grade in enumerate(grades):
        if "score" not in grade:
            warnings.warn(f"{task[n]} could not be graded: {grade['reason']}", stacklevel=1)
    if given.get("log_metric") and grades:
        given["log_metric"]("rewards/ungraded", sum("score" not in grade for grade in grades) / len(grades))
    return [float(grade["score"]) if "score" in grade else None for grade in grades]


def environment(task: str | None) -> Any:
    """A class for TRL's `environment_factory` with the tools of `task`. Their exact definitions are in its `tools`."""
    tools = _touchstone().ask("tools", task=task).result() if task else []
    # TRL takes each public method for a tool, and calls it by its `__name__`.
    methods = {f"tool_{n}": _tool(each["function"]["name"]) for n, each in enumerate(tools)}
    return type("Environment", (_Environment,), {"tools": tools, **methods})


class _Environment:
    tools: Any = ()
    task = rollout = ""

    def reset(self, task: str, **_: Any) -> None:
        self.task, self.rollout = task, uuid.uuid4().hex


def _tool(name: str) -> Any:
    async def call(self: _Environment, /, **arguments: Any) -> Any:
        asked = _touchstone().ask("call", task=self.task, rollout=self.rollout, name=name, arguments=arguments)
        return await asyncio.wrap_future(asked)

    call.__name__ = name
    return call


def _tokens(completion: list[Any], ids: Any, prompt: Any, tools: Any, tokenizer: Any) -> dict[str, int]:
    """As a provider counts them: each reply reads all that came before it, and tools' results are not written."""
    replies = [n for n, message in enumerate(completion) if message.get("role") == "assistant"]
    if ids is None or (tokenizer is None and len(completion) > 1):
        return {}
    if tokenizer is None:
        return {"output_tokens": len(ids)}

    def rendered(upto: int, asking: bool) -> list[int]:
        settings = {"tools": tools or None, "add_generation_prompt": asking, "return_dict": False}
        return list(tokenizer.apply_chat_template(prompt + completion[:upto], **settings))

    def to_the_end_of(reply: int) -> int:
        whole = rendered(reply + 1, False)
        return max((n + 1 for n, token in enumerate(whole) if token == tokenizer.eos_token_id), default=len(whole))

    try:
        read = [len(rendered(n, True)) for n in replies]
        results = sum(read[n + 1] - to_the_end_of(reply) for n, reply in enumerate(replies[:-1]))
    except Exception:  # a template can raise anything at a malformed call, and then the counts are unknown
        return {}
    return {"input_tokens": sum(read), "output_tokens": len(ids) - results}


class _Touchstone:
    def __init__(self) -> None:
        command = [os.environ.get("TOUCHSTONE") or "touchstone", "reward", str(HERE)]
        if os.environ.get("TOUCHSTONE_BUDGET"):
            command += ["--budget", os.environ["TOUCHSTONE_BUDGET"]]
        try:
            self._process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise RuntimeError(
                f"these rewards need Touchstone, and `{command[0]}` cannot be run: {error.strerror}. Install "
                "touchstone-lang in any Python environment, and set TOUCHSTONE to the path of its command."
            ) from None
        self._numbers, self._writing = count(), threading.Lock()
        self._waiting: dict[int, Future[Any]] = {}
        self._ended: RuntimeError | None = None
        threading.Thread(target=self._read, daemon=True).start()
        atexit.register(self._close)

    def ask(self, method: str, **arguments: Any) -> Future[Any]:
        with self._writing:
            if self._ended:
                raise self._ended
            number = next(self._numbers)
            answer = self._waiting[number] = Future()
            request = {"format": FORMAT, "id": number, "method": method, "arguments": arguments}
            with suppress(BrokenPipeError):  # the reader says why
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
                self._process.stdin.flush()
        return answer

    def _read(self) -> None:
        try:
            for reply in map(json.loads, self._process.stdout):
                self._waiting.pop(reply["id"]).set_result(reply["result"])
        finally:
            with self._writing:
                self._ended = RuntimeError("`touchstone reward` has stopped; its message is above")
                for answer in self._waiting.values():
                    answer.set_exception(self._ended)

    def _close(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:  # a forked worker holds the pipe open
            self._process.terminate()


@cache
def _touchstone() -> _Touchstone:
    return _Touchstone()


def _graded_here(completion: list[Any], task: str, cut_off: bool) -> Any:
    case, grader, host = _prepared(task)
    from touchstone_lang.grading.chat import to_steps
    from touchstone_lang.grading.frame import Trial
    from touchstone_lang.grading.trace import Attempt, final_answer

    steps = to_steps(completion)
    attempt = Attempt(output=final_answer(steps), stop="token_limit" if cut_off else "done", steps=steps)
    return grader.grade(Trial(attempt, case["messages"], host), case["values"])


@cache
def _prepared(task: str) -> tuple[dict[str, Any], Any, dict[str, Any]]:
    tests = HERE / task / "tests"
    if "touchstone_lang" not in sys.modules:
        sys.path.insert(0, str(tests / "verifier.zip"))
    from touchstone_lang.grading.grade import Grader
    from touchstone_lang.harbor.verifier_code import ShippedCode

    case = json.loads((tests / "case.json").read_bytes())
    host = {"python": ShippedCode(tests, case["code"]).call} if "code" in case else {}
    return case, Grader(case["tree"], case["reads"]), host
