"""Tells whether a tool writes: by the requests that it sent, its name, its arguments and its results."""

import re
from collections import defaultdict
from collections.abc import Collection

from touchstone_lang.survey.calls import (
    Call,
    is_identifying,
    is_sql_write,
    is_timestamp,
    leaves,
    signature,
    words_of,
    written,
)
from touchstone_lang.survey.exchanges import SAFE

READING = frozenset(
    """browse calculate check compute count describe estimate fetch find get inspect is list load look lookup preview
    query quote read retrieve search show think track validate verify view""".split()  # noqa: SIM905
)
WRITING = frozenset(
    """accept activate add adjust append apply approve archive assign block book borrow buy cancel change charge
    checkout clear close confirm create deactivate delete deploy deposit disable dispatch drop edit enable enroll
    escalate exchange execute extend forward freeze grant handoff insert invite issue lock make mark merge modify move
    notify pause pay place post publish purchase put reboot refund register reject release remove rename renew reopen
    replace reply reschedule reserve reset resolve restart restore resume return revoke rollback save schedule sell
    send set start stop submit subscribe suspend toggle transfer unlock unsubscribe update upgrade upload withdraw
    write""".split()  # noqa: SIM905
)
_ACKNOWLEDGES = re.compile(r"(?i)(?:(?:ok|success|status|result) )?(?:ok|done|success\w*)\W*|(?:ok|success) true|null")
SQL = "it was given SQL that writes"
UNKNOWN = "nothing shows that it writes"


def verb_of(tool: str) -> str | None:
    return next((word for word in words_of(tool) if word in READING or word in WRITING), None)


def is_reading(name: str) -> bool:
    return verb_of(name) in READING


def writes(tool: str, methods: Collection[str], calls: list[Call], free: Collection[str]) -> tuple[bool, str]:
    """With the evidence. `free` names the arguments that are prose."""
    verb = verb_of(tool)
    unsafe = sorted(set(methods) - SAFE)
    answered = [call for call in calls if not call.failed]
    if any(is_sql_write(value) for call in answered for value in call.args.values()):
        return True, SQL
    # Searches are often sent by POST.
    if unsafe and (verb not in READING or unsafe != ["POST"]):
        return True, f"it sends {' and '.join(unsafe)}"
    if methods and not unsafe:
        return False, "it sends only GET"
    if verb:
        return verb in WRITING, f"its name has `{verb}`"
    # With prose alone it takes a note.
    if any(call.args.keys() - set(free) for call in answered) and _only_acknowledge(answered):
        return True, "its results only acknowledge the call"
    return False, UNKNOWN


def _only_acknowledge(calls: list[Call]) -> bool:
    """A reader would tell something. These say "ok" or repeat the arguments, and add at most a new id and a time."""
    ids = defaultdict[tuple[str, ...], list[str]](list)
    for call in calls:
        given, is_acknowledged = {signature(value) for _, value in leaves(call.args)}, False
        for path, value in leaves(call.value):
            if _ACKNOWLEDGES.fullmatch(" ".join([*path[-1:], written(value)])):
                is_acknowledged = True
            elif signature(value) not in given and not (is_timestamp(value) and re.search(r"ed|stamp", str(path))):
                ids[path].append(signature(value))
        is_echoed = len(given) > 1 and given <= {signature(value) for _, value in leaves(call.value)}
        if not (is_acknowledged or is_echoed):
            return False
    return all(
        path and is_identifying(path[-1]) and len(set(each)) == len(each) == len(calls) for path, each in ids.items()
    )
