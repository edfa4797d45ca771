"""Where an agent works."""

from touchstone_lang.plan.base import Frozen


class Environment(Frozen):
    name: str

    def given(self) -> object:
        """All of it that can change an attempt: not its name, and nothing that appears only for grading."""
        return self.model_copy(update={"name": ""})
