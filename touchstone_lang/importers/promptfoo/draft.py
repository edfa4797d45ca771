"""A spec before it is printed. Each statement keeps its place in the config, so that it can become a `todo`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from touchstone_lang.importers.promptfoo.gaps import Place
from touchstone_lang.syntax.writing import comment


@dataclass
class Statement:
    head: str  # such as `require` or `prompt =`; `#` for a comment
    value: str
    place: Place = field(compare=False)
    tail: str = ""  # a weight and a label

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


def hoisted(cases: list[Block]) -> list[Statement]:
    """Take the statements that every case has out of each, for their suite."""
    if len(cases) < 2:
        return []
    shared = set.intersection(*({str(part) for part in case.body if isinstance(part, Statement)} for case in cases))
    common = {str(part): part for part in cases[0].body if isinstance(part, Statement) and str(part) in shared}
    for text in common:
        # A line that is given twice counts twice, and a `let` that reads the row must stay beside it.
        repeats = any([str(part) for part in case.body].count(text) > 1 for case in cases)
        if repeats or text.startswith("id =") or (text.startswith("let ") and any(case.table for case in cases)):
            shared.remove(text)
    for case in cases:
        case.body = [part for part in case.body if str(part) not in shared]
    return [part for text, part in common.items() if text in shared]
