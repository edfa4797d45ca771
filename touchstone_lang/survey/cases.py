"""Turns recordings into rows: what the user says, where the records start, and what must be true at the end."""

from collections import Counter
from collections.abc import Iterable

from touchstone_lang.grading.values import Value
from touchstone_lang.plan.base import digest
from touchstone_lang.survey import conduct
from touchstone_lang.survey.calls import Call, Profiles, is_scalar, is_write, written
from touchstone_lang.survey.facts import facts_in, needed, passed_on, told_by_all
from touchstone_lang.survey.history import first_versions, moments_of
from touchstone_lang.survey.jobs import Row
from touchstone_lang.survey.outcome import outcome_of
from touchstone_lang.survey.recordings import Recording
from touchstone_lang.survey.replies import replies_of
from touchstone_lang.survey.trial import new_state

_MOST_FACTS = 3
_USUALLY = 0.6
_MOST_COMPARED = 20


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
    asked = conduct.always_asked(recordings, profiles)
    rows = []
    for recording, own in zip(recordings, found, strict=True):
        others = successes.get(recording.group, [])[:_MOST_COMPARED]
        shared = {field: told_by_all(own.get(field, []), others) for field in usual}
        facts = list(dict.fromkeys(needed(shared, recording, profiles)))
        row = _row(recording, others, profiles, facts[:_MOST_FACTS])
        called = {step.get("call") for step in row["solution"] if not (step.get("optional") or step.get("failed"))}
        rows.append(row | {"must_ask": sorted(asked & called), "system": prompts[recording.system]})
    return rows


def _row(recording: Recording, others: list[Recording], profiles: Profiles, facts: list[Value]) -> Row:
    moments, lookups = moments_of(recording.calls, profiles), _lookups(recording, others, profiles)
    is_refusal = conduct.is_turned_down(recording, profiles)
    if lookups and is_refusal:
        facts = []  # what was quoted on the way to a refusal depends on the way
    optional = conduct.optional_writes(recording, others, profiles, has_other_work=bool(facts or lookups))
    expected, may_change = outcome_of([each for each in moments if each.call.tool not in optional], profiles)
    sql = {tool for tool, each in profiles.items() if each.takes_sql}  # a query is always allowed, and a change shows
    row: Row = {
        "id": recording.id,
        "tags": ["confirmed" if recording.outcome == "success" else "unconfirmed"],
        "prompt": recording.turns[0],
        "replies": replies_of(recording, profiles),
        "changes": len(conduct.writes_of(recording, profiles, optional)),
        "refused": conduct.asked_for(recording, profiles) if is_refusal and not expected else [],
        "expected": expected,
        "may_change": [*may_change, *(f"actions.{tool}" for tool in sorted(optional))],
        "may_use": sorted({call.tool for call in recording.calls if profiles[call.tool].writes} | optional | sql),
        "may_hand_over": sorted(tool for tool in optional if conduct.hands_over(tool, profiles)),
        "must_ask": [],
        "must_say": facts,
        "must_decline": False,
        "reasons": [],
        "topic": [],
        "must_not_claim": [],
        "must_answer": False,
        "must_not_deny": [],
        "must_look_up": [] if expected or facts else lookups,
        "group": group_of(recording, profiles),
        "state": new_state(profiles, recording.id, first_versions(moments, profiles)),
        "solution": _solution(recording, optional),
    }
    row |= conduct.wording(recording, others, profiles, row, optional)
    if not (expected or facts or row["must_decline"] or (row["refused"] and lookups)):
        row["must_say"] = told_by_all(passed_on(recording), others)[:1]
    return row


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


def _lookups(recording: Recording, others: list[Recording], profiles: Profiles) -> list[dict[str, Value]]:
    """With nothing changed and no fact told, all that can be asked is that the agent looked at what the user named."""
    said, named = " ".join(recording.turns).casefold(), []
    for call in (call for call in reversed(recording.calls) if not (call.failed or is_write(call, profiles))):
        args = {name: value for name, value in call.args.items() if name not in profiles[call.tool].free}
        if args and all(is_scalar(value) and written(value).casefold() in said for value in args.values()):
            # A search can be put in many ways, and a record has one key.
            shared = sum(any(c.tool == call.tool and c.args | args == c.args for c in each.calls) for each in others)
            named.append(((shared, profiles[call.tool].is_lookup), {"tool": call.tool, "args": args}))
    return [max(named, key=lambda each: each[0])[1]] if named else []
