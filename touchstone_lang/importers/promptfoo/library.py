"""The imports, graders and schemas that translated assertions call, each declared once."""

from pathlib import Path
from typing import Any

from touchstone_lang.grading.table import BUILTINS
from touchstone_lang.importers.promptfoo.draft import Block, Statement
from touchstone_lang.importers.promptfoo.expressions import Expression, constant
from touchstone_lang.importers.promptfoo.gaps import Place, Remarks
from touchstone_lang.importers.promptfoo.providers import Models
from touchstone_lang.importers.promptfoo.variables import Names
from touchstone_lang.semantics.signatures import function_names

_DEFAULTS = {"judge": "openai:gpt-5-mini", "embedder": "openai:embedding:text-embedding-3-large"}
_SHORT = 50
_RESERVED = ("row", "wording", "judges", "std", "loop", "item", "found", "none")


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.remarks = Remarks()
        self.names = Names({*(name.partition(".")[0] for name in (*function_names(), *BUILTINS)), *_RESERVED})
        self.models = Models(folder, self.names, self.remarks)
        self.imports: set[str] = set()
        self.blocks: list[Block | Statement] = []
        self._declared: dict[str, str] = {}

    def grader(self, wish: str, parameters: str, body: list[Statement]) -> str:
        key = "\n".join([wish, parameters, *map(str, body)])
        if key not in self._declared:
            name = self._declared[key] = self.names.new(wish)
            self.blocks.append(Block(f"grader {name}({parameters})", list(body)))
        return self._declared[key]

    def value(self, wish: str, value: Any, place: Place) -> Expression:
        """`value` itself if it is short, and otherwise a name for it."""
        written = constant(value)
        if len(written.source) <= _SHORT:
            return written
        if written.source not in self._declared:
            name = self._declared[written.source] = self.names.new(wish)
            self.blocks.append(Statement(f"let {name} =", written.source, place))
        return Expression(self._declared[written.source], written.kind)

    def model(self, role: str, given: Any, place: Place) -> str:
        """The judge or embedder that a `provider` setting names."""
        if isinstance(given, dict) and given.keys() & {"text", "embedding"}:
            given = given.get("text" if role == "judge" else "embedding")
        if given is None or (role == "embedder" and "embed" not in str(given)):
            given = _DEFAULTS[role]
            self.remarks.note(place, f"the config names no {role}, so the spec uses `{given}`")
        return self.models.helper(given, place, f"{role}_model" if role == "judge" else role)
