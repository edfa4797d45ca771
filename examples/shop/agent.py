"""A shop's support agent: a loop around a model, and four tools that call the shop's HTTP service."""

import json
import os

import requests
from openai import OpenAI

from touchstone_lang import tool

SYSTEM = """You work in a shop's support team. Ask for the order number if you lack it, and look the order up first.
Refund a broken item in full. Cancel an order only while it is being packed; otherwise open a ticket."""


def shop(method, path, body=None):
    return requests.request(method, os.environ["SHOP_URL"] + path, json=body, timeout=10).json()


@tool
def find_order(order_id):
    return shop("GET", f"/orders/{order_id}")


@tool
def refund(order_id, amount):
    return shop("POST", f"/orders/{order_id}/refunds", {"amount": amount})


@tool
def cancel(order_id):
    return shop("POST", f"/orders/{order_id}/cancellation")


@tool
def open_ticket(order_id, summary):
    return shop("POST", "/tickets", {"order_id": order_id, "summary": summary})


def schema(name, description, **types):
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = {each.__name__: each for each in (find_order, refund, cancel, open_ticket)}
SCHEMAS = [
    schema("find_order", "Look up an order.", order_id="string"),
    schema("refund", "Refund an amount in dollars.", order_id="string", amount="number"),
    schema("cancel", "Cancel an order that is being packed.", order_id="string"),
    schema("open_ticket", "Hand an order to a colleague.", order_id="string", summary="string"),
]


def answer(history):
    """Continues a conversation that ends with the customer's message, and returns the reply."""
    client, model = OpenAI(), os.environ.get("SHOP_MODEL", "careful")
    for _ in range(10):
        messages = [{"role": "system", "content": SYSTEM}, *history]
        reply = client.chat.completions.create(model=model, messages=messages, tools=SCHEMAS).choices[0].message
        history.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    return "Sorry, I could not finish that."
