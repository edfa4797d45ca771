"""Compiles a spec as a stored run had it compiled, leaving out what a review can do without.

Recorded answers are left out because the run has them. For a draft, so are the cases that it cannot reach, which
keeps its time apart from the size of the spec.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Flags, Plan
from touchstone_lang.project import SpecError, compile_file
from touchstone_lang.review.reach import Place
from touchstone_lang.semantics.compiler import Compilation
from touchstone_lang.semantics.files import Files
from touchstone_lang.semantics.kinds import KINDS
from touchstone_lang.semantics.session import Options
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

_LEFT_OUT = "its answers are in the stored run"


class Part(NamedTuple):
    """The cases that a correction can reach."""

    places: Mapping[str, Place]  # by `suite/case`
    row: tuple[str, str] | None = None  # one case's id, and the condition that holds for its row alone

    def covers(self, case: str) -> bool:
        return case == self.row[0] if self.row else "/".join(case.split("/", 2)[:2]) in self.places


class Compiler:
    """Both methods raise `SpecError`, and give a compilation that has a plan."""

    def __init__(self, spec: Path, options: Options) -> None:
        self._spec, self._options, self._files = spec, options, _Abridged()

    def whole(self, stored: Plan) -> Compilation:
        """With the flags of the run, under any that were given."""
        options = self._options.over(stored.flags or Flags(), stored.matrix)
        compilation = self._compiled(replace(options, trials=stored.trials))
        plan, recorded = plan_of(compilation), {each.name: each for each in stored.candidates if not each.model.id}
        candidates = [recorded.get(each.name, each) if _stands_in(each.model) else each for each in plan.candidates]
        return replace(compilation, plan=plan.model_copy(update={"candidates": candidates}))

    def part(self, base: Compilation, unsaved: dict[Path, str], part: Part, recordings: bool) -> Compilation:
        """With `unsaved` in place of those files. `recordings` has it match recorded answers to the cases."""
        self._files.unsaved = unsaved
        try:
            compilation = self._compiled(base.session.options, part, recordings)
        finally:
            self._files.unsaved = {}
        plan_of(compilation)
        return compilation

    def _compiled(self, options: Options, part: Part | None = None, recordings: bool = False) -> Compilation:
        self._files.part, self._files.recordings = part, recordings
        compilation = compile_file(self._spec, options, self._files)
        # A `vary` may change only what was left out, and a harness is paired only with a model that has no answers.
        varies = any(each.code == "bad-vary" for each in compilation.diagnostics)
        paired = not part and not recordings and any(compilation.root.world.blocks("harness"))
        if (varies and (part or not recordings)) or (paired and _has_stand_ins(compilation)):
            return self._compiled(options, None, True)
        return compilation


def plan_of(compilation: Compilation) -> Plan:
    if compilation.plan is None:
        raise SpecError(compilation.diagnostics)
    return compilation.plan


def first_mistake(error: SpecError) -> Diagnostic:
    return next(each for each in error.diagnostics if each.level == "error")


def _stands_in(model: Model) -> bool:
    return _LEFT_OUT in (model.todo or "")


def _has_stand_ins(compilation: Compilation) -> bool:
    models = (each.term().data for each in compilation.root.world.blocks("model"))
    return any(model and _stands_in(model) for model in models)


class _Abridged(Files):
    part: Part | None = None
    recordings = False

    def spec(self, path: Path) -> tuple[Source, tree.File, list[Diagnostic]]:
        source, file, diagnostics = super().spec(path)
        wanted = {each[1:] for each in self.part.places.values() if each.path == path} if self.part else set()
        return source, replace(file, statements=list(self._abridged(file.statements, "", wanted))), diagnostics

    def _abridged(
        self, statements: list[tree.Statement], suite: str, wanted: set[tuple[str, str]]
    ) -> Iterator[tree.Statement]:
        for each in statements:
            if not isinstance(each, tree.Block):
                yield each
                continue
            kind, name = each.kind.text, each.name.text if isinstance(each.name, tree.Name) else ""
            if kind == "model" and not self.recordings:
                yield replace(each, body=[_without_answers(setting) for setting in each.body])
            elif self.part is None:
                yield each
            elif kind == "suite":
                body = list(self._abridged(each.body, name, wanted))
                if not any(isinstance(inner, tree.Block) for inner in body):  # a suite must declare a case
                    body += [_only(inner, "false") for inner in each.body if isinstance(inner, tree.Block)][:1]
                yield replace(each, body=body)
            elif kind == "case":
                if (suite, name) in wanted:
                    yield _only(each, self.part.row[1]) if self.part.row else each
            elif not (kind in KINDS and KINDS[kind].conclude):  # those are about all the cases
                yield each


def _without_answers(statement: tree.Statement) -> tree.Statement:
    if isinstance(statement, tree.Setting) and statement.key.text == "answers":
        return replace(statement, value=_read(f'todo("{_LEFT_OUT}")'))
    return statement


def _only(case: tree.Block, condition: str) -> tree.Block:
    if case.loop is None:
        return case
    wanted, own = _read(condition), case.loop.condition
    both = tree.Binary(own.start, own.end, "and", own, wanted) if own else wanted
    return replace(case, loop=replace(case.loop, condition=both))


def _read(expression: str) -> tree.Expression:
    (line,) = parse(Source("condition", f"require {expression}"))[0].statements
    assert isinstance(line, tree.Line)
    return line.test
