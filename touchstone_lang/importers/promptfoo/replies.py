"""The assertions on what comes with an answer: its tool calls, why it ended, and its tokens' probabilities."""

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.assertions import Assertion, graded, translates
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, binary, call, constant, negated
from touchstone_lang.importers.promptfoo.gaps import Untranslatable, excerpt

_CALLED = binary(Expression("promptfoo.tools"), "!=", [])
_PERPLEXITY = Expression("perplexity", "number")


def _needs_calls(assertion: Assertion) -> None:
    if not assertion.library.models.tools:
        raise Untranslatable(f"`{assertion.kind}` needs a provider with `tools`")
    if assertion.output != build.REPLY:
        raise Untranslatable(f"`{assertion.kind}` cannot follow a transform")


@translates("is-valid-openai-tools-call")
def _valid_calls(assertion: Assertion) -> Expression:
    _needs_calls(assertion)
    return Expression("promptfoo.valid_calls", "bool")


@translates("tool-call-f1")
def _tool_f1(assertion: Assertion) -> Check:
    _needs_calls(assertion)
    value = assertion.value
    written = [assertion.variables.filled(str(each)) for each in value] if isinstance(value, list) else None
    names = [name.strip() for name in (assertion.filled().split(",") if written is None else written) if name.strip()]
    if not names:
        raise Untranslatable("`tool-call-f1` needs the names of the expected tools")
    score = call("promptfoo.tool_f1", "number", constant(names))
    return Check(graded(assertion, score, assertion.threshold(1)).passes, score)  # `not-` leaves this score as it is


@translates("finish-reason")
def _finish_reason(assertion: Assertion) -> Expression:
    reason = assertion.filled().lower()
    if reason == "tool_calls":
        return _CALLED
    if reason == "stop" and (assertion.library.models.tools or not assertion.inverse):
        return negated(_CALLED)
    if reason not in ("stop", "length", "content_filter"):
        raise Untranslatable(f"the finish reason {excerpt(reason)} has no equivalent")
    if reason == "stop" or not assertion.inverse:
        raise Untranslatable("an answer that is cut off or blocked always fails here, so a test cannot ask for one")
    return binary(Expression("trace.turns"), "==", 0)  # such an answer has failed before any line is read


@translates("perplexity", "perplexity-score")
def _perplexity(assertion: Assertion) -> Check | Expression:
    assertion.needs_one_call()
    threshold = assertion.threshold()
    assertion.library.models.need_logprobs = True
    if assertion.kind == "perplexity":
        return binary(_PERPLEXITY, "<=", threshold)
    return graded(assertion, binary(1, "/", binary(1, "+", _PERPLEXITY)), threshold)
