"""The cases that no training file may hold, settled before any trial is read."""

from collections.abc import Sequence

from touchstone_lang.plan.base import digest
from touchstone_lang.plan.holdout import held_out
from touchstone_lang.results.scratch import DiskMap
from touchstone_lang.train.sources import Cases, Posed


def withheld_cases(cases: Cases, share: float) -> DiskMap:
    """Why each is kept back, by case id. A case that asks what a held-out case asks would give that one away."""
    withheld, questions = DiskMap(), DiskMap()
    for case_id, posings in cases.items(answered=False):
        if held_out(case := posings[0].case, share):
            withheld.add(case_id, "its id is in the hold-out" if case.group is None else "its group is held out")
            for question in _questions(posings):
                questions.add(question, case_id)
    for case_id, posings in cases.items(answered=False) if questions else ():
        if twin := next(filter(None, map(questions.get, _questions(posings))), None):
            withheld.add(case_id, f"it asks the same as {twin}, which is held out")
    return withheld


def _questions(posings: Sequence[Posed]) -> list[str]:
    """Other people's tasks are left out, since equal instructions can come with different environments."""
    ours = (posed for posed in posings if posed.source.spec)
    return [digest(posed.source.run.plan.input_of(posed.variation, posed.case)) for posed in ours]
