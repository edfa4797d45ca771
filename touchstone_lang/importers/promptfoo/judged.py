"""The assertions that need a model: judges, and likeness in meaning."""

from typing import Any

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.assertions import Assertion, graded, translates
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, call
from touchstone_lang.importers.promptfoo.gaps import Untranslatable

# Each type's judge in std.judges, what that judge is shown, and for one on a scale promptfoo's default threshold.
_JUDGES: dict[str, tuple[str, tuple[str, ...], float | None]] = {
    **dict.fromkeys(("llm-rubric", "model-graded-closedqa"), ("meets", ("value",), None)),
    **dict.fromkeys(("factuality", "model-graded-factuality"), ("factual", ("value",), None)),
    "g-eval": ("rating", ("value",), 0.7),
    "answer-relevance": ("relevance", (), 0.5),
    "context-faithfulness": ("faithfulness", ("context",), 0.5),
    "context-recall": ("context_recall", ("value", "context"), 0.5),
    "context-relevance": ("context_relevance", ("query", "context"), 0.5),
}


def _model(assertion: Assertion, role: str) -> str:
    owner = assertion.entry if assertion.entry.get("provider") else assertion.options
    place = owner.at("provider") if owner.get("provider") else assertion.entry.place
    return assertion.library.model(role, owner.get("provider"), place)


def _shown(assertion: Assertion, what: str, value: Any) -> Expression:
    if what == "value":
        return assertion.expected("\n".join(map(str, value)) if isinstance(value, list) else value)
    if what not in assertion.variables.values:
        raise Untranslatable(f"`{assertion.kind}` needs a variable named `{what}`")
    return build.as_text(assertion.variables.read(what))


@translates(*_JUDGES)
def _judged(assertion: Assertion) -> Check | Expression:
    assertion.needs_one_call()
    if assertion.output != assertion.library.models.answer:
        raise Untranslatable("a judge reads the whole answer, so it cannot follow a transform")
    kind, value = assertion.kind, assertion.value
    name, shown, threshold = _JUDGES[kind]
    if kind == "llm-rubric" and assertion.entry.number("threshold"):
        name, threshold = "rating", assertion.threshold()
    # The criteria of a `g-eval` are rated one by one.
    values = value if kind == "g-eval" and isinstance(value, list) and value else [value]
    arguments = [[_shown(assertion, what, each) for what in shown] for each in values]
    assertion.library.imports.add("std.judges")
    model = Expression(_model(assertion, "judge"))
    verdicts = [call(f"judges.{name}", "bool", *each, model=model) for each in arguments]
    if threshold is None:
        return verdicts[0]
    scores = [Expression(f"{each}.score", "number") for each in verdicts]
    score = scores[0] if len(scores) == 1 else call("mean", "number", build.listed(scores))
    return graded(assertion, score, assertion.threshold(threshold))


@translates("similar", "similar:cosine")
def _similar(assertion: Assertion) -> Check:
    references = assertion.value if isinstance(assertion.value, list) else [None]
    texts = [assertion.expected(each) for each in references]
    model = Expression(_model(assertion, "embedder"))
    scores = [call("embedding_similarity", "number", assertion.text, each, model=model) for each in texts]
    score = scores[0] if len(scores) == 1 else call("max", "number", build.listed(scores))
    return graded(assertion, score, assertion.threshold(0.75))
