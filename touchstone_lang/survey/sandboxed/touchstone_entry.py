"""Starts the agent in this folder with its tools simulated. touchstone_entry.json names the way in and the tools."""

import ast
import asyncio
import builtins
import contextlib
import functools
import importlib
import inspect
import json
import os
import sys
import types
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def run(prompt: str, messages: list[dict[str, Any]], model: str, call: Callable[..., str]) -> str:
    settings = json.loads((HERE / "touchstone_entry.json").read_bytes())
    prepare(settings)
    _simulate(settings["tools"], call)
    entry = settings["entry"]
    history = [each for each in messages if entry["is_given_system"] or each["role"] != "system"]
    function = load(entry)
    given = {entry["prompt"]: prompt, entry["history"]: history[:-1] if entry["prompt"] else history, "model": model}
    given = {name: value for name, value in given.items() if name in inspect.signature(function).parameters}
    result = finished(function(**given))
    return _text(given.get(entry["history"]) if result is None else result)


def prepare(settings: dict[str, Any]) -> None:
    """Nothing is recorded here, and the app finds something in each variable that it insists on."""
    for name in settings["variables"]:
        os.environ.setdefault(name, "http://simulated.invalid" if "URL" in name or "HOST" in name else "0")
    sys.path[:0] = [str(HERE / folder) for folder in settings["import_from"]]
    capture: Any = types.ModuleType("touchstone_lang")
    capture.trace = lambda *_, **__: None
    capture.tool = lambda function=None, **_: function if callable(function) else lambda inner: inner
    capture.episode = capture.paused = lambda *_, **__: contextlib.nullcontext(
        types.SimpleNamespace(outcome=capture.trace)
    )
    sys.modules["touchstone_lang"] = capture


def load(where: dict[str, Any]) -> Any:
    return getattr(importlib.import_module(where["module"]), where["function"])


def finished(result: Any) -> Any:
    if inspect.iscoroutine(result):
        return asyncio.run(result)
    return "".join(map(str, result)) if inspect.isgenerator(result) else result


def _simulate(tools: dict[str, dict[str, Any]], call: Callable[..., str]) -> None:
    """Each tool's function gets one more decorator as it is imported, so every reference to it is to the stand-in."""
    places = {(str(HERE / tool["file"]), tool["function"]): name for name, tool in tools.items()}
    vars(builtins)["_touchstone_simulated"] = lambda name: functools.partial(_stand_in, name, tools[name], call)
    original = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, module: str) -> Any:
        path = os.path.realpath(loader.path)
        if all(file != path for file, _ in places):
            return original(loader, module)
        tree = ast.parse(Path(path).read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and (path, node.name) in places:
                name = ast.Constant(places[path, node.name])
                node.decorator_list.append(ast.Call(ast.Name("_touchstone_simulated", ast.Load()), [name], []))
        return compile(ast.fix_missing_locations(tree), path, "exec")

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _stand_in(name: str, tool: dict[str, Any], call: Callable[..., str], real: Any) -> Any:
    @functools.wraps(real)
    def simulated(*args: Any, **named: Any) -> Any:
        given = {**inspect.signature(real).bind_partial(*args).arguments, **named}
        own = {key: value for key, value in given.items() if key in tool["arguments"]}
        text = call(name, **json.loads(json.dumps(own, default=lambda value: value.model_dump(mode="json"))))
        if tool["raises"] and text.startswith("Error"):
            kind = real.__globals__.get(tool["raises"]) or getattr(builtins, tool["raises"], RuntimeError)
            raise kind(text.removeprefix("Error: ").removeprefix(f"{tool['raises']}: "))
        with contextlib.suppress(ValueError):
            return text if tool["returns_text"] else json.loads(text)
        return text

    @functools.wraps(real)
    async def simulated_async(*args: Any, **named: Any) -> Any:
        return simulated(*args, **named)

    return simulated_async if inspect.iscoroutinefunction(real) else simulated


def _text(result: Any) -> str:
    """The answer, from a text, a message, a list of messages, or a pair that begins with one of these."""
    if isinstance(result, (list, tuple)) and result:
        return _text(result[-1] if isinstance(result, list) else result[0])
    for name in ("final_output", "output", "answer", "reply", "content", "text"):
        if name in result if isinstance(result, dict) else hasattr(result, name):
            return _text(result[name] if isinstance(result, dict) else getattr(result, name))
    return "" if result is None else str(result)
