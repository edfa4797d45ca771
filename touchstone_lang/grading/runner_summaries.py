"""Counts tests from what their runner printed, for a runner that writes no JUnit XML."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .faults import Lack

_PASSED = ("passed", "xpassed", "xfailed")
_NOT_PASSED = ("failed", "error", "errors", "skipped", "ignored", "todo")


def counts(printed: str) -> tuple[int, int]:
    """How many tests passed, and how many there were. A skipped one earns nothing, as in a JUnit report."""
    text = re.sub(r"\x1b\[[0-9;]*m|\r", "", printed)
    for passed, total in _readings(text):
        if total:
            return passed, total
    raise Lack("no test is reported in the form of pytest, unittest, Jest, Cargo, Maven, `go test -v` or TAP")


def _readings(text: str) -> Iterator[tuple[int, int]]:
    # A runner's summary comes after whatever the tests themselves printed, so the last one counts.
    yield _tally(re.findall(r"(?m)^=* ?((?:\d+ [a-z ]{1,20}, )*\d+ [a-z ]{1,20}) in [\d.]+s", text)[-1:])  # pytest
    yield _tally(re.findall(r"(?m)^ *Tests:? +(\d+ [a-z].*)", text)[-1:])  # Jest and Vitest
    yield _tally(re.findall(r"(?m)^test result: (.*)", text))  # Cargo has one for each target
    for total, rest in re.findall(r"(?m)^Ran (\d+) tests? in .*\n+(?:OK|FAILED)(.*)", text)[-1:]:
        others = re.findall(r"(?:\(|, )(?:failures|errors|skipped|unexpected successes)=(\d+)", rest)
        yield max(0, int(total) - sum(map(int, others))), int(total)
    # Maven has one for each module. Those of single classes go on with their time.
    modules = re.findall(r"(?m)Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)$", text)
    total = sum(int(each[0]) for each in modules)
    yield total - sum(int(number) for each in modules for number in each[1:]), total
    outcomes = re.findall(r"(?m)^(?:--- (PASS|FAIL|SKIP): |FAIL\t\S+ \[(?:build|setup) failed\])", text)
    yield outcomes.count("PASS"), len(outcomes)
    points = re.findall(r"(?m)^(?:not )?ok(?: (?! ).*)?$", text)
    planned = [int(each) for each in re.findall(r"(?m)^1\.\.(\d+)", text)]
    if planned:
        yield sum(not re.search(r"(?i)^not|# *(skip|todo)", each) for each in points), max(len(points), planned[-1])


def _tally(summaries: list[str]) -> tuple[int, int]:
    found = [(int(number), word) for each in summaries for number, word in re.findall(r"\b(\d{1,9}) ([a-z]+)", each)]
    passed = sum(number for number, word in found if word in _PASSED)
    return passed, passed + sum(number for number, word in found if word in _NOT_PASSED)
