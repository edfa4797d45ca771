"""Under a budget, the calls to hosted models whose price is unknown are counted in place of their cost."""

from urllib.parse import urlsplit

from touchstone_lang.models.exchange import BudgetSpent
from touchstone_lang.models.providers import is_loopback, split_id
from touchstone_lang.plan.model import Model

_LOCAL_PROVIDERS = ("ollama", "ollama_chat", "lm_studio", "llamafile")


class CallCap:
    def __init__(self, most: int) -> None:
        self._most, self._asked = most, 0

    def admit(self, model: Model) -> None:
        if self._asked >= self._most:
            raise CallsSpent(model, self._most)
        self._asked += 1


class CallsSpent(BudgetSpent):
    def __init__(self, model: Model, most: int) -> None:
        self.note = (
            f"the price of `{model.name}` is unknown, so only {most:,} call{'s' * (most != 1)} may be made at a time; "
            "give it a `price` ($0 if it is free), or raise --max-calls"
        )
        super().__init__(self.note)


def is_local(model: Model) -> bool:
    if model.endpoint is None:
        return split_id(model)[0] in _LOCAL_PROVIDERS
    return is_loopback(urlsplit(model.endpoint).hostname or "")
