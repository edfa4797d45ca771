import csv
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.report.runs import MARKUP, with_text, written
from tests.support.decided import case, gate, line
from touchstone_lang.decide.decision import decide
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.plan.case import Case
from touchstone_lang.report.headline import cautions, headline

WRONG = [{"kind": "require", "label": "x == 1", "outcome": "failed", "values": {"x": "2", "1": "1"}}]


@pytest.mark.parametrize(
    ("outcomes", "gates", "title", "tone"),
    [
        ({"new": "1" * 40, "old": "10" * 20}, [], "Ship new", "pass"),
        ({"new": "10" * 20, "old": "1" * 40}, [line("no_worse")], "new fails gate release", "fail"),
        ({"new": "110", "old": "101"}, [], "No clear winner", "inconclusive"),
        ({"new": "00", "old": "00"}, [], "No recommendation", "inconclusive"),
        ({"new": "1110"}, [], "new passes 75%", None),
        ({"new": "ee"}, [], "No result", "inconclusive"),
        ({"new": "1" * 40, "old": "1" * 40}, [line("no_regression", 0.2)], "new passes gate release", "pass"),
        ({"new": "11", "old": "11"}, [line("no_worse", 0.05)], "Gate release cannot decide on new", "inconclusive"),
        (
            {"new": "1" * 39 + "0", "old": "10" * 20},
            [line("must_pass")],
            "Do not ship new: it fails gate release",
            "fail",
        ),
    ],
)
def test_the_headline_follows_the_decision(tmp_path, outcomes, gates, title, tone):
    run = with_text(outcomes, *map(gate, gates))
    found = headline(decide(run))
    assert (found.title, found.tone) == (title, tone)
    assert f"<h1>{title}</h1>" in written(tmp_path / "r.html", run).read_text()
    assert title in written(tmp_path / "r.md", run).read_text().splitlines()[1]


def test_an_unfinished_run_says_so_in_every_summary(tmp_path):
    run = with_text({"m": "1e-"}, status="interrupted")
    said = list(cautions(run, decide(run)))
    assert said == ["This run was interrupted.", "1 trial could not be graded, and counts neither way."]
    for name in ("r.html", "r.md", "r.xml"):
        assert "run was interrupted" in written(tmp_path / name, run).read_text()


def test_a_run_interrupted_before_any_trial_can_be_reported(tmp_path):
    run = with_text({"new": "--", "old": "--"}, gate(line("no_worse")), status="interrupted")
    assert "cannot decide" in written(tmp_path / "r.html", run).read_text()
    assert "0 trials" in written(tmp_path / "r.md", run).read_text()
    assert rows_of(written(tmp_path / "r.csv", run)) == []
    assert ElementTree.parse(written(tmp_path / "r.xml", run)).getroot().get("failures") == "2"


def test_junit_counts_match_its_tests_and_an_undecided_gate_is_not_green(tmp_path):
    run = with_text({"new": ["10", "1e"], "old": ["11", "11"]}, gate(line("no_worse", 0.05)), lines=WRONG)
    root = ElementTree.parse(written(tmp_path / "r.xml", run)).getroot()
    for element in (root, *root):
        counts = [len(element.findall(f".//{tag}")) for tag in ("testcase", "failure", "error")]
        assert [int(element.get(name)) for name in ("tests", "failures", "errors")] == counts
    assert [(suite.get("name"), suite.get("failures")) for suite in root] == [
        ("gate release", "1"),
        ("new", "1"),
        ("old", "0"),
    ]
    assert root[1].find("*[@name='main/c0 [trial 2]']/failure").text == "failed: require x == 1\n  x = 2"
    assert root[1].find("*/error").get("message") == "the server hung up"


def test_junit_is_valid_whatever_the_output_holds(tmp_path):
    output = "".join(map(chr, range(0xA0))) + "\ud800\ufffe\uffff]]>" + MARKUP
    run = with_text({f'a"\x00{MARKUP}': "0"}, attempt=single_reply(output))
    assert ElementTree.parse(written(tmp_path / "r.xml", run)).findtext(".//system-out").endswith(f"]]>{MARKUP}")


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "  =1", "\n=1", "＝1"])
def test_no_cell_is_a_formula(tmp_path, text):
    (row,) = rows_of(written(tmp_path / "r.csv", with_text({text: "0"}, attempt=single_reply(text))))
    assert row["candidate"] == row["output"] == f"'{text}"


def test_csv_keeps_text_and_leaves_unknown_figures_blank(tmp_path):
    texts = ['a, "b"\nsüß = 1', "x" * 50_000 + "END"]
    run = with_text({"m": "10e"}, attempt=lambda trial: single_reply(texts[int(trial.case[-1])]), costs={"m": 0.5})
    plain, long, error = rows_of(written(tmp_path / "r.csv", run))
    assert (plain["output"], plain["score"], plain["cost_usd"], plain["latency_s"]) == (texts[0], "1.0", "0.5", "")
    assert len(long["output"]) < 32_767 and long["output"].endswith("END") and "left out" in long["output"]
    assert (error["outcome"], error["score"], error["reason"]) == ("error", "", "the server hung up")


def test_markdown_shows_users_text_as_text(tmp_path):
    text = "a|b *c* _d_ `e` [f](g) ![h](i) <b>j</b> &amp; ~~k~~ $l$\n# m"
    cases = [Case(id=f"{text}/{n}", suite=f"{text}{n}", messages=[], grading="plain", values=[True]) for n in (0, 1)]
    outcomes = {text: "00", "old": "11"}
    attempt = single_reply(f"```\n</details>{text}")
    run = with_text(outcomes, gate(line("no_worse"), candidate=text), cases=cases, attempt=attempt)
    source = written(tmp_path / "r.md", run).read_text()
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close", "html_inline"}
    assert {child.content for child in inline if child.type == "html_inline"} == {"<sub>", "</sub>"}
    assert " ".join(text.split()) in [child.content for child in inline]
    assert [token.content.strip() for token in tokens if token.type == "html_block"][2:] == ["</details>"]


def test_markdown_mentions_and_links_nobody(tmp_path):
    source = written(tmp_path / "r.md", with_text({"@team #12 https://example.com www.example.com": "1"})).read_text()
    assert not any(linked in source for linked in ("@team", "#12", "://", "www."))
    assert "@team #12 https://example.com" in source.replace("\u2060", "")


def test_markdown_fits_in_a_comment_however_large_the_run(tmp_path):
    cases = [case(index, suite=f"suite{index % 50}{'é' * 200}") for index in range(100)]
    gates = [gate(line("no_worse"), name=f"g{index}") for index in range(60)]
    source = written(
        tmp_path / "r.md", with_text({"new": "0" * 100, "old": "1" * 100}, *gates, cases=cases)
    ).read_text()
    assert len(source.encode()) < 65_536
    assert "Ship old" in source and "left out to fit" in source


def test_an_interrupted_run_says_so_once(tmp_path):
    run = replace(with_text({"a": "10"}, status="interrupted"), note="interrupted; run it again to continue")
    assert "This run was interrupted: run it again to continue." in written(tmp_path / "r.md", run).read_text()
