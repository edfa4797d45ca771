"""What answers a declared tool's calls: an expression, the user's Python, or recorded calls."""

import asyncio
import inspect
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar, copy_context
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.grading.evaluator import prepare
from touchstone_lang.grading.faults import Fault, Lack
from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.identity import identity
from touchstone_lang.grading.user_code import UserCode, user_traceback
from touchstone_lang.grading.values import Value
from touchstone_lang.harnesses import CannotAnswer, ToolError
from touchstone_lang.harnesses.loading import load_function
from touchstone_lang.harnesses.states import TrialState
from touchstone_lang.harnesses.toolbox import Arguments
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.scrub import scrub_secrets

Run = Callable[[Arguments], Awaitable[Value]]
Backend = Callable[[TrialState], Run]  # made once for a run, and called once for each trial
Watching = Callable[[], AbstractContextManager[None]]  # around the user's code


class Caller(NamedTuple):
    """A harness that has code of its own for the tool that it called."""

    tool: str
    step: Callable[[dict[str, Any]], dict[str, Any]]  # waits for the harness's reply


# What a Python tool can know of the call that it is answering.
TRIAL: ContextVar[TrialState] = ContextVar("trial")
CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)


def backend_of(tool: Tool, code: UserCode, watching: Watching) -> Backend:
    if tool.python is not None:
        return _python(tool, tool.python, code, watching)
    return _replay(tool, tool.replay) if tool.replay is not None else _expression(tool)


def _expression(tool: Tool) -> Backend:
    assert tool.returns is not None
    evaluate = prepare(tool.returns)

    def start(state: TrialState) -> Run:
        async def run(args: Arguments) -> Value:
            try:
                return evaluate(Frame(None, (args, state.current)))
            except Lack as lack:
                raise ToolError(str(lack)) from None
            except Fault as fault:
                raise CallError(f"the tool `{tool.name}`: {fault}") from None

        return run

    return start


def _replay(tool: Tool, rows: list[dict[str, Any]]) -> Backend:
    recorded: dict[Hashable, list[dict[str, Any]]] = {}
    for row in rows:
        recorded.setdefault(identity({**tool.defaults, **row["args"]}), []).append(row)

    def start(state: TrialState) -> Run:
        made: Counter[Hashable] = Counter()

        async def run(args: Arguments) -> Value:
            if (key := identity(args)) not in recorded:
                raise CannotAnswer("no such call was recorded")
            row = recorded[key][min(made[key], len(recorded[key]) - 1)]
            made[key] += 1
            if row.get("failed"):
                raise ToolError(row["result"])
            return row["result"]

        return run

    return start


def _python(tool: Tool, target: str, code: UserCode, watching: Watching) -> Backend:
    with watching():
        function = load_function(code, target)
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise UserError(f"{target} is not a Python function", "name one that `def` made") from None
    wanted = signature.parameters.get("state")
    by_position = wanted is not None and wanted.kind is wanted.POSITIONAL_ONLY
    by_name = wanted is not None and not by_position and "state" not in (tool.parameters or {}).get("properties", ())
    is_async = inspect.iscoroutinefunction(function)

    def start(state: TrialState) -> Run:
        async def run(args: Arguments) -> Value:
            # The trace keeps the arguments, and the tool may change what it is given.
            named = {key: deepcopy(value) if type(value) in (list, dict) else value for key, value in args.items()}
            first = [state.writable()] if by_position else []
            if by_name:
                named["state"] = state.writable()
            try:
                signature.bind(*first, **named)
            except TypeError as error:  # a schema can allow more than the function takes
                raise ToolError(f"invalid arguments: {error}") from None
            TRIAL.set(state)
            try:
                call = partial(code.function(target), *first, **named)
                with watching():
                    result = call() if is_async else await in_thread(call)
                    return await result if inspect.isawaitable(result) else result
            except (ToolError, CannotAnswer, UserError):
                raise
            except (Exception, SystemExit) as error:
                while error.__traceback__ and error.__traceback__.tb_frame.f_code.co_filename == __file__:
                    error.__traceback__ = error.__traceback__.tb_next
                said = f"the tool `{tool.name}` raised {scrub_secrets(user_traceback(error))}"
                if isinstance(error, FileNotFoundError) and not str(error.filename or "/").startswith("/"):
                    said += f"\nTools run in the current folder, {Path.cwd()}; begin paths at `Path(__file__).parent`"
                raise CallError(said) from None

        return run

    return start


async def in_thread[T](function: Callable[[], T]) -> T:
    """Unlike a pool's thread, this one cannot keep the process alive if the function never returns."""
    loop = asyncio.get_running_loop()
    done: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def work() -> None:
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = function(), None
        except BaseException as error:
            outcome = None, error
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lambda: None if done.done() else done.set_result(outcome))

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    result: T
    result, error = await done
    if error is not None:
        raise error
    return result
