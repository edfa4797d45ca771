"""Which cases are kept out of training."""

from hashlib import blake2b

from touchstone_lang.plan.case import Case


def held_out(case: Case, share: float) -> bool:
    """Decided by the case's group, or else the part of its id that is its own, and nothing more.

    So no score, no other case and no renamed suite or `for` block can move it, and a larger share holds out all that a
    smaller one does.
    """
    name = case.id.split("/", 2)[-1] if case.group is None else case.group
    draw = int.from_bytes(blake2b(name.encode(), digest_size=8, person=b"holdout").digest())
    return draw < share * 2**64
