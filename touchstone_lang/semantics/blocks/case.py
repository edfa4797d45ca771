"""`suite` and `case`: their settings and lines are checked here, and `expansion` then makes the cases."""

import sys
from dataclasses import dataclass, field, replace
from typing import Any

from touchstone_lang.grading.faults import Unfinished
from touchstone_lang.grading.values import Value, as_text
from touchstone_lang.semantics import conversations, types
from touchstone_lang.semantics.bindings import check_names, declare_let, settled
from touchstone_lang.semantics.blocks.turn import joined, lower_turn
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import TEXT
from touchstone_lang.semantics.coercion import before_the_trial
from touchstone_lang.semantics.expressions import loop_items, lower_as
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.lines import THRESHOLD, condition_of, lower_lines, store_grading
from touchstone_lang.semantics.messages import PROMPT, checked_messages, content_of
from touchstone_lang.semantics.scope import Module, Scope, Symbol, declare
from touchstone_lang.semantics.session import Abandoned, Session
from touchstone_lang.semantics.terms import COLUMN, ROW, TODO, Term, broken, term
from touchstone_lang.semantics.types import ANY, BOOL, LIST, MAP, NUMBER, STRING, UNDECIDED
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

MAIN = "main"
MAX_CASES = 1_000_000
_LABEL = types.either(TEXT, NUMBER)

KEYS = {
    "prompt": Key(
        PROMPT, "What the candidate is asked: text, or a list of text and `image(...)`.", convert=content_of, given=True
    ),
    "messages": Key(
        types.list_of(MAP),
        'A conversation in place of `prompt`: `[{ role: "user", content: "..." }]`.',
        convert=checked_messages,
        given=True,
    ),
    "system": Key(STRING, "The system prompt. A blank one is left out.", given=True),
    "solution": Key(ANY, "The reference answer, or with tools a list of replies and calls. No candidate sees it."),
    "threshold": THRESHOLD,
    "id": Key(_LABEL, "What a generated case adds to its id. By default the row's `id`, else a hash.", convert=as_text),
    "tags": Key(types.list_of(TEXT), "Labels for `--only` and for gates.", convert=tuple),
    "group": Key(_LABEL, "Cases in one group count as one in intervals, and are held out together.", convert=as_text),
    **conversations.KEYS,
}
_TURNS = Key(LIST, "What each `turn` says.", convert=lambda prompts: [*map(content_of, prompts)], given=True)


Guard = tuple[Term | None, tuple[str, ...]]  # a line's `when`, and the judges that the line asks


@dataclass(slots=True)
class Declared:
    """One `case` block, checked: a term for each setting, in which only the row is unknown."""

    suite: str
    name: str
    span: Span
    session: Session
    keys: dict[str, Key]
    settings: dict[str, Term]
    grading: str
    values: Term
    graded_reads: frozenset[str]
    conversing: conversations.Conversations
    rows: list[Value] | None = None
    condition: Term | None = None
    guards: tuple[Guard, ...] = ()  # one for each line, if any has a `when`

    @property
    def id(self) -> str:
        return f"{self.suite}/{self.name}"


@dataclass
class Suite:
    name: str
    cases: list[Declared] = field(default_factory=list)


def main_suite(module: Module) -> Suite:
    """The cases that stand outside any suite."""
    return _suite(MAIN, None, [symbol.node for symbol in module.blocks.get("case", {}).values()], module.scope)


def _lower_suite(symbol: Symbol) -> Suite:
    body = read_body(symbol.node, symbol.scope)
    if not body.children and not body.damaged:
        raise Mistake("no-cases", "this suite has no cases", symbol.span, "add a `case` block")
    return _suite(symbol.qualified, body, body.children, symbol.scope)


def _suite(name: str, body: Body | None, blocks: list[tree.Block], scope: Scope) -> Suite:
    suite = Suite(name)
    names: dict[str, Symbol] = {}
    session, smallest = scope.session, sys.maxsize
    for done, block in enumerate(blocks, 1):
        if session.skips(scope.source, block):
            continue
        assert isinstance(block.name, tree.Name)
        declare(names, Symbol(block.name.text, "case", scope.span(block.name), scope))
        with session.recovering():
            before = session.written_out
            suite.cases.append(case := _case(name, block.name.text, body, read_body(block, scope), scope))
            smallest = min(smallest, session.written_out - before)
            session.expect_blocks(len(blocks) - done, smallest, case.span)
    return suite


def _case(suite: str, name: str, shared: Body | None, own: Body, outer: Scope) -> Declared:
    session, parts_before = outer.session, outer.session.parts
    body = _merged(shared, own)
    scope = body.enter(outer)
    if shared is not None:
        if session.options.index:
            session.scopes.append((outer.span(shared.block), scope))
        replaced = set(scope.names)
        for binding in shared.lets:
            if binding.name.text not in replaced:
                declare_let(binding, scope)
    rows, condition = _loop(own.block.loop, own.title, scope) if own.block.loop else (None, None)
    settings = {key: body.term(key, scope) for key in body.settings}
    threshold = settings.pop("threshold", None)
    scored = lower_lines(body.lines, threshold, scope, own.title)
    if own.children:
        scored = joined(_turns(body, settings, threshold, scope), scored)
    check_names(scope)
    with session.recovering():
        _check(body, scored, scope)
    written_out = scored.size + sum([each.size for each in settings.values()])
    session.count_block(max(written_out, session.parts - parts_before), own.title)
    if session.is_stopped or (own.block.loop and rows is None):
        raise Abandoned
    grading, values = store_grading(scored, session)
    session.places[f"{suite}/{name}"] = own.title
    keys = body.keys | {conversations.TURNS: _TURNS} if own.children else body.keys
    conversing = conversations.Conversations(settings, scored, scope.module.world)
    declared = Declared(
        suite, name, own.title, session, keys, settings, grading, values, scored.reads, conversing, rows, condition
    )
    if not own.children and any(isinstance(line, tree.Line) and line.condition for line in body.lines):
        lines = zip(body.lines, scored.children[1::3], strict=True)
        return replace(declared, guards=tuple((condition_of(line, scope), test.needs("judge")) for line, test in lines))
    return declared


