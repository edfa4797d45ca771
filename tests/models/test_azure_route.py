"""Azure's direct calls, held to LiteLLM's."""

import pytest

from tests.models.asking import KEY, TOOLS, question
from tests.models.formats import UNFIT_FOR_OPENAI, goes_direct, sent_both_ways
from tests.models.test_routes import CALLS
from tests.support.server import ModelServer
from touchstone_lang.errors import UserError
from touchstone_lang.models.connection import Connection
from touchstone_lang.plan.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

HEADERS = ("api-key", "authorization", "content-type", "x-team")


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("AZURE_API_BASE", server.origin)
        monkeypatch.setenv("AZURE_API_KEY", KEY)
        yield server


def azure(name="mine", **settings):
    return Model(name="m", id=f"azure/{name}", **settings)


@pytest.mark.parametrize("name", ["mine", "gpt-5-mini", "o1"])
def test_requests_equal_litellms(server, name):
    calls = [(azure(name, **settings), request) for settings, request in CALLS]
    direct = [call for call in calls if goes_direct(*call)]
    assert len(direct) > len(calls) / 2
    for ours, theirs in sent_both_ways(server, direct, HEADERS):
        assert ours == theirs


@pytest.mark.parametrize(
    "variables",
    [
        {"AZURE_API_BASE": "{}/", "AZURE_API_VERSION": "2024-10-21"},
        {"AZURE_API_BASE": "{}/gateway", "AZURE_API_VERSION": "preview"},
        {"AZURE_API_BASE": "{}/openai/v1/", "AZURE_API_VERSION": "2024-10-21"},
        {"AZURE_API_BASE": "", "AZURE_OPENAI_ENDPOINT": "{}"},
        {"AZURE_API_BASE": "{}", "AZURE_OPENAI_API_KEY": "the-other-key"},
    ],
)
def test_addresses_and_keys_equal_litellms(server, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(server.origin))
    ((ours, theirs),) = sent_both_ways(server, [(azure(), question())], HEADERS)
    assert ours == theirs


def test_what_litellm_rewrites_or_signs_is_left_to_it(server, monkeypatch):
    assert goes_direct(azure(credentials={"api_base": server.origin, "api_version": "v1"}), question(tools=TOOLS))
    assert not goes_direct(azure("gpt-5.6"), question(tools=TOOLS))
    assert not any(goes_direct(azure(), request) for request in UNFIT_FOR_OPENAI)
    others = [azure("o_series/mine"), azure("o3-mine"), azure("gpt-35-turbo"), azure("mistral-large-latest")]
    others += [azure(credentials={"api_version": "2024-02-01"}), azure(credentials={"azure_ad_token": "token"})]
    others.append(azure(credentials={"api_base": f"{server.origin}/openai/deployments/mine"}))
    assert not any(goes_direct(model, question()) for model in others)
    monkeypatch.setenv("AZURE_AD_TOKEN", "token")
    assert not goes_direct(azure(), question())


@pytest.mark.parametrize("variable", ["AZURE_API_KEY", "AZURE_API_BASE"])
def test_a_missing_key_or_address_is_named_before_any_call(server, monkeypatch, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(UserError) as caught:
        Connection(azure())
    assert variable in caught.value.message + caught.value.hint
