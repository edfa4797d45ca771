"""The cases that no training file may hold, settled before any trial is read."""

from collections.abc import Mapping, Sequence

from touchstone_lang.plan.base import digest
from touchstone_lang.plan.holdout import held_out
from touchstone_lang.train.sources import Posed


def withheld_cases(cases: Mapping[str, Sequence[Posed]], share: float) -> dict[str, str]:
    """Why each is kept back, by case id. A case that asks what a held-out case asks would give that one away."""
    withheld: dict[str, str] = {}
    questions: dict[str, str] = {}
    for case_id, posings in cases.items():
        if held_out(posings[0].case, share):
            withheld[case_id] = (
                "its id is in the hold-out" if posings[0].case.group is None else "its group is held out"
            )
            questions |= dict.fromkeys(_questions(posings), case_id)
    for case_id, posings in cases.items() if questions else ():
        if case_id not in withheld and (twin := next(filter(None, map(questions.get, _questions(posings))), None)):
            withheld[case_id] = f"it asks the same as {twin}, which is held out"
    return withheld


def _questions(posings: Sequence[Posed]) -> list[str]:
    """Other people's tasks are left out, since equal instructions can come with different environments."""
    ours = (posed for posed in posings if posed.source.spec)
    return [digest(posed.source.run.plan.input_of(posed.variation, posed.case)) for posed in ours]
