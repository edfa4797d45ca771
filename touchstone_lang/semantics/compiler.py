"""Compiles a spec: the stages in order, from its path to a plan."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from touchstone_lang.bundled import STDLIB
from touchstone_lang.errors import UserError
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.plan import Flags, Plan, Variation
from touchstone_lang.semantics import blocks, functions, harbor_tasks, python_files  # noqa: F401  (they fill the tables)
from touchstone_lang.semantics.bindings import check_names
from touchstone_lang.semantics.blocks.case import MAIN, Declared, check_count, main_suite
from touchstone_lang.semantics.blocks.environment import MADE
from touchstone_lang.semantics.blocks.matrix import Matrix
from touchstone_lang.semantics.candidates import candidates_of, checked_pairs
from touchstone_lang.semantics.expansion import count_of, expand, given_columns, work_of
from touchstone_lang.semantics.files import Files
from touchstone_lang.semantics.kinds import KINDS
from touchstone_lang.semantics.modules import load_module
from touchstone_lang.semantics.scope import Module, World
from touchstone_lang.semantics.selectors import variation_name
from touchstone_lang.semantics.session import Options, Session
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Diagnostic

MAX_VARIED_PARTS = 2_000_000
# Nesting and chains of definitions are each limited, but a spec at both limits needs a deep stack.
_STACK = 20_000


@dataclass(frozen=True)
class Compilation:
    plan: Plan | None  # None when there is an error
    diagnostics: list[Diagnostic]
    session: Session  # the files read, the places of cases, and the editor's index
    root: Module


def compile_spec(spec: Path, options: Options | None = None, files: Files | None = None) -> Compilation:
    """`spec` is an absolute path. A mistake in the spec is a diagnostic; one in `options` raises `UserError`."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _STACK))
    session = Session(spec, options or Options(), files or Files())
    session.read.add(spec)
    root = load_module(World(session, {}), spec)
    _check_settings(root)
    first, *others = _matrices(root)
    plan = _plan(first, root)
    for matrix in others:
        if not session.is_stopped:
            _plan(matrix, root)
    return Compilation(None if session.failed else plan, session.diagnostics, session, root)


def _check_settings(root: Module) -> None:
    session, modules = root.world.session, root.world.modules.values()
    params = [name for module in modules for name, each in module.scope.names.items() if each.kind == "param"]
    for name in session.options.settings:
        if name not in params and not session.failed:
            raise UserError(f"--set: this spec has no param `{name}`", suggest(name, params, "params"))


def _matrices(root: Module) -> list[Matrix]:
    session, declared = root.world.session, root.blocks.get("matrix", {})
    options = session.options
    check_names(root.scope)
    sound = {name: symbol.value() for name, symbol in declared.items() if not symbol.term().is_broken}
    if not session.failed:
        if options.matrix is not None and options.matrix not in declared:
            raise UserError(f"there is no matrix `{options.matrix}`", suggest(options.matrix, declared, "matrices"))
        if options.matrix is None and len(declared) > 1 and not options.every_matrix:
            raise UserError("this spec has several matrices", f"pick one with --matrix: {', '.join(declared)}")
    chosen = [matrix for name, matrix in sound.items() if options.matrix in (None, name)]
    return chosen or [Matrix(None, root.source.line(1))]


def _plan(matrix: Matrix, base: Module) -> Plan | None:
    session = base.world.session
    choices = matrix.variations()
    varied = _varied(matrix, choices, base)
    if session.is_stopped:
        return None
    roots, declared = [root for root, _ in varied], [declarations for _, declarations in varied]
    work = work_of([each for declarations in declared for each in declarations])
    variants: dict[str, list[Declared]] = {}
    for each in (declaration for declarations in declared for declaration in declarations):
        variants.setdefault(each.id, []).append(each)
    columns = {id_: given_columns(each) for id_, each in variants.items()}
    variations = []
    for root, chosen, declarations in zip(roots, choices, declared, strict=True):
        cases = []
        for declaration in declarations:
            with session.recovering():
                cases += expand(declaration, columns[declaration.id], work)
        held = _values(root, "variation_field")
        used = dict.fromkeys(case.environment for case in cases if case.environment)
        held["environments"] = {name: MADE[root.world][name] for name in used}
        variations.append(Variation(name=variation_name(chosen), choices=chosen, cases=cases, **held))
    trials = session.options.trials or matrix.trials
    plan = Plan(
        name=base.path.stem,
        matrix=matrix.name,
        trials=trials,
        variations={variation.name: variation for variation in variations},
        candidates=candidates_of(matrix, roots, variations, trials),
        gradings={case.grading: session.gradings[case.grading] for each in variations for case in each.cases},
        flags=flags if (flags := session.options.flags) != Flags() else None,
        **_fixed_values(roots),
    )
    if matrix.axes and not session.failed:
        _check_axes(matrix, plan, session)
    return _concluded(plan, roots[0])


