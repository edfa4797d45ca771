"""Models that assist in grading, given as arguments: to a ready judge, or to `embedding_similarity`."""

from touchstone_lang.plan.model import Model
from touchstone_lang.semantics.arguments import Argument
from touchstone_lang.semantics.calls import Place, refines
from touchstone_lang.semantics.session import Session
from touchstone_lang.semantics.signatures import ALIASES
from touchstone_lang.semantics.terms import PARAMETER, Term, constant, term
from touchstone_lang.semantics.types import MAP, Type
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

MODEL = ALIASES["Embedder"] = Type("model")


def assistants_in(found: Term, session: Session) -> tuple[Model, ...]:
    """The model or the jury that `found` names. They are then not candidates by default."""
    if found.reads and not found.is_broken:
        message = "the model that grades must be the same for every row and answer"
        raise Mistake("bad-value", message, found.span, "name one model")
    value = session.evaluate(found)
    models = tuple(value) if isinstance(value, list) else (value,)
    for model in models:
        _check(model, found.span)
    if not models or len({model.name for model in models}) < len(models):
        hint = "for two samples from one model, declare it twice under different names"
        raise Mistake("bad-value", "a jury lists one or more models, each once", found.span, hint)
    session.assistants.update(model.name for model in models)
    return models


def _check(model: object, span: Span) -> None:
    if not isinstance(model, Model):
        raise Mistake("type-mismatch", "this is not a model", span, "name a `model` block, without quotes")
    if model.id is None and model.todo is None:
        message = f"model `{model.name}` has only recorded answers, so it cannot grade"
        hint = "name a live model; `touchstone audit FILE` checks verdicts that were recorded"
        raise Mistake("bad-value", message, span, hint)


@refines("embedding_similarity")
def _with_settings(call: Term, arguments: list[Argument], place: Place) -> Term:
    given = {each.parameter.name: each.term for each in arguments}
    if PARAMETER in given["model"].reads:
        return call
    (model,) = assistants_in(given["model"], place.scope.session)
    if model.todo:
        raise Mistake("bad-value", f"model `{model.name}` is unfinished", given["model"].span, "give it an `id`")
    settings = constant(model.model_dump(mode="json", exclude_defaults=True), MAP, place.span)
    return term("call", call.data[:1], (given["text"], given["reference"], settings), call.type, call.span, *call.reads)
