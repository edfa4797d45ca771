"""The document of `test --json`."""

from dataclasses import asdict
from typing import Any

from touchstone_lang.authoring.spec_tests import Examination
from touchstone_lang.report.trial_text import cause


def document(examination: Examination, exit_code: int) -> dict[str, Any]:
    return {
        "format": 1,
        "exit_code": exit_code,
        "note": str(examination.halt or ""),
        "expectations": [
            {"test": each.test.name, "expect": each.expectation.label, "outcome": each.outcome, "grade": each.grade}
            for each in examination.expected
        ],
        "cases": examination.cases,
        "findings": [
            {
                "case": each.case,
                "variation": each.variation,
                "kind": each.kind,
                "level": each.level,
                "answer": each.answer,
                "cause": cause(each.grade) if each.grade else "",
            }
            for each in examination.findings
        ],
        "calls": asdict(examination.calls),
    }
