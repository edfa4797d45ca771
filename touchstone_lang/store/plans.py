"""Plans, compressed, under a digest of their JSON. Runs of an unchanged spec share one."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256

from touchstone_lang.plan.plan import Plan
from touchstone_lang.store.database import Database, StoreError

_AT_ONCE = 32_000  # compressed bytes


def digest_of(plan: Plan) -> str:
    return _digest(plan.json_pieces())


def keep(database: Database, plan: Plan, digest: str) -> None:
    """Inside a transaction. A damaged copy is mended, for the earlier runs too."""
    stored = database.connection.execute("SELECT body FROM plans WHERE digest = ?", (digest,)).fetchone()
    if stored is None or _digest(_inflated(stored[0])) != digest:
        packer = zlib.compressobj(1)
        body = b"".join([*map(packer.compress, plan.json_pieces()), packer.flush()])
        database.connection.execute("INSERT OR REPLACE INTO plans VALUES (?, ?)", (digest, body))


def of_run(database: Database, run: str, likely: Plan | None = None) -> Plan:
    """Where the run's plan equals `likely`, they share their cases, and no second copy is made."""
    query = "SELECT digest, body FROM plans JOIN runs ON plan = digest WHERE id = ?"
    with database.guarded():
        digest, body = database.connection.execute(query, (run,)).fetchone() or (None, b"")
    if likely is not None and digest_of(kept := likely.without_recordings()) == digest:
        return kept
    try:
        text = zlib.decompress(body)
    except (zlib.error, TypeError):
        message = f"the store {database.path} is damaged: the plan of run {run} cannot be read"
        raise StoreError(message, "run the spec again, which reuses the stored answers") from None
    return Plan.from_json(text)


def _digest(pieces: Iterable[bytes]) -> str:
    whole = sha256()
    for piece in pieces:
        whole.update(piece)
    return whole.hexdigest()[:32]


def _inflated(body: bytes) -> Iterator[bytes]:
    """Damage shows as other text, or as more of it."""
    unpacker = zlib.decompressobj()
    with suppress(zlib.error, TypeError):
        for start in range(0, len(body), _AT_ONCE):
            yield unpacker.decompress(body[start : start + _AT_ONCE])
    yield b"" if unpacker.eof else b"cut short"
