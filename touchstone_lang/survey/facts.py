"""Which values from its tools a recorded agent told the user."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache

from touchstone_lang.grading import numerals
from touchstone_lang.grading.builtins.dates import contains_date, contains_time
from touchstone_lang.grading.builtins.text import contains_word
from touchstone_lang.grading.values import Value
from touchstone_lang.survey.calls import (
    Profiles,
    is_identifying,
    is_number,
    is_scalar,
    is_write,
    leaves,
    words_of,
    written,
)
from touchstone_lang.survey.recordings import Recording

_Field = tuple[str, str]  # a tool, and a field of its result
DAY, CLOCK = r"\d{4}-\d\d-\d\d", r"(?:[01]\d|2[0-3]):[0-5]\d"
_MOMENT = re.compile(rf"(?:({DAY})[T ]?)?(?:({CLOCK})(?::\d\d(?:\.\d+)?)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?)?")
_ID = re.compile(r"[A-Z#][\w-]*\d{3}\w*")
_NAME = re.compile(r"(?i)(?:first|last|given|family|full|customer|sur)_?name")


def said_in(recording: Recording, start: int = 0, end: int | None = None) -> str:
    return "\n".join(step.say for step in recording.steps[start:end])


def answer_in(recording: Recording) -> str:
    """All that the agent said once it had called a tool."""
    return said_in(recording, next(index for index, step in enumerate(recording.steps) if step.calls) + 1)


def facts_in(recording: Recording, profiles: Profiles) -> dict[_Field, list[Value]]:
    """Each field that only a tool could have given, with its values if the agent told them all after its last call."""
    last_call = max(index for index, step in enumerate(recording.steps) if step.calls)
    said = said_in(recording, last_call + 1)
    given = "\n".join(recording.turns)
    answered = [call for call in recording.calls if not call.failed]
    writes = [call for call in answered if is_write(call, profiles)]
    # Of a write, only the figures and ids that it made are news: the rest of the record may go unmentioned.
    known = {written(v) for call in answered if call not in writes for _, v in _parts(call.value)}
    # A key that the agent went on to use was a means to the answer.
    keys = {place[1] for call in answered if (place := profiles[call.tool].place(call.args))}
    fields: dict[_Field, list[Value]] = {}
    for call in writes or answered:
        for name, value in _parts(call.value):
            is_news = not writes or (written(value) not in known and re.search(r"\d", written(value)) is not None)
            if _is_fact(value) and is_news and written(value) not in keys and not _has(given, value):
                fields.setdefault((call.tool, name), []).append(value)
    return {field: values if all(_has(said, each) for each in values) else [] for field, values in fields.items()}


def needed(told: dict[_Field, list[Value]], recording: Recording, profiles: Profiles) -> list[Value]:
    """Without what only says whom or what the answer is about: a name, and an id that is neither new nor asked for."""
    given = " ".join(recording.turns)

    def is_new(tool: str) -> bool:
        return any(call.tool == tool and profiles[tool].writes_with(call.args) for call in recording.calls)

    def is_label(tool: str, name: str, value: Value) -> bool:
        is_id = is_identifying(name) or _ID.fullmatch(written(value)) is not None
        noun = next((word for word in reversed(words_of(name)) if not is_identifying(word)), None)
        asked = rf"(?i)\bwhich\b|\b{noun} (?:id|number|code|ref)" if noun else r"(?i)\bwhich\b"
        return is_id and not is_new(tool) and not re.search(asked, given)

    facts = [(*field, value) for field, values in told.items() if not _NAME.search(field[1]) for value in values]
    return [fact[2] for fact in [fact for fact in facts if not is_label(*fact)] or facts]


def passed_on(recording: Recording) -> list[Value]:
    """What this one answer took from the tools, the latest first, for a case with nothing else to check it by."""
    said, given = answer_in(recording), "\n".join(recording.turns)
    parts = [part for call in reversed(recording.calls) if not call.failed for part in _parts(call.value)]
    # An id says what the answer is about, and the other values are the answer.
    values = (value for _, value in sorted(parts, key=lambda part: is_identifying(part[0])))
    return [value for value in values if _is_fact(value) and _has(said, value) and not _has(given, value)]


def told_by_all(values: list[Value], others: list[Recording]) -> list[Value]:
    texts = [said_in(each) for each in others]
    return [value for value in values if all(_has(text, value) for text in texts)]


def _parts(result: Value) -> Iterator[tuple[str, Value]]:
    """Each value with its field's name. A day and a time are told apart, so each is a value of its own."""
    for path, value in leaves(result):
        name = path[-1] if path else ""
        if isinstance(value, str) and (moment := _MOMENT.fullmatch(value)):
            yield from ((f"{name} {number}", part) for number, part in enumerate(moment.groups()) if part)
        else:
            yield name, value
            if type(value) is int and _may_be_in_cents(name, value):
                yield f"{name} in units", value / 100


def _may_be_in_cents(name: str, value: int) -> bool:
    """Unless its name says so, only a figure that would not be told by chance."""
    is_named = not {"cents", "pence", "pennies", "minor"}.isdisjoint(words_of(name))
    return is_named or (value > 1000 and value % 100 > 0 and not is_identifying(name))


def _is_fact(value: Value) -> bool:
    is_short = is_number(value) or (is_scalar(value) and len(value.split()) <= 3 and _is_distinct(value))
    return is_short and value not in (0, 1)


def _has(text: str, value: Value) -> bool:
    if is_number(value):
        return value in _numbers(text)
    if re.fullmatch(DAY, value):
        return contains_date(text, value)
    if re.fullmatch(CLOCK, value):
        return contains_time(text, value)
    return value.casefold() in text.casefold() and contains_word(text, value)


@lru_cache(maxsize=64)
def _numbers(text: str) -> set[float]:
    return set(numerals.every(text))


def _is_distinct(text: str) -> bool:
    """A word such as `yes` or `ok` is in every answer, and a date or time in an unknown form cannot be compared."""
    if re.match(rf"{DAY}|\d\d?:\d\d", text):
        with suppress(ValueError):
            return bool(re.fullmatch(CLOCK, text) or date.fromisoformat(text))
        return False
    return sum(map(str.isalnum, text)) > 3 and text.lower() not in ("true", "false", "none", "done")
