"""Works out a profile for each tool: its kind, which arguments are prose, and the table of records that it uses."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from touchstone_lang.survey import kinds
from touchstone_lang.survey.calls import (
    Call,
    Logs,
    Profile,
    Profiles,
    is_identifying,
    is_scalar,
    is_sql_write,
    lists_in,
    words_of,
)

_PROSE = frozenset(
    """body comment content description details explanation justification memo message note notes query question
    reason subject summary text thought title""".split()  # noqa: SIM905
)
_FILLER = frozenset({"details", "detail", "info", "information", "by", "to", "for", "of", "up", "all", "the", "status"})
_OWN_KEYS = ("actions", "simulator")  # of a trial's state, beside the tables
_MOSTLY = 0.9


def by_tool(logs: Iterable[list[Call]]) -> dict[str, list[Call]]:
    calls: dict[str, list[Call]] = {}
    for log in logs:
        for call in log:
            calls.setdefault(call.tool, []).append(call)
    return calls


def nouns_of(name: str) -> list[str]:
    return [word.removesuffix("s") for word in words_of(name) if word not in kinds.READING | kinds.WRITING | _FILLER]


def profiles_of(
    logs: Logs, offered: Iterable[str], methods: Mapping[str, Collection[str]], settled: Profiles
) -> Profiles:
    """`methods` has the HTTP methods that each tool used. A `settled` profile stays, since cases rest on it."""
    calls = by_tool(logs.values())
    profiles = {}
    for tool in dict.fromkeys([*settled, *offered, *calls]):
        free = _free(own := calls.get(tool, []))
        if not (profile := settled.get(tool)):
            writes, why = kinds.writes(tool, methods.get(tool, ()), own, free)
            profile = Profile(writes, why, free, takes_sql=why == kinds.SQL)
        profiles[tool] = profile
    profiles = with_tables(logs, profiles, settled)
    for tool in _seen_to_change(logs, profiles) - settled.keys():
        profiles[tool] = replace(profiles[tool], writes=True, why="it was seen to change a record")
    return profiles


def with_tables(logs: Logs, profiles: Profiles, settled: Collection[str] = ()) -> Profiles:
    answered = by_tool([call for call in log if not call.failed] for log in logs.values())
    profiles, fields = dict(profiles), dict[str, set[str]]()
    for tool, profile in profiles.items():
        if profile.table and profile.returns_record:
            fields.setdefault(profile.table, set()).update(_common_fields(answered.get(tool, [])))
    # Readers name the tables, and then writers join them.
    for tool in sorted(profiles.keys() - set(settled), key=lambda tool: (profiles[tool].writes, tool)):
        profiles[tool] = _with_table(tool, profiles, answered.get(tool, []), fields)
        if profiles[tool].writes and not profiles[tool].created:
            profiles |= _with_lists(tool, profiles, answered, fields)
    return profiles


def _with_lists(
    tool: str, profiles: Profiles, answered: dict[str, list[Call]], fields: dict[str, set[str]]
) -> Profiles:
    """A writer that gives back a record of a kind that readers list, and those readers."""
    writer, calls = profiles[tool], answered.get(tool, [])
    own = _common_fields(calls)
    ids = [name for name in calls[0].args if all(is_scalar(call.args.get(name)) for call in calls)] if own else []
    key, field = _echoed(calls, ids, own), "id"
    if not key and len(ids := [*filter(is_identifying, ids)]) == 1 and ids[0] in own:
        key = field = ids[0]
    if not key or (writer.returns_record and writer.key != key):
        return {}
    table = writer.table if writer.returns_record and writer.table else _table_name(tool, key, fields)
    found = {}
    for reader in (reader for reader, each in profiles.items() if not each.writes and reader in answered):
        shapes = defaultdict[str, list[set[str]]](list)
        for name, items in (each for call in answered[reader] for each in lists_in(call.value).items()):
            shapes[name] += map(set, items)
        # Its items hold all of a record's fields, and little else: a summary or an acknowledgement is no record.
        whole = fields.get(table, own)
        names = [
            name for name, each in shapes.items() if each and all(whole <= s and _are_alike(whole, s) for s in each)
        ]
        if names:
            lists = profiles[reader].lists | {name: [table, field] for name in names}
            found[reader] = replace(profiles[reader], lists=lists)
    if not found:
        return {}
    fields.setdefault(table, own)
    return found | {tool: replace(writer, table=table, key=key, returns_record=True)}


def _free(calls: list[Call]) -> list[str]:
    texts: dict[str, list[str]] = defaultdict(list)
    for call in calls:
        for name, value in call.args.items():
            if isinstance(value, str):
                texts[name].append(value)
    free = []
    for name, values in texts.items():
        length = fmean(sum(word.strip(".,").isalpha() for word in value.split()) for value in values)
        if length >= (8 if _PROSE.isdisjoint(words_of(name)) else 2) and not any(map(is_sql_write, values)):
            free.append(name)
    return free


def _common_fields(calls: list[Call]) -> set[str]:
    counts = Counter(name for call in calls if isinstance(call.value, dict) for name in call.value)
    return {name for name, count in counts.items() if count >= _MOSTLY * len(calls)}


def _with_table(tool: str, profiles: Profiles, calls: list[Call], fields: dict[str, set[str]]) -> Profile:
    profile, own = profiles[tool], _common_fields(calls)
    names = Counter(name for call in calls for name, value in call.args.items() if is_scalar(value))
    always = [name for name, count in names.items() if count == len(calls) and name not in profile.free]
    known = {(each.table, each.key) for each in profiles.values() if each.table and each.key}
    keyed = sorted((table, key) for table, key in known if key in always and _may_mean(tool, table, key))
    alike = [table for table, theirs in fields.items() if _are_alike(own, theirs)]
    if not profile.writes:
        if not own or len(always) != 1 or any(len(profile.essential(call.args)) != 1 for call in calls):
            return profile
        table = next((table for table, _ in keyed if table in alike), None) or _table_name(tool, always[0], fields)
        fields.setdefault(table, own)
        return replace(profile, table=table, key=always[0], returns_record=True)
    for table in alike:
        if key := next((key for other, key in keyed if other == table), None) or _echoed(calls, always, own):
            return replace(profile, table=table, key=key, returns_record=True)
        names_it = [key for other, key in sorted(known) if other == table and key in own]
        if created := next(iter(names_it), "id" if "id" in own else None):
            return replace(profile, table=table, created=created, returns_record=True)
    if keyed:
        table, key = max(keyed, key=lambda each: each[0].removesuffix("s") in nouns_of(tool))
        return replace(profile, table=table, key=key)
    return profile


def _are_alike(fields: set[str], known: set[str]) -> bool:
    """A write may give a record back with more fields than it had."""
    return len(fields & known) >= 0.8 * len(fields | known) > 0 or (fields >= known and len(known) >= 3)


def _may_mean(tool: str, table: str, key: str) -> bool:
    """A bare `id` could be any table's, so the tool's name has to say which."""
    return len(words_of(key)) > 1 or not is_identifying(key) or table.removesuffix("s") in nouns_of(tool)


def _echoed(calls: list[Call], names: list[str], own: set[str]) -> str | None:
    """The argument that the result gives back as its `id`."""
    maps = [call for call in calls if isinstance(call.value, dict)] if "id" in own else []
    return next((name for name in names if maps and all(c.value.get("id") == c.args[name] for c in maps)), None)


def _table_name(tool: str, key: str, taken: Collection[str]) -> str:
    nouns = [word for word in nouns_of(tool) if not is_identifying(word)]
    from_key = words_of(key)[:-1] if is_identifying(key) else []
    for words in (from_key if set(from_key) >= set(nouns) else nouns, nouns, words_of(tool), ["record"]):
        name = "_".join(words)
        name = f"{name[:-1]}ies" if name[-1:] == "y" and name[-2:-1] not in "aeou" else f"{name.removesuffix('s')}s"
        if words and name not in taken and name not in _OWN_KEYS:
            return name
    return f"{tool}_records".replace(".", "_")


def _seen_to_change(logs: Logs, profiles: Profiles) -> set[str]:
    """Tools of no known verb that gave back another version of a record than the call just before them had."""
    found = set()
    for log in logs.values():
        for first, second in pairwise(log):
            one, other = profiles[first.tool], profiles[second.tool]
            if (
                other.is_lookup
                and first.tool != second.tool
                and kinds.READING.isdisjoint(words_of(second.tool))
                and one.is_lookup
                and one.place(first.args) == other.place(second.args)
                and not (first.failed or second.failed)
                and first.value != second.value
            ):
                found.add(second.tool)
    return found
