import csv
import json
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.report.runs import embedded, with_text, written
from tests.support.browser import chromium, needs_chromium, visit
from tests.support.server import ModelServer
from tests.support.workspace import Workspace
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.report.html.entropy import entropy_plots

SPEC = """
model bot {{ answers = load("answers.jsonl") }}
model lenient {{
  id = "lenient"
  endpoint = "{url}"
}}
model strict {{
  id = "strict"
  endpoint = "{url}"
}}
judge polite {{
  model = lenient
  rubric = "Is the answer polite?"
  audit {{
    gold = load("gold.jsonl")
    require accuracy >= 90%
  }}
}}
judge clear {{
  jury = [lenient, strict]
  rubric = "Is the answer clear?"
}}
suite manners {{
  case greeting {{
    prompt = "Greet me."
    require polite()
  }}
}}
suite prose {{
  case summary {{
    prompt = "Sum it up."
    require clear()
  }}
}}
suite sums {{
  case add {{
    prompt = "1 + 1?"
    require output == "2"
  }}
}}
gate clarity {{ require must_pass(suite: prose) }}
gate maths {{ require must_pass(suite: sums) }}
"""


def judge(body):
    verdict = "yes" if body["model"] == "lenient" else "no"
    return json.dumps({"reason": f"The {body['model']} view.", "verdict": verdict})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("judged"))
    answers = {"Greet me.": "Hello.", "Sum it up.": "It is fine.", "1 + 1?": "2"}
    workspace.rows("answers.jsonl", [{"prompt": prompt, "output": output} for prompt, output in answers.items()])
    labels = ["yes"] * 6 + ["no"] * 4
    workspace.rows("gold.jsonl", [{"prompt": "Hi", "output": f"Reply {n}", "label": x} for n, x in enumerate(labels)])
    with ModelServer(judge) as server:
        workspace.write(SPEC.format(url=server.url))
        assert workspace.run().code == 1
    assert workspace.touchstone("report", "-o", "r.html", "-o", "r.md", "-o", "r.xml", "-o", "r.csv").code == 0
    return workspace.root


@needs_chromium
def test_the_page_shows_the_audit_and_marks_each_doubtful_score(folder):
    with chromium() as browser, visit(browser, (folder / "r.html").as_uri()) as page:
        expect(page.locator("h1")).to_contain_text("a judge cannot be trusted")
        expect(page.locator(".confusion tbody td")).to_have_text(["0", "4", "0", "6"])
        expect(page.locator(".disagreement")).to_contain_text(["labelled no, judged yes"] * 4)
        for marked in ("#suites .badge", ".grid .badge"):
            expect(page.locator(marked)).to_have_text(["judge failed audit", "unaudited judge"])
        expect(page.locator("#gates .title .badge")).to_have_text(["fail", "unaudited judge", "pass"])
        expect(page.locator("#judges")).to_contain_text("split on 1 of 1 answer")
        page.locator(".grid a").first.click()
        expect(page.locator(".note")).to_have_text(re.compile("polite: yes.*failed audit.*The lenient view."))
        page.keyboard.press("j")
        expect(page.locator(".note .badge")).to_have_text(["unaudited judge", "jury split"])
        expect(page.locator(".votes dd")).to_have_text(["The lenient view.", "The strict view."])


def test_the_other_formats_mark_them_too(folder):
    markdown = (folder / "r.md").read_text()
    assert "| manners (judge failed audit) |" in markdown and "| prose (unaudited judge) |" in markdown
    audits = ElementTree.parse(folder / "r.xml").find("*[@name='judge audits']")
    assert {test.get("name"): test[0].tag for test in audits} == {"polite": "failure", "clear": "skipped"}
    rows = csv.DictReader((folder / "r.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True))
    assert [row["judges"] for row in rows] == ["polite (audit failed)", "clear (unaudited)", ""]


def unsure(trial):
    mean = {"passed": 0.2, "failed": 1.0}[trial.outcome] + int(trial.case[-1]) / 10
    entropy = {"tokens": 5, "mean": mean, "max": 2 * mean, "median": mean, "p90": mean}
    return single_reply("fine") | ({"entropy": entropy} if trial.candidate == "m" and trial.case != "main/c4" else {})


def test_entropy_is_plotted_by_outcome_and_absent_logprobs_are_not_zero(tmp_path):
    run = with_text({"m": "11101e", "silent": "110011"}, attempt=unsure)
    mean, *others = entropy_plots(run)
    assert [each[:4] for each in mean.spreads] == [("m", "passed", 3, pytest.approx(0.3)), ("m", "failed", 1, 1.3)]
    assert max(mean.spreads[0].places) < min(mean.spreads[1].places) <= 100
    assert [plot.title for plot in others] == ["Median", "90th percentile", "Maximum"]
    assert "Entropy by outcome" in written(tmp_path / "r.html", run).read_text()
    assert "Entropy" not in written(tmp_path / "r.html", with_text({"m": "10"})).read_text()


def test_rewritten_calls_and_state_changes_are_kept_without_their_secrets(tmp_path):
    call = {"id": "1", "name": "pay", "kind": "write", "permission": "rewritten"}
    call |= {"args": {"amount": 90, "password": "open sesame"}, "ran_with": {"amount": 50}}
    changes = [{"path": ["orders", 0, "paid"], "before": False, "after": True}, {"path": ["password"], "after": "x y"}]
    attempt = {"output": "", "stop": "done", "steps": [{"source": "agent", "text": "", "calls": [call]}]}
    _, (case,) = embedded(written(tmp_path / "r.html", with_text({"m": "1"}, attempt=attempt | {"changes": changes})))
    (trial,) = case["columns"][0]["trials"]
    (shown,) = trial["steps"][0]["calls"]
    assert (shown["args"], shown["ran_with"]) == ([["amount", "90"], ["password", "[REDACTED]"]], [["amount", "50"]])
    assert trial["changes"] == [["orders.0.paid", "false → true"], ["password", '(none) → "[REDACTED]"']]


def test_the_terminal_shows_no_key_that_an_answer_or_a_judge_gave_away(workspace):
    key = "sk-proj-" + "a1B2" * 8
    said = {"Greet me.": f"Use {key}", "Sum it up.": f"{'So. ' * 18}{key}{' So.' * 40}", "1 + 1?": key}
    workspace.rows("answers.jsonl", [{"prompt": prompt, "output": output} for prompt, output in said.items()])
    workspace.rows("gold.jsonl", [{"prompt": "Hi", "output": "Hello", "label": "yes"}])
    with ModelServer(lambda _: json.dumps({"reason": f"It says {key}", "verdict": "no"})) as server:
        workspace.write(SPEC.format(url=server.url))
        for command in (["run"], ["run", "--json"], ["show", "--failed"], ["audit"]):
            printed = workspace.touchstone(*command).out
            assert "[REDACTED]" in printed and "a1B2" not in printed


def test_an_audit_that_is_not_over_does_not_condemn_its_judge(workspace):
    workspace.rows("answers.jsonl", [{"prompt": each, "output": "2"} for each in ("Greet me.", "Sum it up.", "1 + 1?")])
    workspace.rows("gold.jsonl", [{"prompt": "Hi", "output": f"Reply {n}", "label": "yes"} for n in range(20)])
    with ModelServer(judge) as server:
        workspace.write(
            SPEC.format(url=server.url).replace("  endpoint", "  price = { input: $1, output: $1 }\n  endpoint")
        )
        workspace.run("--budget", "0.00001", "--report", "r.md")
    assert "No decision yet: a judge's audit is incomplete" in (workspace.root / "r.md").read_text()
