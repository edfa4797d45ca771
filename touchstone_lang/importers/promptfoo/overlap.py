"""The assertions that score shared words. Thresholds were tuned to how promptfoo splits them, so that is kept."""

from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.assertions import Assertion, graded, translates
from touchstone_lang.importers.promptfoo.draft import Statement
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, call, negated
from touchstone_lang.syntax.writing import literal

# Penn Treebank tokens: punctuation, the last full stop and endings such as n't stand alone.
_BREAK = (
    r"\.{3}|--|[:,](?!\d)|[;@#$%&?!\[\](){}<>\x22]|\.(?=[\])}>'\x22\s]*$)|\bcan(?=not\b)"
    r"|(?:n't|'(?:[smd]|ll|re|ve)?)(?![\w'])"
)
_SHARED = """sum([
    min([len([1 for each in given if each == unit]), len([1 for each in wanted if each == unit])])
    for unit in unique(wanted)
])"""
_RUNS = "flatten([[{0}[at:at + size] for at in range(len({0}) - size + 1)] for size in [1, 2, 3, 4]])"
_WORDS = r"""[replace_pattern(each, r"\.+$", "") for each in split(lower({0}))]"""
_GRADERS = {
    "rouge-n": (
        ("let pattern =", literal(rf"{_BREAK}|(?:(?!{_BREAK})\S)+")),
        ("let given =", "extract_all(lower(answer), pattern)"),
        ("let wanted =", "extract_all(lower(reference), pattern)"),
        ("score", f'2 * {_SHARED} / (len(given) + len(wanted)) as "ROUGE-1"'),
    ),
    "gleu": (
        ("let answer_words =", _WORDS.format("answer")),
        ("let reference_words =", _WORDS.format("reference")),
        ("let given =", _RUNS.format("answer_words")),
        ("let wanted =", _RUNS.format("reference_words")),
        ("score", f'{_SHARED} / max([len(given), len(wanted)]) as "GLEU"'),
    ),
}


@translates("rouge-n", "rouge-l", "rouge-s", "bleu", "gleu")
def _overlap(assertion: Assertion) -> Check:
    kind, value = assertion.kind, assertion.value
    threshold = assertion.threshold(0.75 if "rouge" in kind else 0.5)
    reference = build.listed([*map(assertion.expected, value)]) if isinstance(value, list) else assertion.expected()
    if kind not in _GRADERS or isinstance(value, list):
        assertion.note(f"`{kind}` splits words differently here, so scores differ; check its threshold")
        return graded(assertion, call(kind.replace("-", "_"), "number", assertion.text, reference), threshold)
    body = [Statement(*each, assertion.entry.place) for each in (*_GRADERS[kind], ("threshold =", "at_least"))]
    name = assertion.library.grader(f"promptfoo_{kind}", "answer: string, reference: string, at_least: percent", body)
    reaches = call(name, "bool", assertion.text, reference, at_least=Expression(build.percent(threshold)))
    return Check(negated(reaches), build.binary(1, "-", reaches)) if assertion.inverse else Check(reaches)
