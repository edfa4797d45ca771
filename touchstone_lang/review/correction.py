"""A change that a reviewer asks for. Forms, plain commands and free speech all end in one of these."""

from typing import Literal

from pydantic import Field

from touchstone_lang.plan.base import Frozen
from touchstone_lang.review.checks import Check

Action = Literal[
    "add",  # check
    "replace",  # line, check
    "remove",  # line
    "limit",  # line, number: the one number in that line
    "weight",  # line, number
    "threshold",  # number, from 0 to 1; line, for the pass mark of the grader that it calls
    "rubric",  # text; line, if the case has several judges; criterion, if the judge has several
    "extend_rubric",
    "instruction",  # text; turn
    "extend_instruction",
]


class Correction(Frozen):
    action: Action
    line: int | str | None = None  # a check's number as the room shows it, or words from its name
    check: Check | None = None
    required: bool = True  # an added check is a `require` line; otherwise it earns credit
    number: float | None = Field(default=None, allow_inf_nan=False)
    text: str = Field(default="", max_length=20_000)
    criterion: str = ""
    turn: int | None = Field(default=None, ge=1)  # whose instruction; by default the first
    always: bool = False  # for the whole suite, or all that a grader or judge grades, and not this case alone
