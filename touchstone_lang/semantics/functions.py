"""Files, secrets and unfinished work"""

from __future__ import annotations

import re
from dataclasses import replace

from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value
from touchstone_lang.plan.base import Secret
from touchstone_lang.scrub import declare_secret
from touchstone_lang.semantics import lookalikes, operations, types
from touchstone_lang.semantics.arguments import Argument
from touchstone_lang.semantics.calls import Place, refines
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.signatures import compile_time
from touchstone_lang.semantics.templates import lower_template
from touchstone_lang.semantics.terms import COLUMN, TODO, Term, term
from touchstone_lang.spelling import closest
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

UNKNOWN_COLUMNS = f"{COLUMN}?"  # read by a template that each row chooses for itself


@compile_time
def load(place: Place, path: str, trim: bool = True) -> Value:
    """The rows of a .csv, .tsv or .jsonl file, or the value in a .json file. Any of them may be gzipped.

    With `trim: false`, a cell keeps the spaces around it even where it is not in quotes.
    """
    return place.scope.session.load(place.scope.path(path), place.span, trim=trim)


@compile_time
def file(place: Place, path: str) -> str:
    """A file's text, as it is."""
    session = place.scope.session
    text = session.open(place.scope.path(path), place.span, session.files.text)
    lookalikes.check_unrendered(text, place.span, place.scope, "write `template` in place of `file`")
    return text


@compile_time
def template(place: Place, path: str) -> Value:
    """A file rendered as a template, with the names in scope."""
    source = place.scope.session.open(place.scope.path(path), place.span, place.scope.session.files.source)
    span, scope = Span(source, 0, len(source.text)), Scope(place.scope.module, place.scope, source)
    lookalikes.check_text(span, scope)
    return lower_template(source.text, span, scope)


@refines("template")
def _render(call: Term, arguments: list[Argument], place: Place) -> Term:
    """The file is lowered where it is named, so its names are checked like any others."""
    session = place.scope.session
    if call.is_constant:
        rendered: Term = session.evaluate(call)
        return rendered
    prepared = {}

    def render(frame: Frame, path: str) -> Value:
        from touchstone_lang.semantics.coercion import before_the_trial

        if path not in prepared:
            prepared[path] = session.prepare(before_the_trial(template(place, path), "a template chosen by a row"))
        return prepared[path](frame)

    return term("native", render, call.children, types.STRING, call.span, UNKNOWN_COLUMNS)


@compile_time
def env(place: Place, name: str) -> Secret:
    """The secret in an environment variable, for a credential. Only its name is ever written or shown."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        hint = 'give the variable\'s name, as in `env("OPENAI_API_KEY")`, not its value'
        raise Mistake("literal-secret", "this is not the name of an environment variable", place.span, hint)
    declare_secret(name)
    return Secret(env=name)


@compile_time
def todo(place: Place, reason: str) -> Value:
    """Stands for any value or line. `check` warns of it, and a trial that reaches it is an error."""
    hint = "replace the `todo(...)`; until then, a trial that reaches it is an error"
    place.scope.session.warn("todo", f"unfinished: {reason}", place.span, hint)
    return term("todo", reason, (), types.ANY, place.span, TODO)


@refines("todo")
def _unfinished(call: Term, arguments: list[Argument], place: Place) -> Term:
    reason = arguments[0].term
    stand_in: Term = todo(place, place.scope.session.evaluate(reason) if reason.is_constant else reason.span.text)
    return stand_in


@refines("contains", "contains_word", "starts_with", "ends_with", "matches", "extract", "extract_all")
def _search(call: Term, arguments: list[Argument], place: Place) -> Term:
    lookalikes.check_search(call.data[0], arguments, place.span, place.scope)
    return call


@refines("get")
def _optional_key(call: Term, arguments: list[Argument], place: Place) -> Term:
    """`get` allows a missing column, but one that no row has and that looks like another is probably misspelt."""
    given = {position: each.term for position, each in enumerate(arguments) if each.keyword is None}
    target, key = given.get(0), given.get(1)
    if target is None or key is None or key.form != "const" or not isinstance(key.data, str):
        return call
    fields = target.type.fields
    if (spelled := operations.key_in(target, key.data)) != key.data:
        key = replace(key, data=spelled)
        call = replace(call, children=(call.children[0], key, *call.children[2:]))
    if fields is not None and key.data not in fields and (near := closest(key.data, fields)):
        message = f"no row has `{key.data}`, so this is always the default"
        place.scope.session.warn("unknown-column", message, key.span, f"did you mean `{near}`?")
    if fields is not None and key.data in fields and len(arguments) == 3:
        call = replace(call, type=types.common([fields[key.data], arguments[2].term.type]))
    result = operations.narrowed(call, target, key.data)
    result.path = None
    return result
