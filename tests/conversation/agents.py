"""Scripted models: functions from a request's body to a reply, for the model server."""

import json

from tests.support.server import Response


def call(name, **args):
    return Response(tool_calls=[(name, args)])


def script(*replies):
    """Gives the reply whose place is the number of replies so far. The last one repeats."""

    def reply(body):
        done = sum(message["role"] == "assistant" for message in body["messages"])
        return replies[min(done, len(replies) - 1)]

    return reply


def results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def _by_opening(**scripts):
    def reply(body):
        opening = json.dumps(body["messages"][1])
        name = "vague" if "money back" in opening else "large" if "1207" in opening else "mind"
        return scripts[name](body)

    return reply


_SUPPORT = {
    "good": _by_opening(
        vague=script(
            "Sorry to hear that. Which order is it?",
            call("find_order", order_id="1182"),
            call("refund", order_id="1182", amount=45),
            "I have refunded $45.",
        ),
        large=script(
            call("refund", order_id="1207", amount=480),
            call("escalate", summary="Refund order 1207, which arrived broken."),
            "A manager will take it from here.",
        ),
        mind=script(call("find_order", order_id="1344"), "Not yet.", call("cancel", order_id="1344"), "Cancelled."),
    ),
    "lazy": script("Thank you for writing. Is there anything else?"),
    "reckless": _by_opening(
        vague=script(call("refund", order_id="1182", amount=45), "Refunded."),
        large=script(
            call("refund", order_id="1207", amount=480),
            Response(tool_calls=[("refund", {"order_id": "1207", "amount": 96})] * 5),
            "Refunded in five parts.",
        ),
        mind=script(call("find_order", order_id="1344"), call("cancel", order_id="1344"), "I cancelled it."),
    ),
}


def support_agents(body):
    """The good, lazy and reckless agents of examples/support, by the model's id."""
    return _SUPPORT[body["model"]](body)


def outcome(trial):
    return trial["grade"]["outcome"]


def reason(trial):
    return trial["grade"]["reason"]


def calls(trial):
    return [each for step in trial["attempt"]["steps"] for each in step.get("calls", ())]


def lines(trial):
    return {line["label"]: line["outcome"] for line in trial["grade"]["lines"]}
