import asyncio
import inspect
import json
import socket
import urllib.error
import urllib.request

import aiohttp
import httpx
import httpx2
import pytest
import requests

from tests.capture.apps import say, stored_bytes
from touchstone_lang import episode, paused, tool


def runs(recorded):
    [found] = recorded()
    return found.tool_runs


def test_arguments_are_as_they_were_passed_and_errors_pass_through(recorded):
    class Shop:
        @tool(name="empty_basket")
        def empty(self, basket, *, note=""):
            """Empties it."""
            basket.clear()
            raise LookupError("gone")

    with episode(), pytest.raises(LookupError):
        Shop().empty(["tea"], note="now")
    [run] = runs(recorded)
    assert (run.name, run.arguments, run.error) == (
        "empty_basket",
        {"basket": ["tea"], "note": "now"},
        "LookupError: gone",
    )
    assert (Shop.empty.__doc__, str(inspect.signature(Shop.empty))) == ("Empties it.", "(self, basket, *, note='')")


def test_values_that_are_not_json_reach_the_app_untouched(recorded):
    loop = []
    loop.append(loop)
    numbers = iter([1, 2])
    echo = tool(lambda value: value)
    with episode():
        for value in (loop, numbers, 10**30, "\ud83d", {1: {2}}):
            assert echo(value) is value
    assert list(numbers) == [1, 2]
    assert [run.result for run in runs(recorded)][2:] == [str(10**30), "'\\ud83d'", {"1": [2]}]


def by_urllib(method, url, body, headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers, method=method)) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        with error:
            return json.loads(error.read())


async def by_async_httpx(method, url, body, headers):
    async with httpx.AsyncClient() as client:
        return (await client.request(method, url, content=body, headers=headers)).json()


async def by_aiohttp(method, url, body, headers):
    async with aiohttp.request(method, url, data=body, headers=headers) as response:
        return await response.json()


@pytest.mark.parametrize(
    "send",
    [
        by_urllib,
        lambda method, url, body, headers: requests.request(method, url, data=body, headers=headers).json(),
        lambda method, url, body, headers: httpx.request(method, url, content=body, headers=headers).json(),
        lambda method, url, body, headers: httpx2.request(method, url, content=body, headers=headers).json(),
        lambda *request: asyncio.run(by_async_httpx(*request)),
        lambda *request: asyncio.run(by_aiohttp(*request)),
    ],
    ids=["urllib", "requests", "httpx", "httpx2", "async", "aiohttp"],
)
def test_requests_inside_a_tool(recorded, provider, send, tmp_path):
    headers = {"Content-Type": "application/json", "Authorization": "Bearer shop-0123"}

    @tool
    def shop():
        return [
            send("POST", f"{provider.url}/orders?api_key=hunter2&n=1", b'{"item": "tea", "ref": "shop-0123"}', headers),
            send("GET", f"{provider.url}/missing", None, {}),
            len(send("GET", f"{provider.url}/big", None, {})["notes"]),
        ]

    with episode():
        send("GET", f"{provider.url}/outside", None, {})
        assert shop() == [{"created": True}, {"error": "no such order"}, 2**21]
    [run] = runs(recorded)
    assert [
        (x.method, x.url.removeprefix(provider.url), x.request_body or None, x.status, x.response_body)
        for x in run.http
    ] == [
        ("POST", "/orders?api_key=[REDACTED]&n=1", '{"item": "tea", "ref": "[REDACTED]"}', 201, '{"created": true}'),
        ("GET", "/missing", None, 404, '{"error": "no such order"}'),
        ("GET", "/big", None, 200, None),
    ]
    assert run.http[0].request_type == run.http[0].response_type == "application/json"
    assert b"hunter2" not in stored_bytes(tmp_path)


def test_unread_bodies_failures_pauses_and_model_calls(recorded, provider, client):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))

        @tool
        def busy():
            say(client, "hi")
            with paused():
                requests.get(provider.url)
            with pytest.raises(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{unanswered.getsockname()[1]}/")
            return requests.get(provider.url.replace("//", "//ann:pw@") + "/7", stream=True)

        with episode():
            assert b"".join(busy().iter_content()) == b'{"number": 7}'
    failed, unread = runs(recorded)[0].http
    assert (failed.status, failed.error.partition(":")[0]) == (None, "ConnectionError")
    assert (unread.url, unread.status, unread.response_body) == (f"{provider.url}/7", 200, None)


def test_an_async_tool_stays_async(recorded):
    @tool
    async def wait(password):
        await asyncio.sleep(0)
        return 3

    assert inspect.iscoroutinefunction(wait)
    with episode():
        assert asyncio.run(wait("open sesame")) == 3
    assert [(run.arguments, run.result) for run in runs(recorded)] == [({"password": "[REDACTED]"}, 3)]


def test_static_and_class_methods_are_called_as_before(recorded):
    class Shop:
        @tool
        @staticmethod
        def price(item):
            return len(item)

        @tool
        @classmethod
        def title(cls):
            return cls.__name__

    with episode():
        assert (Shop().price("tea"), Shop().title()) == (3, "Shop")
    assert [(run.name, run.arguments) for run in runs(recorded)] == [("price", {"item": "tea"}), ("title", {})]


def test_a_key_is_learned_from_a_header_of_any_name_and_ids_are_not(recorded, provider):
    headers = {"X-Clave": "luz-9f3k-77ab1", "X-Request-Id": "req-2024-000123", "X-Cliente": "CT-4100-000123"}

    @tool
    def echo(customer):
        requests.get(f"{provider.url}/7", headers=headers)
        return " ".join(headers.values())

    with episode():
        echo("CT-4100-000123")
    assert runs(recorded)[0].result == "[REDACTED] req-2024-000123 CT-4100-000123"
