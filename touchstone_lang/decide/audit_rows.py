"""What an audit is worked out from, whether a judge was asked just now or its verdicts were recorded."""

from collections.abc import Mapping
from typing import NamedTuple


class Scheme(NamedTuple):
    classes: tuple[str, ...]  # every verdict, lowest first
    scores: Mapping[str, float]  # empty when the verdicts have no order. Of a pair, 1 favours the first answer
    ordered: bool = False  # a scale


class Judged(NamedTuple):
    """One row's label and verdict on one criterion."""

    row: int
    label: str
    verdict: str | None
    criterion: str = ""
    reason: str = ""  # the judge's, or why there is no verdict
    unreached: bool = False  # there is no verdict because the judge could not be asked
    orders: tuple[str, str] | None = None  # of a pair: the verdict as given, and with the answers swapped
    lengths: tuple[int, ...] = ()  # of the answer, or of both
    split: bool | None = None  # whether the jurors disagreed; None without a jury
    prompt: str = ""
    output: str = ""
