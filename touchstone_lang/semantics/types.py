"""Static types."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from touchstone_lang.grading.shapes import Shape
from touchstone_lang.grading.values import Value, kind_of


@dataclass(frozen=True, slots=True)
class Type:
    """`kind` is one of those below, "list", "map", "either", "word", "grade", "variable" or a kind of block."""

    kind: str
    item: "Type | None" = None  # of a list, or of a map with any keys
    fields: "dict[str, Type] | None" = field(default=None, hash=False)  # of a map whose keys are known
    options: "tuple[Type, ...]" = ()  # of "either"
    words: tuple[str, ...] = ()  # those that a "word" allows; for a "grade", FRACTIONAL and UNDECIDED
    refinement: str | None = None

    def __str__(self) -> str:
        if self.kind == "list" and self.item and self.item != ANY:
            return f"list[{self.item}]"
        if self.kind == "either":
            return " | ".join(map(str, self.options))
        if self.kind == "word":
            return " | ".join(self.words)
        return _SHOWN.get(self.kind, self.kind)

    @property
    def described(self) -> str:
        if self.kind == "either":
            return " or ".join(option.described for option in self.options)
        if self.kind == "word":
            return "one of " + ", ".join(f"`{word}`" for word in self.words)
        return _DESCRIBED.get(self.kind) or f"{'an' if str(self)[0] in 'aeiou' else 'a'} {self}"


ANY = Type("any")  # checked when its value is known
STRING = Type("string")
NUMBER = Type("number")
WHOLE = Type("number", refinement="Whole")
BOOL = Type("bool")
NULL = Type("null")
PERCENT = Type("percent")
DURATION = Type("duration")
SIZE = Type("size")
MONEY = Type("money")
SHARE = Type("share")  # from 0 to 1, written as a number or a percentage
RATIO = Type("ratio")  # a quotient: it too compares with both
SECRET = Type("secret")
LIST = Type("list", ANY)
MAP = Type("map", ANY)
OF_UNIT = {each.kind: each for each in (NUMBER, PERCENT, DURATION, SIZE, MONEY)}

FRACTIONAL = "fractional"  # the grader can score between 0 and 1
UNDECIDED = "undecided"  # it has a fractional line and no threshold, so it has a score but no verdict

UNITS = {"percent": "80%", "duration": "2s", "size": "5MB", "money": "$0.10"}
UNITLESS = {"number", "share", "ratio"}
NUMERIC = UNITLESS | set(UNITS)
_DATA = NUMERIC | {"any", "string", "bool", "null", "list", "map", "word"}
_SHOWN = {"share": "0..1", "ratio": "number", "variable": "T"}
_DESCRIBED = {
    "any": "any value",
    "null": "null",
    "percent": "a percentage",
    "money": "an amount of money",
    "share": "a share from 0 to 1",
    "grade": "a grader's result",
}
_SCALARS = {"string": STRING, "number": NUMBER, "bool": BOOL, "null": NULL}
_WIDEST_RECORD = 2000


def list_of(item: Type) -> Type:
    return Type("list", item)


def map_of(item: Type) -> Type:
    return Type("map", item)


def record(**fields: Type) -> Type:
    return Type("map", fields=fields)


def either(*options: Type) -> Type:
    return Type("either", options=options)


def word(*words: str) -> Type:
    """A string from a fixed set. It may be written without quotes."""
    return Type("word", words=words)


def refined(base: Type, name: str) -> Type:
    return Type(base.kind, base.item, refinement=name)


def infer(values: list[Value]) -> Type:
    """The type that all of `values` share. A table's row has every column that any row has."""
    kinds = {kind_of(sample) for sample in {type(value): value for value in values}.values()}
    if len(kinds) != 1:
        return ANY
    (kind,) = kinds
    if kind == "list":
        return list_of(infer([item for value in values for item in value]))
    if kind != "map":
        return _SCALARS.get(kind, ANY)
    columns: dict[str, list[Value]] = {}
    for value in values:
        for key, cell in value.items():
            if key in columns:
                columns[key].append(cell)
            else:
                columns[key] = [cell]
    if len(columns) > _WIDEST_RECORD:
        return MAP
    return Type("map", fields={key: infer(cells) for key, cells in columns.items()})


