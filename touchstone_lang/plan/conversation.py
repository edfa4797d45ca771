"""Tools, responders and scripted turns."""

from touchstone_lang.plan.base import Frozen


class Tool(Frozen):
    name: str


class Responder(Frozen):
    name: str


class Conversation(Frozen):
    """What makes a case more than one request and one reply."""

    tools: tuple[str, ...] = ()  # keys of `Variation.tools`
    responder: str | None = None  # a key of `Plan.responders`

    def given(self, tools: dict[str, Tool], responders: dict[str, Responder]) -> list[object]:
        """All of it that can change an attempt."""
        return [self, [tools[name] for name in self.tools], self.responder and responders[self.responder]]
