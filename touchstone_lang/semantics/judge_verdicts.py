"""The verdicts that a judge can give, what each scores, and which pass."""

from typing import Any

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.judging.question import PAIRWISE, YES_NO
from touchstone_lang.grading.judging.spelling import plain, verdict_named
from touchstone_lang.plan.judge import Judge
from touchstone_lang.semantics import types
from touchstone_lang.semantics.body import Body
from touchstone_lang.semantics.kinds import Key
from touchstone_lang.semantics.signatures import Parameter
from touchstone_lang.semantics.types import FRACTIONAL, SHARE, STRING, UNDECIDED, Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline

MOST_VERDICTS = 101


def _scale(ends: list[int]) -> dict[str, float]:
    low, high = map(int, ends)
    if not 0 < high - low < MOST_VERDICTS:
        raise Lack(f"a scale rises, and has from 2 to {MOST_VERDICTS} points")
    return {str(point): (point - low) / (high - low) for point in range(low, high + 1)}


def _choices(scores: dict[str, float]) -> dict[str, float]:
    names = {plain(name) for name in scores} - {""}
    if not 2 <= len(scores) <= MOST_VERDICTS or len(names) < len(scores):
        raise Lack(f"there must be from 2 to {MOST_VERDICTS} choices, whose names differ in more than letter case")
    if len(set(scores.values())) == 1:
        raise Lack("every choice has the same score, so the verdict would not matter")
    return {name: float(score) for name, score in sorted(scores.items(), key=lambda each: each[1])}


FORM_KEYS = {
    "scale": Key(
        Type("range"), "Whole-number verdicts, as `1..5`. The lowest scores 0, the highest 1.", convert=_scale
    ),
    "choices": Key(
        types.map_of(SHARE), "Named verdicts with their scores, as `{ good: 1, fair: 0.5, bad: 0 }`.", convert=_choices
    ),
    "against": Key(STRING, "The parameter that holds another answer. The two are compared in both orders."),
}
PASS_KEYS = {
    "threshold": Key(SHARE, "The score needed to pass. A judge that can score in between needs it for a `require`."),
    "passing": Key(types.either(STRING, types.NUMBER), "The lowest verdict that passes, in place of `threshold`."),
}


def at_most_one(body: Body, *keys: str) -> str | None:
    given = [key for key in body.settings if key in keys]
    if len(given) > 1:
        message = f"a judge cannot have both `{given[0]}` and `{given[1]}`"
        raise Mistake("conflicting-keys", message, body.span(given[1]), "remove one")
    return given[0] if given else None


def form_of(body: Body, values: dict[str, Any], parameters: list[Parameter]) -> dict[str, Any]:
    """The `form`, `verdicts` and `against` of a `Judge`."""
    key = at_most_one(body, *FORM_KEYS)
    if key != "against":
        return {"form": key, "verdicts": values[key]} if key else {"form": "yes_no", "verdicts": YES_NO}
    node = body.settings[key].value
    name = node.value if isinstance(node, tree.String) else inline(node)
    texts = [each.name for each in parameters if each.type == STRING]
    if name not in texts:
        hint = suggest(name, texts, "parameters") if texts else "declare one, as in `judge better(other: string)`"
        raise Mistake("bad-value", "`against` names one of the judge's string parameters", body.span(key), hint)
    return {"form": "pairwise", "verdicts": PAIRWISE, "against": name}


def threshold_of(body: Body, values: dict[str, Any], judge: Judge) -> float | None:
    if at_most_one(body, *PASS_KEYS) != "passing":
        threshold: float | None = values.get("threshold", judge.threshold)
        return threshold
    verdict = verdict_named(values["passing"], judge.verdicts)
    if verdict is None:
        hint = suggest(str(values["passing"]), judge.verdicts, "verdicts")
        raise Mistake("bad-value", "`passing` is not one of this judge's verdicts", body.span("passing"), hint)
    return judge.verdicts[verdict]


def result_type(judge: Judge) -> Type:
    """A judge's result is used as a grader's is."""
    graded = any(0 < score < 1 for score in judge.verdicts.values())
    words = [FRACTIONAL] if graded or len(judge.criteria) > 1 else []
    return Type("grade", words=(*words, *([UNDECIDED] if graded and judge.threshold is None else [])))
