"""The assertions that need a model: judges, and likeness in meaning."""

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.assertions import Assertion, graded, translates
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, call
from touchstone_lang.importers.promptfoo.gaps import Untranslatable

# Each type's judge in std.judges.
_JUDGES = {
    **dict.fromkeys(("llm-rubric", "model-graded-closedqa", "g-eval"), "meets"),
    **dict.fromkeys(("factuality", "model-graded-factuality"), "factual"),
    "answer-relevance": "relevant",
    "context-faithfulness": "faithful",
}


def _model(assertion: Assertion, role: str) -> str:
    owner = assertion.entry if assertion.entry.get("provider") else assertion.options
    place = owner.at("provider") if owner.get("provider") else assertion.entry.place
    return assertion.library.model(role, owner.get("provider"), place)


@translates(*_JUDGES)
def _judged(assertion: Assertion) -> Expression:
    if assertion.output != build.OUTPUT:
        raise Untranslatable("a judge reads the whole answer, so it cannot follow a transform")
    name = _JUDGES[assertion.kind]
    arguments = []
    if name == "faithful":
        if "context" not in assertion.variables.values:
            raise Untranslatable(f"`{assertion.kind}` needs a variable named `context`")
        arguments = [build.as_text(assertion.variables.read("context"))]
    elif name != "relevant":
        value = assertion.value
        arguments = [assertion.expected("\n".join(map(str, value)) if isinstance(value, list) else None)]
    if assertion.entry.get("threshold") is not None:
        assertion.note(f"the judge for `{assertion.kind}` answers yes or no, so the `threshold` was dropped")
    assertion.library.imports.add("std.judges")
    return call(f"judges.{name}", "bool", *arguments, model=Expression(_model(assertion, "judge")))


@translates("similar", "similar:cosine")
def _similar(assertion: Assertion) -> Check:
    references = assertion.value if isinstance(assertion.value, list) else [None]
    texts = [assertion.expected(each) for each in references]
    model = Expression(_model(assertion, "embedder"))
    scores = [call("embedding_similarity", "number", assertion.text, each, model=model) for each in texts]
    score = scores[0] if len(scores) == 1 else call("max", "number", build.listed(scores))
    return graded(assertion, score, assertion.threshold(0.75))
