"""The syntax tree. `start` and `end` are offsets into the source text; nodes compare equal wherever they stand."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Node:
    start: int = field(compare=False)
    end: int = field(compare=False)


@dataclass(slots=True)
class Name(Node):
    text: str


@dataclass(slots=True)
class Number(Node):
    value: int | float  # in seconds, bytes, dollars or parts of one
    unit: str  # "number", "percent", "duration", "size" or "money"
    written: str


@dataclass(slots=True)
class String(Node):
    value: str  # dedented, with its escapes read
    raw: bool
    written: str = field(compare=False)


@dataclass(slots=True)
class Constant(Node):
    value: bool | None


@dataclass(slots=True)
class Group(Node):
    inner: "Expression"


@dataclass(slots=True)
class List(Node):
    items: list["Expression"]


@dataclass(slots=True)
class Map(Node):
    entries: list[tuple[Name | Number | String, "Expression"]]


@dataclass(slots=True)
class Loop(Node):
    variable: Name
    items: "Expression"
    condition: "Expression | None"


@dataclass(slots=True)
class Comprehension(Node):
    body: "Expression"
    loop: Loop


@dataclass(slots=True)
class Field(Node):
    target: "Expression"
    name: Name


@dataclass(slots=True)
class Index(Node):
    target: "Expression"
    key: "Expression"


@dataclass(slots=True)
class Slice(Node):
    target: "Expression"
    low: "Expression | None"
    high: "Expression | None"


@dataclass(slots=True)
class Call(Node):
    function: "Expression"
    arguments: list[tuple[Name | None, "Expression"]]


@dataclass(slots=True)
class Unary(Node):
    operator: str
    operand: "Expression"


@dataclass(slots=True)
class Binary(Node):
    operator: str  # and, or, +, -, *, / or ..
    left: "Expression"
    right: "Expression"


@dataclass(slots=True)
class Comparison(Node):
    operators: list[str]
    operands: list["Expression"]


@dataclass(slots=True)
class Conditional(Node):
    then: "Expression"
    condition: "Expression"
    otherwise: "Expression"


type Expression = (
    Name
    | Number
    | String
    | Constant
    | Group
    | List
    | Map
    | Comprehension
    | Field
    | Index
    | Slice
    | Call
    | Unary
    | Binary
    | Comparison
    | Conditional
)


@dataclass(slots=True)
class Import(Node):
    target: list[Name] | String
    alias: Name | None


@dataclass(slots=True)
class Binding(Node):
    keyword: str  # let or param
    name: Name
    value: Expression


@dataclass(slots=True)
class Setting(Node):
    key: Name
    value: Expression


@dataclass(slots=True)
class Line(Node):
    keyword: str  # require, score or expect
    test: Expression
    weight: Expression | None
    label: String | None
    condition: Expression | None = None  # after `when`


@dataclass(slots=True)
class Vary(Node):
    name: Name
    choices: Expression


@dataclass(slots=True)
class Rule(Node):
    keyword: str  # reply, allow, deny or rewrite
    value: Expression | None
    condition: Expression | None


@dataclass(slots=True)
class BareCall(Node):
    """A call on a line of its own. Only `todo(...)` means anything there."""

    call: Call


@dataclass(slots=True)
class TypeName(Node):
    name: Name
    item: "TypeName | None"


@dataclass(slots=True)
class Parameter(Node):
    name: Name
    type: TypeName
    default: Expression | None


@dataclass(slots=True)
class Block(Node):
    kind: Name
    name: Name | String | None
    parameters: list[Parameter] | None
    loop: Loop | None
    body: list["Statement"]
    opening: int = field(compare=False)  # the offset of its `{`


type Statement = Import | Binding | Setting | Line | Vary | Rule | BareCall | Block


@dataclass(slots=True)
class Comment(Node):
    text: str


@dataclass(slots=True)
class Skipped(Node):
    """Text that did not parse. Its first words tell the checker which further complaints would be noise."""

    words: list[str]


@dataclass(slots=True)
class File:
    statements: list[Statement]
    comments: list[Comment]
    skipped: list[Skipped]


def children(node: Node) -> list[Node]:
    """The nodes directly inside `node`."""
    found: list[Node] = []
    fields: tuple[str, ...] = node.__match_args__
    pending: list[object] = [getattr(node, name) for name in fields[2:]]
    for part in pending:
        if isinstance(part, Node):
            found.append(part)
        elif type(part) is list or type(part) is tuple:
            pending.extend(part)
    return found
