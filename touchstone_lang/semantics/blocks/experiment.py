"""`experiment`: which methods try to improve which harnesses, and on which cases."""

from collections.abc import Iterator
from pathlib import Path

from touchstone_lang.grading.faults import Lack
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.plan.experiment import CONTROL, Experiment, Method
from touchstone_lang.plan.holdout import held_out
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.plan.questions import questions
from touchstone_lang.semantics import types
from touchstone_lang.semantics.blocks.method import COMMAND, MODES, each_once, program
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import COUNT
from touchstone_lang.semantics.coercion import before_the_trial
from touchstone_lang.semantics.expressions import lower_as
from touchstone_lang.semantics.file_sets import holds
from touchstone_lang.semantics.files import display
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.selectors import select
from touchstone_lang.semantics.session import Session
from touchstone_lang.semantics.types import Type
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.source import Span

MAX_ROUNDS = 1000
_METHOD = Type("method")
_SUITES = types.list_of(Type("suite"))


def _conclude(symbol: Symbol, plan: Plan) -> Experiment | None:
    scope, session = symbol.scope, symbol.scope.session
    body = read_body(symbol.node, scope)
    values = body.values(scope, skip=("base", "methods"))
    methods, bases = _methods(body, scope, plan), _bases(body, scope, plan)
    if not bases or session.failed:
        return None
    practice, holdout = values.pop("practice", None), values.pop("holdout")
    for key, suites in (("practice", practice), ("holdout", holdout)):
        running = {case.suite for case in plan.cases_of(bases[0][0])}
        for name in (each.name for each in suites if each.name not in running) if isinstance(suites, list) else ():
            if len(scope.module.blocks.get("matrix", ())) > 1:
                return None
            hint = "add it to the matrix's `suites`"
            raise Mistake("empty-selection", f"suite `{name}` has no cases in this run", body.span(key), hint)
    wanted = None if practice is None else {suite.name for suite in practice}
    kept = {suite.name for suite in holdout} if isinstance(holdout, list) else holdout
    splits = [_split(base, wanted, kept, plan, body) for base, _ in bases]
    for (base, span), (seen, unseen) in zip(bases, splits, strict=True):
        _check_base(base, [*seen, *unseen], plan, span, session)
    seen_by_all = set.intersection(*({case.id for case in seen} for seen, _ in splits))
    return Experiment(
        name=symbol.name,
        bases=tuple(base.name for base, _ in bases),
        methods=methods,
        practice=tuple(case.id for case in splits[0][0] if case.id in seen_by_all),
        holdout=tuple(case.id for case in splits[0][1]),
        holdout_share=None if isinstance(kept, set) else kept,
        **{"control_rounds": min(values.get("rounds", 3), 3), **values},
    )


def _bases(body: Body, scope: Scope, plan: Plan) -> list[tuple[Candidate, Span]]:
    """Empty if one of them is not in this run."""
    written = body.settings["base"].value
    nodes = written.items if isinstance(written, tree.List) else [written]
    found = [(base, scope.span(node)) for node in nodes if (base := select(node, scope, plan))]
    if not nodes or len({base.name for base, _ in found}) < len(found):
        raise Mistake("bad-value", "`base` is empty, or names one twice", body.span("base"), "list each harness once")
    return found if len(found) == len(nodes) else []


def _methods(body: Body, scope: Scope, plan: Plan) -> dict[str, Method]:
    written, hint = body.settings["methods"].value, body.keys["methods"].doc
    entries: list[tuple[str | None, tree.Expression]] = []
    if isinstance(written, tree.Map):
        entries = [(key.value if isinstance(key, tree.String) else inline(key), node) for key, node in written.entries]
    elif isinstance(written, tree.List):
        entries = [(None, node) for node in written.items]
    if not entries:
        raise Mistake(
            "bad-value", "`methods` is a list or a map, written out and not empty", body.span("methods"), hint
        )
    methods: dict[str, Method] = {}
    for name, node in entries:
        span, wanted = scope.span(node), types.either(_METHOD, *COMMAND.options) if name else _METHOD
        value = scope.session.evaluate(before_the_trial(lower_as(node, scope, wanted, "a method"), "`methods`"))
        method = value if isinstance(value, Method) else Method(name=str(name), **program(value, None, span, scope))
        name = name or method.name
        if name in methods or name == CONTROL:
            message = f"`{name}` is listed twice" if name in methods else f"`{CONTROL}` is the no-op that always runs"
            raise Mistake("duplicate-name", message, span, "give this method another name")
        _check_exposure(method.folder, f"method `{name}`", plan, span, scope.session)
        methods[name] = method.model_copy(update={"name": name})
    return methods


