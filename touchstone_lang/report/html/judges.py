"""What the page shows of each judge: its audit, and where it was divided in this run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from touchstone_lang.decide.audit import Agreement, Figure, Trust
from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.wording import signed
from touchstone_lang.grading.judging.note import judge_notes
from touchstone_lang.report.trust import STANDINGS, TONES
from touchstone_lang.report.wording import percent
from touchstone_lang.results.run import Run

Row = tuple[str, str, str]  # a figure's name, its value, and its interval or why it is undefined


class JudgeView(NamedTuple):
    trust: Trust
    standing: str
    tone: str
    criteria: list[tuple[Agreement, list[Row]]]
    biases: list[Row]
    calls: int  # in this run; counted only for a jury or a pair
    splits: int
    split_cases: list[str]


def judge_views(run: Run, decision: Decision) -> list[JudgeView]:
    calls: Counter[str] = Counter()
    splits: dict[str, list[str]] = defaultdict(list)
    divisible = {name for name, judge in run.plan.judges.items() if len(judge.models) > 1 or judge.against}
    for trial, _, grade in run.details(run.trials if divisible else ()):
        for note in judge_notes(grade["lines"]):
            if note["judge"] in divisible:
                calls[note["judge"]] += 1
                splits[note["judge"]] += [trial.case] * any(finding["split"] for finding in note["findings"])
    return [
        JudgeView(
            trust,
            STANDINGS[trust.standing],
            TONES[trust.standing],
            [(each, list(_agreement(each))) for each in trust.criteria if each.labels],
            list(_biases(trust)),
            calls[trust.judge],
            len(splits[trust.judge]),
            list(dict.fromkeys(splits[trust.judge])),
        )
        for trust in decision.judges
    ]


def _agreement(agreement: Agreement) -> Iterator[Row]:
    yield _row("Accuracy", agreement.accuracy, percent)
    yield _row("Cohen's kappa", agreement.kappa)
    if agreement.weighted_kappa:
        yield _row("Weighted kappa", agreement.weighted_kappa)
    yield _row("Krippendorff's alpha", agreement.alpha)


def _biases(trust: Trust) -> Iterator[Row]:
    if trust.position:
        yield _row("Same verdict in both orders", trust.position.consistency, percent)
        if trust.position.prefers_first:
            yield _row("Prefers the first answer (50% is fair)", trust.position.prefers_first, percent)
    if trust.length:
        yield _row("Favour for longer answers, in points (0 is fair)", trust.length, signed)
    if trust.split is not None:
        yield _row("Labelled rows that split the jury", Figure(trust.split), percent)
    for each in trust.corrected:
        name = f"Corrected pass rate of {each.candidate or 'all'} (judged {percent(each.judged)})"
        yield _row(name, each.corrected, percent)


def _row(name: str, figure: Figure, shown: Callable[[float], str] = "{:z.2f}".format) -> Row:
    if figure.value is None:
        return name, "undefined", figure.undefined
    return name, shown(figure.value), " to ".join(map(shown, figure.interval or ()))
