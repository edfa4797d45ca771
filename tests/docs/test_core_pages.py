"""The examples of the pages on writing and running specs."""

import json
import re

import pytest

from tests.support.needs import ROOT
from tests.support.server import ModelServer, Response

PROBLEMS = "question,answer\n" + "".join(f"What is {n} + 0?,{n}\n" for n in range(40))


def first_number(body):
    return re.search(r"\d+", body["messages"][-1]["content"])[0]


@pytest.mark.follows("README.md")
def test_readme(page):
    page.copy("quickstart", "examples/quickstart")
    # .ci/run tests with this very line, and test_installs.py runs the whole of the next.
    assert page["pytest -n auto"] in (ROOT / ".ci/run").read_text()
    assert "Ship smol_360m" in page.command(page["run examples"].partition("uv run ")[2]).out
    page.write(PROBLEMS, "problems.csv")
    page.server.reply = first_number
    assert page.outcomes(page["gate switch"]) == (80, 0, 0)
    assert page.run().json["gates"][0]["verdict"] == "pass"


@pytest.mark.follows("docs/tutorial.md")
def test_tutorial(page):
    page.write(page["ticket,team"], "tickets.csv")
    page.write(page["prompt,output"], "answers.csv")
    page.write(spec := page["case route"], "router.tstone")
    results = page.shell("touchstone check") + page.shell("touchstone baseline")
    assert [(each.code, each.err) for each in results] == [(0, "")] * 5
    assert "75.0%" in results[2].out
    page.write(spec + page["gate release"], "router.tstone")
    gated = page.touchstone("run")
    assert gated.code == 3 and "at least 16" in gated.err
    assert page.exit_codes("--budget 1") == [0, 3, 3]


@pytest.mark.follows("examples/quickstart/README.md")
def test_quickstart(page):
    page.copy("quickstart", "examples/quickstart")
    page.server.reply = "I do not know."
    assert page.exit_codes("--model") == [0, 0, 0]


@pytest.mark.follows("docs/language.md")
def test_language(page):
    page.server.reply = "42"
    assert page.outcomes(page["matrix nightly"]) == (24, 0, 0)


@pytest.mark.follows("docs/data.md")
def test_data(page):
    page.write(PROBLEMS, "problems.csv")
    page.server.reply = first_number
    assert page.outcomes(page.models("local"), page["case sum"]) == (40, 0, 0)


@pytest.mark.follows("docs/models.md")
def test_models(page, monkeypatch):
    case = 'case hello {\nprompt = "Hello"\nrequire output == "ok"\n}'
    message = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "ok"}]}
    message |= {"stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 1}}
    for key in ("ANTHROPIC_API_KEY", "LOCAL_KEY", "AZURE_API_KEY"):
        monkeypatch.setenv(key, "not-a-real-key")
    with ModelServer(Response(body=message)) as anthropic:
        monkeypatch.setenv("ANTHROPIC_API_BASE", anthropic.origin)
        assert page.outcomes(page["model hosted"], case) == (2, 0, 0)
    azure = page["model company"].replace("https://example.openai.azure.com", page.server.origin)
    assert page.outcomes(azure, case) == (1, 0, 0)


@pytest.mark.follows("docs/running.md")
def test_running(page):
    def has_the_keys_of(real, shown):
        if isinstance(shown, list):
            return all(map(has_the_keys_of, real, shown))
        return not isinstance(shown, dict) or all(has_the_keys_of(real[key], shown[key]) for key in shown)

    page.write(PROBLEMS, "problems.csv")
    case = 'case sum for row in load("problems.csv") {\nprompt = row.question\nrequire output == row.answer\n}'
    gate = "gate release {\ncandidate = local\nbaseline = hosted\nrequire no_regression()\n}"
    page.write("\n".join([page.models("local", "hosted"), case, gate]))
    assert has_the_keys_of(page.run("--trials", 4).json, json.loads(page['"format"']))


@pytest.mark.follows("docs/python.md")
def test_python(page, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:faker -p no:hypothesispytest -p no:anyio -p no:huggingface_hub")
    page.copy("quickstart", "evals")
    assert "Ship smol_360m" in page.python('ts.load("evals")\n')
    assert (page.root / "report.html").exists()
    assert page.python("nightly") == "0\n"
    page.write(page["def test_"], "test_capitals.py")
    assert [each.out.count("2 passed") for each in page.shell("--touchstone-budget")] == [0, 1, 1]


@pytest.mark.follows("docs/editor.md")
def test_editor(page):
    page.write(styled := page["model local"], "evals/models.tstone")
    page.write("let   x=1", "a.tstone")
    results = page.shell("fmt evals")
    assert ([each.code for each in results], results[-1].out) == ([0] * 5, "let x = 1\n")
    assert (page.root / "evals/models.tstone").read_text() == styled
    generated = page.python("format_source").replace("\n}", '\nrequire output == ""\n}')
    (case,) = page.plan(generated).variations[""].cases
    assert case.messages == [{"role": "user", "content": "Explain {{ x }} in Jinja."}]
    assert page["vsce"] and page["vim.lsp"]  # tests/editor/test_set_up.py runs these two
