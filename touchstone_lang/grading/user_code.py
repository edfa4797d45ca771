"""Calls the functions that a spec names as `file.py:function`."""

from __future__ import annotations

import contextlib
import copy
import importlib.util
import json
import os
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

from . import neighbours
from .faults import GradingError
from .values import Value


class UserCode:
    """Loads each file once, afresh for each instance. A file can import the modules beside it.

    Copies of one project name it as `project`, and then share those modules.
    """

    def __init__(self, root: Path, project: str | None = None) -> None:
        self._root, self._project = root, project or str(root)
        self._modules: dict[str, ModuleType] = {}
        self._places: dict[str, tuple[Path, neighbours.Home]] = {}
        self._lock = threading.Lock()

    def function(self, target: str) -> Callable[..., Any]:
        """Ask again before each call, since a function may import as it runs."""
        file, _, name = target.rpartition(":")
        with self._lock:
            if file not in self._places:
                home = neighbours.Home(self._project, os.path.normpath(Path(file).parent))
                self._places[file] = (self._root / file).resolve(), home
            path, home = self._places[file]
            neighbours.enter(str(path).rpartition(os.sep)[0] or os.sep, home)
            if file not in self._modules:
                with neighbours.loading(path, home):
                    self._modules[file] = _load(path)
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
        if frame.filename not in (__file__, neighbours.__file__, contextlib.__file__)
        and not frame.filename.startswith("<frozen")
    ]
    return f"{type(error).__name__}: {error}\n{''.join(traceback.format_list(frames))}".rstrip()


def _load(path: Path) -> ModuleType:
    name = f"_touchstone_{path.stem}_{abs(hash(path))}"
    spec = importlib.util.spec_from_loader(name, loader=None, origin=str(path))
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(path)
    # Compiled from source each time: cached bytecode misses an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    return module