def is_vague(type_: Type) -> bool:
    """Whether looking at the value would tell more than this type does."""
    return type_.kind == "any" or (type_.item is not None and is_vague(type_.item))


def is_open(type_: Type) -> bool:
    """Whether it holds a type variable."""
    return type_.kind == "variable" or (type_.item is not None and is_open(type_.item))


def item_of(type_: Type) -> Type:
    return type_.item or (common(type_.fields.values()) if type_.fields else ANY)


def common(types: Iterable[Type]) -> Type:
    level = list(types) or [ANY]
    while len(level) > 1:  # in pairs, since joining each to the whole so far would copy a wide record every time
        level = [*map(_join, level[::2], level[1::2]), *level[len(level) & ~1 :]]
    return level[0]


def _join(left: Type, right: Type) -> Type:
    if left is right or left == right:
        return left
    if left.kind != right.kind:
        kinds = {left.kind, right.kind}
        if kinds == {"word", "string"}:
            return STRING
        return RATIO if kinds <= UNITLESS or kinds <= {"percent", "share", "ratio"} else ANY
    if left.fields is not None and right.fields is not None:
        both = {key: _join(type_, right.fields[key]) for key, type_ in left.fields.items() if key in right.fields}
        return Type("map", fields=left.fields | right.fields | both)
    if left.kind in ("list", "map"):
        return Type(left.kind, _join(item_of(left), item_of(right)))
    return Type(left.kind, words=tuple(dict.fromkeys(left.words + right.words)))


def comparable(left: Type, right: Type) -> bool:
    if left.kind == right.kind != "list":
        return True
    kinds = {"string" if left.kind == "word" else left.kind, "string" if right.kind == "word" else right.kind}
    if kinds & {"any", "null"}:
        return True
    if kinds == {"list"}:
        return comparable(item_of(left), item_of(right))
    return len(kinds) == 1 or kinds <= UNITLESS or kinds <= {"percent", "share", "ratio"}


def fits(found: Type, wanted: Type) -> bool:
    """Whether a value of type `found` may be one that is `wanted`."""
    if found.kind == "any" or (found.kind == wanted.kind and found.kind in _SCALARS):
        return True
    if found.kind == "either":
        return all(fits(option, wanted) for option in found.options)
    if wanted.kind in ("any", "variable"):
        return is_data(found)
    if wanted.kind == "either":
        return any(fits(found, option) for option in wanted.options)
    if wanted.kind == "share":
        return found.kind in UNITLESS or found.kind == "percent"
    if wanted.kind == "map" and found.kind == "map" and found.fields is not None:
        wanted_fields = wanted.fields or {}
        return all(fits(type_, wanted_fields.get(key, wanted.item or ANY)) for key, type_ in found.fields.items())
    if wanted.kind in ("list", "map") and found.kind == wanted.kind:
        return fits(item_of(found), wanted.item or ANY)
    return "null" not in {found.kind} ^ {wanted.kind} and comparable(found, wanted)


def is_data(type_: Type) -> bool:
    """Whether its values are JSON, unlike a secret or a model."""
    if type_.kind not in _DATA:
        return False
    return is_data(type_.item) if type_.item else not type_.fields or all(map(is_data, type_.fields.values()))


def needs_check(found: Type, wanted: Type) -> bool:
    """Whether only the value can show that `found`, which fits, really is `wanted`."""
    if wanted.kind in ("any", "variable"):
        return wanted.refinement is not None
    if found.kind == "any" or wanted.kind == "word":
        return True
    if wanted.kind == "either":
        return all(needs_check(found, option) for option in wanted.options if fits(found, option))
    if wanted.kind == "share":
        return found.kind != "share"
    if wanted.refinement not in (None, found.refinement):
        return True
    return wanted.item is not None and needs_check(item_of(found), wanted.item)


def shape_of(type_: Type) -> Shape:
    if type_.refinement:
        return type_.refinement
    if type_.kind == "share":
        return "Share"
    if type_.kind == "word":
        return ["word", *type_.words]
    if type_.kind == "either":
        return ["either", *map(shape_of, type_.options)]
    if type_.kind in ("list", "map"):
        item = shape_of(type_.item or ANY)
        return type_.kind if item == "any" else [type_.kind, item]
    return "number" if type_.kind in NUMERIC else "any" if type_.kind == "variable" else type_.kind
