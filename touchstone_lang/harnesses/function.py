"""Runs a Python harness. This file is copied into its environment: Python 3.9 and the standard library only."""

from __future__ import annotations

import gc
import importlib
import inspect
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Task:
    """The request's fields as attributes. A harness's parameters are filled from them by name."""

    def __init__(self, request: dict[str, Any]) -> None:
        vars(self).update(request)
        self.api_key = os.environ.get("TOUCHSTONE_API_KEY")

    def ask(self, messages: str | list[dict[str, Any]], **fields: Any) -> Any:
        """The model's next message, for a harness that has no SDK."""
        listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        body = {"model": vars(self)["model"], "messages": listed, **fields}
        return self._post("endpoint", "chat/completions", body, self.api_key)["choices"][0]["message"]

    def call(self, name: str, /, **arguments: Any) -> Any:
        """The result of one of the case's tools, as text."""
        return self._post("gateway", f"tools/{name}", arguments, os.environ.get("TOUCHSTONE_GATEWAY_KEY"))["result"]

    def _post(self, server: str, path: str, body: Any, key: str | None) -> Any:
        from urllib.request import Request, urlopen

        if not vars(self).get(server):
            raise RuntimeError(f"this harness was given no {server}")
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
        with urlopen(Request(f"{vars(self)[server]}/{path}", json.dumps(body).encode(), headers)) as response:
            return json.load(response)


def _called(function: Callable[..., Any], task: Task, finish: Callable[[Any], Any]) -> Any:
    known = {**vars(task), "task": task, "ask": task.ask, "call": task.call}
    positional, named = [], {}
    for index, each in enumerate(inspect.signature(function).parameters.values()):
        is_needed = each.default is each.empty
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) or (known.get(each.name) is None and not is_needed):
            continue
        if each.name not in known and index:
            raise TypeError(f"nothing fills the parameter `{each.name}`; there are: {', '.join(known)}")
        value = known.get(each.name, known["prompt"])
        if each.kind is each.POSITIONAL_ONLY:
            positional.append(value)
        else:
            named[each.name] = value
    return finish(function(*positional, **named))


def main(folder: str, target: str) -> None:
    where, _, name = target.rpartition(":")
    sys.path[0] = folder
    if where.endswith(".py"):
        sys.path.insert(0, str(Path(folder, where).parent))
        where = Path(where).stem
    gc.disable()  # importing an SDK makes many objects and little garbage
    found = getattr(importlib.import_module(where), name)
    gc.enable()
    task = Task(json.loads(Path(os.environ["TOUCHSTONE_REQUEST"]).read_bytes()))
    loops: list[Any] = []  # one for all three methods, since clients keep to the loop that made them

    def finish(result: Any) -> Any:
        if not inspect.isawaitable(result):
            return result
        import asyncio

        loops[:] = loops or [asyncio.new_event_loop()]
        return loops[0].run_until_complete(result)

    if inspect.isclass(found):
        harness: Any = found()
        if hasattr(harness, "setup"):
            _called(harness.setup, task, finish)
        try:
            result = _called(harness.solve, task, finish)
        finally:
            if hasattr(harness, "teardown"):
                _called(harness.teardown, task, finish)
    else:
        result = _called(found, task, finish)
    Path(os.environ["TOUCHSTONE_RESULT"]).write_text(json.dumps(_result(result), default=_plain))


def _result(returned: Any) -> Any:
    if isinstance(returned, dict) and returned.keys() & {"output", "messages", "trajectory", "error"}:
        return returned
    if returned is None or isinstance(returned, str):
        return {"output": returned or ""}
    listed = json.loads(json.dumps(returned, default=_plain))
    if isinstance(listed, list) and listed and all(isinstance(each, dict) and "role" in each for each in listed):
        return {"messages": listed}
    return {"output": json.dumps(listed)}


def _plain(value: Any) -> Any:
    """An SDK's message."""
    if not hasattr(value, "model_dump"):
        raise TypeError(f"the harness returned a {type(value).__name__}, which is not JSON")
    return value.model_dump(mode="json", exclude_none=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
