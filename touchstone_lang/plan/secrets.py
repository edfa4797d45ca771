"""The environment variables that a plan names with `env(...)`."""

import os
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from touchstone_lang.plan.base import Secret, digest
from touchstone_lang.scrub import is_secret_name, scrub_secrets

_DATA = ("cases", "gradings", "recordings", "replay", "tests")  # large, and never the place of a `Secret`


def secret_names(part: object) -> Iterator[str]:
    if isinstance(part, Secret):
        yield part.env
    elif isinstance(part, BaseModel):
        yield from secret_names([value for name, value in part if name not in _DATA])
    elif isinstance(part, dict | list | tuple):
        for item in part.values() if isinstance(part, dict) else part:
            yield from secret_names(item)


def setting(name: str, value: str | None) -> str | None:
    """A digest of a variable's value, less any credential: a new key changes no answer, and a new address may."""
    if value is None or is_secret_name(name):
        return None
    return digest(os.fsencode(scrub_secrets(value, ())).hex(), 8)


def setting_in(name: str) -> str | None:
    return setting(name, os.environ.get(name))


def settings_in(*variables: Mapping[str, str | Secret]) -> list[str]:
    """Of the variables that a program is given."""
    named = (value for each in variables for name, value in each.items() if not is_secret_name(name))
    return [found for value in named if isinstance(value, Secret) and (found := setting_in(value.env))]
