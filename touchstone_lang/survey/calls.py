"""A recorded tool call, and what is known of the tool that answered it."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.json_text import parse
from touchstone_lang.grading.values import Value

Arguments = dict[str, Any]
Record = dict[str, Any]
Request = dict[str, Any]  # see exchanges.py
Place = tuple[str, str]  # a table and a key

_IDENTIFYING = frozenset({"id", "uuid", "key", "number", "no", "code", "ref", "reference", "sku", "slug", "ticket"})
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_SQL_WRITE = re.compile(
    r"(?is)(?:^|[;)])\s*(?:(?:insert(?: or \w+)?|replace|merge)\s+into\s+\S+\s*(?:\(|values|select|using|set)"
    r"|update\s+\S+\s+(?:\w+\s+){0,2}set\s+\S+\s*=|delete\s+from\s+\S+\s*(?:where\b|;|$)|(?:create|alter|drop)\s+table\s)"
)
SQL_QUERY = r"(?is)^\s*(?:with\s.*)?select\s[^;]*\bfrom\s[^;]*;?\s*$"


class Exchange(NamedTuple):
    request: Request
    status: int  # 0 when no response came
    type: str
    body: str


@dataclass(frozen=True)
class Call:
    tool: str
    args: Arguments
    result: str  # as the model saw it
    http: list[Exchange] | None = field(default=None, compare=False)  # None if its function was not watched

    @cached_property
    def value(self) -> Value:
        return parsed(self.result)

    @property
    def as_data(self) -> list["Call"]:
        """It and its exchanges alike, each as what was sent and what came back."""
        return [self, *(Call(self.tool, each.request, each.body) for each in self.http or ())]

    @cached_property
    def failed(self) -> bool:
        if isinstance(value := self.value, dict):
            refused = value.get("ok") is False or value.get("success") is False or value.get("status") == "error"
            return refused or (bool(value.get("error") or value.get("errors")) and len(value) <= 4)
        return re.match(r"\s*(?:\w*(?:Error|Exception)\b|(?i:error|failed|failure)\b)", self.result) is not None


Logs = dict[str, list[Call]]  # each episode's calls in order, by its id


@dataclass(frozen=True)
class Profile:
    writes: bool
    why: str  # the evidence for `writes`
    free: list[str] = field(default_factory=list)  # arguments in the model's own words, which no check compares
    table: str | None = None
    key: str | None = None  # the argument that names a record of the table
    created: str | None = None  # or the field of the result that names a new one
    returns_record: bool = False
    rule: dict[str, Any] | None = None  # answers calls that were never recorded: see rules.py
    takes_sql: bool = False  # so each call's statement says whether it writes
    lists: dict[str, list[str]] = field(default_factory=dict)  # by a list's field: its items' table, and their key

    def writes_with(self, args: Arguments) -> bool:
        if self.takes_sql and not any(map(is_sql_write, args.values())):
            return self.writes and not any(re.match(SQL_QUERY, written(value)) for value in args.values())
        return self.writes

    def listed(self, result: Value) -> dict[Place, Record]:
        """The records of other tables that a result holds."""
        return {
            (table, str(_whole(item[key]))): item
            for name, (table, key) in self.lists.items()
            for item in lists_in(result).get(name, ())
            if key in item
        }

    @property
    def is_lookup(self) -> bool:
        return self.returns_record and not self.writes

    def essential(self, args: Arguments) -> Arguments:
        """What tells one call from another. A query's words matter, and a note left with a write does not."""
        given = {name: value for name, value in args.items() if value is not None}
        if self.writes:
            return {name: value for name, value in given.items() if name not in self.free}
        return given | {name: " ".join(str(given[name]).casefold().split()) for name in self.free if name in given}

    def place(self, args: Arguments, result: Value = None) -> Place | None:
        key = args.get(self.key or "")
        if self.created and isinstance(result, dict):
            key = result.get(self.created)
        return (self.table, str(_whole(key))) if self.table and is_scalar(key) else None


Profiles = dict[str, Profile]


def is_write(call: Call, profiles: Profiles) -> bool:
    return profiles[call.tool].writes_with(call.args)


def parsed(text: str) -> Value:
    """The JSON value that a text holds, or else the text."""
    try:
        return parse(text)
    except (ValueError, Lack):
        return text


def written(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def signature(value: Value) -> str:
    """Equal for equal values, whatever the order of their keys, and for 45 and 45.0."""
    return json.dumps(_whole(value), sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def _whole(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_number(value: Value) -> bool:
    return type(value) in (int, float)


def is_scalar(value: Value) -> bool:
    return isinstance(value, str) or is_number(value)


def is_timestamp(value: Value) -> bool:
    return isinstance(value, str) and _TIMESTAMP.match(value) is not None


def is_sql_write(value: Value) -> bool:
    return isinstance(value, str) and _SQL_WRITE.search(value) is not None


def words_of(name: str) -> list[str]:
    """`getOrderID` and `get_order_id` alike."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)]


def is_identifying(name: str) -> bool:
    return not _IDENTIFYING.isdisjoint(words_of(name)[-1:])


def lists_in(result: Value) -> dict[str, list[Record]]:
    """By their field, which is empty for a result that is itself a list."""
    fields = result if isinstance(result, dict) else {"": result}
    return {name: [e for e in each if isinstance(e, dict)] for name, each in fields.items() if isinstance(each, list)}


def leaves(value: Value, path: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], Value]]:
    """Each plain value within, with the keys above it."""
    if isinstance(value, dict):
        return [leaf for key, item in value.items() for leaf in leaves(item, (*path, key))]
    if isinstance(value, list):
        return [leaf for item in value for leaf in leaves(item, path)]
    return [(path, value)]
