"""Our work makes many long-lived objects and little cyclic garbage, so the usual thresholds only cost time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = (100_000, 20, 100)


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
