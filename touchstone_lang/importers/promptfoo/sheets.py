"""Tests in a CSV file, with its `__expected` columns and their short form of an assertion."""

import re
from pathlib import Path
from typing import Any

from touchstone_lang.data.load import load
from touchstone_lang.grading.promptfoo_cells import read_cell
from touchstone_lang.importers.promptfoo.documents import Entries
from touchstone_lang.importers.promptfoo.gaps import Place, Untranslatable, excerpt

LISTS = ("contains-all", "contains-any", "icontains-all", "icontains-any")
_SETTINGS = ("__threshold", "__prefix", "__suffix", "__description", "__metric")
_WITH_THRESHOLD = r"(not-)?(answer-relevance|classifier|context-\w+|cost|latency|levenshtein|perplexity.*|rouge-n)"
_FIELD = re.compile(r'[\s,]*+(?:"((?:\\["\\]|""|[^"])*+)"\s*(?:,|\Z)|([^,"][^,]*)|\Z)')


def comma_separated(text: str) -> list[str]:
    fields, position = [], 0
    while position < len(text):
        if not (found := _FIELD.match(text, position)):
            raise Untranslatable("a quoted item of this list is not closed, or has no comma after it")
        if found[1] is not None:
            fields.append(re.sub(r'\\(["\\])|"(")', r"\1\2", found[1]))
        elif found[2]:
            fields.append(found[2].strip())
        position = found.end()
    return fields


def assertion_of(cell: str, place: Place) -> Entries:
    kind, threshold, value = read_cell(cell)
    assertion = Entries(place, {"type": kind, "value": value or None})
    if threshold or re.fullmatch(_WITH_THRESHOLD, kind) or kind.endswith("similar"):
        assertion["threshold"] = float(threshold or (0.8 if kind.endswith("similar") else 0.75))
    return assertion


def meant_type(assertion: Entries) -> str | None:
    """The type that a cell would have named, but for its capitals or a space before its colon."""
    word, colon, rest = str(assertion.get("value")).partition(":")
    if assertion.get("type") != "equals" or assertion.place.path.suffix.lower() != ".csv":
        return None
    kind = read_cell(word.strip().lower() + colon + rest).kind
    return None if kind == "equals" else kind


def read_sheet(path: Path) -> list[tuple[Entries, dict[str, str]]]:
    """Each row as a test, and as it is."""
    rows, lines = load(path, trim=False)  # as promptfoo reads it
    return [(_test(row, Place(path, line)), row) for row, line in zip(rows, lines or (), strict=True)]


def _test(row: dict[str, str], place: Place) -> Entries:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    thresholds = {}
    for column, cell in row.items():
        if re.fullmatch(r"(?i)_{1,3}expected\d*", column) and not column.startswith("__expected"):
            raise place.mistake(f"the column `{column}` would check nothing", "name it `__expected`")
        meant = "__" + column.lstrip("_").lower()
        if column.startswith("_") and meant in _SETTINGS and column != meant:
            raise place.mistake(f"the column `{column}` would be a variable, and set nothing", f"name it `{meant}`")
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif not cell.strip():
            continue
        elif column.startswith("__expected"):
            test["assert"].append(assertion_of(cell.strip(), place))
        elif column in ("__prefix", "__suffix"):
            test["options"][column[2:]] = cell
        elif column in ("__description", "__providerOutput"):
            test[column[2:]] = cell
        elif column == "__threshold":
            test["threshold"] = _number(cell, column, place)
        elif column.startswith("__metadata:"):
            name = column.removeprefix("__metadata:")
            listed = [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", cell)]
            test["metadata"][name.removesuffix("[]")] = listed if name.endswith("[]") else cell
        elif found := re.fullmatch(r"__config:__expected(\d*):threshold", column):
            thresholds[int(found[1] or 1)] = _number(cell, column, place)
        elif column != "__metric":
            test["vars"][column] = cell
    for number, assertion in enumerate(test["assert"], 1):
        assertion["metric"] = row.get("__metric") or None
        if number in thresholds:
            assertion["threshold"] = thresholds[number]
    return Entries(place, test)


def _number(cell: str, column: str, place: Place) -> float:
    if not re.fullmatch(r"([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", cell.strip()):
        raise place.mistake(f"`{column}` is {excerpt(cell)}, which is not a number", "write it like 0.5")
    return float(cell)
