"""Reads the JUnit XML that test runners write."""

from __future__ import annotations

from typing import TypedDict

from .faults import Lack
from .table import Share


class TestResults(TypedDict):
    ok: bool
    share: Share
    passed: list[str]
    failed: list[str]
    skipped: list[str]


def read_results(report: bytes, allow_skips: bool = False) -> TestResults:
    """A test is named `classname.name`. A skipped one earns nothing, or skipping the hard ones would pay."""
    from xml.etree import ElementTree

    if b"<!ENTITY" in report:
        raise Lack("the JUnit report declares entities")
    try:
        root = ElementTree.fromstring(report)
    except ElementTree.ParseError as error:
        raise Lack(f"the JUnit report is not XML: {error}") from None
    outcomes: dict[str, set[str]] = {}
    for test in root.iter("testcase"):
        name = ".".join(filter(None, (test.get("classname"), test.get("name"))))
        outcomes.setdefault(name, set()).update(child.tag for child in test)
    if not outcomes:
        raise Lack("no test ran")
    failed = {name: None for name, tags in outcomes.items() if tags & {"failure", "error"}}
    skipped = {name: None for name, tags in outcomes.items() if "skipped" in tags and name not in failed}
    passed = [name for name in outcomes if name not in failed and name not in skipped]
    return _results(passed, [*failed], [*skipped], allow_skips)


def with_failures(results: TestResults, names: set[str]) -> TestResults:
    passed, skipped = ([name for name in each if name not in names] for each in (results["passed"], results["skipped"]))
    return _results(passed, [*results["failed"], *sorted(names)], skipped, False)


def _results(passed: list[str], failed: list[str], skipped: list[str], allow_skips: bool) -> TestResults:
    share = len(passed) / (len(passed) + len(failed) + len(skipped))
    ok = bool(passed) and not failed and (allow_skips or not skipped)
    return TestResults(ok=ok, share=share, passed=passed, failed=failed, skipped=skipped)
