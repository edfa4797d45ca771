"""Stands for production: starts the service, and has 30 customers talk to the agent while it is recorded."""

import os

import agent
import models
import service

import touchstone_lang

touchstone_lang.trace()


def wishes(number, order):
    if number % 5 == 4:
        return "status", [f"Where is order {order['order_id']}?"]
    if order["status"] != "delivered":
        return "cancellation", [f"Please cancel order {order['order_id']}. You can reach me at {order['phone']}."]
    return "refund", [f"My {order['item'].lower()} arrived broken.", f"It is order {order['order_id']}."]


with service.running() as shop, models.serving(models.MODELS) as scripted:
    os.environ["SHOP_URL"] = shop
    if "SHOP_MODEL" not in os.environ:
        os.environ |= {"OPENAI_BASE_URL": scripted, "OPENAI_API_KEY": "none"}
    for number, order in enumerate(service.ORDERS.values()):
        name, turns = wishes(number, order)
        with touchstone_lang.episode(name) as job:
            history = []
            for turn in turns:
                history.append({"role": "user", "content": turn})
                reply = agent.answer(history)
            job.outcome(not reply.startswith("Sorry"))
print(f"Recorded {len(service.ORDERS)} episodes")
