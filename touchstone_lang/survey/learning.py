"""Finds, for each tool, a rule that reproduces every recorded call which it covers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from touchstone_lang.grading.values import Value
from touchstone_lang.survey.calls import (
    Arguments,
    Logs,
    Profile,
    Profiles,
    Record,
    is_identifying,
    is_number,
    is_scalar,
    is_timestamp,
    parsed,
    signature,
    written,
)
from touchstone_lang.survey.history import Moment, moments_of
from touchstone_lang.survey.rules import Answer, Formula, Rule, apply, gives

FEWEST = 3  # different calls that a rule must reproduce
_FEW_VALUES = 4  # a field with no more values than this may be a status, on which the service's answer turns


class _Sample(NamedTuple):
    args: Arguments
    record: Record | None
    expected: Value


def examples_of(logs: Logs, profiles: Profiles) -> dict[str, list[Moment]]:
    """Each tool's different calls."""
    found: dict[str, dict[str, Moment]] = {tool: {} for tool in profiles}
    for log in logs.values():
        for moment in moments_of(log, profiles):
            call = moment.call
            found[call.tool].setdefault(signature([call.args, call.result, moment.before, moment.after]), moment)
    return {tool: list(own.values()) for tool, own in found.items()}


def with_rules(logs: Logs, profiles: Profiles) -> Profiles:
    examples = examples_of(logs, profiles)
    return {tool: replace(profile, rule=_rule(profile, examples[tool])) for tool, profile in profiles.items()}


def holds(rule: Rule, examples: list[Moment]) -> bool:
    """Whether the rule is never wrong about a recorded call, and is right about enough different ones."""
    covered = set()
    for each in examples:
        if (answer := apply(rule, each.call.args, each.before)) is None:
            continue
        fresh = tuple(name for name, formula in rule.get("set", {}).items() if formula[0] == "fresh")
        if not agrees(answer, each.call.result):
            return False
        if answer.after and each.after and _without(answer.after, fresh) != _without(each.after, fresh):
            return False
        covered.add(signature(each.call.args))
    return len(covered) >= FEWEST


def agrees(answer: Answer, recorded: str) -> bool:
    return bool(_without(parsed(answer.result), answer.made_up) == _without(parsed(recorded), answer.made_up))


def _without(value: Value, names: tuple[str, ...]) -> Value:
    return {key: None if key in names else item for key, item in value.items()} if isinstance(value, dict) else value


def _rule(profile: Profile, examples: list[Moment]) -> Rule | None:
    good = [each for each in examples if not each.call.failed]
    if len(good) < FEWEST or profile.is_lookup:
        return None
    if profile.created:
        proposed = _for_a_creator(good)
    elif not profile.writes:
        proposed = _for_a_reader(profile, good)
    else:
        proposed = _for_a_writer(good, [each for each in examples if each.call.failed and each.before])
    return next((rule for rule in proposed if holds(rule, examples)), None)


def _for_a_reader(profile: Profile, good: list[Moment]) -> Iterator[Rule]:
    """A search that happened to find nothing each time must not become one that never does."""
    first = good[0].call
    if len(first.args) == 1:
        yield from ({"result": ["arithmetic", *first.args, places]} for places in (2, 4, 6, 12))
    is_acknowledgement = isinstance(first.value, str) and len(first.result.split()) <= 2
    if is_acknowledgement and first.args.keys() <= set(profile.free) - {"query", "question"}:
        yield {"result": ["const", first.value]}


def _for_a_creator(good: list[Moment]) -> Iterator[Rule]:
    """The new record holds the arguments, values that never vary, and a new id."""
    made = _formula([_Sample(each.call.args, None, each.call.value) for each in good], "")
    if made and made[0] == "map":
        yield {**_guards([replace(each, before=None) for each in good], [], {}), "set": made[1], "result": ["record"]}


def _for_a_writer(good: list[Moment], refused: list[Moment]) -> Iterator[Rule]:
    whole = [each for each in good if each.before and each.after]
    if len(whole) >= FEWEST and (effect := _effect(whole)) is not None:
        samples = [_Sample(each.call.args, each.after, each.call.value) for each in whole]
        if result := _formula(samples, ""):
            yield {**_guards(whole, refused, effect), "set": effect, "result": result}
    if result := _formula([_Sample(each.call.args, None, each.call.value) for each in good], ""):
        yield {**_guards([each for each in good if each.before], refused, {}), "result": result}


