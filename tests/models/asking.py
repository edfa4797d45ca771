"""Short ways for these tests to make calls."""

import asyncio
import os
import subprocess
import sys

from tests.support.workspace import FEW_COLLECTIONS
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import Request
from touchstone_lang.plan.model import Model
from touchstone_lang.results.run import Calls

KEY = "sk-test-0123456789abcdef"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Today's.", "parameters": SCHEMA}}]
FORMAT = {"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": SCHEMA}}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
PICTURE = [
    {"type": "text", "text": "Where is this?"},
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
]


def served_by(server, **settings):
    return Model(**{"name": "m", "id": "tiny", "endpoint": server.url, **settings})


def question(content="Hello", **more):
    return Request([{"role": "user", "content": content}], **more)


def using(work, calls=None, budget=None):
    async def main():
        async with Clients(calls or Calls(), budget) as clients:
            return await work(clients)

    return asyncio.run(main())


def ask(model, request=None, calls=None):
    return using(lambda clients: clients.ask(model, request or question()), calls)


def ask_many(model, count, calls=None, budget=None):
    """Each call's reply or exception, from as many workers as the model is wide."""
    numbers = iter(range(count))
    results = [None] * count

    async def worker(clients):
        for number in numbers:
            try:
                results[number] = await clients.ask(model, question(str(number)))
            except Exception as error:
                results[number] = error

    using(lambda clients: asyncio.gather(*(worker(clients) for _ in range(clients.width(model)))), calls, budget)
    return results


def python(code, **variables):
    command = [sys.executable, "-c", FEW_COLLECTIONS + code]
    done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout


def in_turn(*responses):
    """A server's reply that gives these one after another, and then keeps to the last."""
    left = list(responses)
    return lambda body: left.pop(0) if len(left) > 1 else left[0]
