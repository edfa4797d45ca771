"""A config's tests, with their files read, `defaultTest` and scenarios applied, and lists of values expanded."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from touchstone_lang.data.load import load, read_text
from touchstone_lang.importers.promptfoo import documents
from touchstone_lang.importers.promptfoo.documents import Entries, entries, is_reference
from touchstone_lang.importers.promptfoo.gaps import Place, Remark, Untranslatable, excerpt
from touchstone_lang.importers.promptfoo.sheets import read_sheet
from touchstone_lang.importers.promptfoo.variables import PLAIN_NAME, javascript_text
from touchstone_lang.spelling import closest

MAX_CASES = 50_000
_MAX_VALUE = 5_000_000
_TEST_KEYS = ("description", "vars", "assert", "options", "threshold", "metadata", "$schema", "id", "name")
_OPTIONS = ("prefix", "suffix", "transform", "postprocess", "provider", "runSerially")
_SWITCHES = ("disableVarExpansion", "disableDefaultAsserts")
_MEDIA = re.compile(r"(?i)\.(pdf|png|jpe?g|gif|webp|bmp|svg|mp[34]|wav|ogg|m4a|flac|webm|mov)")


@dataclass
class Case:
    place: Place
    description: str
    values: dict[str, Any]  # JSON, a column of a table, or the reason why a value cannot be had
    assertions: list[Entries]
    options: Entries
    threshold: float | None
    tags: list[str]
    gaps: list[Remark] = field(default_factory=list)
    origin: object = None  # what it shares with the other rows of its table
    row: dict[str, Any] | None = None  # as `load` gives it


def read_cases(config: Entries, folder: Path) -> list[Case]:
    reader = _Reader(folder)
    default = reader.map(config, "defaultTest")
    tests = list(reader.tests(config))
    for scenario, place in reader.listed(config, "scenarios"):
        scenario = entries(scenario, place, "a scenario")
        inner = list(reader.tests(scenario)) or [(Entries(place), None, None)]
        for data, at in reader.listed(scenario, "config"):
            _check_count(len(tests) + len(inner), at)
            data = entries(data, at, "a scenario's `config`")
            tests += [(reader.merged(test, data), None, None) for test, _, _ in inner]
    cases: list[Case] = []
    for test, origin, row in tests or [(Entries(config.place), None, None)]:
        own = reader.merged(test, default)
        case = reader.case(own, str(test.get("description") or ""))
        cases += reader.expanded(replace(case, origin=origin, row=row), len(cases))
    return cases


def _check_count(count: int, place: Place) -> None:
    if count > MAX_CASES:
        hint = "each list in `vars` multiplies the tests; set `options.disableVarExpansion` if a list is one value"
        raise place.mistake(f"this makes more than {MAX_CASES:,} cases", hint)


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def listed(self, owner: Entries, key: str) -> Iterator[tuple[Any, Place]]:
        for item, place in owner.each(key):
            if isinstance(item, str):
                for path in self.files(item, place):
                    yield from documents.items(documents.read(path, references=True), Place(path, 1))
            else:
                yield item, place

    def files(self, reference: str, place: Place) -> list[Path]:
        try:
            return documents.files(reference, self.folder)
        except Untranslatable as reason:
            raise place.mistake(str(reason)) from None

    def map(self, owner: Entries, key: str) -> Entries:
        found = Entries(owner.at(key))
        for item, place in self.listed(owner, key):
            found = entries(item, place, f"`{key}`").over(found)
        return found

    def tests(self, owner: Entries) -> Iterator[tuple[Entries, Path | None, dict[str, Any] | None]]:
        for item, place in owner.each("tests"):
            source = item.get("path") if isinstance(item, dict) else item
            if not isinstance(source, str):
                yield entries(item, place, "a test"), None, None
                continue
            try:
                for path in documents.files(source, self.folder):
                    yield from self.tests_in(path)
            except Untranslatable as reason:
                yield Entries(place, {"": f"these tests were not read: {reason}", "description": "unread"}), None, None

    def tests_in(self, path: Path) -> Iterator[tuple[Entries, Path | None, dict[str, Any] | None]]:
        suffix = path.suffix.lower()
        if suffix == ".csv":
            found: list[tuple[Entries, Any]] = list(read_sheet(path))
        elif suffix == ".jsonl":
            rows, lines = load(path)
            places = [Place(path, line) for line in lines or ()]
            found = [(entries(row, at, "a test"), row) for row, at in zip(rows, places, strict=True)]
        elif suffix in documents.STRUCTURED:
            listed = documents.items(documents.read(path, references=True), Place(path, 1))
            found = [(entries(row, at, "a test"), None) for row, at in listed]
        else:
            raise Untranslatable(f"a `{suffix}` file is not read; save it as .csv")
        if not found:
            raise Untranslatable(f"{excerpt(path.name)} has no rows")
        for test, row in found:
            yield test, path if row is not None else None, row

    def merged(self, test: Entries, default: Entries) -> Entries:
        merged = test.over(default)
        for key in ("vars", "options", "metadata"):
            merged[key] = self.map(test, key).over(self.map(default, key))
        inherits = not merged["options"].get("disableDefaultAsserts")
        owners = (default, test) if inherits else (test,)
        merged["assert"] = [each for owner in owners for each in self.assertions(owner)]
        if test.get("description") and default.get("description"):
            merged["description"] = f"{default['description']}: {test['description']}"
        return merged

    def assertions(self, owner: Entries) -> list[Entries]:
        return [entries(item, place, "an assertion") for item, place in self.listed(owner, "assert")]

    def case(self, test: Entries, description: str) -> Case:
        options, gaps = test["options"], []
        for owner, known in ((test, _TEST_KEYS), (options, _OPTIONS + _SWITCHES)):
            for key in (key for key in owner if key not in known and owner[key] is not None):
                near = closest(key, known)
                reason = f"did you mean `{near}`?" if near else "it has no equivalent"
                gaps.append(Remark(owner.at(key), f"a test's {excerpt(key)}: {reason}" if key else owner[key]))
        tags = [
            f"{key}:{javascript_text(item)}"
            for key, value in test["metadata"].items()
            for item in (value if isinstance(value, list) else [value])
            if isinstance(item, str | int | float)
        ]
        return Case(
            test.place, description, test["vars"], test["assert"], options, test.number("threshold"), tags, gaps
        )

    def expanded(self, case: Case, so_far: int) -> Iterator[Case]:
        expands = not case.options.get("disableVarExpansion")
        choices = [self.choices(value) if expands else [value] for value in case.values.values()]
        count = math.prod(map(len, choices))
        _check_count(so_far + count, case.place)
        for values in itertools.product(*choices):
            loaded = {name: self.value(value) for name, value in zip(case.values, values, strict=True)}
            yield replace(case, values=_resolved(loaded), origin=case.origin or (case.place if count > 1 else None))

    def choices(self, value: Any) -> list[Any]:
        if is_reference(value):
            try:
                return [f"{documents.FILE}{path}" for path in documents.files(value, self.folder)]
            except Untranslatable as reason:
                return [reason]
        return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]

    def value(self, value: Any) -> Any:
        if is_reference(value):
            try:
                path = documents.files(value, self.folder)[0]
            except Untranslatable as reason:
                return reason
            if _MEDIA.fullmatch(path.suffix):
                return Untranslatable(f"{excerpt(path.name)} is not text")
            is_yaml = path.suffix in (".yaml", ".yml")
            return javascript_text(documents.read(path)) if is_yaml else read_text(path).strip()
        return value.removesuffix("\n") if isinstance(value, str) else value


def _resolved(values: dict[str, Any]) -> dict[str, Any]:
    """A value may name other variables. One that names an unknown variable is plain text."""

    def resolve(text: str, within: tuple[str, ...]) -> str:
        def named(found: re.Match[str]) -> str:
            value = values.get(found[1])
            if isinstance(value, Untranslatable):
                raise value
            if found[1] in within or len(within) > 5:
                raise Untranslatable(f"the variable `{found[1]}` is defined by itself, or through too many others")
            return found[0] if value is None else resolve(javascript_text(value), (*within, found[1]))

        pieces, size, position = [], 0, 0
        for found in PLAIN_NAME.finditer(text):
            pieces += [text[position : found.start()], named(found)]
            position, size = found.end(), size + len(pieces[-1])
            if size > _MAX_VALUE or next(steps) > 10_000:
                raise Untranslatable("variables that name each other expand too far")
        return "".join(pieces) + text[position:]

    resolved, steps = dict(values), itertools.count()
    for name, value in values.items():
        if isinstance(value, str) and "{" in value:
            try:
                resolved[name] = resolve(value, (name,))
                roots = re.findall(r"\{\{-?\s*(\w+)|\{%-?\s*(?:if|for \w+ in) (\w+)", resolved[name])
                if any(root in values or root == "env" for root in map("".join, roots)):
                    raise Untranslatable(f"the variable `{name}` is itself a template")
            except Untranslatable as reason:
                resolved[name] = reason
    return resolved
