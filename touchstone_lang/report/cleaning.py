"""Makes a run's text fit to leave the machine."""

from typing import Any

from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.plan import Plan
from touchstone_lang.report.wording import printable
from touchstone_lang.scrub import environment_secrets, scrub_secrets, scrub_value


class Cleaner:
    """Removes credentials and control characters. All text in a report file passes through it."""

    def __init__(self, plan: Plan) -> None:
        models = [candidate.model for candidate in plan.candidates]
        models += [model for judge in plan.judges.values() for model in judge.models]
        models += [responder.model for responder in plan.responders.values() if responder.model]
        settings = [value for m in models for value in (m.api_key, *m.headers.values(), *m.credentials.values())]
        self._known = environment_secrets(value.env for value in settings if isinstance(value, Secret))

    def __call__(self, text: str, longest: int | None = None) -> str:
        """Text past `longest` loses its middle, since answers tend to come last."""
        # Scrubbed before it is cut, because half of a key no longer looks like one.
        text = printable(scrub_secrets(text, self._known))
        if longest is None or len(text) <= longest:
            return text
        half = longest // 2
        return f"{text[:half]} [… {len(text) - 2 * half:,} characters left out …] {text[-half:]}"

    def line(self, text: str, longest: int) -> str:
        """The start of the text, on one line."""
        text = " ".join(self(text)[: 4 * longest].split())
        return text if len(text) <= longest else f"{text[: longest - 1]}…"

    def value(self, value: Any) -> Any:
        return scrub_value(value, self._known)
