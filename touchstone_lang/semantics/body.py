"""Reads a block's body against its entry in the table of kinds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from touchstone_lang.grading.faults import Lack, Unfinished
from touchstone_lang.plan.model import Model
from touchstone_lang.semantics.bindings import declare_let
from touchstone_lang.semantics.coercion import before_the_trial
from touchstone_lang.semantics.expressions import lower_as
from touchstone_lang.semantics.kinds import KINDS, Key, Kind, keys_of
from touchstone_lang.semantics.lookalikes import check_prompt
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.terms import Term, broken
from touchstone_lang.semantics.types import Type
from touchstone_lang.spelling import closest, suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.recovery import SKIPPED_BLOCK
from touchstone_lang.syntax.source import Span

MAX_STATEMENTS = 10_000  # in a block, apart from a suite's cases
_OTHER_TOOLS = {"provider": "model", "task": "suite", "scorer": "grader", "sample": "case"}
_TITLE_NODES = {"name": tree.Name, "string": tree.String, "none": type(None)}
_TITLES = {
    "name": ("needs a name, without quotes", " NAME"),
    "string": ("needs a title, in quotes", ' "what it shows"'),
    "none": ("has no name", ""),
}


@dataclass
class Body:
    block: tree.Block
    kind: Kind
    keys: dict[str, Key]
    title: Span
    settings: dict[str, tree.Setting] = field(default_factory=dict)
    lets: list[tree.Binding] = field(default_factory=list)
    lines: list[tree.Line | tree.BareCall] = field(default_factory=list)
    varies: list[tree.Vary] = field(default_factory=list)
    rules: list[tree.Rule] = field(default_factory=list)
    children: list[tree.Block] = field(default_factory=list)
    damaged: bool = False  # it has a mistake that may explain whatever it seems to lack
    todo: str | None = None  # the reason, once `values` has met a `todo(...)`

    def enter(self, scope: Scope) -> Scope:
        """A scope with this body's `let` names."""
        inner = scope.child(self.block)
        for binding in self.lets:
            declare_let(binding, inner)
        return inner

    def term(self, key: str, scope: Scope) -> Term:
        """A setting, checked against its type. It may read a case's row, but not the trial."""
        found = lower_as(self.settings[key].value, scope, self.keys[key].type, f"`{key}`")
        with scope.session.recovering():
            if key in ("prompt", "system", "rubric"):
                check_prompt(found, scope)
            return before_the_trial(found, f"`{key}`")
        return broken(found.span)

    def span(self, key: str) -> Span:
        value = self.settings[key].value
        return Span(self.title.source, value.start, value.end)

    def values(self, scope: Scope, *, skip: tuple[str, ...] = (), unfinished: bool = False) -> dict[str, Any]:
        """Every setting's value, converted for the plan. A `todo` is a mistake unless `unfinished` allows it."""
        values: dict[str, Any] = {}
        whole = not self.damaged
        for key in self.settings:
            if key in skip:
                continue
            done = False
            with scope.session.recovering():
                try:
                    values[key] = self._value(key, scope)
                except Unfinished as error:
                    if not unfinished:
                        message = f"`{key}` of {self.kind.described} cannot be left unfinished"
                        raise Mistake("bad-value", message, self.span(key), "give it a value") from None
                    self.todo = str(error)
                done = True
            whole &= done
        if not whole:
            raise Abandoned
        return values

    def _value(self, key: str, scope: Scope) -> Any:
        value, entry = scope.session.evaluate(self.term(key, scope)), self.keys[key]
        if entry.assists:
            named = value if isinstance(value, list) else [value]
            scope.session.assistants.update(model.name for model in named if isinstance(model, Model))
        try:
            return entry.convert(value) if entry.convert else value
        except Lack as lack:
            raise Mistake("bad-value", f"`{key}`: {lack}", self.span(key), entry.doc) from None


def read_body(block: tree.Block, scope: Scope) -> Body:
    kind = KINDS[block.kind.text]
    body = Body(block, kind, keys_of(kind), scope.span(block.name or block.kind))
    body.damaged = scope.module.is_damaged(block)
    if len(block.body) > MAX_STATEMENTS:
        _check_length(body, scope)
    for statement in block.body:
        if scope.session.skips(scope.source, statement):
            body.damaged = True
            continue
        try:
            _place(statement, body, scope)
        except Mistake as mistake:
            scope.session.report(mistake.diagnostic)
            body.damaged = True
    for key, entry in body.keys.items():
        if entry.required and key not in body.settings and not body.damaged:
            scope.session.error("missing-key", f"this {kind.name} has no `{key}`", body.title, entry.doc)
            body.damaged = True
    return body


def _check_length(body: Body, scope: Scope) -> None:
    free = (tree.Setting, tree.Block) if body.kind.name == "suite" else (tree.Setting,)
    if sum([type(statement) not in free for statement in body.block.body]) > MAX_STATEMENTS:
        message = f"this {body.kind.name} has more than {MAX_STATEMENTS:,} statements"
        scope.session.error("limit", message, body.title, "split it, or go through a list with `for`")


