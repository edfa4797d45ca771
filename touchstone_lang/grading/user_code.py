"""Calls the functions that a spec names as `file.py:function`."""

from __future__ import annotations

import copy
import importlib.util
import json
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

from .faults import GradingError
from .values import Value


class UserCode:
    """Loads each file once, afresh for each instance. A file can import the modules beside it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._modules: dict[str, ModuleType] = {}
        self._lock = threading.Lock()

    def function(self, target: str) -> Callable[..., Any]:
        file, _, name = target.rpartition(":")
        with self._lock:
            if file not in self._modules:
                self._modules[file] = _load((self._root / file).resolve())
        found: Callable[..., Any] = getattr(self._modules[file], name)
        return found

    def load(self, target: str) -> None:
        try:
            self.function(target)
        except (Exception, SystemExit) as error:
            raise GradingError(f"cannot load {target}: {user_traceback(error)}") from None

    def call(self, target: str, arguments: list[Value], named: dict[str, Value]) -> Value:
        """The `python` host service. Arguments are copied, since cases and trials share their values."""
        try:
            result = self.function(target)(*copy.deepcopy(arguments), **copy.deepcopy(named))
            if hasattr(result, "__await__"):
                import asyncio

                result = asyncio.run(result)
        except (Exception, SystemExit) as error:
            raise GradingError(f"{target} raised {user_traceback(error)}") from None
        try:
            return json.loads(json.dumps(result, allow_nan=False, default=lambda value: value.tolist()))
        except (AttributeError, TypeError, ValueError):
            raise GradingError(f"{target} returned {result!r:.80}, which is not a JSON value") from None


def user_traceback(error: BaseException) -> str:
    """The exception, then the frames that are not ours."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__ and not frame.filename.startswith("<frozen")
    ]
    return f"{type(error).__name__}: {error}\n{''.join(traceback.format_list(frames))}".rstrip()


def _load(path: Path) -> ModuleType:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = f"_touchstone_{path.stem}_{abs(hash(path))}"
    spec = importlib.util.spec_from_loader(name, loader=None, origin=str(path))
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(path)
    # Compiled from source each time: cached bytecode misses an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    return module