def _turns(body: Body, settings: dict[str, Term], threshold: Term | None, scope: Scope) -> list[Term]:
    """Adds the turns' prompts to `settings`, and returns their lines. A case with no prompt opens with its first."""
    is_opened = bool(settings.keys() & {"prompt", "messages"})
    turns = [read_body(block, scope) for block in body.children]
    lowered = [lower_turn(turn, index, threshold, scope) for index, turn in enumerate(turns, is_opened)]
    prompts = [prompt for prompt, _ in lowered]
    if not is_opened:
        settings["prompt"] = prompts.pop(0)
    if prompts:
        settings[conversations.TURNS] = term("list", None, tuple(prompts), LIST, prompts[0].span)
    body.damaged |= any(turn.damaged for turn in turns)
    return [lines if prompts else _whole(lines) for _, lines in lowered]


def _whole(lines: Term) -> Term:
    """The only turn of a case is all of its trial."""
    return replace(lines, children=tuple(each.children[0] if each.form == "turn" else each for each in lines.children))


def _merged(shared: Body | None, own: Body) -> Body:
    """A case's setting replaces its suite's, and their grading lines add up."""
    if shared is None:
        return own
    inherited = dict(shared.settings)
    if own.settings.keys() & {"prompt", "messages"}:
        inherited.pop("prompt", None)
        inherited.pop("messages", None)
    if own.block.loop is None:
        inherited.pop("id", None)
    damaged = own.damaged or shared.damaged
    return replace(own, settings=inherited | own.settings, lines=shared.lines + own.lines, damaged=damaged)


def _loop(loop: tree.Loop, title: Span, scope: Scope) -> tuple[list[Value] | None, Term | None]:
    span, rows = scope.span(loop.variable), None
    symbol = scope.bind(loop.variable, "variable", broken(span))
    with scope.session.recovering():
        items = before_the_trial(loop_items(loop, scope), "`for`")
        try:
            rows = scope.session.evaluate(items)
        except Unfinished:
            raise Mistake(
                "bad-value", "the rows of a case cannot be left unfinished", items.span, "give a list or `load(...)`"
            ) from None
        check_count(len(rows), title, scope.session)
        if scope.session.is_stopped:
            raise Abandoned
        items = settled(replace(items, form="const", data=rows, children=(), reads=frozenset()), scope)
        symbol.resolved = term("name", ROW, (), types.item_of(items.type), span, ROW, COLUMN)
        symbol.resolved.path = COLUMN
    condition = lower_as(loop.condition, scope, BOOL, "`if`") if loop.condition else None
    return rows, condition and before_the_trial(condition, "`if`")


def check_count(cases: int, span: Span, session: Session) -> None:
    if cases > MAX_CASES:
        message = f"with its variations this spec makes more than {MAX_CASES:,} cases"
        session.error("limit", message, span, "use a part of the rows, or vary less")


def _check(body: Body, scored: Term, scope: Scope) -> None:
    session, given = scope.session, body.settings.keys() & {"prompt", "messages"}
    if len(given) == 2:
        session.error(
            "conflicting-keys", "a case has a `prompt` or `messages`, not both", body.span("messages"), "remove one"
        )
    if "id" in body.settings and body.block.loop is None:
        session.error(
            "misplaced", "only a case with `for` has an `id`", body.span("id"), "remove it: the name is the id"
        )
    if body.damaged:
        return
    if not given and not body.children:
        session.error(
            "missing-key", "this case has no `prompt`", body.title, 'add `prompt = "..."` here or in its suite'
        )
    if scored.is_broken:
        return
    if "changes" in scored.reads and "state" not in body.settings:
        hint = 'add `state = { ... }` or `state = load("file.json")`'
        raise Mistake("missing-key", "this case grades a state, and has none", body.title, hint)
    if not scored.trial_reads and TODO not in scored.reads:
        message = "no line of this case reads the answer" if scored.data else "this case has nothing to grade"
        raise Mistake("nothing-to-grade", message, body.title, "add a `require` or `score` line that reads `output`")
    for test in scored.children[1::3]:
        if not test.trial_reads and TODO not in test.reads:
            hint = "a grading line usually reads `output`, without quotes"
            session.warn("constant-line", "this line is the same for every answer", test.span, hint)
    if UNDECIDED in scored.type.words:
        message = "a `score` line here can be fractional, so the case needs a `threshold`"
        raise Mistake("missing-threshold", message, body.title, "add the score that passes, such as `threshold = 80%`")


_LINES = ("let", "require", "score")
_COMMON: dict[str, Any] = {"keys": KEYS, "statements": _LINES, "referable": False}
_CASE = "One thing to ask and how to grade it, or one for each row with `for`."
register(Kind("case", _CASE, children=("turn",), loop=True, verify=conversations.verify, **_COMMON))
register(
    Kind(
        "suite",
        "Cases that belong together. Its settings and lines apply to each, and see that case's `let` names.",
        children=("case",),
        lower=_lower_suite,
        **_COMMON,
    )
)
