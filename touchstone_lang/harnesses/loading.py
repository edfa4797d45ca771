"""Loads a tool's or a grader's function before any call is made."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.garbage import collect_at_the_end
from touchstone_lang.grading.user_code import UserCode, user_traceback

_IN_THIS_PROCESS = threading.RLock()


@contextmanager
def alone(is_cancelled: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """A process has one set of modules, so runs that bring the user's code into it take turns."""
    while not _IN_THIS_PROCESS.acquire(timeout=0.1):
        if is_cancelled():
            raise KeyboardInterrupt
    try:
        yield
    finally:
        _IN_THIS_PROCESS.release()


def load_function(code: UserCode, target: str) -> Callable[..., Any]:
    collect_at_the_end()
    try:
        return code.function(target)
    except (Exception, SystemExit) as error:
        hint = "no call has been made"
        if isinstance(error, ModuleNotFoundError):
            hint = (
                f"install its package for {sys.executable}, which runs Touchstone; "
                "with `uv tool install`, add `--with PACKAGE`"
            )
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise UserError(f"cannot load {target}: {user_traceback(error)}", hint) from None
