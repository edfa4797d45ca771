"""The names that a script can see, and what is at stake where it reads a value."""

from collections.abc import Callable
from enum import IntEnum

from tree_sitter import Node

from touchstone_lang.importers.promptfoo.expressions import Expression
from touchstone_lang.importers.promptfoo.javascript.syntax import parts_of, text_of, unknown
from touchstone_lang.importers.promptfoo.variables import Variables


class Stake(IntEnum):
    """A missing key is `undefined` in JavaScript, and fails the whole line in a spec.

    The two agree where the script would fail anyway, and there a key is read plainly. Elsewhere it takes `js.get`.
    """

    NONE = 0
    DEFINED = 1  # the script fails if this is `undefined` or `NaN`
    TRUE = 2  # the script fails unless this is truthy

    @property
    def of_operands(self) -> "Stake":
        """For a test that is false when an operand is `undefined`."""
        return Stake.DEFINED if self is Stake.TRUE else Stake.NONE


type Translate = Callable[["Scope", Node, Stake], Expression]


class Scope:
    def __init__(self, output: Expression, variables: Variables, translate: Translate) -> None:
        self.variables, self._translate = variables, translate
        # A `const` stays syntax, since each use of it has its own stake.
        self.names: dict[str, Expression | Node] = {"output": output}
        self.notes: set[str] = set()
        self._translated: dict[tuple[int, Stake], Expression] = {}

    def bind(self, name: Node, value: Expression | Node) -> None:
        if name.type != "identifier" or text_of(name) in self.names:
            raise unknown(name.parent or name)
        self.names = self.names | {text_of(name): value}

    def resolved(self, node: Node) -> Node:
        """What `node` stands for, without its brackets."""
        if node.type == "parenthesized_expression":
            return self.resolved(parts_of(node)[0])
        named = self.names.get(text_of(node)) if node.type in ("identifier", "shorthand_property_identifier") else None
        return self.resolved(named) if isinstance(named, Node) else node

    def value(self, node: Node, stake: Stake) -> Expression:
        node = self.resolved(node)
        if (node.id, stake) not in self._translated:
            self._translated[node.id, stake] = self._translate(self, node, stake)
        return self._translated[node.id, stake]
