"""An experiment on methods that improve a harness."""

from touchstone_lang.plan.base import Frozen


class Experiment(Frozen):
    name: str
