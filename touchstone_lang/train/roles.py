"""Which candidates teach and which learn."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.plan.training import Training
from touchstone_lang.spelling import suggest
from touchstone_lang.train.sources import Source

_NOT_MODELS = ("oracle", "nop")  # Harbor's reference solution, and its agent that does nothing


class Roles(NamedTuple):
    teachers: frozenset[str]  # their good trials are copied
    students: frozenset[str]  # their pooled pass rate chooses the cases for RL
    preferred: frozenset[str]  # their good trials can be the chosen side of a pair


def check_roles(training: Training, candidates: Collection[str]) -> None:
    for role, name in (("teacher", training.teacher), ("student", training.student)):
        if name is not None and name not in candidates:
            raise UserError(f"the {role} `{name}` is not a candidate", suggest(name, sorted(candidates), "candidates"))


def assign_roles(sources: Sequence[Source], training: Training) -> Roles:
    names = {
        candidate.name
        for source in sources
        for candidate in source.run.plan.candidates
        if source.spec or candidate.name.partition("(")[0] not in _NOT_MODELS
    }
    check_roles(training, names)
    teachers = {training.teacher} if training.teacher else names
    students = {training.student} if training.student else names - {training.teacher or ""}
    preferred = teachers | students if training.student else teachers
    return Roles(frozenset(teachers), frozenset(students), frozenset(preferred))
