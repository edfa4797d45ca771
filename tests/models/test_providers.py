import pytest

from touchstone_lang.models.providers import family_of, problem_with
from touchstone_lang.models.through_litellm import litellm
from touchstone_lang.plan.model import Model

ENDPOINT = "http://127.0.0.1:8000/v1"


def problem(model_id, **settings):
    return " / ".join(problem_with(Model(name="m", id=model_id, **settings)) or ())


@pytest.mark.parametrize("model_id", [None, "gpt-4o", "claude-sonnet-latest", "claude-opus-9", "openai/next-year"])
def test_sound_ids_pass(model_id):
    assert not problem(model_id)


def test_any_id_will_do_for_an_endpoint():
    assert not problem("Qwen/Qwen3-8B", endpoint=ENDPOINT)


def test_every_litellm_provider_of_models_is_known():
    unknown = {provider.value for provider in litellm.LlmProviders if problem(f"{provider.value}/some-model")}
    prompt_stores = {"dotprompt", "humanloop", "langfuse"}
    other_services = {"a2a_agent", "aws_textract", "azure_speech", "databricks_agent", "litellm_agent"}
    assert unknown <= prompt_stores | other_services


@pytest.mark.parametrize(
    ("model_id", "settings", "said"),
    [
        ("opnai/gpt-4o", {}, "unknown provider `opnai` / did you mean `openai/gpt-4o`?"),
        ("OpenAI/gpt-4o", {}, "did you mean `openai/gpt-4o`?"),
        ("google/gemini-2.5-pro", {}, "did you mean `gemini/gemini-2.5-pro`?"),
        ("together/some/model", {}, "did you mean `together_ai/some/model`?"),
        ("openai:gpt-4o", {}, "did you mean `openai/gpt-4o`?"),
        ("gpt-4o-mni", {}, "did you mean `gpt-4o-mini`?"),
        ("my-own", {}, "set `endpoint`"),
        ("openai/", {}, "names no model"),
        ("x", {"endpoint": "localhost:8000/v1"}, "not an http or https address"),
        ("x", {"endpoint": "http://localhost:port/v1"}, "not an http or https address"),
        ("x", {"endpoint": "http://me:pass@localhost/v1"}, "user name or password"),
        ("x", {"endpoint": ENDPOINT, "credentials": {"api_version": "1"}}, "named provider"),
        ("gpt-4o", {"options": {"stream": True}}, "`stream` cannot be set"),
    ],
)
def test_mistakes_are_named(model_id, settings, said):
    assert said in problem(model_id, **settings)


@pytest.mark.parametrize(
    ("model_id", "family"),
    [
        ("openai/gpt-5-mini", "gpt"),
        ("azure/o3-mini", "gpt"),
        ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude"),
        ("openrouter/google/gemini-2.5-pro", "gemini"),
        ("together_ai/meta-llama/Llama-3.3-70B-Instruct-Turbo", "llama"),
        ("ollama/qwen3:8b", "qwen"),
        ("openai/Mixtral-8x7B", "mistral"),
        ("mistral/codestral-latest", "mistral"),
        ("ollama/my-own", None),
        (None, None),
    ],
)
def test_family_is_the_models_and_not_its_hosts(model_id, family):
    assert family_of(Model(name="m", id=model_id)) == family
