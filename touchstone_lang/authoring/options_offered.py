"""The options that a case lets an answer choose from."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from touchstone_lang.grading.evaluator import Tree, prepare
from touchstone_lang.grading.faults import Fault
from touchstone_lang.grading.frame import Frame
from touchstone_lang.plan.case import Case
from touchstone_lang.report.trial_text import request

_LETTERS = ["A", "B", "C", "D"]
_LETTERED = re.compile(
    r"(?:^|\s)\(?([A-Za-z])[).:][ \t]+([^\n]{1,200}?)(?=\s+\(?[A-Za-z][).:][ \t]|[ \t]*$)", re.MULTILINE
)
_SECOND = [letter + mark for letter in "Bb" for mark in ").:"]  # far quicker to rule out than the pattern
_MOST_LABELS = 20
_LONGEST_LABEL = 40


class Options:
    """For the cases that share one grading."""

    def __init__(self, tree: Tree, cases: Sequence[Case]) -> None:
        self._declared = [prepare(each) for each in _declared(tree)]
        self._labels = _labels(cases)

    def of(self, case: Case) -> list[str]:
        """Those that grading names, else the prompt's lettered ones, else the few answers that its siblings share."""
        for evaluate in self._declared:
            with suppress(Fault):
                options = evaluate(Frame(None, case.values)) or _LETTERS
                return [f"{label}) {text}" for label, text in options.items()] if type(options) is dict else options
        prompt = request(case)
        lettered = dict(_LETTERED.findall(prompt)) if any(each in prompt for each in _SECOND) else {}
        if list(map(str.upper, lettered))[:2] == ["A", "B"]:
            return [f"{label}) {text}" for label, text in lettered.items()]
        return self._labels


def _declared(tree: Tree) -> Iterator[Tree]:
    form, data, *children = tree
    if form == "call" and data[0] == "yes_no":
        yield ["const", ["yes", "no"]]
    elif form == "call" and data[0] in ("choice", "choices"):
        options = children[1] if len(children) > 1 else ["const", None]
        if _is_fixed(options):
            yield options
    for child in children:
        yield from _declared(child)


def _is_fixed(tree: Tree) -> bool:
    return tree[0] in ("const", "slot") or (tree[0] in ("show", "ensure", "once") and _is_fixed(tree[2]))


def _labels(cases: Sequence[Case]) -> list[str]:
    """Answers are labels when they are few and short, and recur or are all named in a prompt."""
    expected = (case.solution or next((each for each in case.values if type(each) is str), "") for case in cases)
    labels = list(dict.fromkeys(filter(None, expected)))
    if not 2 <= len(labels) <= _MOST_LABELS or max(map(len, labels)) > _LONGEST_LABEL:
        return []
    asked = str([message.get("content") for message in cases[0].messages]).casefold()
    return labels if len(cases) >= 2 * len(labels) or all(label.casefold() in asked for label in labels) else []
