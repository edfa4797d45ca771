"""What turns a model into an agent."""

from typing import Any

from touchstone_lang.grading.trace import ToolKind
from touchstone_lang.plan.base import Frozen, Secret
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.plan.environment import FileSet


class Harness(Frozen):
    """One of `agent`, `command` and `python` says what runs. With none of them it is Touchstone's own tool loop."""

    name: str
    agent: str | None = None  # Harbor's name for it, or `module:Class`
    command: tuple[str, ...] = ()
    python: str | None = None  # `module:name` or `file.py:name`, in `folder` or installed; a function or a class
    release: str | None = None  # a digest of the installed package that holds `python`
    folder: FileSet | None = None
    options: dict[str, Any] = {}
    env: dict[str, str | Secret] = {}
    skills: tuple[FileSet, ...] = ()  # each `at` its own name
    commands: tuple[FileSet, ...] = ()
    mcp: tuple[Tool, ...] = ()
    tool_kinds: dict[str, ToolKind] = {}
    needs_model: bool = True
    direct: bool = False  # it calls the model's server itself, with the real key
    traces: bool = True
    timeout: float = 3600.0

    @property
    def is_process(self) -> bool:
        return bool(self.command or self.python)

    def identity(self) -> object:
        """All of it that can change an attempt."""
        sets = {"folder": (self.folder,), "skills": self.skills, "commands": self.commands}
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude={"name", "traces", *sets})
        return [settings, *([each.content() for each in group if each] for group in sets.values())]
