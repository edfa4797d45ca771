"""A case: what a candidate is given, and how its answer is graded."""

from typing import Any

from touchstone_lang.plan.base import Frozen
from touchstone_lang.plan.conversation import Conversation, SolutionStep

# An OpenAI chat message: `role`, `content`, and for tool history `tool_calls` or `tool_call_id`.
Message = dict[str, Any]


class PythonFile(Frozen):
    """A file of the user's that grading runs."""

    path: str  # relative to the spec's folder
    digest: str
    packages: tuple[str, ...] = ()  # the modules that it imports from outside the standard library and its folder


class Grading(Frozen):
    """Grading lines as an expression tree. Cases made from one declaration share it and differ in their `values`."""

    tree: list[Any]
    reads: tuple[str, ...]  # the parts of the trial and the host services that it uses, such as "output" or "python"
    packages: tuple[str, ...] = ()  # what its built-in functions need beyond the standard library
    python: tuple[PythonFile, ...] = ()
    judges: tuple[str, ...] = ()

    @property
    def sources(self) -> list[str]:
        return [file.path for file in self.python]

    @property
    def may_run_python(self) -> bool:
        """One that was read from Harbor jobs has no lines to tell by."""
        return "python" in self.reads or not self.tree


class Case(Frozen):
    id: str
    suite: str
    messages: list[Message]  # the system prompt, if any, comes first
    grading: str  # a key of `Plan.gradings`
    values: list[Any] = []
    solution: str | None = None  # with `solution_steps`, their last words
    solution_steps: tuple[SolutionStep, ...] = ()
    tags: tuple[str, ...] = ()
    group: str | None = None
    environment: str | None = None  # a key of `Variation.environments`
    conversation: Conversation | None = None
    idle_judges: tuple[str, ...] = ()  # those of its grading whose every line is switched off by `when`
    grading_hash: str | None = None  # of a case read from a Harbor job, whose lines are not in the plan
    todo: str | None = None  # set when the case's input is unfinished; its trials are errors

    @property
    def system(self) -> str | None:
        first = self.messages[0] if self.messages else {}
        return str(first["content"]) if first.get("role") == "system" else None

    def solution_is_script(self, grading: Grading) -> bool:
        """Whether it is run in the workspace, where another solution is handed in as the answer."""
        is_marked = (self.solution or "").startswith("#!")
        is_run = is_marked or "output" not in grading.reads
        return self.environment is not None and is_run and not self.solution_steps
