"""Makes a run's text fit to leave the machine."""

from typing import Any

from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.secrets import secret_names
from touchstone_lang.report.wording import printable
from touchstone_lang.scrub import environment_secrets, scrub_secrets, scrub_value


class Cleaner:
    """Removes credentials and control characters. All text in a report file passes through it."""

    def __init__(self, plan: Plan) -> None:
        self._known = environment_secrets(secret_names(plan))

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
