"""Gathers the texts and fields of recordings and of copied code, and the personal values that they hold."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from touchstone_lang.grading.values import Value
from touchstone_lang.survey import identifiers, personal, prose
from touchstone_lang.survey.birthdays import unmarked_birthdays
from touchstone_lang.survey.names import Source
from touchstone_lang.survey.recordings import Recording
from touchstone_lang.survey.scripts import spaced


def sources_of(recordings: Sequence[Recording], records: Iterable[Value]) -> list[Source]:
    return [*map(_source, recordings), *(Source(list(_written_fields(each))) for each in records)]


def personal_in(
    recordings: Sequence[Recording], sources: Sequence[Source], texts: Collection[str]
) -> Iterator[tuple[personal.Sort, str]]:
    """What is marked comes first, since a value keeps the fake that it is given first."""
    fields = [each for source in sources for each in source.fields]
    held = personal.ids_and_amounts(fields)
    yield from ((each.sort, each.text.strip()) for each in fields if each.sort)
    for text in (form for each in texts for form in dict.fromkeys([each, spaced(each)])):
        yield from prose.in_text(text, held)
        yield from identifiers.checked_in(text)
    for recording in recordings:
        questions = (step.say for step in recording.steps if not step.calls)
        for question, answer in zip(questions, recording.turns[1:], strict=False):
            yield from prose.in_answer(question, answer)
        yield from (each for turn in recording.turns for each in identifiers.typed_in(spaced(turn), held))
    yield from identifiers.checked_columns(fields)
    yield from (("birth", each) for each in unmarked_birthdays(texts, fields, {each.system for each in sources}))


def _source(recording: Recording) -> Source:
    fields, keys = [], []
    for call in (each for made in recording.calls for each in made.as_data):
        fields += [
            *personal.fields_of(call.args, call.tool, is_argument=True),
            *personal.fields_of(call.value, call.tool),
        ]
        keys += _keys([call.args, call.value])
    return Source(fields, recording.system, [step.say for step in recording.steps], recording.turns, keys)


def _written_fields(record: Value) -> Iterator[personal.Field]:
    """In code, a lower-case word under `login` or `first_name` is a setting or a column's name."""
    for each in personal.fields_of(record):
        is_setting = each.sort in ("name", "handle") and re.fullmatch(r"[a-z_]+", each.text)
        is_described = each.sort in ("name", "street") and re.search(r"(?i)\b(?:name|address)\b|[{%]", each.text)
        yield each._replace(sort=None) if is_setting or is_described else each


def _keys(value: Value) -> list[str]:
    if isinstance(value, dict):
        return [*value, *_keys(list(value.values()))]
    return [key for item in value for key in _keys(item)] if isinstance(value, list) else []
