"""The environment variables that a spec gives to programs, some of which are secrets named by `env(...)`."""

import os
import re
from collections.abc import Iterable, Mapping

from touchstone_lang.errors import UserError
from touchstone_lang.models.providers import base_override, provider_of
from touchstone_lang.models.secrets import Secrets
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.sandbox.masks import Masks

_NO_KEY = "this-server-needs-no-key"
_BLANKED = re.compile("KEY|SECRET|TOKEN(?!S)|PASSWORD|CREDENTIAL|AUTH", re.IGNORECASE)  # as in Harbor


def resolved(variables: Mapping[str, str | Secret], owner: str) -> dict[str, str]:
    for value in variables.values():
        if isinstance(value, Secret) and not os.environ.get(value.env):
            message = f"{owner} needs the environment variable {value.env}, which is not set"
            raise UserError(message, f"put `{value.env}=...` in a .env file beside the spec, or export it")
    return {name: os.environ[value.env] if isinstance(value, Secret) else value for name, value in variables.items()}


def secrets_in(*variables: Mapping[str, str | Secret]) -> Secrets:
    """For scrubbing what a program printed that was given these."""
    secrets = Secrets("")
    for name in _secret_names(variables):
        secrets.add(os.environ.get(name, ""))
    return secrets


def keys_in(*variables: Mapping[str, str | Secret]) -> dict[str, str]:
    """The values that are hidden from a program's answer too, by name. A short one could be any word of a file."""
    values = {name: os.environ.get(name, "").strip() for name in _secret_names(variables)}
    return {name: value for name, value in values.items() if secrets_in({name: Secret(env=name)}).scrub(value) != value}


def with_aliases(variables: Mapping[str, str | Secret]) -> dict[str, str | Secret]:
    """Harbor blanks a value only if its variable is named like a credential, so each secret also gets such a name.

    One that is known to be short gets none, since Harbor would blank it in any word or number.
    """
    keys = keys_in(variables)
    odd = (each for name, each in variables.items() if isinstance(each, Secret) and not _BLANKED.search(name))
    return {
        **variables,
        **{f"SECRET_{each.env}": each for each in odd if each.env in keys or each.env not in os.environ},
    }


def masks_of(plan: Plan) -> Masks:
    """For every secret that the plan lets into an environment."""
    shared = [each.env for variation in plan.variations.values() for each in variation.environments.values()]
    given: list[Mapping[str, str | Secret]] = []
    for candidate in plan.candidates:
        if harness := candidate.harness:
            given += [harness.env, direct_variables(candidate)]
            if harness.agent and candidate.model.api_key:
                given.append({"key": candidate.model.api_key})
    return Masks(keys_in(*shared, *given), _secret_names(shared))


def _secret_names(variables: Iterable[Mapping[str, str | Secret]]) -> set[str]:
    return {value.env for each in variables for value in each.values() if isinstance(value, Secret)}


def direct_variables(candidate: Candidate) -> dict[str, str | Secret]:
    """For `direct = true`, under the names that the provider's SDK reads. An endpoint is given no key but its own."""
    if not (candidate.harness and candidate.harness.direct):
        return {}
    model, provider = candidate.model, provider_of(candidate.model)
    names = provider.key_variables if provider else ()
    key = model.api_key or next((Secret(env=name) for name in (*filter(os.environ.get, names), *names)), _NO_KEY)
    variables = dict.fromkeys(("TOUCHSTONE_API_KEY", *names[:1]), key)
    if provider and (override := base_override(model)):
        variables |= dict.fromkeys(provider.base_variables, override)
    if base := model.endpoint or (provider and provider.base and (base_override(model) or provider.base)):
        variables |= {"OPENAI_BASE_URL": base, "OPENAI_API_KEY": key}
    return variables
