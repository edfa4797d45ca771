"""Names for tasks and job files that are safe on any disk."""

import re
import unicodedata
from base64 import b32encode
from hashlib import blake2b

from touchstone_lang.plan.base import canonical
from touchstone_lang.plan.plan import Variation

_HARBOR_KEEPS = 32  # characters of a task's name, in the name of a trial's folder
_MARK_LENGTH = 10


def task_name(case_id: str, variation: Variation) -> str:
    """It depends on no other case, so adding one renames nothing. The hash alone tells tasks apart."""
    room = _HARBOR_KEEPS - _MARK_LENGTH - 1
    choices = slug("-".join(variation.choices.values()), room // 3) if variation.choices else ""
    room -= len(choices) + bool(choices)
    parts = [slug(part) for part in case_id.split("/")]
    if len(parts) > 1 and len("-".join(parts)) > room:
        del parts[0]
    words = (slug("-".join(parts), room), choices, mark([case_id, variation.name]))
    return "-".join(filter(None, words))


def slug(text: str, length: int = 48) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub("[^a-z0-9]+", "-", plain).strip("-")[:length].rstrip("-") or "x"


def file_word(name: str) -> str:
    """`name` itself where that is safe, and else something close to it that no other name gives."""
    return name if re.fullmatch("[a-z0-9_]{1,48}", name) else f"{slug(name)}-{mark(name)[:6]}"


def mark(value: object) -> str:
    return b32encode(blake2b(canonical(value), digest_size=10).digest()).decode().lower()[:_MARK_LENGTH]
