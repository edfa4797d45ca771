"""Crosses a matrix's models with its harnesses and its variations."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from touchstone_lang.errors import UserError
from touchstone_lang.grading.faults import Lack
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Variation
from touchstone_lang.semantics.blocks.matrix import Matrix, Pair
from touchstone_lang.semantics.blocks.model import checked_endpoint
from touchstone_lang.semantics.kinds import KINDS
from touchstone_lang.semantics.recordings import Recorded
from touchstone_lang.semantics.scope import Module
from touchstone_lang.semantics.selectors import candidate_name
from touchstone_lang.spelling import closest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake

MAX_CANDIDATES = 10_000


def checked_pairs(matrix: Matrix, root: Module, variations: int) -> list[Pair]:
    pairs = _pairs(matrix, root)
    if len(pairs) * variations <= MAX_CANDIDATES:
        return pairs
    message = f"this makes more than {MAX_CANDIDATES:,} candidates"
    root.world.session.error("limit", message, matrix.span, "compare fewer")
    return []


def candidates_of(matrix: Matrix, roots: list[Module], variations: list[Variation], trials: int) -> list[Candidate]:
    session = roots[0].world.session
    candidates = []
    for name, harness_name in checked_pairs(matrix, roots[0], len(variations)):
        tables: dict[int, Recorded] = {}
        for root, variation in zip(roots, variations, strict=True):
            with session.recovering():
                harness = _harness(harness_name, root)
                model, recordings = model_named(name, root) if name else Model(name=str(harness_name)), None
                if model.name in root.world.answers and not session.failed:
                    rows, span = root.world.answers[model.name]
                    if harness is not None:
                        message = f"`{name}` has recorded answers, so no harness can ask it"
                        raise Mistake("bad-recording", message, span, "list it by itself in `candidates`")
                    if id(rows) not in tables:
                        tables[id(rows)] = Recorded(rows, span, session)
                    recordings = tables[id(rows)].take(variation.cases, trials)
                paired = {"harness": harness.name} if harness and name else {}
                title = candidate_name(model.name, paired | variation.choices)
                candidates.append(
                    Candidate(name=title, model=model, harness=harness, variation=variation.name, recordings=recordings)
                )
    return candidates


def _pairs(matrix: Matrix, root: Module) -> list[Pair]:
    session, world = root.world.session, root.world
    replaced = list(dict.fromkeys(session.options.models))
    if matrix.pairs is not None:
        for _, alone in (pair for pair in matrix.pairs if pair[0] is None):
            if (harness := _harness(alone, root)) and not (harness.agent or harness.is_process):
                message = f"harness `{alone}` is Touchstone's own loop, which needs a model"
                session.error("bad-selector", message, matrix.span, f"write `MODEL(harness: {alone})`")
        models_for = ((replaced if replaced and model else [model], harness) for model, harness in matrix.pairs)
        return list(dict.fromkeys((model, harness) for models, harness in models_for for model in models))
    models = replaced or matrix.models or _default_models(root)
    names = matrix.harnesses or list(root.blocks.get("harness", {}))
    sound = {each.qualified: each.value() for each in world.blocks("harness") if not each.term().is_broken}
    harnesses: list[Harness] = [sound[name] for name in names if name in sound]
    crossed: list[str | None] = [each.name for each in harnesses if each.needs_model]
    pairs: list[Pair] = []
    for model in models:
        is_bare = model in world.answers or not crossed
        pairs += [(model, None)] if is_bare else [(model, harness) for harness in crossed]
    # With no model in the spec, a program of the user's can only be one that needs none.
    return pairs + [(None, each.name) for each in harnesses if not each.needs_model or (each.is_process and not models)]


def _harness(name: str | None, root: Module) -> Harness | None:
    symbol = root.world.block("harness", name) if name else None
    return symbol.value() if symbol else None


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


def model_named(name: str, root: Module) -> Model:
    """A declared model or, from `--model`, `ID` or `ID@URL`."""
    if symbol := root.world.block("model", name):
        model: Model = symbol.value()
        return model
    declared = [each.qualified for each in root.world.blocks("model")]
    id_, at, rest = name.partition("@http")
    try:
        model = Model(name=id_, id=id_, endpoint=checked_endpoint(f"http{rest}") if at else None)
    except Lack as lack:
        raise UserError(f"--model {id_}: {lack}", "write it as `NAME@http://127.0.0.1:8000/v1`") from None
    check = root.world.session.options.check_model
    if check and (problem := check(model)):
        near = closest(name, declared)
        raise UserError(f"--model: {problem[0]}", f"did you mean `{near}`?" if near else problem[1])
    return (
        model.model_copy(update={"name": f"{id_}@{urlsplit(model.endpoint or '').netloc}"})
        if id_ in declared
        else model
    )
