"""What every part of a plan shares."""

from hashlib import blake2b
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable, and strict about its fields. A new field needs a default, so that stored plans still open."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, protected_namespaces=())


class Secret(Frozen):
    """A credential, known only by the name of the environment variable that holds it."""

    env: str


def canonical(value: Any) -> bytes:
    """JSON for hashing. Key order counts, as it does in a prompt or a schema."""
    try:
        return orjson.dumps(value, default=_fields)
    except orjson.JSONEncodeError:  # integers past 64 bits
        import json

        return json.dumps(value, default=_fields).encode()


def digest(value: Any, length: int = 16) -> str:
    """A content hash of `length` hexadecimal digits."""
    return blake2b(canonical(value), digest_size=length // 2).hexdigest()


def _fields(value: object) -> dict[str, Any]:
    if not isinstance(value, BaseModel):
        raise TypeError(f"cannot hash a {type(value).__name__}")
    # Defaults are left out so that adding a field does not change any stored key.
    return value.model_dump(mode="json", exclude_defaults=True)
