"""Whether a spec still says what it said when a run was made."""

from collections.abc import Iterator
from pathlib import Path

from touchstone_lang.bundled import STDLIB
from touchstone_lang.errors import UserError
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run
from touchstone_lang.review.compiling import Compiler, plan_of
from touchstone_lang.semantics.files import Files
from touchstone_lang.semantics.modules import load_module
from touchstone_lang.semantics.scope import World
from touchstone_lang.semantics.session import Options, Session
from touchstone_lang.semantics.signatures import COMPILE_TIME
from touchstone_lang.syntax import tree

_DECIDING = {"variations", "gradings", "judges", "gates", "responders"}


def has_changed(spec: Path, run: Run) -> bool:
    """Both a file's time and the plan must differ: a checkout changes only the one, and a run's `--set` the other."""
    if not spec.is_file():
        return False
    try:
        if not any(_saved(path) > run.started for path in _sources(spec)):
            return False
        return not _is_same(plan_of(Compiler(spec, Options()).whole(run.plan)), run.plan)
    except UserError:
        return True  # it compiled then


def _saved(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except (OSError, ValueError):
        return 0.0


def _sources(spec: Path) -> Iterator[Path]:
    """Its imports, and the files that they name outright. No data is read."""
    yield spec
    world = World(Session(spec, Options(), Files()), {})
    load_module(world, spec)
    for module in (each for each in world.modules.values() if not each.path.is_relative_to(STDLIB)):
        yield module.path
        nodes: list[tree.Node] = list(module.file.statements)
        for node in nodes:
            match node:
                case tree.Call(function=tree.Name(text=name), arguments=[(_, tree.String(value=written)), *_]):
                    if name in COMPILE_TIME or name == "python":
                        yield module.scope.path(written.partition(".py:")[0] + ".py" * (".py:" in written))
            nodes += tree.children(node)


def _is_same(plan: Plan, stored: Plan) -> bool:
    asked = {each.name: each.identity() for each in stored.candidates}
    if any(asked.get(each.name, each.identity()) != each.identity() for each in plan.candidates):
        return False
    now, then = (each.__pydantic_serializer__.to_json(each, include=_DECIDING) for each in (plan, stored))
    return now == then
