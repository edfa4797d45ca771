"""Checks the paths that grading lines read against a case's initial state, and what its tools can add to it."""

from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from touchstone_lang.grading.faults import Fault
from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.semantics.added_keys import ROOT, AddedKeys
from touchstone_lang.semantics.session import Session
from touchstone_lang.semantics.terms import ROW, Term, constant, term
from touchstone_lang.semantics.tool_names import mentions
from touchstone_lang.semantics.types import BOOL, LIST, STRING
from touchstone_lang.spelling import closest, suggest
from touchstone_lang.syntax.diagnostic import Mistake

Path = tuple[str, ...]
_WRAPPERS = ("once", "ensure")


class _Miss(NamedTuple):
    above: Path
    key: str
    holder: Value


class StatePaths:
    """For the cases of one declaration. `is_fixed` says that they all start from the same state."""

    def __init__(self, scored: Term, is_fixed: bool, session: Session) -> None:
        self._session, self._is_fixed = session, is_fixed
        every = list(_terms(scored))
        # A line that asks whether a key is there expects that it may not be.
        tests = (each for each in every if each.form == "operator" and each.data in ("in", "not in"))
        self._optional = {str(each.children[0].data) for each in tests if each.children[0].form == "const"}
        guards = (each for each in every if each.form in ("if", "and", "or") and _depends_on_the_row(each.children[0]))
        guarded = {id(inner) for each in guards for branch in each.children[1:] for inner in _terms(branch)}
        found = mentions(scored, lambda source: None if id(source) in guarded else _paths_in(source))
        self._mentions = [(each, session.prepare(each.pairs)) for each in found]
        self._added: dict[tuple[str, ...], AddedKeys] = {}
        self._checked: set[tuple[tuple[str, ...], Path]] = set()

    def check(self, state: Value, tools: list[Tool], frame: Frame) -> None:
        files = tuple(dict.fromkeys(path for tool in tools if tool.python for path in tool.files))
        for mention, evaluate in self._mentions:
            with suppress(Fault):  # a lack in the row is reported with the case's values
                for given, is_dotted in mention.each(evaluate(frame)):
                    for path in _split(given) if is_dotted else [tuple(map(_key, given))]:
                        if (files, path) in self._checked:
                            continue
                        if miss := self._miss(state, path, (), [], files):
                            raise Mistake("unknown-key", _message(miss), mention.names, _hint(miss, state, bool(files)))
                        if self._is_fixed:
                            self._checked.add((files, path))

    def _miss(self, value: Value, path: Path, above: Path, beside: Value, files: tuple[str, ...]) -> _Miss | None:
        """Where the path leaves what the state could hold. `beside` is the map or list that holds `value`."""
        if not path or (files and (value is None or value == [])):
            return None
        deepest = None
        for key, inner, used in _entries(value, path):
            miss = self._miss(inner, path[used:], (*above, key), value, files)
            if miss is None:
                return None
            deepest = miss if deepest is None or len(miss.above) > len(deepest.above) else deepest
        if deepest is not None:
            return deepest
        miss = _Miss(above, path[0], value)
        return None if self._may_appear(miss, beside, files) else miss

    def _may_appear(self, miss: _Miss, beside: Value, files: tuple[str, ...]) -> bool:
        above, key, holder = miss
        if key in self._optional or (key == "*" and type(holder) in (dict, list)):
            return True
        if not files:
            return False
        if files not in self._added:
            root = self._session.spec.parent
            self._added[files] = AddedKeys(self._session.files.source(root / path).text for path in files)
        added = self._added[files]
        is_named = any(fnmatchcase(name, key) for name in added.named)
        if type(holder) is not dict:
            return type(holder) is not list and is_named
        if len(above) > 1 and any(type(each) is dict and key in each for each in _values(beside)):
            return is_named or added.is_loose  # a field that other records have
        # The name of a field further in is more likely a path with a part left out.
        if is_named and (_found_below(holder, key) is None or not holder):
            return True
        is_open = (above[-1] if above else ROOT) in added.open or (added.is_loose and bool(above or not holder))
        # Ids resemble one another, and the names of fields do not.
        is_table = bool(above) and all(type(each) is dict for each in holder.values())
        return is_open and (is_table or any(map(str.isdigit, key)) or closest(key, holder) is None)


