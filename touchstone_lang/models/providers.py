"""What a model's id says about who serves it."""

import re

from touchstone_lang.plan.model import Model

# In order: a distilled model such as deepseek-r1-distill-llama takes after the model that taught it.
_FAMILIES = {
    "deepseek": r"deepseek",
    "claude": r"claude",
    "gemini": r"gemini|gemma",
    "llama": r"(?<!o)llama",
    "qwen": r"qwen|qwq",
    "mistral": r"(mi[sx]|code|dev|magi|mini|pix)s?tral",
    "grok": r"grok",
    "kimi": r"kimi|moonshot",
    "glm": r"glm",
    "minimax": r"minimax",
    "command": r"\bcommand\b",
    "nova": r"\bnova\b",
    "phi": r"\bphi-?\d",
    "smollm": r"smollm",
    "olmo": r"olmo",
    "granite": r"granite",
    "gpt": r"gpt-?(\d|oss)|chatgpt|codex|^o\d\b",
}


def family_of(model: Model) -> str | None:
    """The line of models that this one belongs to, whoever hosts it."""
    name = (model.id or "").rpartition("/")[2].lower()
    return next((family for family, pattern in _FAMILIES.items() if re.search(pattern, name)), None)


def problem_with(model: Model) -> tuple[str, str] | None:
    return None
