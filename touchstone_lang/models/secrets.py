"""Reading a model's secrets, and keeping them out of all that is shown or stored."""

import os
import re
from collections.abc import Mapping
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.plan.base import Secret
from touchstone_lang.scrub import REDACTED

# Local servers take placeholders such as "EMPTY", "ollama" and "not-needed". Hiding those would change real answers.
_SHORTEST_IN_REPLIES = 12
_KEY_ENDINGS = ("API_KEY", "ACCESS_KEY", "_TOKEN", "_SECRET", "TOKEN_BEDROCK")


class Secrets:
    def __init__(self, owner: str) -> None:
        self._owner = owner
        self._values: list[str] = []
        self._long: list[str] = []

    def read(self, secret: Secret) -> str:
        value = os.environ.get(secret.env, "").strip()
        if not value:
            raise UserError(
                f"model `{self._owner}` needs the environment variable {secret.env}, which is not set",
                f"put `{secret.env}=...` in a .env file beside the spec, or export it",
            )
        self.add(value)
        return value

    def read_all(self, settings: Mapping[str, str | Secret]) -> dict[str, str]:
        return {name: self.read(value) if isinstance(value, Secret) else value for name, value in settings.items()}

    def add(self, value: str) -> None:
        # A header's value may be "Bearer KEY", of which a server quotes only the key.
        forms = {value, re.sub(r"(?i)^(bearer|basic) +", "", value)}
        self._values = sorted({*self._values, *forms} - {""}, key=len, reverse=True)
        self._long = [value for value in self._values if len(value) >= _SHORTEST_IN_REPLIES]

    def add_environment(self) -> None:
        """LiteLLM finds keys by itself, in any of hundreds of variables."""
        for name, value in os.environ.items():
            if name.endswith(_KEY_ENDINGS) and len(value.strip()) >= _SHORTEST_IN_REPLIES:
                self.add(value.strip())

    def scrub_message(self, text: str) -> str:
        for value in self._values:
            whole = re.escape(value) if value in self._long else rf"(?<!\w){re.escape(value)}(?!\w)"
            text = re.sub(whole, REDACTED, text)
        return re.sub(r"(?<=://)[^/@\s]+@|(?<=[?&]key=)[^&\s'\"]+", REDACTED, text)

    def scrub(self, value: Any) -> Any:
        """A reply, or any part of one, without the secrets that a server echoed into it."""
        if not self._long:
            return value
        if isinstance(value, str):
            for secret in self._long:
                value = value.replace(secret, REDACTED)
        elif isinstance(value, dict):
            return {name: self.scrub(part) for name, part in value.items()}
        elif isinstance(value, list):
            return [self.scrub(part) for part in value]
        return value
