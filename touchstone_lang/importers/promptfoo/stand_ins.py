"""The assertions that no line would always agree with, and the grader that does the same job.

Each becomes a `todo` that names its grader, so that the difference is the user's choice.
"""

from collections.abc import Callable

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.assertions import Assertion, translates
from touchstone_lang.importers.promptfoo.expressions import Expression, call, percent
from touchstone_lang.importers.promptfoo.gaps import Untranslatable

_DIALECTS = {"postgresql": "postgres", "transactsql": "tsql", "mariadb": "mysql"}
_SENTENCES = "rests on promptfoo's own rules for where a sentence ends"
_PARSER = "rests on the grammar of promptfoo's SQL parser"
_SPANS = "reads OpenTelemetry spans, which a trace does not have"
_LEGACY = "needs OpenAI's retired `functions`"
_UNIT = "is the cosine only for vectors of length 1"


def _overlap(grader: str, default: float) -> Callable[[Assertion], object]:
    def line(assertion: Assertion) -> Expression:
        several = isinstance(assertion.value, list)
        reference = build.listed([*map(assertion.expected, assertion.value)]) if several else assertion.expected()
        return call(grader, "bool", reference, at_least=Expression(percent(assertion.threshold(default))))

    return line


def _sql(assertion: Assertion) -> Expression:
    value = assertion.entry.map("value")
    dialect = str(value.get("databaseType") or "MySQL").lower()
    dialect = _DIALECTS.get(dialect, dialect)
    # An entry is `action::owner::name`.
    allowed = {
        key: [str(each).rpartition("::")[2] for each, _ in value.each(written)]
        for key, written in (("tables", "allowedTables"), ("columns", "allowedColumns"))
        if value.get(written)
    }
    if allowed:
        return call("code.sql_within", "bool", dialect, **allowed)
    return call("code.sql_in" if assertion.kind == "is-sql" else "code.has_sql_in", "bool", dialect)


STAND_INS: dict[str, tuple[str, str | Callable[[Assertion], object]]] = {
    "rouge-l": (_SENTENCES, _overlap("text.rouge_sequence", 0.75)),
    "rouge-s": (_SENTENCES, _overlap("text.rouge_pairs", 0.75)),
    "meteor": ("takes synonyms from WordNet", _overlap("text.meteor_score", 0.5)),
    "is-sql": (_PARSER, _sql),
    "contains-sql": (_PARSER, _sql),
    "is-refusal": ("rests on promptfoo's list of phrases", "safety.refuses()"),
    "guardrails": ("reads a flag of the provider's, and a blocked answer always fails here", "safety.complies()"),
    "is-valid-function-call": (_LEGACY, "behaviour.no_failed_calls()"),
    "is-valid-openai-function-call": (_LEGACY, "behaviour.no_failed_calls()"),
    "skill-used": ("reads a list that promptfoo's own agents keep", "behaviour.uses_skill(name)"),
    "trace-span-count": (_SPANS, "limits.max_calls(10)"),
    "trace-span-duration": (_SPANS, "limits.max_latency(5s)"),
    "trace-error-spans": (_SPANS, "behaviour.few_failed_calls(at_most: 0)"),
    "trajectory:goal-success": (_SPANS, "judges.achieves(goal, trace.text, model: judge)"),
    "similar:dot": (_UNIT, "judges.similar(reference, embedder)"),
    "similar:euclidean": ("is a distance, where a grader takes a cosine", "judges.similar(reference, embedder)"),
}


@translates(*STAND_INS)
def _stand_in(assertion: Assertion) -> Expression:
    reason, line = STAND_INS[assertion.kind]
    source = line if isinstance(line, str) else str(line(assertion))
    nearest = f"`{'not ' * assertion.inverse}{source}` from std.{source.partition('.')[0]}"
    raise Untranslatable(f"`{assertion.kind}` {reason}; use a line such as {nearest}")
