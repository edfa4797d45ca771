import ssl
import subprocess

import pytest

from tests.models.asking import KEY, ask, python, served_by
from tests.support.needs import program
from tests.support.server import ModelServer, Response
from touchstone_lang.errors import UserError
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import CallError, Fatal
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.model import Model
from touchstone_lang.results.run import Calls


def test_an_endpoint_gets_only_the_key_it_is_given(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("MY_KEY", "mine\n")
    with ModelServer() as server:
        ask(served_by(server, id="openai/gpt-4o"))
        ask(served_by(server, api_key=Secret(env="MY_KEY"), headers={"X-Key": Secret(env="MY_KEY")}))
    assert "authorization" not in server.headers[0]
    assert (server.headers[1]["authorization"], server.headers[1]["x-key"]) == ("Bearer mine", "mine")


@pytest.mark.parametrize(("ending", "query"), [("/", ""), ("/chat/completions", ""), ("?version=1", "?version=1")])
def test_an_endpoint_may_be_written_loosely(ending, query):
    with ModelServer() as server:
        ask(served_by(server, endpoint=server.url + ending))
    assert server.paths == [f"/v1/chat/completions{query}"]


@pytest.mark.parametrize(
    ("settings", "variable"),
    [
        ({"id": "gpt-4o"}, "OPENAI_API_KEY"),
        ({"id": "anthropic/claude-sonnet-4-5"}, "ANTHROPIC_API_KEY"),
        ({"id": "x", "endpoint": "http://127.0.0.1:1", "api_key": Secret(env="UNSET_KEY")}, "UNSET_KEY"),
        ({"id": "azure/x", "credentials": {"azure_ad_token": Secret(env="UNSET_KEY")}}, "UNSET_KEY"),
    ],
)
def test_a_missing_key_is_named_before_any_call(settings, variable):
    with pytest.raises(UserError, match=variable):
        Clients(Calls()).prepare(Model(name="m", **settings))


def test_a_key_that_http_cannot_carry_is_refused_and_not_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
    with pytest.raises(UserError, match="line break") as caught:
        Clients(Calls()).prepare(Model(name="m", id="openai/gpt-4o"))
    assert KEY not in caught.value.message


@pytest.mark.parametrize("key", [KEY, "short"])
@pytest.mark.parametrize("status", [400, 401, 500])
def test_errors_never_quote_a_key(monkeypatch, key, status):
    monkeypatch.setenv("MY_KEY", f"Bearer {key}")
    echo = Response(f"{key} {'.' * 470} {key}", status=status)
    with ModelServer(echo) as server, pytest.raises((CallError, Fatal), match=r"\[REDACTED\]") as caught:
        ask(served_by(server, headers={"Authorization": Secret(env="MY_KEY")}, retries=0))
    assert key[:5] not in str(caught.value)
    assert caught.value.__context__ is None


def test_a_redirect_is_not_followed():
    with ModelServer() as elsewhere:
        moved = Response(status=307, headers={"Location": elsewhere.url})
        with ModelServer(moved) as server, pytest.raises(Fatal, match=f"redirects to {elsewhere.url}"):
            ask(served_by(server))
    assert not elsewhere.requests


def test_proxy_variables_apply_to_all_but_loopback(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with ModelServer("by proxy") as proxy, ModelServer("direct") as server:
        monkeypatch.setenv("http_proxy", proxy.origin.replace("//", "//me:pass@"))
        assert ask(served_by(server))["text"] == "direct"
        remote = served_by(server, endpoint="http://models.invalid/v1", api_key=Secret(env="MY_KEY"))
        assert ask(remote)["text"] == "by proxy"
    assert proxy.paths == ["http://models.invalid/v1/chat/completions"]
    assert proxy.headers[0]["authorization"] == f"Bearer {KEY}"
    assert proxy.headers[0]["proxy-authorization"] == "Basic bWU6cGFzcw=="


def test_a_socks_proxy_is_refused_and_not_bypassed(monkeypatch):
    with ModelServer() as proxy, pytest.raises(Fatal, match="socks5 proxy"):
        monkeypatch.setenv("all_proxy", proxy.origin.replace("http", "socks5"))
        ask(served_by(proxy, endpoint="http://models.invalid/v1"))


def test_nothing_heavy_is_imported_before_a_call_needs_it():
    with ModelServer() as server:
        printed = python(
            """
import sys
from tests.models.asking import *
def heavy(): print(*sorted({"aiohttp", "litellm", "openai"} & sys.modules.keys()), end=";")
model = Model(name="m", id="gpt-4o")
async def prepare(clients): clients.prepare(model)
using(prepare, budget=1); heavy()
ask(model); heavy()
""",
            OPENAI_API_KEY=KEY,
            OPENAI_BASE_URL=server.url,
        )
    assert printed == ";aiohttp;"


@program("openssl")
@pytest.mark.parametrize(
    "loop", ["", "import uvloop, asyncio; asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())"]
)
def test_certificates_are_still_checked(tmp_path, loop):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem], check=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem)
    with ModelServer("trusted", tls=tls) as server:
        code = f"""{loop}
from tests.models.asking import *
print(ask_many(Model(name="m", id="x", endpoint="{server.url}", retries=0), 1))
"""
        assert "certificate verify failed" in python(code)
        assert "trusted" in python(code, SSL_CERT_FILE=str(pem))


@pytest.mark.parametrize(
    ("settings", "variable"),
    [
        ('id = "azure/mine"', "AZURE_API_BASE"),
        ('id = "azure/mine"', "AZURE_OPENAI_ENDPOINT"),
        ('id = "azure/mine"\ncredentials = { api_base: env("RESOURCE") }', "RESOURCE"),
        ('id = "hosted_vllm/mine"', "HOSTED_VLLM_API_BASE"),
    ],
)
def test_one_servers_answers_are_not_reused_for_another(workspace, monkeypatch, settings, variable):
    monkeypatch.setenv("AZURE_API_KEY", KEY)
    workspace.write(f'model m {{\n{settings}\n}}\ncase c {{\nprompt = "Hi"\nrequire output == "new"\n}}')
    with ModelServer("old") as old, ModelServer("new") as new:
        for server, passed in ((old, 0), (new, 1), (old, 0)):
            monkeypatch.setenv(variable, server.origin)
            assert workspace.run().json["candidates"][0]["passed"] == passed
    assert len(old.requests) == len(new.requests) == 1
