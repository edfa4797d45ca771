"""Turns recordings into rows: what the user says, where the records start, and what must be true at the end."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from touchstone_lang.grading import numerals
from touchstone_lang.grading.builtins.text import contains_word
from touchstone_lang.grading.values import Value
from touchstone_lang.plan.base import digest
from touchstone_lang.survey import claims
from touchstone_lang.survey.calls import Call, Profiles, Record, is_number, is_scalar, is_timestamp, leaves, written
from touchstone_lang.survey.history import Moment, first_versions, moments_of, with_action
from touchstone_lang.survey.jobs import Row
from touchstone_lang.survey.recordings import Recording
from touchstone_lang.survey.simulator import new_state

_MOST_FACTS = 3
_USUALLY = 0.6
_MOST_COMPARED = 20
_Field = tuple[str, str]  # a tool, and a field of its result


def case_id(episode: str) -> str:
    """An app's own id for an episode may be personal, so it is never written."""
    return digest(episode, 10)


def group_of(recording: Recording, profiles: Profiles) -> str:
    """Episodes about the same record are not independent of each other."""
    said = " ".join(recording.turns)
    places = (profiles[call.tool].place(call.args) for call in recording.calls)
    named = next((place for place in places if place and place[1] in said), None)
    return digest(recording.group or named or recording.id, 8)


def successes_by_task(recordings: Iterable[Recording]) -> dict[str, list[Recording]]:
    found: dict[str, list[Recording]] = {}
    for each in recordings:
        if each.group and each.outcome == "success":
            found.setdefault(each.group, []).append(each)
    return found


def rows_of(
    recordings: list[Recording], profiles: Profiles, prompts: dict[str, str], successes: dict[str, list[Recording]]
) -> list[Row]:
    """For one job. `prompts` gives each system prompt's file. What another success did without is not demanded."""
    found = [_facts(each, profiles) for each in recordings]
    shown = Counter(field for own in found for field in own)
    told = Counter(field for own in found for field, values in own.items() if values)
    # What the agent tells in most episodes of a job is the answer. What it mentions now and then is small talk.
    usual = [field for field, count in told.most_common() if count >= max(_USUALLY * shown[field], len(found) / 4)]
    rows = []
    for recording, own in zip(recordings, found, strict=True):
        others = successes.get(recording.group, [])[:_MOST_COMPARED]
        said = ["\n".join(step.say for step in each.steps) for each in others]
        facts = [value for field in usual for value in own.get(field, ()) if all(_has(text, value) for text in said)]
        used = [{call.tool for call in each.calls if not call.failed} for each in (recording, *others)]
        optional = {tool for tool in set.union(*used) - set.intersection(*used) if profiles[tool].writes}
        optional = {tool for tool in optional if not profiles[tool].table}
        facts = list(dict.fromkeys(facts))[:_MOST_FACTS]
        row = _row(recording, profiles, prompts[recording.system], facts, optional)
        row |= _account(recording, profiles, row, said)
        has_answer = recording.steps[-1].say.strip() or not row["expected"]
        if has_answer and not (facts or row["must_decline"] or row["must_confirm"]):
            row["must_say"] = [value for value in _passed_on(recording) if all(_has(text, value) for text in said)][:1]
        rows.append(row)
    return rows


def _row(recording: Recording, profiles: Profiles, prompt_file: str, facts: list[Value], optional: set[str]) -> Row:
    moments = moments_of(recording.calls, profiles)
    expected, may_change = _outcome([each for each in moments if each.call.tool not in optional], profiles)
    return {
        "id": recording.id,
        "tags": ["confirmed" if recording.outcome == "success" else "unconfirmed"]
        + (["allow:corrupted"] if optional & {call.tool for call in recording.calls} else []),
        "prompt": recording.turns[0],
        "replies": recording.turns[1:],
        "expected": expected,
        "may_change": [*may_change, *(["actions"] if optional else [])],
        "may_use": sorted({call.tool for call in recording.calls if profiles[call.tool].writes} | optional),
        "must_say": facts,
        "must_decline": False,
        "must_not_claim": [],
        "must_confirm": [],
        "must_not_deny": [],
        "must_look_up": [] if expected or facts else _lookups(recording, profiles),
        "group": group_of(recording, profiles),
        "system": prompt_file,
        "state": new_state(profiles, recording.id, first_versions(moments, profiles)),
        "solution": solution_of(recording),
    }


