"""The types of operators, fields and positions."""

from dataclasses import replace

from touchstone_lang.semantics import types
from touchstone_lang.semantics.bounds import TEXT
from touchstone_lang.semantics.coercion import coerce, mismatch, score_of, strictly, verdict_of
from touchstone_lang.semantics.terms import COLUMN, ROW, Term, constant, term
from touchstone_lang.semantics.types import ANY, BOOL, NUMBER, NUMERIC, RATIO, STRING, UNITLESS, UNITS, Type
from touchstone_lang.spelling import as_spelled, suggest
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

_NOT_BLANK = types.refined(STRING, "Needle")


def compare(operator: str, left: Term, right: Term, span: Span) -> Term:
    left, right = _beside(left, right), _beside(right, left)
    for side in (left, right):
        coerce(side, ANY, f"`{operator}`")
    if operator in ("in", "not in"):
        left, right = _membership(left, right)
    else:
        _must_compare(left, right, right.type)
        if operator not in ("==", "!="):
            for side in (left, right):
                if side.type.kind not in (*NUMERIC, "string", "any"):
                    raise mismatch(f"`{operator}` cannot order {side.type.described}", side, NUMBER)
        left, right = _expected(left, right), _expected(right, left)
    return term("operator", operator, (left, right), BOOL, span)


def _beside(side: Term, other: Term) -> Term:
    if side.type.kind != "grade":
        return side
    return strictly(verdict_of(side)) if other.type == BOOL else score_of(side).labelled(side.label, side.span)


def _must_compare(left: Term, right: Term, right_type: Type) -> None:
    if not types.comparable(left.type, right_type):
        message = f"{left.type.described} cannot be compared with {right_type.described}"
        blame_left = right.trial_reads and not left.trial_reads
        if (left.type == STRING and right_type.kind in NUMERIC) or blame_left:
            raise mismatch(message, left, right_type)
        raise mismatch(message, replace(right, type=right_type), left.type)
    for side, other in ((left, right), (right, left)):
        if other.form != "const":
            continue
        if side.type.kind == "share" and other.type.kind == "number" and other.data > 1:
            message = f"this is compared with a share from 0 to 1, which is never {other.data}"
            raise Mistake("unit-mismatch", message, other.span, f"did you mean `{other.data}%`?")
        if side.type.kind == "word" and other.type == STRING:
            coerce(other, side.type, f"`{side.span.text}`")


def _expected(side: Term, answer: Term) -> Term:
    """Data that no answer could equal is the spec's mistake, not the candidate's."""
    if side.trial_reads or not answer.trial_reads or side.form == "const":
        return side
    if answer.type == STRING and side.type.kind != "null":
        return coerce(side, TEXT, "this comparison")
    if side.type == ANY and answer.type.kind not in ("any", "null"):
        return coerce(side, NUMBER if answer.type.kind in NUMERIC else Type(answer.type.kind), "this comparison")
    return side


def _membership(item: Term, whole: Term) -> tuple[Term, Term]:
    if whole.type.kind == "list":
        _must_compare(item, replace(whole, form="list"), types.item_of(whole.type))
        return item, whole
    if whole.type.kind in ("string", "map"):
        in_answer = whole.type.kind == "string" and whole.trial_reads
        return coerce(item, _NOT_BLANK if in_answer else STRING, f"`in` {whole.type.described}"), whole
    return item, coerce(whole, types.either(types.LIST, STRING, types.MAP), "`in`")


def calculate(operator: str, left: Term, right: Term, span: Span) -> Term:
    left, right = (score_of(side) if side.type.kind == "grade" else side for side in (left, right))
    one, other = left.type, right.type
    if operator == "+" and {one.kind, other.kind} & {"string", "list", "map"}:
        known = one if one != ANY else other
        if {one.kind, other.kind} - {known.kind, "any"}:
            raise mismatch(f"{other.described} cannot be added to {one.described}", right, one)
        result = types.common([one, other]) if ANY not in (one, other) else Type(known.kind, known.item and ANY)
        return term("operator", operator, (left, right), result, span)
    if operator == "+" and one == other == ANY:
        return term("operator", operator, (left, right), ANY, span)
    for side in (left, right):
        if side.type.kind not in (*NUMERIC, "any"):
            raise mismatch(f"`{operator}` takes numbers, not {side.type.described}", side, NUMBER)
    left, right = (coerce(side, NUMBER, f"`{operator}`") if side.type == ANY else side for side in (left, right))
    unit = _unit(operator, left.type, right.type)
    if unit is None:
        raise mismatch(f"`{operator}` cannot combine {one.described} with {other.described}", right, left.type)
    return term("operator", operator, (left, right), unit, span)


def _unit(operator: str, left: Type, right: Type) -> Type | None:
    plain = left.kind in UNITLESS and right.kind in UNITLESS
    if plain:
        return NUMBER if operator != "/" and left.kind == right.kind == "number" else RATIO
    if operator in "+-":
        return (left if left.kind in UNITS else right) if types.comparable(left, right) else None
    if operator == "/" and types.comparable(left, right):
        return RATIO
    if operator == "*" and (left.kind in UNITLESS or left.kind == "percent"):
        left, right = right, left
    if "percent" in (left.kind, right.kind) and {left.kind, right.kind} <= UNITLESS | {"percent"}:
        return RATIO
    return left if right.kind in UNITLESS or right.kind == "percent" else None


def member(target: Term, key: str, key_span: Span, span: Span) -> Term:
    """`target.key`"""
    if target.type.kind == "grade":
        if key not in ("score", "passed"):
            raise Mistake("unknown-key", f"a grader has no `{key}`", key_span, suggest(key, ("score", "passed")))
        return score_of(target) if key == "score" else verdict_of(target)
    if target.type.kind not in ("map", "any"):
        hint = "read JSON with `json(text)` first" if target.type == STRING else "only a map has keys"
        hint = "write `len(...)`" if key in ("length", "size") else hint
        raise Mistake("type-mismatch", f"{target.type.described} has no key `{key}`", key_span, hint)
    key = key_in(target, key)
    result = term("operator", "index", (target, constant(key, STRING, key_span)), key_type(target, key, key_span), span)
    return narrowed(result, target, key)


def key_in(target: Term, key: str) -> str:
    """A file's columns may be in another letter case."""
    return key if target.trial_reads else as_spelled(key, target.type.fields or ())


def key_type(target: Term, key: str, span: Span) -> Type:
    fields = target.type.fields
    if fields is None:
        return target.type.item or ANY
    if key not in fields:
        noun = "column" if target.path == COLUMN else "key"
        raise Mistake(f"unknown-{noun}", f"there is no {noun} `{key}`", span, suggest(key, fields, f"{noun}s"))
    return fields[key]


def narrowed(result: Term, target: Term, key: str) -> Term:
    """Note that `result` reads just one key of the row, since a case's id depends on which it reads."""
    if target.path is not None and ROW in target.reads:
        result.path = f"{target.path}\0{key}"
        result.reads = result.reads - {target.path} | {result.path}
    return result


def index(target: Term, key: Term, span: Span) -> Term:
    if key.form == "const" and isinstance(key.data, str):
        return member(target, key.data, key.span, span)
    kind = target.type.kind
    if kind not in ("list", "map", "string", "any"):
        raise mismatch(f"`[...]` cannot read from {target.type.described}", target, types.LIST)
    if kind != "any":
        key = coerce(key, STRING if kind == "map" else NUMBER, f"`[...]` on {target.type.described}")
    return term("operator", "index", (target, key), STRING if kind == "string" else types.item_of(target.type), span)
