"""`gate`: what must hold of a candidate before it ships."""

import os
from typing import Any

from touchstone_lang.plan.gate import CaseIndex, Gate, GateLine
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.semantics.arguments import bind
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import TEXT
from touchstone_lang.semantics.coercion import before_the_trial
from touchstone_lang.semantics.files import display
from touchstone_lang.semantics.gate_lines import lower_gate_line
from touchstone_lang.semantics.gate_size import check_size, count_units
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Scope, Symbol, World
from touchstone_lang.semantics.selectors import candidate_name, matrices_with, select
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.signatures import Parameter, Signature
from touchstone_lang.semantics.types import ANY, BOOL, SHARE, Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.source import Span

PINNED = Signature(
    "pinned",
    (Parameter("path", TEXT), Parameter("candidate", TEXT, "null", "named")),
    ANY,
    "A baseline that `touchstone baseline` wrote.",
)


def _conclude(symbol: Symbol, plan: Plan) -> Gate | None:
    body = read_body(symbol.node, symbol.scope)
    scope = body.enter(symbol.scope)
    if not body.lines and not body.damaged:
        raise Mistake(
            "bad-gate", "this gate requires nothing", body.title, "add a line such as `require no_regression()`"
        )
    values = body.values(scope, skip=("candidate", "baseline", "matrix"))
    if not _in_matrix(body, scope, plan):
        return None
    candidate = _candidate(body, scope, plan)
    baseline = _baseline(body, scope, plan, candidate) if "baseline" in body.settings else {}
    if candidate is None or baseline is None:
        if scope.session.options.models:
            hint = "name its candidate and its baseline with --model too, or use a pinned baseline and one --model"
            scope.session.warn(
                "gate-left-out", f"--model leaves gate `{symbol.name}` out of this run", body.title, hint
            )
            written = body.settings.get("candidate")
            scope.session.gates_left_out[symbol.name] = inline(written.value) if written else ""
        elif plan.matrix is not None:
            _require_a_matrix(body, scope)
        return None
    stands_for = _replaced(body, plan, candidate) if "pinned" in baseline else None
    gate = Gate(name=symbol.name, candidate=candidate.name, stands_for=stands_for, lines=(), **baseline, **values)
    return gate.model_copy(update={"lines": _lines(gate, body, scope, plan, candidate)})


def _require_a_matrix(body: Body, scope: Scope) -> None:
    """A gate that this matrix cannot decide must be one that another can."""
    nodes = [body.settings[key].value for key in ("candidate", "baseline") if key in body.settings]
    nodes = [node for node in nodes if not (isinstance(node, tree.Call) and inline(node.function) == PINNED.name)]
    able = {inline(body.settings["matrix"].value)} if "matrix" in body.settings else {*scope.module.blocks["matrix"]}
    if not able.intersection(*(matrices_with(node, scope) for node in nodes)):
        named = " and ".join(f"`{inline(node)}`" for node in nodes)
        where = "its matrix does not have" if "matrix" in body.settings else "no matrix has both"
        raise Mistake("bad-gate", f"this gate is never decided: {where} {named}", body.title, "list them in one matrix")


def _lines(gate: Gate, body: Body, scope: Scope, plan: Plan, candidate: Candidate) -> tuple[GateLine, ...]:
    every_case = plan.cases_of(candidate)
    cases = gate.select(every_case)
    if every_case and not cases:
        raise Mistake("empty-selection", "no case is held out at this share", body.span("holdout"), "add cases")
    staged_units = count_units(every_case) if gate.stop_early else None
    lines: list[GateLine] = []
    index = CaseIndex(cases)
    for written in body.lines:
        span = scope.span(written.test if isinstance(written, tree.Line) else written)
        with scope.session.recovering():
            for line in lower_gate_line(written, scope, cases):
                _check_line(line, gate, plan, span)
                if not scope.session.failed:
                    check_size(line, index.select(line.scope), staged_units, span, scope.session)
                lines.append(line)
    return tuple(lines)


def _check_line(line: GateLine, gate: Gate, plan: Plan, span: Span) -> None:
    if (line.compares or line.relative) and gate.baseline is None and gate.pinned is None:
        hint = 'add `baseline = MODEL`, or `baseline = pinned("baselines/main.json")`'
        raise Mistake("missing-key", "this line compares with a baseline, and the gate has none", span, hint)
    if line.k > plan.trials:
        message = f"this needs {line.k} trials of each case, and the run has {plan.trials}"
        raise Mistake("bad-gate", message, span, f"set `trials = {line.k}` in the matrix")
    if line.relative and (line.scope.tag is not None or line.scope.case is not None):
        message = f"the baseline's {line.measure} is known by suite, and not by tag or case"
        raise Mistake("bad-gate", message, span, "use `suite:`, or a fixed bound")


