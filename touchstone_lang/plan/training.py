"""How a run's trials become training data."""

from touchstone_lang.plan.base import Frozen


class Training(Frozen):
    name: str
    teacher: str | None = None  # the candidate whose trials are examples to copy; None for every candidate
    student: str | None = None  # the candidate whose pass rates choose the cases for RL; None for all but the teacher
    holdout: float = 0.2  # the share of cases that no training file holds
    threshold: float | None = None  # the lowest score to copy; None for each case's own
    gap: float = 0.25  # the least difference in score between the two sides of a preference pair
    base: str | None = None  # the weights to train, as a Hugging Face name or a folder
    reasoning: bool = False  # whether examples keep the teacher's thinking
