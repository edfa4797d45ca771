"""Two scripted models, so that the example needs no key. `careless` refunds half, and cancels without checking."""

import json
import re
import signal
from functools import partial

from touchstone_lang.demo.server import serving


def support(messages, careful):
    said = " ".join(each["content"] for each in messages if each["role"] == "user")
    results = [each["content"] for each in messages if each["role"] == "tool"]
    if not (number := re.search(r"\b1\d{3}\b", said)):
        return "Which order is it?"
    order_id = {"order_id": number[0]}
    if not results:
        return "find_order", order_id
    if not results[-1].startswith("{") or "error" in (last := json.loads(results[-1])):
        return "Sorry, that did not work."
    if "ticket" in last:
        return f"It has left the warehouse, so I opened ticket {last['ticket']} for you."
    if len(results) > 1:
        return f"I refunded ${last['refunded']}." if last["refunded"] else "Your order is cancelled."
    if "broken" in said:
        return "refund", {**order_id, "amount": last["total"] if careful else last["total"] // 2}
    if "cancel" not in said:
        return f"Its status is: {last['status']}."
    if last["status"] == "packing" or not careful:
        return "cancel", order_id
    return "open_ticket", {**order_id, "summary": f"The customer no longer wants the {last['item']}."}


MODELS = {"careful": partial(support, careful=True), "careless": partial(support, careful=False)}

if __name__ == "__main__":
    with serving(MODELS, 8123) as url:
        print(f"Serving {' and '.join(MODELS)} at {url}", flush=True)
        signal.pause()
