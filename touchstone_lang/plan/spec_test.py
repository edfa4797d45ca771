"""A `test` block: an answer written by hand, and what graders should make of it."""

from typing import Any

from touchstone_lang.plan.base import Frozen
from touchstone_lang.plan.case import Grading, Message
from touchstone_lang.plan.environment import Environment


class Expectation(Frozen):
    label: str
    grading: Grading
    passes: bool = True  # False for `expect not ...`, which holds whenever the rest fails


class SpecTest(Frozen):
    name: str
    attempt: dict[str, Any]
    messages: list[Message] = []
    expectations: tuple[Expectation, ...]
    state: Any = None  # before the attempt's `changes`
    environment: Environment | None = None
    script: str | None = None  # stands for what an agent did in the workspace
