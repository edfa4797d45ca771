"""Lowers `require` and `score` lines to the term that scores them, and that term to the plan's form."""

from collections.abc import Sequence

from touchstone_lang.plan.base import digest
from touchstone_lang.plan.case import Grading
from touchstone_lang.semantics import types
from touchstone_lang.semantics.bounds import POSITIVE
from touchstone_lang.semantics.coercion import before_the_trial, coerce, mismatch, score_of
from touchstone_lang.semantics.expressions import lower, lower_as
from touchstone_lang.semantics.hoisting import hoist
from touchstone_lang.semantics.kinds import Key
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Abandoned, Session, too_deep
from touchstone_lang.semantics.terms import BROKEN, PARAMETER, Term, broken, constant, term
from touchstone_lang.semantics.types import BOOL, FRACTIONAL, NUMBER, SHARE, STRING, UNDECIDED, Type
from touchstone_lang.semantics.work_limits import TooLarge, within_bounds
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.source import Span

_DEEPEST_TREE = 190  # a stored plan is read by a parser that stops at 200
_SMALL = 25  # so few parts cannot reach that, even around the deepest value

THRESHOLD = Key(
    SHARE, "The score needed to pass. 100% by default; it must be set when a `score` line can be fractional."
)


def lower_lines(lines: Sequence[tree.Line | tree.BareCall], threshold: Term | None, scope: Scope, span: Span) -> Term:
    """A term of type "grade". Its children are the threshold, then a test, a weight and a label for each line."""
    kinds: list[str] = []
    parts = [threshold or constant(1, SHARE, span)]
    fractional = False
    for written in lines:
        line = written
        if isinstance(line, tree.BareCall):
            line = tree.Line(line.start, line.end, "require", line.call, None, None)
        try:
            test, is_fractional = _test(line, scope)
            weight = _weight(line, scope)
            if (applies := condition_of(line, scope)) is not None:
                test = term("if", None, (applies, test, constant(True, BOOL, span)), test.type, test.span)
                weight = term("if", None, (applies, weight, constant(0, NUMBER, span)), NUMBER, weight.span)
            parts += [test, weight, _label(line, scope)]
            fractional |= is_fractional
        except Mistake as mistake:
            scope.session.report(mistake.diagnostic)
            parts += [broken(span)] * 3
        kinds.append("score" if line.keyword == "score" else "require")
    words = [FRACTIONAL] if fractional or kinds.count("score") > 1 else []
    words += [UNDECIDED] if fractional and threshold is None else []
    return term("scored", kinds, tuple(parts), Type("grade", words=tuple(words)), span)


def condition_of(line: tree.Line | tree.BareCall, scope: Scope) -> Term | None:
    if isinstance(line, tree.BareCall) or line.condition is None:
        return None
    return before_the_trial(lower_as(line.condition, scope, BOOL, "`when`"), "`when`")


def _test(line: tree.Line, scope: Scope) -> tuple[Term, bool]:
    if line.keyword != "score":
        return lower_as(line.test, scope, BOOL, f"`{line.keyword}`"), False
    found = lower(line.test, scope)
    if found.is_broken or found.type == BOOL or found.form == "todo":
        return found, False
    if found.type.kind == "grade":
        return score_of(found), FRACTIONAL in found.type.words
    if found.type == types.WHOLE or not types.fits(found.type, SHARE):
        message = f"`score` takes a bool, a share from 0 to 1, a grader or a judge, not {found.type.described}"
        raise mismatch(message, found, BOOL)
    if not found.trial_reads:
        return coerce(found, types.either(SHARE, BOOL), "`score`"), True
    return coerce(found, types.either(BOOL, Type("ratio")), "`score`"), True


def _weight(line: tree.Line, scope: Scope) -> Term:
    if line.weight is None:
        return constant(1, NUMBER, scope.span(line))
    if line.keyword != "score":
        message = f"a `{line.keyword}` line earns no credit, so it has no weight"
        raise Mistake("misplaced", message, scope.span(line.weight), "remove the weight, or write `score`")
    return before_the_trial(lower_as(line.weight, scope, POSITIVE, "`weight`"), "a weight")


def _label(line: tree.Line, scope: Scope) -> Term:
    if line.label is None:
        return constant(inline(line.test), STRING, scope.span(line))
    return before_the_trial(lower(line.label, scope), "a label").labelled(None, scope.span(line.label))


def store_grading(scored: Term, session: Session) -> tuple[str, Term]:
    """Enter a grading in the plan. Returns its key, and the term for the values of each case that uses it."""
    if scored.reads & {BROKEN, PARAMETER}:
        raise Abandoned
    try:
        tree_, values = hoist(scored, session.evaluate)
        if scored.size > _SMALL:
            within_bounds(tree_, _DEEPEST_TREE)
    except (TooLarge, RecursionError):
        raise too_deep(scored.span) from None
    python = {file.path: file for path in scored.needs("python") for file in session.python[path]}
    files = tuple(python.values())
    key = digest([tree_, files])
    if key not in session.gradings:
        reads, packages, judges = scored.trial_reads, scored.needs("package"), scored.needs("judge")
        session.gradings[key] = Grading(tree=tree_, reads=reads, packages=packages, python=files, judges=judges)
    return key, values
