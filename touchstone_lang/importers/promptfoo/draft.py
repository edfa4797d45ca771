"""A spec before it is printed. Each statement keeps its place in the config, so that it can become a `todo`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from touchstone_lang.importers.promptfoo.gaps import Place
from touchstone_lang.syntax.writing import comment


@dataclass
class Statement:
    head: str  # such as `require` or `prompt =`; `#` for a comment
    value: str
    place: Place = field(compare=False)
    tail: str = ""  # a weight and a label

    @property
    def reads_row(self) -> bool:
        return re.search(r"\brow[.\[]", self.value) is not None

    def __str__(self) -> str:
        return comment(self.value) if self.head == "#" else f"{self.head} {self.value}{self.tail}"


@dataclass
class Block:
    title: str
    body: list["Statement | Block"]
    about: str = ""
    table: bool = False  # a case with `for`
    place: Place | None = None

    def pieces(self) -> Iterator[tuple[str, Statement | None, "Block"]]:
        """The source, as runs of whole lines, each with the statement that it is and the block that holds it."""
        yield ("\n" + comment(self.about) if self.about else "") + f"\n{self.title} {{\n", None, self
        for part in self.body:
            yield from part.pieces() if isinstance(part, Block) else [(f"{part}\n", part, self)]
        yield "}\n\n", None, self


def push_down(statement: Statement, suite: Block) -> None:
    """Give each case its own copy of a suite's statement."""
    suite.body = [part for part in suite.body if part is not statement]
    for case in suite.body:
        if isinstance(case, Block):
            heads = [part.head for part in case.body if isinstance(part, Statement)]
            if not (statement.head.endswith("=") and statement.head in heads):
                case.body.insert(sum(head.startswith("let ") for head in heads), replace(statement))


def hoisted(cases: list[Block]) -> list[Statement]:
    """Take what the cases share out of each, for their suite."""
    statements = [part for case in cases for part in case.body if isinstance(part, Statement)]
    uses, heads = Counter(map(str, statements)), Counter(part.head for part in statements)
    holders = Counter(
        text for case in cases for text in {str(part) for part in case.body if isinstance(part, Statement)}
    )

    def belongs(part: Statement) -> bool:
        count = uses[str(part)]
        if count < 2 or part.reads_row:
            return False
        if part.head.endswith("="):  # a case may replace a setting or a name, but cannot do without it
            return heads[part.head] == len(cases) and 2 * count > len(cases)
        return count == holders[str(part)] == len(cases)  # lines add up, and one given twice counts twice

    shared = {str(part): part for part in statements if belongs(part)}
    for case in cases:
        case.body = [part for part in case.body if not (isinstance(part, Statement) and str(part) in shared)]
    return sorted(shared.values(), key=lambda part: (not part.head.startswith("let "), not part.head.endswith("=")))
