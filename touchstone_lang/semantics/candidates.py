"""Crosses a matrix's models with its variations."""

from collections.abc import Iterator

from touchstone_lang.errors import UserError
from touchstone_lang.grading.faults import Lack
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Variation
from touchstone_lang.semantics.blocks.matrix import Matrix
from touchstone_lang.semantics.blocks.model import checked_endpoint
from touchstone_lang.semantics.kinds import KINDS
from touchstone_lang.semantics.recordings import Recorded
from touchstone_lang.semantics.scope import Module
from touchstone_lang.semantics.selectors import candidate_name
from touchstone_lang.spelling import closest
from touchstone_lang.syntax import tree


def candidates_of(matrix: Matrix, roots: list[Module], variations: list[Variation], trials: int) -> list[Candidate]:
    session = roots[0].world.session
    candidates = []
    for name in dict.fromkeys(session.options.models) or matrix.models or _default_models(roots[0]):
        tables: dict[int, Recorded] = {}
        for root, variation in zip(roots, variations, strict=True):
            with session.recovering():
                model, recordings = _model(name, root), None
                if model.name in root.world.answers and not session.failed:
                    rows, span = root.world.answers[model.name]
                    if id(rows) not in tables:
                        tables[id(rows)] = Recorded(rows, span, session)
                    recordings = tables[id(rows)].take(variation.cases, trials)
                title = candidate_name(model.name, variation.choices)
                candidates.append(Candidate(name=title, model=model, variation=variation.name, recordings=recordings))
    return candidates


def _default_models(root: Module) -> list[str]:
    tested = {
        name
        for kind, symbols in root.blocks.items()
        if KINDS[kind].conclude and kind != "test"
        for symbol in symbols.values()
        for name in _names(symbol.node)
    }
    return [
        name for name in root.blocks.get("model", {}) if name in tested or name not in root.world.session.assistants
    ]


def _names(node: tree.Node) -> Iterator[str]:
    if isinstance(node, tree.Name):
        yield node.text
    for child in tree.children(node):
        yield from _names(child)


def _model(name: str, root: Module) -> Model:
    """A declared model or, from `--model`, `ID` or `ID@URL`."""
    declared = {symbol.qualified: symbol for symbol in root.world.blocks("model")}
    if name in declared:
        model: Model = declared[name].value()
        return model
    id_, at, rest = name.partition("@http")
    try:
        model = Model(name=id_, id=id_, endpoint=checked_endpoint(f"http{rest}") if at else None)
    except Lack as lack:
        raise UserError(f"--model {id_}: {lack}", "write it as `NAME@http://127.0.0.1:8000/v1`") from None
    check = root.world.session.options.check_model
    if check and (problem := check(model)):
        near = closest(name, declared)
        raise UserError(f"--model: {problem[0]}", f"did you mean `{near}`?" if near else problem[1])
    return model.model_copy(update={"name": f"{id_}@"}) if id_ in declared else model