def _split(
    base: Candidate, practice: set[str] | None, holdout: set[str] | float, plan: Plan, body: Body
) -> tuple[list[Case], list[Case]]:
    """The practice cases and the held-out ones. No question and no group is on both sides."""
    variation, span = plan.variations[base.variation], body.span("holdout")
    offered = [case for case in variation.cases if practice is None or case.suite in practice]
    if isinstance(holdout, set):
        for suite in holdout & (practice or set()):
            raise Mistake(
                "split-overlap", f"suite `{suite}` is both practised and held out", span, "keep it on one side"
            )
        unseen = [case for case in variation.cases if case.suite in holdout]
    else:
        unseen = [case for case in offered if held_out(case, holdout)]
    ids = {case.id for case in unseen}
    asked = {questions(plan, variation, case).whole: case.id for case in unseen}
    groups = {case.group: case.id for case in unseen if case.group is not None}
    seen = []
    for case in (case for case in offered if case.id not in ids):
        whole, parts = questions(plan, variation, case)
        same = next((asked[each] for each in (whole, *sorted(parts)) if each in asked), None)
        if not (twin := same or groups.get(case.group or "")):
            seen.append(case)
        elif isinstance(holdout, set):
            message = f"{case.id} {'asks the same as' if same else 'is in the group of'} {twin}, which is held out"
            raise Mistake("split-overlap", message, span, "remove one of them, or a method could learn it by heart")
    if not seen or not unseen:
        message = "no case is held out" if seen else "no case is left to practise on"
        raise Mistake("empty-selection", message, span, "add cases, or divide them differently")
    return seen, unseen


def _check_base(base: Candidate, cases: list[Case], plan: Plan, span: Span, session: Session) -> None:
    harness = base.harness
    if harness is None or not harness.is_process or harness.folder is None:
        hint = "name a harness with `python` or `command` whose files lie in this project"
        raise Mistake("unsupported", f"`{base.name}` has no files of its own that a method could change", span, hint)
    if harness.needs_model and base.model.id is None and session.assistants:
        model = min(session.assistants)
        hint = f"write `{model}(harness: {harness.name})`, or give the harness `needs_model = false`"
        raise Mistake("bad-selector", f"`{harness.name}` has no model, since `{model}` only assists", span, hint)
    _check_exposure(harness.folder, f"harness `{harness.name}`", plan, span, session)
    for reach, hint in _reaches(base, cases, plan):
        raise Mistake("exposed", f"code that a method writes would get {reach}", span, hint)


def _reaches(base: Candidate, cases: list[Case], plan: Plan) -> Iterator[tuple[str, str]]:
    """The ways in which a candidate could carry a held-out case or a key out of its trial."""
    assert base.harness is not None
    if base.harness.direct:
        yield "a network and the model's key", f"remove `direct = true` from `{base.harness.name}`"
    variables = dict(base.harness.env)
    for name in dict.fromkeys(case.environment for case in cases if case.environment):
        environment = plan.variations[base.variation].environments[name]
        variables |= environment.env
        if environment.task:
            yield "whatever network a Harbor task has", "write these cases with an `environment` block"
        if environment.network or (environment.needs_container and environment.network is None):
            yield "a network", f"set `network = false` in environment `{environment.name}`"
    for name in (name for name, value in variables.items() if isinstance(value, Secret)):
        yield f"the secret in `{name}`", "remove it; a harness reaches its model through the gateway"


def _check_exposure(files: FileSet | None, owner: str, plan: Plan, span: Span, session: Session) -> None:
    for path in _private(plan, session) if files else ():
        if files and holds(files, path, session):
            message = f"the files of {owner} include `{display(path)}`, which a method must not read"
            raise Mistake("exposed", message, span, "keep them in a folder of their own, and import nothing of grading")


def _private(plan: Plan, session: Session) -> Iterator[Path]:
    root = session.spec.parent
    yield session.spec
    yield from (table.path for table in session.tables.values())
    yield from (root / path for grading in plan.gradings.values() for path in grading.sources)
    yield from (root / gate.pinned for gate in plan.gates.values() if gate.pinned)
    environments = (each for variation in plan.variations.values() for each in variation.environments.values())
    yield from (root / files.folder for each in environments for files in each.hidden if files.folder)


def _rounds(count: float) -> int:
    if count > MAX_ROUNDS:
        raise Lack(f"there can be at most {MAX_ROUNDS:,}")
    return int(count)


register(
    Kind(
        "experiment",
        "How `touchstone improve` measures methods that improve a harness.",
        keys={
            "base": Key(
                Type("harness"), "The harness to improve, such as `ours` or `local(harness: ours)`, or a list.", True
            ),
            "methods": Key(
                types.either(types.list_of(_METHOD), types.MAP),
                'A list of `method` blocks, or a map to blocks and commands: `{ mine: ["python", "mine.py"] }`.',
                required=True,
            ),
            "practice": Key(_SUITES, "The suites that methods learn from. By default all that are not held out."),
            "holdout": Key(
                types.either(_SUITES, types.SHARE), "The suites, or the share of the cases, that no method sees.", True
            ),
            "modes": Key(MODES, "`[stepped]` by default, `[trajectory]`, or both.", convert=each_once),
            "rounds": Key(COUNT, "How often a stepped method is called. 5 by default.", convert=_rounds),
            "control_rounds": Key(
                COUNT, "How often the unchanged base is scored afresh. `rounds` by default, up to 3.", convert=_rounds
            ),
        },
        referable=False,
        conclude=_conclude,
        plan_field="experiments",
    )
)