def solution_of(recording: Recording) -> list[Row]:
    """As a spec writes it, with a step for each call."""
    steps: list[Row] = []
    for step in recording.steps:
        made = [{"call": c.tool, "args": c.args} | ({"failed": True} if c.failed else {}) for c in step.calls] or [{}]
        steps += [({"agent": step.say} if step.say or not step.calls else {}) | made[0], *made[1:]]
    return steps[:-1] if steps[-1] == {"agent": ""} else steps


def _account(recording: Recording, profiles: Profiles, row: Row, others: list[str]) -> Row:
    """What the answer may say of the changes. `others` is what the agent said in each success at the same task."""
    everything = "\n".join(["\n".join(step.say for step in recording.steps), *others])
    if row["expected"]:
        writes = [call for call in recording.calls if _wrote(call, profiles)]
        return {
            "must_confirm": [] if row["must_say"] else _confirmations(recording, writes, others),
            "must_not_deny": claims.undenied((call.tool for call in writes), everything),
        }
    first_call = next(index for index, step in enumerate(recording.steps) if step.calls)
    answer, asked = "\n".join(step.say for step in recording.steps[first_call + 1 :]), " ".join(recording.turns).lower()
    # Beside the facts that were asked for, a "sorry" is manners.
    wanted_change = row["may_use"] or any(verb in asked for verb in claims.writing_verbs(profiles))
    unclaimed = claims.unclaimed(profiles, everything, " ".join(call.result for call in recording.calls))
    allowed = claims.verbs_of(row["may_use"]) if "actions" in row["may_change"] else []
    return {
        "must_decline": bool(wanted_change or not row["must_say"]) and all(map(claims.declines, (answer, *others))),
        "must_not_claim": [verb for verb in unclaimed if verb not in allowed],
    }


def _confirmations(recording: Recording, writes: list[Call], others: list[str]) -> list[str]:
    """The beginnings of words that tell of the change. There are none if the agent fell silent after making it."""
    stems = [verb.removesuffix("e") for verb in claims.verbs_of(call.tool for call in writes)] or ["done"]
    if not recording.steps[-1].say.strip():
        return []
    answers = ["\n".join(step.say for step in recording.steps), *others]
    if not all(claims.confirms(each, stems) for each in answers):  # in another language, say
        values = (written(value) for call in writes for _, value in leaves(call.args))
        stems += dict.fromkeys(each for each in values if re.fullmatch(r"[\w-]{2,40}", each))
    return stems if all(claims.confirms(each, stems) for each in answers) else []


def _wrote(call: Call, profiles: Profiles) -> bool:
    return profiles[call.tool].writes and not call.failed


def _outcome(moments: list[Moment], profiles: Profiles) -> tuple[dict[str, Value], list[str]]:
    """Where a write shows in a record, any way to that record passes. Otherwise the write itself is checked."""
    first, writes = first_versions(moments, profiles), [each for each in moments if each.wrote]
    last = {each.place: each for each in writes if each.place}
    prose = {written(each.call.args.get(name)) for each in writes for name in profiles[each.call.tool].free}
    expected: dict[str, Value] = {}
    may_change = sorted({f"actions.{each.call.tool}" for each in writes})
    visible = set()
    for (table, key), moment in last.items():
        may_change += (f"{table}.{key}{suffix}" for suffix in _touched(first.get((table, key)), writes, moment))
        is_new = any(profiles[each.call.tool].created for each in writes if each.place == moment.place)
        before = first.get((table, key), {})
        changed = {name: value for name, value in (moment.after or {}).items() if before.get(name) != value}
        if not is_new and (steady := _steady(changed, prose)):
            expected.setdefault(table, {})[key] = steady
            visible.add((table, key))
    unseen = {each.call.tool for each in writes if each.place not in visible or each.after in (None, each.before)}
    for each in writes:
        if each.call.tool in unseen:
            args = profiles[each.call.tool].essential(each.call.args)
            expected["actions"] = with_action(expected.get("actions", {}), each.call.tool, args)
    return expected, may_change


