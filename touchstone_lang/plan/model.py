"""A model and its settings."""

from typing import Any

from touchstone_lang.plan.base import Frozen, Secret, digest


class Price(Frozen):
    """Dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None = None


class Model(Frozen):
    name: str
    id: str | None = None  # None for recorded answers
    endpoint: str | None = None
    api_key: Secret | None = None
    headers: dict[str, str | Secret] = {}
    credentials: dict[str, str | Secret] = {}  # a provider's other LiteLLM settings, such as aws_region_name
    temperature: float | None = None
    max_tokens: int | None = None
    response_format: dict[str, Any] | None = None
    options: dict[str, Any] = {}  # sent as given
    logprobs: int | None = None  # how many alternatives to keep for each token
    revision: str | None = None
    twin: int = 0  # how many models with equal settings were declared before it; each gets its own samples
    concurrency: int | None = None
    timeout: float | None = None
    retries: int | None = None
    max_age: float = 12 * 3600
    price: Price | None = None
    todo: str | None = None

    def identity(self) -> str:
        """A hash of all that can change this model's answers."""
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude=_NO_EFFECT_ON_ANSWERS)
        if "options" in settings:
            settings["options"] = dict(sorted(settings["options"].items()))
        return digest(settings, 32)


_NO_EFFECT_ON_ANSWERS = {"name", "api_key", "concurrency", "timeout", "retries", "max_age", "price"}


class Recording(Frozen):
    """One recorded answer, matched to its case when compiling."""

    output: str
    reasoning: str = ""
    finish_reason: str = "stop"
    cost: float | None = None
    latency: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