def _terms(source: Term) -> Iterator[Term]:
    yield source
    if source.trial_reads:
        for child in source.children:
            yield from _terms(child)


def _depends_on_the_row(condition: Term) -> bool:
    return ROW in condition.reads and not condition.trial_reads


def _paths_in(source: Term) -> tuple[Term, Term] | None:
    """One or more dotted paths and true, or the keys of one path and false."""
    if source.form == "call" and source.data[0] in ("changed", "changed_only"):
        return source.children[0], constant(True, BOOL, source.span)
    keys: list[Term] = []
    inner = source
    while (inner.form, inner.data) == ("operator", "index") or (keys and inner.form in _WRAPPERS):
        if inner.form == "operator":
            key = inner.children[1]
            keys.insert(0, constant("*", STRING, key.span) if key.trial_reads else key)
        inner = inner.children[0]
    if keys and inner.form == "call" and inner.data in (["state"], ["initial_state"]):
        return term("list", None, tuple(keys), LIST, source.span), constant(False, BOOL, source.span)
    return None


def _split(given: Value) -> list[Path]:
    return [tuple(each.split(".")) for each in (given if type(given) is list else [given]) if type(each) is str]


def _key(key: Value) -> str:
    return key if type(key) is str else "*"  # a position: the list may grow or shrink


def _values(holder: Value) -> list[Value]:
    return list(holder.values()) if type(holder) is dict else holder if type(holder) is list else []


def _entries(value: Value, path: Path) -> Iterator[tuple[str, Value, int]]:
    """What the path's start can stand for, with how many of its parts that takes, since a key may hold dots."""
    is_pattern = any(mark in path[0] for mark in "*?[")
    if type(value) is list and (is_pattern or path[0].isdigit()):
        yield from ((str(index), item, 1) for index, item in enumerate(value))
    elif type(value) is dict:
        for used in range(1, len(path) + 1):
            if (key := ".".join(path[:used])) in value:
                yield key, value[key], used
        if is_pattern or any("*" in part for part in path):
            for key, item in value.items():
                pieces = key.split(".")
                if (is_pattern or len(pieces) > 1) and all(map(fnmatchcase, pieces, path)):
                    yield key, item, len(pieces)
        elif (start := ".".join(path)) not in value:
            yield from ((key, item, len(path)) for key, item in value.items() if key.startswith(f"{start}."))


def _found_below(value: Value, key: str) -> Path | None:
    """The shortest path to a key of this name."""
    level: list[tuple[Path, Value]] = [((), value)]
    for above, holder in level:
        if type(holder) is dict and key in holder:
            return (*above, key)
        entries = holder.items() if type(holder) is dict else enumerate(_values(holder))
        level += (((*above, str(name)), item) for name, item in entries if type(item) in (dict, list))
    return None


def _message(miss: _Miss) -> str:
    return f"`{'.'.join(('state', *miss.above))}` has no key `{miss.key}`"


def _hint(miss: _Miss, state: Value, has_tools: bool) -> str:
    if type(miss.holder) is not dict:
        return "it is a list, so give a position or `*`" if type(miss.holder) is list else "it is not a map"
    hint = suggest(miss.key, miss.holder, "keys")
    if closest(miss.key, miss.holder) is None and (found := _found_below(state, miss.key)):
        hint = f"did you mean `{'.'.join(found)}`?"
    if not has_tools:
        return hint
    return f"{hint}{' If' if hint.endswith('?') else '; if'} a tool adds `{miss.key}`, start it as null in the state"
