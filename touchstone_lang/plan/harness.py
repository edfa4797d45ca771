"""What turns a model into an agent."""

from touchstone_lang.plan.base import Frozen


class Harness(Frozen):
    name: str

    def identity(self) -> object:
        """All of it that can change an attempt."""
        return self.model_copy(update={"name": ""})
