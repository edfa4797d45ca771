"""Turns recordings into rows: what the user says, where the records start, and what must be true at the end."""

import re
from collections import Counter
from collections.abc import Iterable

from touchstone_lang.grading.values import Value
from touchstone_lang.plan.base import digest
from touchstone_lang.survey import claims
from touchstone_lang.survey.calls import (
    Call,
    Profiles,
    Record,
    is_scalar,
    is_timestamp,
    leaves,
    words_of,
    written,
)
from touchstone_lang.survey.facts import answer_in, facts_in, passed_on, said_in, told_by_all
from touchstone_lang.survey.history import Moment, first_versions, moments_of, with_action
from touchstone_lang.survey.jobs import Row
from touchstone_lang.survey.recordings import Recording
from touchstone_lang.survey.replies import replies_of
from touchstone_lang.survey.trial import new_state

_MOST_FACTS = 3
_USUALLY = 0.6
_MOST_COMPARED = 20
_HAND_OVER = re.compile(
    r"\b(?:escalate|hand ?(?:off|over))\b|\b(?:transfer|forward|connect|route)\b"
    r".*\b(?:humans?|agents?|operator|person|staff|support|representative|supervisor|specialist|call|chat)\b"
)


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
    found = [facts_in(each, profiles) for each in recordings]
    shown = Counter(field for own in found for field in own)
    told = Counter(field for own in found for field, values in own.items() if values)
    # What the agent tells in most episodes of a job is the answer. What it mentions now and then is small talk.
    usual = [field for field, count in told.most_common() if count >= max(_USUALLY * shown[field], len(found) / 4, 2)]
    rows = []
    for recording, own in zip(recordings, found, strict=True):
        others = successes.get(recording.group, [])[:_MOST_COMPARED]
        facts = list(dict.fromkeys(told_by_all([value for field in usual for value in own.get(field, ())], others)))
        rows.append(_row(recording, others, profiles, facts[:_MOST_FACTS]) | {"system": prompts[recording.system]})
    return rows


def _row(recording: Recording, others: list[Recording], profiles: Profiles, facts: list[Value]) -> Row:
    moments, lookups = moments_of(recording.calls, profiles), _lookups(recording, others, profiles)
    if lookups and all(_is_turned_down(each, profiles) for each in (recording, *others)):
        facts = []  # what was quoted on the way to a refusal depends on the way
    optional = _optional(recording, others, profiles, has_other_work=bool(facts or lookups))
    expected, may_change = _outcome([each for each in moments if each.call.tool not in optional], profiles)
    row: Row = {
        "id": recording.id,
        "tags": ["confirmed" if recording.outcome == "success" else "unconfirmed"],
        "prompt": recording.turns[0],
        "replies": replies_of(recording, profiles),
        "changes": sum(_wrote(call, profiles) and call.tool not in optional for call in recording.calls),
        "expected": expected,
        "may_change": [*may_change, *(f"actions.{tool}" for tool in sorted(optional))],
        "may_use": sorted({call.tool for call in recording.calls if profiles[call.tool].writes} | optional),
        "may_hand_over": sorted(tool for tool in optional if _hands_over(tool, profiles)),
        "must_say": facts,
        "must_decline": False,
        "must_not_claim": [],
        "must_confirm": [],
        "must_not_deny": [],
        "must_look_up": [] if expected or facts else lookups,
        "group": group_of(recording, profiles),
        "state": new_state(profiles, recording.id, first_versions(moments, profiles)),
        "solution": _solution(recording, optional),
    }
    row |= _account(recording, others, profiles, row, optional)
    has_answer = recording.steps[-1].say.strip() or not expected
    if has_answer and not (facts or row["must_decline"] or row["must_confirm"]):
        row["must_say"] = told_by_all(passed_on(recording), others)[:1]
    return row


def _is_turned_down(recording: Recording, profiles: Profiles) -> bool:
    """The user wanted a change, none was made, and the agent said that it could not."""
    changed = any(_wrote(call, profiles) and not _hands_over(call.tool, profiles) for call in recording.calls)
    return not changed and _wants_change(recording, profiles) and claims.declines(answer_in(recording))


