"""Fitting a term to the type that its place wants."""

from touchstone_lang.semantics import types
from touchstone_lang.semantics.terms import Term, constant, term
from touchstone_lang.semantics.types import ANY, BOOL, NUMERIC, SHARE, STRING, UNDECIDED, UNITLESS, UNITS, Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Mistake

_SETTLED_BY_TYPE = ("bool", "string", "number")


def coerce(found: Term, wanted: Type, place: str) -> Term:
    """`found` as a `wanted`, with a check on its value where its type alone cannot tell."""
    if (found.type.kind in _SETTLED_BY_TYPE and (wanted is found.type or wanted is ANY)) or found.is_broken:
        return found
    if found.form == "const" and found.type is STRING and found.data.strip() and _takes_text(wanted):
        return found  # as most prompts are: it needs no check to be built and run
    if found.type.kind == "grade":
        found = verdict_of(found) if types.fits(BOOL, wanted) else score_of(found)
    if not types.fits(found.type, wanted):
        raise mismatch(f"{place} takes {wanted.described}, not {found.type.described}", found, wanted)
    if wanted.fields is not None and found.type.fields is not None:
        for key in found.type.fields.keys() - wanted.fields.keys():
            message = f"{place} has no key `{key}`"
            raise Mistake("unknown-key", message, found.span, suggest(key, wanted.fields, "keys"))
    if not types.needs_check(found.type, wanted):
        return found
    if found.form == "const" and isinstance(found.data, str) and (words := words_of(wanted)):
        if found.data not in words and not any(option.kind == "string" for option in wanted.options):
            message = f"{place} cannot be `{found.data}`"
            raise Mistake("unknown-word", message, found.span, suggest(found.data, words, "choices"))
        return found
    known = wanted if found.type.kind == "any" and wanted.kind != "either" and not types.is_open(wanted) else found.type
    checked = term("ensure", types.shape_of(wanted), (found,), known, found.span)
    if source := _user_function(found):
        checked = term("trusted", source, (found, checked), known, found.span)
    checked.path = found.path
    return checked


def _takes_text(wanted: Type) -> bool:
    return (wanted.options[0] if wanted.options else wanted).refinement == "Text"


def words_of(wanted: Type | None) -> tuple[str, ...]:
    if wanted is None or wanted.kind not in ("word", "either"):
        return ()
    return tuple(word for option in (wanted, *wanted.options) if option.kind == "word" for word in option.words)


def _user_function(found: Term) -> str | None:
    while found.form == "once":
        found = found.children[0]
    return str(found.children[0].data) if found.form == "call" and found.data[0] == "python" else None


def verdict_of(grade: Term) -> Term:
    if UNDECIDED in grade.type.words:
        hint = "give the grader a `threshold`, use it in a `score` line, or compare its `.score`"
        raise Mistake("missing-threshold", "this grader has a score but no verdict", grade.span, hint)
    return term("operator", "index", (grade, constant("passed", STRING, grade.span)), BOOL, grade.span)


def strictly(condition: Term) -> Term:
    """A condition whose falsehood may pass a line. As under `not`, a grader that could not read the answer fails it."""
    if not _holds_a_grader(condition):
        return condition
    negated = term("not", None, (condition,), BOOL, condition.span)
    return term("not", None, (negated,), BOOL, condition.span)


def _holds_a_grader(found: Term) -> bool:
    return found.form == "scored" or any(map(_holds_a_grader, found.children))


def score_of(grade: Term) -> Term:
    return term("operator", "index", (grade, constant("score", STRING, grade.span)), SHARE, grade.span)


def mismatch(message: str, found: Term, wanted: Type) -> Mistake:
    kind = found.type.kind
    written = found.span.text if len(found.span.text) < 40 and "\n" not in found.span.text else "..."
    wanted = next((option for option in wanted.options if option.kind != "null"), wanted)
    if kind in NUMERIC and wanted.kind in NUMERIC:
        if wanted.kind not in UNITS:
            hint = "write a plain number here"
        elif kind in UNITS or found.form == "const":
            hint = f"write it like `{UNITS[wanted.kind]}`"
        else:
            one = {"percent": "1%", "duration": "1s", "size": "1KB", "money": "$1"}[wanted.kind]
            hint = f"give it a unit, as in `{written} * {one}`"
        return Mistake("unit-mismatch", message, found.span, hint)
    if kind == "secret" or "secret" in str(found.type):
        hint = (
            "give it only to `api_key`, `headers` or `env`; for a setting that is no secret, use a `param` and `--set`"
        )
        return Mistake(
            "secret-misuse", "a secret cannot be used here, where it could be sent or shown", found.span, hint
        )
    is_quoted = kind == "string" and found.form == "const" and found.span.text.startswith('"')
    if kind == "string" and wanted.kind in NUMERIC and found.trial_reads:
        hint = f"read a number from it with `last_number({written})` or `number({written})`"
    elif is_quoted and (wanted.kind in NUMERIC or (wanted.kind == "bool" and found.data.lower() in ("true", "false"))):
        hint = f"write {wanted.described} with no quotes"
    elif is_quoted and wanted.kind == "bool":
        hint = (
            'write a comparison, such as `output == "..."`; to have a model decide, declare a `judge` with a `rubric`'
        )
    elif found.type.item == STRING and wanted.item and not types.is_data(wanted.item):
        hint = "write the names with no quotes"
    elif kind == "string" and wanted.kind in NUMERIC:
        hint = f"convert it with `number({written})`; a CSV cell is always a string"
    elif wanted.kind == "string" and types.is_data(found.type):
        hint = f"convert it with `string({written})`"
    elif wanted.kind == "bool":
        test = "> 0" if kind in UNITLESS else '!= ""' if kind == "string" else "!= []" if kind == "list" else "== ..."
        hint = f"write a comparison, such as `{written} {test}`"
    elif wanted.kind == "list" and types.fits(found.type, types.item_of(wanted)):
        hint = f"write `[{written}]`"
    elif wanted.kind == "folder" and kind == "string":
        hint = f"write `dir({written})`"
    elif wanted.kind == "secret":
        hint = 'write `env("NAME")` and set that environment variable'
    else:
        hint = f"write {wanted.described} here"
    return Mistake("type-mismatch", message, found.span, hint)


def before_the_trial(found: Term, place: str) -> Term:
    if reads := found.trial_reads:
        message = f"{place} cannot read `{reads[0]}`, which exists only once there is an answer"
        raise Mistake("grading-only", message, found.span, "use it in a `require` or `score` line")
    return found
