"""Verdicts that were recorded beside their labels, in any table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from touchstone_lang.decide.audit_rows import Judged, Scheme
from touchstone_lang.errors import UserError
from touchstone_lang.grading.judging.question import PAIRWISE, YES_NO
from touchstone_lang.grading.judging.spelling import YES_OR_NO, plain
from touchstone_lang.grading.values import preview
from touchstone_lang.spelling import closest, suggest

MOST_CLASSES = 101

_NUMBER = re.compile(r"-?\d{1,9}(\.\d+)?")
# Ways to say which of two answers won. The first of each is the answer that was shown first.
_SIDES = (("1", "2"), ("a", "b"), ("win", "loss"), ("first", "second"), ("model a", "model b"), ("left", "right"))


class Columns(NamedTuple):
    gold: str
    verdict: str
    swapped: str | None = None  # the verdict with the two answers in the other order, mapped back
    answers: Sequence[str] = ()  # the answer, or both


def recorded_rows(
    rows: Sequence[dict[str, Any]], numbers: Sequence[int], columns: Columns, place: Callable[[int], str]
) -> tuple[list[Judged], Scheme]:
    """`numbers` has each row's line, and `place` says where a line is. A blank verdict is a missing one."""
    known = list(dict.fromkeys(name for row in rows for name in row))
    graded = [_column(name, known) for name in (columns.gold, columns.verdict, columns.swapped) if name is not None]
    answers = [_column(name, known) for name in columns.answers]
    cells = [[plain(row.get(name)) for name in graded] for row in rows]
    scheme, meaning = _scheme(cells, pair=len(graded) == 3 or len(answers) == 2)
    judged = []
    for row, number, words in zip(rows, numbers, cells, strict=True):
        if not words[0]:
            raise UserError(f"{place(number)} has no label in `{graded[0]}`", "label the row, or remove it")
        for name, word in zip(graded, words, strict=True):
            if word and word not in meaning:
                message = f"{place(number)} has the unknown label {preview(row[name], 60)} in `{name}`"
                raise UserError(message, f"the other rows have {', '.join(scheme.classes[:12])}")
        label, verdict, *swapped = (meaning.get(word, "") for word in words)
        texts = [str(row.get(name) or "") for name in answers]
        each = Judged(number, label, verdict or None, lengths=tuple(map(len, texts)), output="".join(texts[:1]))
        if not verdict:
            each = each._replace(reason=f"`{graded[1]}` is blank")
        judged.append(each._replace(orders=(verdict, swapped[0])) if verdict and any(swapped) else each)
    return judged, scheme


def _column(wanted: str, known: list[str]) -> str:
    found = wanted if wanted in known else next((name for name in known if plain(name) == plain(wanted)), None)
    if found is None:
        raise UserError(f"there is no column `{wanted}`", suggest(wanted, known, "columns"))
    return found


def _named_classes(cells: list[list[str]]) -> list[str]:
    """Less any word that is used once and looks like a slip for a common one."""
    labels, verdicts = {row[0] for row in cells} - {""}, {word for row in cells for word in row[1:]} - {""}
    if len(labels) > 1 and len(verdicts) > 1 and labels.isdisjoint(verdicts):
        first, second = (", ".join(sorted(each)[:6]) for each in (labels, verdicts))
        raise UserError(f"the labels ({first}) and the verdicts ({second}) share no word", "use the same words in both")
    uses = Counter(word for row in cells for word in row if word)
    common = [word for word, count in uses.items() if count > 3][:MOST_CLASSES]

    def is_a_slip(word: str) -> bool:
        near = closest(word, common) if uses[word] == 1 and len(uses) <= MOST_CLASSES else None
        # "not relevant" is near "relevant", and "class 4" near "class 3", but neither is a slip.
        return near is not None and abs(len(near) - len(word)) < 2 and word.isalpha()

    return sorted(word for word in uses if not is_a_slip(word))


def _scheme(cells: list[list[str]], pair: bool) -> tuple[Scheme, dict[str, str]]:
    """The classes, and the class of each word. Most of the labels set the kind, so that a stray one stands out."""
    labels, words = [row[0] for row in cells if row[0]], {word for row in cells for word in row if word}

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(map(bool, map(test, labels))) >= len(labels)

    numbers = sorted(filter(_NUMBER.fullmatch, words), key=float)
    numeric = mostly(_NUMBER.fullmatch) and not {*numbers} <= {"0", "1"}
    if mostly(YES_OR_NO.get) and not numeric:
        return Scheme(tuple(YES_NO), {} if pair else YES_NO), YES_OR_NO
    classes = numbers if numeric else _named_classes(cells)
    if len(classes) > MOST_CLASSES:
        message = f"the labels and verdicts take {len(classes):,} different values, and the limit is {MOST_CLASSES}"
        raise UserError(message, "name the columns that hold verdicts, and round scores to a scale")
    scores: dict[str, float] = {}
    if pair:
        sides = next((each for each in _SIDES if {*classes} - {"tie"} <= {*each}), None)
        scores = {sides[0]: PAIRWISE["win"], sides[1]: PAIRWISE["loss"], "tie": PAIRWISE["tie"]} if sides else {}
    elif numeric and (span := float(classes[-1]) - float(classes[0])):
        scores = {name: (float(name) - float(classes[0])) / span for name in classes}
    return Scheme(tuple(classes), scores, numeric and not pair and len(classes) > 2), {name: name for name in classes}
