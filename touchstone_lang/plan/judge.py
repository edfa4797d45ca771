"""A judge: a model that grades by a rubric."""

from touchstone_lang.plan.base import Frozen


class Judge(Frozen):
    name: str
