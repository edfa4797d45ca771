"""One call to a model, from the moment that the app makes it."""

import os
from collections.abc import Callable

from touchstone_lang.capture import scope
from touchstone_lang.capture.exchange import Place, add_exchange
from touchstone_lang.capture.recorder import recorder
from touchstone_lang.capture.replies import Json, Reply


def is_ours_to_record() -> bool:
    """False within a pause, and for the call that LiteLLM makes of an SDK on the app's behalf."""
    here = scope.current()
    return here.recording and here.responses is None


def replacement_model() -> str | None:
    return os.environ.get("TOUCHSTONE_MODEL", "").strip() or None


def begin_call() -> Place:
    place = scope.current().place()
    scope.change(last_call=place.id)
    return place


def record_call(place: Place, request: Callable[[], Json], reply: Callable[[], Reply]) -> None:
    """Both are worked out afresh for each attempt to write them."""
    recorder.record(lambda recording, known: add_exchange(recording, place, request(), reply(), known))
