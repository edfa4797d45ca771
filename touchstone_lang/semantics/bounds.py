"""Types for settings whose values are bounded."""

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.table import refinement
from touchstone_lang.grading.values import Value, preview
from touchstone_lang.semantics.types import DURATION, NUMBER, STRING, refined

POSITIVE = refined(NUMBER, "Positive")
COUNT = refined(NUMBER, "Count")
TIME_LIMIT = refined(DURATION, "Positive")
TEXT = refined(STRING, "Text")


@refinement("Positive", "float")
def _positive(value: float) -> None:
    if value <= 0:
        raise Lack(f"expected more than 0, found {preview(value)}")


@refinement("Count", "float")
def _count(value: float) -> None:
    if not 1 <= value <= 10**9 or value != int(value):
        raise Lack(f"expected a whole number from 1 up, found {preview(value)}")


@refinement("Text", "str")
def _text(value: Value) -> None:
    if not value or value.isspace():
        raise Lack("this text is blank")
