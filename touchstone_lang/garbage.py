"""Our work makes many long-lived objects and little cyclic garbage, so the usual thresholds only cost time."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

_RARELY = (100_000, 20, 100)
_HARDLY = 3_000_000
_ends_soon = ContextVar("ends_soon", default=False)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    usual = gc.get_threshold()
    if not 0 < usual[0] < _RARELY[0]:  # it is off, or another run has set it
        yield
        return
    gc.set_threshold(*_RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def as_one_command() -> Iterator[None]:
    """For a process that ends afterwards."""
    _ends_soon.set(True)
    with collecting_rarely():
        yield
        gc.freeze()  # nothing is left that needs a last collection


@cache
def collect_at_the_end() -> None:
    """For the user's code, whose open files write what they still hold only when they are collected."""
    atexit.register(gc.unfreeze)


@contextmanager
def kept_to_the_end() -> Iterator[None]:
    """For what such a command makes once. No later collection goes through it, or frees it."""
    if not _ends_soon.get():
        yield
        return
    usual = gc.get_threshold()
    gc.set_threshold(_HARDLY)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)