def _place(statement: tree.Statement, body: Body, scope: Scope) -> None:
    kind = body.kind
    match statement:
        case tree.Setting(key=key):
            if key.text not in body.keys:
                raise _unknown_key(key.text, scope.span(key), body)
            if earlier := body.settings.get(key.text):
                first = (scope.span(earlier.key), "first here")
                raise Mistake("duplicate-key", f"`{key.text}` is set twice", scope.span(key), "remove one", first)
            body.settings[key.text] = statement
        case tree.Block():
            if check_header(statement, scope, kind):
                body.children.append(statement)
            else:
                body.damaged = True
        case tree.BareCall(call=tree.Call(function=tree.Name(text="todo"))) if "require" in kind.statements:
            body.lines.append(statement)
        case tree.Line(condition=tree.Node() as condition) if "score" not in kind.statements:
            message = f"a line of this {kind.name} always applies, so it takes no `when`"
            scope.session.error("misplaced", message, scope.span(condition), "remove it")
            body.damaged = True
        case tree.Line() if statement.keyword in kind.statements:
            body.lines.append(statement)
        case tree.Binding(keyword="let") if "let" in kind.statements:
            body.lets.append(statement)
        case tree.Vary() if "vary" in kind.statements:
            body.varies.append(statement)
        case tree.Rule() if statement.keyword in kind.statements:
            body.rules.append(statement)
        case _:
            raise misplaced(statement, scope.span(statement), f"in {kind.described}")


def _unknown_key(name: str, span: Span, body: Body) -> Mistake:
    hint = suggest(name, body.keys, "keys")
    if not closest(name, body.keys):
        if owners := [kind.name for kind in KINDS.values() if name in kind.keys]:
            hint = f"`{name}` belongs in {Type(owners[0]).described}"
        elif name in ("expected", "answer", "target", "assert") and "require" in body.kind.statements:
            hint = 'say what must hold of the answer, as in `require output == "..."`'
        elif "let" in body.kind.statements:
            hint = f"to name a value write `let {name} = ...`; {hint}"
    return Mistake("unknown-key", f"{Type(body.kind.name).described} has no key `{name}`", span, hint)


def misplaced(statement: tree.Statement, span: Span, where: str) -> Mistake:
    if isinstance(statement, tree.BareCall):
        return Mistake("misplaced", "a call does nothing by itself", span, "put `require` or `score` before it")
    if isinstance(statement, tree.Setting):
        hint = f"put it in a block, or write `let {statement.key.text} = ...`"
        return Mistake("misplaced", f"a setting cannot stand {where}", span, hint)
    keyword = getattr(statement, "keyword", "import" if isinstance(statement, tree.Import) else "vary")
    owners = _any_of(name for name in KINDS if keyword in KINDS[name].statements)
    span = Span(span.source, span.start, span.start + len(keyword))
    hint = f"it belongs in {owners}" if owners else "it belongs at the top of a file"
    hint += "; to grade an answer, write `require`" if keyword == "expect" else ""
    return Mistake("misplaced", f"`{keyword}` cannot stand {where}", span, hint)


def _any_of(kinds: Iterable[str]) -> str:
    *others, last = [Type(name).described for name in sorted(kinds, key=lambda name: (name != "case", name))] or [""]
    return f"{', '.join(others)} or {last}" if others else last


def check_header(block: tree.Block, scope: Scope, parent: Kind | None) -> bool:
    """Whether this block can be read. If not, the reason has been reported."""
    name = block.kind.text
    if name == SKIPPED_BLOCK and scope.module.is_damaged(block):
        return False
    kind, code = KINDS.get(name), "bad-header"
    if kind is None:
        allowed = parent.children if parent else [kind.name for kind in KINDS.values() if kind.top_level]
        code, message, hint = (
            "unknown-block",
            f"there is no kind of block `{name}`",
            suggest(_OTHER_TOOLS.get(name, name), allowed, "kinds"),
        )
        hint = f"write `{name} = {{ ... }}`" if parent and name in keys_of(parent) else hint
    elif not (name in parent.children if parent else kind.top_level):
        owners = _any_of(each.name for each in KINDS.values() if name in each.children)
        code, message = (
            "misplaced",
            f"{kind.described} cannot stand {f'in {_any_of([parent.name])}' if parent else 'by itself'}",
        )
        hint = (
            "move it to the top of the file, or close the block above it" if kind.top_level else f"put it in {owners}"
        )
    elif not isinstance(block.name, _TITLE_NODES[kind.title]):
        needs, example = _TITLES[kind.title]
        message, hint = f"{kind.described} {needs}", f"write `{name}{example} {{`"
    elif block.parameters is not None and not kind.parameters:
        message, hint = f"{kind.described} has no parameters", "remove the parentheses"
    elif block.loop is not None and not kind.loop:
        message, hint = f"{kind.described} cannot be repeated with `for`", "put the `for` on a case"
    else:
        return True
    scope.session.error(code, message, scope.span(block.kind), hint)
    return False
