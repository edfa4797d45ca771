"""Tells the agent entries of Harbor jobs apart, and names each as a candidate."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from touchstone_lang.scrub import is_secret_name, scrub_secrets

_NAMING = ("name", "import_path", "model_name")
_NO_EFFECT_ON_ANSWERS = ("n_concurrent", "concurrency_group")
_SHOWN_LENGTH = 40


class JobAgent(NamedTuple):
    stem: str
    model: str
    variation: str
    settings: tuple[tuple[str, str], ...]


def agent_of(config: Mapping[str, Any], variation: str) -> JobAgent:
    settings: dict[str, Any] = {}
    for key, value in config.items():
        if key in ("kwargs", "env") and isinstance(value, dict):
            settings |= {name if key == "kwargs" else f"env.{name}": item for name, item in value.items()}
        elif value and key not in _NAMING and key not in _NO_EFFECT_ON_ANSWERS:
            settings[key] = value
    kept = sorted(
        (key, json.dumps(value, sort_keys=True)) for key, value in settings.items() if not is_secret_name(key)
    )
    name, model = str(config.get("name") or config.get("import_path")), str(config.get("model_name") or "")
    if name.startswith("touchstone_lang.") and "candidate" in settings:
        return JobAgent(str(settings["candidate"]), model, variation, ())
    stem = f"{name}:{model}" if model else name
    return JobAgent(f"{stem}({variation})" if variation else stem, model, variation, tuple(kept))


def names_of(agents: list[JobAgent]) -> dict[JobAgent, str]:
    """`agent:model`, followed by the settings that tell it from others of that name."""
    families: dict[str, list[JobAgent]] = defaultdict(list)
    for agent in agents:
        families[agent.stem].append(agent)
    names: dict[JobAgent, str] = {}
    taken: Counter[str] = Counter()
    for stem, family in families.items():
        shared = set.intersection(*(set(agent.settings) for agent in family))
        for agent in sorted(family):
            shown = ", ".join(_shown(*setting) for setting in agent.settings if setting not in shared)
            name = f"{stem}({shown})" if shown else stem
            taken[name] += 1
            names[agent] = name if taken[name] == 1 else f"{name}~{taken[name]}"
    return names


def _shown(key: str, value: str) -> str:
    if key.startswith("env.") or len(value) > _SHOWN_LENGTH:
        return key
    return f"{key}: {scrub_secrets(value).strip('"')}"
