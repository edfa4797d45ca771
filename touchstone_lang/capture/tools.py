"""`@tool`: records each run of a function that a model can call."""

import functools
import inspect
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, overload

from touchstone_lang.capture import scope
from touchstone_lang.capture.recorder import Shielded, describe, recorder, snapshot

_shielded = Shielded("a tool call was not recorded")


@overload
def tool[F: Callable[..., Any]](function: F, /, *, name: str | None = None) -> F: ...
@overload
def tool[F: Callable[..., Any]](function: str | None = None, /, *, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Record a function's arguments, its result or error, and its HTTP requests. `name` is the model's name for it."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(tool(function.__func__, name=name))
    if not callable(function):
        return functools.partial(tool, name=name or function)
    identity = name or getattr(function, "__name__", type(function).__name__), _address(function)
    signature = inspect.signature(function)

    @functools.wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        with _running(*identity, signature, args, kwargs) as results:
            results.append(function(*args, **kwargs))
        return results[0]

    @functools.wraps(function)
    async def recorded_async(*args: Any, **kwargs: Any) -> Any:
        with _running(*identity, signature, args, kwargs) as results:
            results.append(await function(*args, **kwargs))
        return results[0]

    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return function  # it has no one result, and frameworks tell it by its type
    return recorded_async if inspect.iscoroutinefunction(function) else recorded


def _address(function: Callable[..., Any]) -> str:
    """`module:name`, by which another process can import it."""
    module = getattr(function, "__module__", "")
    if module in ("__main__", "__mp_main__") and (main := sys.modules.get(module)):
        module = main.__spec__.name if main.__spec__ else Path(getattr(main, "__file__", module)).stem
    return f"{module}:{getattr(function, '__qualname__', type(function).__qualname__)}"


def _arguments(signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        given = signature.bind_partial(*args).arguments
    except TypeError:  # the call is about to fail, and that is worth recording
        given = {"args": args}
    return {name: snapshot(value) for name, value in (given | kwargs).items() if name not in ("self", "cls")}


@contextmanager
def _running(
    name: str, address: str, signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Iterator[list[Any]]:
    results: list[Any] = []
    here = scope.current()
    if not here.recording:
        yield results
        return
    place, http, failure = here.place(), list[Callable[[], dict[str, Any]]](), None
    arguments: dict[str, Any] = {}
    with _shielded:
        arguments = _arguments(signature, args, kwargs)
        recorder.note_credentials(arguments.items())
    began = time.perf_counter()
    try:
        with scope.within(tool=place.id, http=http, arguments=arguments, last_call=None):
            yield results
    except BaseException as error:
        failure = describe(error)
        raise
    finally:
        seconds = time.perf_counter() - began
        with _shielded:
            recorder.add(
                {
                    "kind": "tool",
                    **place.fields(),
                    "name": name,
                    "function": address,
                    "arguments": arguments,
                    "result": snapshot(results[0]) if results else None,
                    "error": failure,
                    "seconds": seconds,
                    "http": [finished() for finished in http],
                }
            )
