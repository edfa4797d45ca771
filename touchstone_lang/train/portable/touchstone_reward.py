"""A reward function for TRL's GRPO trainer, written by `touchstone train`.

It grades with the evaluator that is packed in each task beside this file, so a reward is the score that the spec gives.
It needs Python 3.9 or later, and no installation of Touchstone.
"""

from __future__ import annotations

import json
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def reward(completions: list[Any], task: list[str], **_: Any) -> list[float | None]:
    """Each completion's score from 0 to 1. One that cannot be graded gets None, which TRL does not count as a 0."""
    return [_score(completion, folder) for completion, folder in zip(completions, task)]  # noqa: B905


def _score(completion: Any, task: str) -> float | None:
    case, grader, host = _prepared(task)
    from touchstone_lang.grading.chat import content_text
    from touchstone_lang.grading.frame import Trial
    from touchstone_lang.grading.trace import single_reply

    text = completion if isinstance(completion, str) else content_text(completion[-1].get("content"))
    grade = grader.grade(Trial(single_reply(text), case["messages"], host), case["values"])
    if "score" not in grade:
        warnings.warn(f"{case['id']} could not be graded: {grade['reason']}", stacklevel=1)
        return None
    return float(grade["score"])


@cache
def _prepared(task: str) -> tuple[dict[str, Any], Any, dict[str, Any]]:
    tests = HERE / task / "tests"
    if "touchstone_lang" not in sys.modules:
        sys.path.insert(0, str(tests / "verifier.zip"))
    from touchstone_lang.grading.grade import Grader
    from touchstone_lang.grading.user_code import UserCode

    case = json.loads((tests / "case.json").read_bytes())
    host = {"python": UserCode(tests / case["code"]).call} if "code" in case else {}
    return case, Grader(case["tree"], case["reads"]), host