def _in_matrix(body: Body, scope: Scope, plan: Plan) -> bool:
    if "matrix" not in body.settings:
        return True
    name, declared = inline(body.settings["matrix"].value), scope.module.blocks.get("matrix", {})
    if name not in declared:
        raise Mistake(
            "unknown-name", f"there is no matrix `{name}`", body.span("matrix"), suggest(name, declared, "matrices")
        )
    return name == plan.matrix


def _candidate(body: Body, scope: Scope, plan: Plan) -> Candidate | None:
    if "candidate" in body.settings:
        return select(body.settings["candidate"].value, scope, plan, stand_in=True)
    if len(plan.candidates) > 1:
        hint = f"add `candidate = ...`; {suggest('', [each.name for each in plan.candidates], 'candidates')}"
        raise Mistake("missing-key", "this gate does not say which candidate it is about", body.title, hint)
    return plan.candidates[0] if plan.candidates else None


def _baseline(body: Body, scope: Scope, plan: Plan, candidate: Candidate | None) -> dict[str, Any] | None:
    """The gate's fields that name its baseline, or None if that is not in this run."""
    node, span = body.settings["baseline"].value, body.span("baseline")
    if isinstance(node, tree.Call) and inline(node.function) == PINNED.name:
        return _pinned(node, scope, span)
    if isinstance(node, tree.String):
        raise Mistake(
            "bad-selector", "a baseline is a candidate or a pinned file", span, f"write `pinned({span.text})`"
        )
    baseline = select(node, scope, plan)
    if baseline is not None and baseline is candidate and not scope.session.options.models:
        hint = 'to compare it with its own past, write `pinned("baselines/main.json")`'
        raise Mistake("bad-gate", "the baseline is the candidate itself", span, hint)
    return None if baseline is None or baseline is candidate else {"baseline": baseline.name}


def _pinned(call: tree.Call, scope: Scope, span: Span) -> dict[str, Any]:
    session = scope.session
    given = {
        each.parameter.name: session.evaluate(before_the_trial(each.term, "`pinned`"))
        for each in bind(PINNED, call, scope)
        if each.term.form != "todo"
    }
    if "path" not in given or "\0" in given["path"]:
        session.error("bad-value", "this is not a path", span, 'write it like `pinned("baselines/main.json")`')
        raise Abandoned
    path = scope.path(given["path"])
    session.read.add(path)
    # Not an error: the first baseline has to come from a run of this very spec.
    if not os.path.exists(path):  # noqa: PTH110  (False for an overlong name)
        hint = f"run the spec, then `touchstone baseline {display(session.spec)} -o {display(path)}`"
        session.warn("not-pinned", f"there is no file `{given['path']}`, so this gate cannot pass yet", span, hint)
    return {"pinned": session.relative(path), "baseline": given.get("candidate")}


def _replaced(body: Body, plan: Plan, candidate: Candidate) -> str | None:
    """The name of the candidate that the gate was written for, if `--model` put another in its place."""
    if "candidate" not in body.settings:
        return None
    node = body.settings["candidate"].value
    name = candidate_name(inline(node.function if isinstance(node, tree.Call) else node), plan.choices_of(candidate))
    return None if name == candidate.name else name


def _verify(plan: Plan, world: World) -> None:
    holding_on = [gate.name for gate in plan.gates.values() if not gate.stop_early]
    for symbol in world.blocks("gate") if holding_on else ():
        if symbol.qualified in plan.gates and plan.gates[symbol.qualified].stop_early:
            message = f"the run cannot stop early, because gate `{holding_on[0]}` needs every case"
            world.session.warn("cannot-stop-early", message, symbol.span, "set `stop_early = true` in every gate")


register(
    Kind(
        "gate",
        "What must hold of a candidate before it ships. Its verdict sets the exit code.",
        keys={
            "candidate": Key(Type("model"), "Such as `local(style: terse)`. By default the run's only candidate."),
            "baseline": Key(Type("model"), 'Another candidate, or a pinned file: `pinned("baselines/main.json")`.'),
            "matrix": Key(
                Type("matrix"), "The one matrix that the gate applies to. By default, any with its candidate."
            ),
            "holdout": Key(
                SHARE, "Read only the cases that a `train` block with this `holdout` keeps out of training."
            ),
            "stop_early": Key(BOOL, "Take the cases in a shuffled order, and stop once every gate is decided."),
        },
        statements=("let", "require"),
        referable=False,
        conclude=_conclude,
        plan_field="gates",
        verify=_verify,
    )
)
