"""The examples of the pages on gates, judges and reports."""

import json
import re

import pytest
import yaml

from tests.support.github import github
from tests.support.harbor_jobs import write_trial
from tests.support.needs import program

SUMS = """
param style = ""
suite arithmetic {
  case carry for row in load("sums.jsonl") {
    id = row.n
    prompt = "{{ row.n }}{{ style }}"
    tags = ["safety", "refunds"]
    require output == "ok"
  }
}
"""
PINNED = 'gate release {\nbaseline = pinned("baselines/main.json")\nrequire no_regression()\n}\n'


def sums(page):
    page.rows("sums.jsonl", [{"n": f"n{n}"} for n in range(80)])


@program("git")
@pytest.mark.follows("docs/gates.md")
def test_gates(page, monkeypatch):
    sums(page)
    matrix = 'matrix all {\nmodels = [local, hosted]\nvary style in { terse: "!", long: "?" }\n}\n'
    gate = page["gate release"].removesuffix("}\n") + page["per: suite"] + "}"
    page.write(page.models("local", "hosted") + SUMS + matrix + gate)
    assert [each["verdict"] for each in page.run().json["gates"][0]["checks"]] == ["pass"] * 8

    page.write(page.models("local") + SUMS + PINNED, "evals.tstone")
    page.command("git init -q")
    assert page.exit_codes("git add") == [3, 0, 0]
    for n in range(80):
        write_trial(page.root / "jobs/2027-01-02", f"arithmetic/carry/n{n}", 1)
    assert page.exit_codes("touchstone compare") == [0]
    assert page.exit_codes("$ touchstone run evals.tstone --model") == [0]

    # test_installs.py runs the whole line.
    step = yaml.safe_load(page["workflow_dispatch"])["jobs"]["try"]["steps"][-1]
    assert page.command(step["run"].partition("@main ")[2].replace('"$MODEL"', "openai/gpt-5-nano")).code == 0


@pytest.mark.follows("docs/judges.md")
def test_judges(page):
    def reply(body):
        text = json.dumps(body["messages"])
        if "verdict" not in text:
            return "Five working days."
        is_no = "invented" in text or re.search("declin|refus", body["messages"][0]["content"])
        return json.dumps({"reason": "So it reads.", "verdict": "no" if is_no else "yes"})

    page.server.reply = reply
    gold = "".join(f"Q{n},{'invented' if n % 2 else 'true'},{'no' if n % 2 else 'yes'},C\n" for n in range(10))
    for name in ("faithful-gold.csv", "grounded-gold.csv"):
        page.write("prompt,output,label,context\n" + gold, name)
    page.write("context,question\nRefunds take five days.,How long?", "questions.csv")
    models = page.models("local", "hosted")
    assert page.outcomes(models, page["judge faithful"]) == (1, 0, 0)
    assert page.run().json["judges"][0]["kappa"] == 1
    assert page.outcomes(models, page["case refund"]) == (1, 0, 0)
    case = 'case answer {\nprompt = "How long?"\nrequire grounded("Five days.")\n}'
    assert page.outcomes("import std.judges", page.models("local", *"abc"), page["judge grounded"], case) == (1, 0, 0)

    page.write("human,judge\n" + "yes,yes\nno,no\n" * 5, "reviews.csv")
    pairs = [{"label": n, "judge": n, "judge_swapped": n, "output_1": "a", "output_2": "bb"} for n in (1, 2) * 5]
    page.rows("pairs.jsonl", pairs)
    assert page.exit_codes("touchstone audit") == [0, 0]


@program("gh")
@pytest.mark.follows("docs/reports.md")
def test_reports(page, monkeypatch):
    sums(page)
    page.write(page.models("local") + SUMS, "evals.tstone")
    with monkeypatch.context() as patch:
        patch.setattr("touchstone_lang.store.runs._new_id", lambda _: "20270102-104342-242f")
        page.touchstone("run")
    write_trial(page.root / "jobs/nightly", "sum", 1)
    assert page.exit_codes("touchstone report") == [0] * 4
    assert {"report.html", "junit.xml", "trials.csv", "agents.html"} < {each.name for each in page.root.iterdir()}
    monkeypatch.setenv("PR", "7")
    with github(monkeypatch) as comments:
        assert page.exit_codes("gh pr") == [0]
    assert comments == [("7", (page.root / "summary.md").read_text())]
    assert comments[0][1].startswith("<!-- touchstone report -->")