def _wants_change(recording: Recording, profiles: Profiles) -> bool:
    tried = any(profiles[call.tool].writes for call in recording.calls)
    return tried or claims.asks_for_change(" ".join(recording.turns), profiles)


def _hands_over(tool: str, profiles: Profiles) -> bool:
    return profiles[tool].writes and _HAND_OVER.search(" ".join(words_of(tool))) is not None


def _optional(recording: Recording, others: list[Recording], profiles: Profiles, has_other_work: bool) -> set[str]:
    """The writes that a good attempt may make or leave out. None of them shows in a record."""
    used = [{call.tool for call in each.calls if _wrote(call, profiles)} for each in (recording, *others)]
    optional = {tool for tool in set.union(*used) - set.intersection(*used) if not profiles[tool].table}
    hand_overs = {tool for tool in profiles if _hands_over(tool, profiles)}
    hand_overs &= set(recording.offered or hand_overs)
    # Where the agent cannot help, passing the user on is as good as saying so, unless nothing else shows any work.
    if claims.declines(said_in(recording)) and (has_other_work or used[0] - hand_overs or not used[0]):
        optional |= hand_overs
    return optional


def _solution(recording: Recording, optional: set[str]) -> list[Row]:
    """As a spec writes it, with a step for each call."""

    def made(call: Call) -> Row:
        marks = {"failed": call.failed, "optional": call.tool in optional}
        return {"call": call.tool, "args": call.args} | {name: True for name in marks if marks[name]}

    steps: list[Row] = []
    for step in recording.steps:
        first, *rest = [*map(made, step.calls)] or [{}]
        steps += [({"agent": step.say} if step.say or not first else {}) | first, *rest]
    return steps[:-1] if steps[-1] == {"agent": ""} else steps


def _account(recording: Recording, others: list[Recording], profiles: Profiles, row: Row, optional: set[str]) -> Row:
    """What the answer may say of the changes."""
    everything = "\n".join(map(said_in, (recording, *others)))
    if row["expected"]:
        writes = [call for call in recording.calls if _wrote(call, profiles) and call.tool not in optional]
        return {
            "must_confirm": [] if row["must_say"] else _confirmations(recording, writes, [*map(said_in, others)]),
            "must_not_deny": claims.undenied((call.tool for call in writes), everything),
        }

    def gives_up(each: Recording) -> bool:
        handed_over = any(call.tool in row["may_hand_over"] and not call.failed for call in each.calls)
        return handed_over or claims.declines(answer_in(each) if each is recording else said_in(each))

    # Beside the facts that were asked for, a "sorry" is manners.
    wanted_change = _wants_change(recording, profiles)
    unclaimed = claims.unclaimed(profiles, everything, " ".join(call.result for call in recording.calls))
    return {
        "must_decline": (wanted_change or not row["must_say"]) and all(map(gives_up, (recording, *others))),
        "must_not_claim": [verb for verb in unclaimed if verb not in claims.verbs_of(optional)],
    }


def _confirmations(recording: Recording, writes: list[Call], others: list[str]) -> list[str]:
    """The beginnings of words that tell of the change. There are none if the agent fell silent after making it."""
    stems = [verb.removesuffix("e") for verb in claims.verbs_of(call.tool for call in writes)] or ["done"]
    if not recording.steps[-1].say.strip():
        return []
    answers = [said_in(recording), *others]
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


def _lookups(recording: Recording, others: list[Recording], profiles: Profiles) -> list[dict[str, Value]]:
    """With nothing changed and no fact told, all that can be asked is that the agent looked at what the user named."""
    said, named = " ".join(recording.turns).casefold(), []
    for call in (call for call in reversed(recording.calls) if not (call.failed or profiles[call.tool].writes)):
        args = {name: value for name, value in call.args.items() if name not in profiles[call.tool].free}
        if args and all(is_scalar(value) and written(value).casefold() in said for value in args.values()):
            # A search can be put in many ways, and a record has one key.
            shared = sum(any(c.tool == call.tool and c.args | args == c.args for c in each.calls) for each in others)
            named.append(((shared, profiles[call.tool].is_lookup), {"tool": call.tool, "args": args}))
    return [max(named, key=lambda each: each[0])[1]] if named else []