def _effect(examples: list[Moment]) -> dict[str, Formula] | None:
    effect = {}
    pairs = [(each.call.args, each.before or {}, each.after or {}) for each in examples]
    for name in dict.fromkeys(name for _, before, after in pairs for name in (*before, *after)):
        if all(before.get(name) == after.get(name) for _, before, after in pairs):
            continue
        samples = [_Sample(args, before, after.get(name)) for args, before, after in pairs]
        if not (formula := _change(name, samples) or _formula(samples, name)):
            return None
        effect[name] = formula
    return effect


def _change(name: str, samples: list[_Sample]) -> Formula | None:
    """A field's new value, from its old one."""
    options: list[Formula] = [[way, name, argument] for argument in samples[0].args for way in ("plus", "minus")]
    if all(isinstance(each.expected, list) and each.expected for each in samples):
        item = _formula([each._replace(expected=each.expected[-1]) for each in samples], name)
        options += [["append", name, item]] if item else []
    return next((formula for formula in options if all(gives(formula, *each) for each in samples)), None)


def _formula(samples: list[_Sample], name: str) -> Formula | None:
    args, record, value = samples[0]
    options: list[Formula] = [["record"], *(["arg", each] for each in sorted(args, key=lambda each: each != name))]
    options += [*(["field", each] for each in sorted(record or (), key=lambda each: each != name)), ["const", value]]
    options += [_template(value, args, record or {})] if isinstance(value, str) else []
    if found := next((formula for formula in options if all(gives(formula, *each) for each in samples)), None):
        return found
    if all(isinstance(each.expected, dict) and each.expected.keys() == value.keys() for each in samples):
        parts = {key: _formula([s._replace(expected=s.expected[key]) for s in samples], key) for key in value}
        return ["map", parts] if all(parts.values()) else None
    return ["fresh", value] if is_scalar(value) and (is_identifying(name) or is_timestamp(value)) else None


def _template(text: str, args: Arguments, record: Record) -> Formula:
    sources = [("field", *each) for each in record.items()] + [("arg", *each) for each in args.items()]
    slots = {written(value): [kind, name] for kind, name, value in sources if is_scalar(value) and value != ""}
    if not slots:
        return ["text", text]
    pattern = "|".join(map(re.escape, sorted(slots, key=len, reverse=True)))
    parts = re.split(rf"(?<!\w)({pattern})(?!\w)", text)
    return ["text", *(slots[part] if index % 2 else part for index, part in enumerate(parts) if part)]


def _guards(good: list[Moment], refused: list[Moment], effect: dict[str, Formula]) -> Rule:
    """What was true of every call that succeeded may be what the service demands."""
    records = [each.before or {} for each in good]
    shared = [name for name in (records[0] if records else ()) if all(name in record for record in records)]
    needs, limits, refuse = {}, [], []
    for name in shared:
        values = list({signature(record[name]): record[name] for record in records}.values())
        is_status = all(isinstance(value, str | bool | None) for value in values) and not is_identifying(name)
        if (is_status and len(values) <= min(_FEW_VALUES, len(records) // 2)) or (name in effect and len(values) == 1):
            needs[name] = values
    for argument in good[0].call.args if good else ():
        given = [each.call.args.get(argument) for each in good]
        if all(is_number(value) and value > 0 for value in given) and not is_identifying(argument):  # type: ignore[operator]
            pairs = list(zip(given, records, strict=True))
            above = [name for name in shared if all(is_number(r[name]) and value <= r[name] for value, r in pairs)]
            limits += [[argument, name] for name in above or [None]]  # type: ignore[list-item]
    for name, values in needs.items():
        own = [each for each in refused if each.before and each.before.get(name, values[0]) not in values]
        result = len(own) >= 2 and _formula([_Sample(e.call.args, e.before, e.call.value) for e in own], "")
        if result:
            seen = {signature(each.before[name]): each.before[name] for each in own if each.before}
            refuse.append({"field": name, "values": list(seen.values()), "result": result})
    return {key: part for key, part in (("needs", needs), ("limits", limits), ("refuse", refuse)) if part}
