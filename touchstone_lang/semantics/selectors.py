"""Finds the candidate that `local`, `local(style: terse)` or `sonnet(harness: claude)` stands for."""

from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.semantics import names
from touchstone_lang.semantics.blocks.matrix import Matrix
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.spelling import closest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline


def candidate_name(model: str, choices: dict[str, str]) -> str:
    return f"{model}({variation_name(choices)})" if choices else model


def variation_name(choices: dict[str, str]) -> str:
    return ", ".join(f"{name}: {label}" for name, label in choices.items())


def select(node: tree.Expression, scope: Scope, plan: Plan, *, stand_in: bool = False) -> Candidate | None:
    """None when the candidate is sound but not in this run: it is in another matrix, or `--model` replaced it.

    With `stand_in`, a single `--model` takes the place of a model that it replaced.
    """
    span = scope.span(node)
    model, wanted, is_model, is_harness = _read(node, scope)

    def matching(name: str) -> list[Candidate]:
        return [
            each
            for each in plan.candidates
            if (each.harness and each.harness.name if is_harness else each.model.name) == name
            and wanted.items() <= plan.choices_of(each).items()
        ]

    found = matching(model)
    if not is_harness and "harness" not in wanted:  # a model that also runs bare is named by itself
        found = [each for each in found if each.harness is None] or found
    replaced = scope.session.options.models
    if (
        not found
        and replaced
        and is_model
        and not is_harness
        and all(each.model.name != model for each in plan.candidates)
    ):
        found = matching(plan.candidates[0].model.name) if stand_in and len(replaced) == 1 else []
        if not found:
            return None
    if len(found) == 1:
        return found[0]
    if not found and is_model and matrices_with(node, scope) - {plan.matrix}:
        return None
    listed = [each.name for each in found or plan.candidates]
    near = None if found else closest(inline(node), listed)
    hint = f"name one of {', '.join(f'`{name}`' for name in listed)}" if listed else "declare a model"
    message = f"`{inline(node)}` matches {len(found) or 'no'} candidate{'s' * bool(found)}"
    is_absent = all(each.model.name != model for each in plan.candidates)  # which an earlier error may explain
    if not found and (scope.module.file.skipped or (is_model and is_absent and scope.session.failed)):
        raise Abandoned
    raise Mistake("bad-selector", message, span, f"did you mean `{near}`? If not, {hint}" if near else hint)


def _read(node: tree.Expression, scope: Scope) -> tuple[str, dict[str, str], bool, bool]:
    """The name, the choices in brackets, whether the name is a model or a harness, and whether it is a harness."""
    function, arguments = (node.function, node.arguments) if isinstance(node, tree.Call) else (node, [])
    symbol = names.find_symbol(function, scope)
    if symbol is not None:
        names.note(scope, function, symbol)
        symbol.value()
    is_harness = symbol is not None and symbol.term().type.kind == "harness"
    is_model = is_harness or (symbol is not None and symbol.term().type.kind == "model")
    wanted = {
        name.text if name else "": value.value if isinstance(value, tree.String) else inline(value)
        for name, value in arguments
    }
    return symbol.value().name if symbol and is_model else inline(function), wanted, is_model, is_harness


def matrices_with(node: tree.Expression, scope: Scope) -> set[str]:
    """The matrices that have this candidate."""
    model, wanted, *_ = _read(node, scope)
    found = set()
    for symbol in scope.module.blocks.get("matrix", {}).values():
        matrix: Matrix = symbol.value()
        paired = [name for pair in matrix.pairs or () for name in pair]
        listed = [*(matrix.models or scope.module.blocks.get("model", {}))]
        listed += matrix.harnesses or scope.module.blocks.get("harness", ())
        has_names = {model, wanted.get("harness", model)} <= {*(paired or listed)}
        varied = wanted.items() - {("harness", wanted.get("harness"))}
        if has_names and any(varied <= each.items() for each in matrix.variations()):
            found.add(symbol.name)
    return found
