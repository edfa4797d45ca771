"""Starts the agent in this folder with its services simulated. touchstone_entry.json names the way in and the tools."""

import ast
import asyncio
import atexit
import builtins
import contextlib
import dataclasses
import functools
import gc
import importlib
import inspect
import json
import os
import sys
import threading
import types
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def run(prompt: str, messages: list[dict[str, Any]], model: str, gateway: str) -> str:
    settings = json.loads((HERE / "touchstone_entry.json").read_bytes())
    prepare(settings)
    _wrap(settings["tools"], _Tools(settings["tools"], gateway))
    entry = settings["entry"]
    history = [each for each in messages if entry["is_given_system"] or each["role"] != "system"]
    function = getattr(importlib.import_module(entry["module"]), entry["function"])
    given = {entry["prompt"]: prompt, entry["history"]: history[:-1] if entry["prompt"] else history, "model": model}
    given = {name: value for name, value in given.items() if name in inspect.signature(function).parameters}
    result = function(**given)
    result = asyncio.run(result) if inspect.iscoroutine(result) else result
    result = "".join(map(str, result)) if inspect.isgenerator(result) else result
    return _text(given.get(entry["history"]) if result is None else result)


def prepare(settings: dict[str, Any]) -> None:
    """Nothing is recorded here, and the app finds something in each variable that it insists on."""
    # The process lasts for one prompt, and would spend a third of it in collections, as it imports an SDK and ends.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    for name, value in settings["variables"].items():
        os.environ.setdefault(name, value)
    sys.path[:0] = [str(HERE / folder) for folder in settings["import_from"]]
    capture: Any = types.ModuleType("touchstone_lang")
    capture.trace = lambda *_, **__: None
    capture.tool = lambda function=None, **_: function if callable(function) else lambda inner: inner
    capture.episode = capture.paused = lambda *_, **__: contextlib.nullcontext(
        types.SimpleNamespace(outcome=capture.trace)
    )
    sys.modules["touchstone_lang"] = capture


def plain(value: Any) -> Any:
    def fields(each: Any) -> Any:
        if hasattr(each, "model_dump"):
            return each.model_dump(mode="json")
        return vars(each) if dataclasses.is_dataclass(each) else str(each)

    return json.loads(json.dumps(value, default=fields))


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _wrap(tools: dict[str, dict[str, Any]], wrapper: Callable[[str, Any], Any]) -> None:
    """Each tool's function gets one more decorator as it is imported, so every reference to it is to the wrapper."""
    places = {(str(HERE / tool["file"]), tool["function"]): name for name, tool in tools.items()}
    vars(builtins)["_touchstone_simulated"] = lambda name: functools.partial(wrapper, name)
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


class _Tools:
    """Each call is put to the simulator, which gives its result or has the real function run. They take turns."""

    def __init__(self, tools: dict[str, dict[str, Any]], gateway: str) -> None:
        self._tools, self._gateway = tools, gateway
        self._http = importlib.import_module("touchstone_http").Interception(gateway)
        self._is_inside = ContextVar("is_inside", default=False)  # a tool that another calls is part of that one
        self._waiting = ThreadPoolExecutor(64)
        self._suspended: list[int] = []  # the threads whose event loops have a call under way

    def __call__(self, name: str, real: Any) -> Any:
        @functools.wraps(real)
        def wrapped(*args: Any, **named: Any) -> Any:
            if self._is_inside.get():
                return real(*args, **named)
            if threading.get_ident() in self._suspended:
                sys.exit(f"`{name}` blocks the event loop while an async tool is running, so neither can go on")
            call = _Call(self._tools[name], real, args, named)
            if "step" not in (response := self._post(name, call.arguments)):
                return call.simulated(response["result"])
            with self._running() as outcome:
                outcome["result"] = call.real(response["step"]["run"])
            return outcome["result"]

        @functools.wraps(real)
        async def wrapped_async(*args: Any, **named: Any) -> Any:
            if self._is_inside.get():
                return await real(*args, **named)
            call = _Call(self._tools[name], real, args, named)
            self._suspended.append(threading.get_ident())
            try:
                response = await asyncio.wrap_future(self._waiting.submit(self._post, name, call.arguments))
                if "step" not in response:
                    return call.simulated(response["result"])
                with self._running() as outcome:
                    outcome["result"] = await call.real(response["step"]["run"])
                return outcome["result"]
            finally:
                self._suspended.remove(threading.get_ident())

        return wrapped_async if inspect.iscoroutinefunction(real) else wrapped

    @contextlib.contextmanager
    def _running(self) -> Iterator[dict[str, Any]]:
        """After a miss the simulator never replies and the trial ends, so there is no exception to catch."""
        outcome: dict[str, Any] = {}
        token = self._is_inside.set(True)
        try:
            with self._http.answered_by(lambda request: self._post("", {"request": request})["step"]["reply"]):
                yield outcome
        except BaseException as error:
            outcome["error"] = described(error)
            raise
        finally:
            self._is_inside.reset(token)
            self._post("", {"stray": self._http.stray[0]} if self._http.stray else outcome)

    def _post(self, name: str, body: dict[str, Any]) -> Any:
        headers = {"Authorization": f"Bearer {os.environ['TOUCHSTONE_GATEWAY_KEY']}"}
        request = urllib.request.Request(f"{self._gateway}/runs/{name}", json.dumps(plain(body)).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=None) as response:
            return json.load(response)


class _Call:
    def __init__(self, tool: dict[str, Any], real: Any, args: Any, named: dict[str, Any]) -> None:
        self._tool, self._real, self._args, self._named = tool, real, args, named
        self._given = {**inspect.signature(real).bind_partial(*args).arguments, **named}
        self.arguments = plain({key: value for key, value in self._given.items() if key in tool["arguments"]})

    def real(self, arguments: dict[str, Any]) -> Any:
        """A responder may have rewritten the arguments."""
        changed = {key: value for key, value in arguments.items() if self.arguments.get(key) != value}
        return self._real(**{**self._given, **changed}) if changed else self._real(*self._args, **self._named)

    def simulated(self, text: str) -> Any:
        if (raises := self._tool["raises"]) and text.startswith("Error"):
            kind = self._real.__globals__.get(raises) or getattr(builtins, raises, RuntimeError)
            raise kind(text.removeprefix("Error: ").removeprefix(f"{raises}: "))
        with contextlib.suppress(ValueError):
            return text if self._tool["returns_text"] else json.loads(text)
        return text


def _text(result: Any) -> str:
    """The answer, from a text, a message, a list of messages, or a pair that begins with one of these."""
    if isinstance(result, (list, tuple)) and result:
        return _text(result[-1] if isinstance(result, list) else result[0])
    for name in ("final_output", "output", "answer", "reply", "content", "text"):
        if name in result if isinstance(result, dict) else hasattr(result, name):
            return _text(result[name] if isinstance(result, dict) else getattr(result, name))
    return "" if result is None else str(result)
