"""The environment variables that a spec gives to programs, some of which are secrets named by `env(...)`."""

import os
from collections.abc import Mapping

from touchstone_lang.errors import UserError
from touchstone_lang.models.secrets import Secrets
from touchstone_lang.plan.base import Secret


def resolved(variables: Mapping[str, str | Secret], owner: str) -> dict[str, str]:
    for value in variables.values():
        if isinstance(value, Secret) and not os.environ.get(value.env):
            message = f"{owner} needs the environment variable {value.env}, which is not set"
            raise UserError(message, f"put `{value.env}=...` in a .env file beside the spec, or export it")
    return {name: os.environ[value.env] if isinstance(value, Secret) else value for name, value in variables.items()}


def secrets_in(*variables: Mapping[str, str | Secret]) -> Secrets:
    """For scrubbing what a program printed that was given these."""
    secrets = Secrets("")
    for value in (value for each in variables for value in each.values() if isinstance(value, Secret)):
        secrets.add(os.environ.get(value.env, ""))
    return secrets