def _varied(matrix: Matrix, choices: list[dict[str, str]], base: Module) -> list[tuple[Module, list[Declared]]]:
    """The spec and its cases under each choice, or only under the first few where that is past a limit."""
    session = base.world.session
    found: list[tuple[Module, list[Declared]]] = []
    parts_before, cases = session.parts, 0
    for each in choices:
        values = {axis.name: axis.choices[each[axis.name]] for axis in matrix.axes}
        root = load_module(World(session, values), base.path) if each else base
        declarations = _declarations(matrix, root, check_all=not found)
        found.append((root, declarations))
        cases += _count(declarations)
        _check_count(cases, declarations)
        if len(found) == 1 and not session.is_stopped:  # before the cases and other variations are paid for
            checked_pairs(matrix, root, len(choices))
        if matrix.axes and (session.parts - parts_before) * len(choices) > MAX_VARIED_PARTS * len(found):
            message = f"once for each variation, this spec has more than {MAX_VARIED_PARTS:,} parts"
            session.error("limit", message, matrix.span, "vary less, or make cases that are alike with one `for`")
        if session.is_stopped:
            break
    return found


def _count(declarations: list[Declared]) -> int:
    return sum(map(count_of, declarations))


def _check_count(cases: int, latest: list[Declared]) -> None:
    if latest:
        check_count(cases, max(latest, key=lambda each: len(each.rows or ())).span, latest[0].session)


def _declarations(matrix: Matrix, root: Module, check_all: bool) -> list[Declared]:
    """Checks every block of the spec's own files, and returns the cases that this matrix runs."""
    session = root.world.session
    for module in root.world.modules.values():
        if module is root or not module.path.is_relative_to(STDLIB):
            check_names(module.scope)
            for kind, symbols in module.blocks.items():
                for symbol in symbols.values() if kind != "matrix" else ():
                    symbol.term()
    suites = {each.qualified: each.value() for each in root.world.blocks("suite") if not each.term().is_broken}
    own = [name for name in root.blocks.get("suite", {}) if name in suites]
    loose = main_suite(root).cases
    if loose and MAIN in own:
        message = f"cases outside a suite form the suite `{MAIN}`, which is also declared"
        session.error("duplicate-name", message, loose[0].span, "move this case into that suite")
    chosen = dict.fromkeys(matrix.suites or own)
    left_out = [case for name in own if name not in chosen for case in suites[name].cases]
    unrun = left_out + (loose if matrix.suites else []) if check_all else []
    _check_count(_count(unrun), unrun)
    work = work_of(unrun)
    for declaration in unrun:
        with session.recovering():
            expand(declaration, [], work)
    return ([] if matrix.suites else loose) + [case for name in chosen if name in suites for case in suites[name].cases]


def _values(root: Module, where: str) -> dict[str, dict[str, Any]]:
    """The blocks that the plan holds by name. One that is imported and never used is left out."""
    return {
        field: {
            symbol.qualified: symbol.resolved.data
            for symbol in root.world.blocks(kind.name)
            if symbol.resolved and not symbol.resolved.is_broken
        }
        for kind in KINDS.values()
        if (field := getattr(kind, where)) and kind.lower
    }


def _fixed_values(roots: list[Module]) -> dict[str, Any]:
    first, *others = (_values(root, "plan_field") for root in roots)
    for kind in KINDS.values():
        for symbol in roots[0].world.blocks(kind.name) if kind.plan_field in first else ():
            field, name = str(kind.plan_field), symbol.qualified
            if any(name in each[field] and each[field][name] != first[field].get(name) for each in others):
                message = f"this {kind.name} depends on a param that is varied"
                hint = f"a {kind.name} is the same for every candidate; give it a value of its own"
                roots[0].world.session.error("bad-vary", message, symbol.span, hint)
    return dict(first)


def _check_axes(matrix: Matrix, plan: Plan, session: Session) -> None:
    """A `vary` that changes no request would pay for the same thing twice and call the noise a difference."""
    requests = {
        name: digest([plan.input_of(variation, case) for case in variation.cases])
        + digest([(each.identity(), each.recordings) for each in plan.candidates if each.variation == name])
        for name, variation in plan.variations.items()
    }
    for axis in matrix.axes:
        by_the_rest: dict[str, set[str]] = {}
        for name, variation in plan.variations.items():
            by_the_rest.setdefault(variation_name(variation.choices | {axis.name: ""}), set()).add(requests[name])
        if len(axis.choices) > 1 and all(len(each) == 1 for each in by_the_rest.values()):
            hint = f"use `{axis.name}` in a prompt or a model's settings"
            session.error("bad-vary", f"varying `{axis.name}` changes no request", axis.span, hint)


def _concluded(plan: Plan, root: Module) -> Plan:
    """Adds the blocks that are about the whole plan. After an error that plan may lack cases and candidates."""
    session = root.world.session
    complete = not session.failed
    for kind in KINDS.values():
        values = {}
        for symbol in root.blocks.get(kind.name, {}).values() if kind.conclude else ():
            assert kind.conclude is not None
            with session.recovering():
                if (value := kind.conclude(symbol, plan)) is not None:
                    values[symbol.name] = value
        if values and kind.plan_field:
            plan = plan.model_copy(update={kind.plan_field: values})
    plan = plan.model_copy(update={"gates_left_out": session.gates_left_out})
    for kind in KINDS.values():
        if kind.verify and complete:
            with session.recovering():
                kind.verify(plan, root.world)
    return plan