def _touched(before: Record | None, writes: list[Moment], last: Moment) -> list[str]:
    if before is None or last.after is None:
        return [""] if any(each.after for each in writes if each.place == last.place) else []
    after = last.after
    return [f".{name}" for name in {**before, **after} if before.get(name, ...) != after.get(name, ...)]


def _steady(value: Value, prose: set[str]) -> Value:
    """Without the parts that differ from one right attempt to the next: the model's own words, and times of day."""
    if isinstance(value, list):
        return [_steady(item, prose) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _steady(item, prose)
        for name, item in value.items()
        if not (isinstance(item, str) and item in prose)
        and not (is_timestamp(item) and re.search(r"(?i:created|updated|modified|timestamp)|ed_?[aA]t$", name))
    }


def _facts(recording: Recording, profiles: Profiles) -> dict[_Field, list[Value]]:
    """Each field that only a tool could have given, with its values if the agent told them all after its last call."""
    last_call = max(index for index, step in enumerate(recording.steps) if step.calls)
    said = "\n".join(step.say for step in recording.steps[last_call + 1 :])
    given = "\n".join(recording.turns)
    answered = [call for call in recording.calls if not call.failed]
    writes = [call for call in answered if profiles[call.tool].writes]
    # Of a write, only the figures and ids that it made are news: the rest of the record may go unmentioned.
    known = {written(v) for call in answered if not profiles[call.tool].writes for _, v in leaves(call.value)}
    fields: dict[_Field, list[Value]] = {}
    for call in writes or answered:
        for path, value in leaves(call.value):
            is_news = not writes or (written(value) not in known and re.search(r"\d", written(value)) is not None)
            if _is_fact(value) and is_news and not _has(given, value):
                fields.setdefault((call.tool, path[-1] if path else ""), []).append(value)
    return {field: values if all(_has(said, each) for each in values) else [] for field, values in fields.items()}


def _passed_on(recording: Recording) -> list[Value]:
    """What this one answer took from the tools, the latest first, for a case with nothing else to check it by."""
    first_call = next(index for index, step in enumerate(recording.steps) if step.calls)
    said, given = "\n".join(step.say for step in recording.steps[first_call + 1 :]), "\n".join(recording.turns)
    values = (value for call in reversed(recording.calls) if not call.failed for _, value in leaves(call.value))
    return [value for value in values if _is_fact(value) and _has(said, value) and not _has(given, value)]


def _is_fact(value: Value) -> bool:
    is_short = is_number(value) or (is_scalar(value) and len(value.split()) <= 3 and _is_distinct(value))
    return is_short and value not in (0, 1)


def _has(text: str, value: Value) -> bool:
    if is_number(value):
        return value in _numbers(text)
    return value.casefold() in text.casefold() and contains_word(text, value)


@lru_cache(maxsize=64)
def _numbers(text: str) -> set[float]:
    return set(numerals.every(text))


def _is_distinct(text: str) -> bool:
    """A date is told in many forms, and a word such as `yes` or `ok` in every answer."""
    is_date = re.match(r"\d{4}-\d\d-\d\d|\d\d?:\d\d", text) is not None
    return sum(map(str.isalnum, text)) > 3 and not is_date and text.lower() not in ("true", "false", "none", "done")


def _lookups(recording: Recording, profiles: Profiles) -> list[dict[str, Value]]:
    """With nothing changed and no fact told, all that can be asked is that the agent looked at what the user named."""
    said = " ".join(recording.turns).casefold()
    for call in reversed(recording.calls):
        args = {name: value for name, value in call.args.items() if name not in profiles[call.tool].free}
        if not call.failed and args and all(is_scalar(v) and written(v).casefold() in said for v in args.values()):
            return [{"tool": call.tool, "args": args}]
    return []
