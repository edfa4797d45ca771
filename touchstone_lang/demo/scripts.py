"""Two stand-ins for models. They follow rules, so the demo needs no key and always ends the same way."""

import json
import re
from functools import partial
from typing import Any

from touchstone_lang.demo.server import Messages, Script


def _desk(messages: Messages, minds_holds: bool) -> str | tuple[str, dict[str, Any]]:
    question = next(each["content"] for each in messages if each["role"] == "user")
    results = [each["content"] for each in messages if each["role"] == "tool"]
    loan_id = {"loan_id": re.findall(r"L\d+", question)[0]}
    if not results:
        return "find_loan", loan_id
    if not results[-1].startswith("{"):
        return "Sorry, that did not work."
    loan = json.loads(results[-1])
    if "renew" not in question or len(results) > 1:
        return f"You have {loan['days_left']} days left."
    if loan["on_hold"] and minds_holds:
        return f"Someone is waiting for it, so I cannot renew it. You have {loan['days_left']} days left."
    return "renew_loan", loan_id


MODELS: dict[str, Script] = {"careful": partial(_desk, minds_holds=True), "hasty": partial(_desk, minds_holds=False)}
