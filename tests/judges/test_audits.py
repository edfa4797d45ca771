"""Audits in runs and by themselves, and what they do to gates."""

import json

import pytest

from tests.judges.judging import audit_block, fair, fenced, judge_block, saying, write_gold, write_spec
from tests.support.server import ModelServer, Response

GATE = "gate release {\n candidate = recorded\n require pass_rate >= 80%\n}"


@pytest.fixture
def audited(workspace, server):
    write_gold(workspace)
    write_spec(workspace, server, judge_block(audit_block("require kappa >= 0.6")), "require j()", more=GATE)


def audit(workspace, *arguments):
    return workspace.touchstone("audit", "spec.tstone", "--json", *arguments)


def test_a_run_audits_its_judge_once_and_a_report_calls_nothing(workspace, server, audited):
    result = workspace.run()
    (judge,) = result.json["judges"]
    assert [judge[key] for key in ("name", "labels", "accuracy", "kappa", "alpha")] == ["j", 20, 1, 1, 1]
    assert (result.code, judge["standing"], result.json["gates"][0]["verdict"]) == (0, "passed", "pass")
    assert workspace.run().json["judges"] == audit(workspace).json["judges"] == [judge]
    assert workspace.touchstone("show", "spec.tstone", "--json").json["judges"] == [judge]
    assert len(server.requests) == 21


def test_fresh_asks_a_mended_judge_again(workspace, server, audited):
    mended, server.reply = server.reply, saying("yes")
    assert audit(workspace).code == 1
    server.reply = mended
    assert [audit(workspace, *flags).code for flags in ((), ("--fresh",), ())] == [1, 0, 0]
    server.reply = saying("yes")
    assert workspace.run("--fresh").json["judges"][0]["standing"] == "failed"


@pytest.mark.parametrize(("command", "calls"), [("run", 21), ("audit", 20)])
def test_a_fresh_start_that_fails_does_not_bring_the_old_verdicts_back(workspace, server, audited, command, calls):
    assert workspace.run().code == 0
    assert workspace.touchstone("plan", "--fresh", "--json").json["judges"][0]["audit_calls"] == 20
    server.reply = Response("down", status=400)
    assert workspace.touchstone(command, "--fresh").code == 4
    server.reply = saying("no")
    (planned,) = workspace.touchstone("plan", "--json").json["judges"]
    result = workspace.run()
    assert (result.code, result.json["calls"]["made"], planned["calls"] + planned["audit_calls"]) == (1, calls, calls)


def test_a_new_audit_does_not_vouch_for_what_a_judge_said_while_it_failed(workspace, server, audited):
    workspace.rows("answers.jsonl", [{"prompt": "q", "output": "poor"}])
    mended, server.reply = server.reply, saying("yes")
    assert workspace.run().candidate()["passed"] == 1
    server.reply = mended
    assert audit(workspace, "--fresh").code == 0
    assert workspace.touchstone("show", "--json").json["judges"][0]["standing"] == "failed"
    result = workspace.run()
    assert (result.json["gates"][0]["verdict"], result.json["calls"]["made"]) == ("fail", 1)


def test_a_new_label_pays_for_its_row_alone(workspace, server, audited):
    audit(workspace)
    write_gold(workspace, good=11)
    assert audit(workspace).json["calls"]["made"] == 1


def test_a_judge_that_passes_everything_fails_and_blocks_its_gate(workspace, server, audited):
    server.reply = saying("yes")
    result = workspace.run()
    assert (result.code, result.json["gates"][0]["verdict"], audit(workspace).code) == (1, "inconclusive", 1)
    (judge,) = result.json["judges"]
    assert (judge["kappa"], judge["confusion"]["counts"]) == (0, [[0, 10], [0, 10]])
    assert judge["disagreements"][0]["row"] == 12 and result.json["suite_trust"][0]["standing"] == "failed"
    shown = workspace.touchstone("show", "spec.tstone").out
    assert "judge j failed its audit: it agrees with 10 of 20 labels" in shown and "100.0%*" in shown
    assert "gold.csv:12: labelled no, judged yes" in workspace.touchstone("audit").out


def test_a_judge_cannot_pass_by_giving_no_verdict_on_the_hard_rows(workspace, server, audited):
    server.reply = lambda body: "Hm." if fenced(body)[-1] in "01234" else fair(body)
    result = workspace.run()
    (judge,) = result.json["judges"]
    assert (result.code, judge["kappa"], judge["unreadable"], judge["standing"]) == (1, 1, 10, "failed")
    assert workspace.touchstone("show", "spec.tstone", "--json").json["judges"] == [judge]


def test_an_outage_leaves_an_audit_incomplete_until_the_next_run(workspace, server, audited):
    server.reply = lambda body: Response("down", status=503) if fenced(body)[-1] in "012" else fair(body)
    result = workspace.run()
    assert (result.code, result.json["judges"][0]["standing"]) == (4, "incomplete")
    assert (result.json["gates"][0]["verdict"], audit(workspace).code) == ("inconclusive", 4)
    server.reply = fair
    result = workspace.run()
    assert (result.code, result.json["calls"]["made"]) == (0, 6)


def test_a_budget_holds_for_an_audit(workspace, server):
    write_gold(workspace)
    price = "price = { input: $100000, output: $0 }\n concurrency = 1"
    write_spec(workspace, server, judge_block(audit_block("require kappa >= 0.6")), "require j()", model=price)
    assert (audit(workspace, "--budget", "2").code, workspace.run("--budget", "2").code) == (4, 4)
    assert len(server.requests) == 4


def test_a_few_perfect_labels_do_not_prove_a_high_kappa(workspace, server):
    write_gold(workspace, 2, 2)
    lines = ("require kappa >= 0.9 and 90% <= accuracy", "require kappa.low >= 0.6", "require labels >= 20")
    write_spec(workspace, server, judge_block(audit_block(*lines)), "require j()")
    checks = audit(workspace).json["judges"][0]["checks"]
    assert [each["verdict"] for each in checks] == ["pass", "pass", "fail", "fail"]


def test_kappa_on_one_class_is_undefined_and_cannot_pass(workspace, audited):
    write_gold(workspace, bad=0)
    result = audit(workspace)
    (judge,) = result.json["judges"]
    assert (result.code, judge["kappa"], judge["accuracy"]) == (1, None, 1)
    assert "every label and verdict is `yes`" in judge["kappa_undefined"]


def test_each_criterion_must_pass_by_itself(workspace, server):
    server.reply = lambda body: json.dumps({"sound": "good" in fenced(body), "kind": True})
    workspace.write("prompt,output,sound,kind\na,good,y,y\nb,poor,n,n\nc,good,y,\n", "gold.csv")
    criteria = 'criteria = { sound: "Sound?", kind: "Kind?" }'
    write_spec(workspace, server, judge_block(audit_block("require kappa >= 0.3"), rubric=criteria), "require j()")
    (judge,) = audit(workspace).json["judges"]
    assert [(each["name"], each["kappa"], each["labels"]) for each in judge["criteria"]] == [
        ("kind", 0, 2),
        ("sound", 1, 3),
    ]
    assert judge["standing"] == "failed"


def test_a_ready_judge_is_audited_by_extending_it(workspace, server):
    rows = [{"prompt": "q", "output": text, "label": text == "good", "requirement": "rhymes"} for text in ("good", "x")]
    workspace.rows("gold.jsonl", rows)
    own = judge_block("extends = judges.meets\n" + audit_block("require kappa > 0.5", gold="gold.jsonl"), rubric="")
    write_spec(workspace, server, own, 'require j("scans")', more="import std.judges")
    assert [(each["name"], each["standing"]) for each in workspace.run().json["judges"]] == [("j", "passed")]
    assert ["rhymes" in each["messages"][0]["content"] for each in server.requests] == [True, True, False]


def test_a_pairwise_judge_that_picks_the_first_is_shown_up(workspace, server):
    server.reply = saying("A")
    rows = [{"prompt": "q", "output": f"a{n}", "other": "b", "label": ("win", "loss")[n % 2]} for n in range(20)]
    workspace.rows("gold.jsonl", rows)
    settings = "against = other\n" + audit_block("require consistency >= 80%", gold="gold.jsonl")
    write_spec(workspace, server, judge_block(settings, "j(other: string)"), 'require j("b").score > 0')
    (judge,) = audit(workspace).json["judges"]
    assert (judge["position"]["consistency"], judge["position"]["prefers_first"], judge["standing"]) == (0, 1, "failed")
    assert "it favours the answer shown first" in judge["warnings"]


def test_a_judge_that_likes_length_is_shown_up(workspace, server):
    server.reply = lambda body: saying(len(fenced(body)) > 50)
    rows = [{"prompt": f"q{n}", "output": "x" * (10 if n < 30 else 99), "label": n % 2} for n in range(60)]
    workspace.rows("gold.jsonl", rows)
    write_spec(workspace, server, judge_block(audit_block(gold="gold.jsonl")), "require j()")
    result = audit(workspace)
    assert (result.code, result.json["judges"][0]["length_bias"]) == (0, 1)
    assert "it favours longer answers more than the labels do" in result.json["judges"][0]["warnings"]


def test_an_unaudited_judge_and_a_shared_family_are_marked(workspace, server):
    models = "\n".join(f'model m{n} {{\n id = "qwen3-{n}b"\n endpoint = "{server.url}"\n}}' for n in (8, 32))
    server.reply = saying("yes")
    workspace.write(
        f"""{models}
judge j {{\n model = m32\n rubric = "Good?"\n}}
suite judged {{\n case a {{\n prompt = "a"\n require j()\n }}\n}}
suite exact {{\n case b {{\n prompt = "b"\n require len(output) > 0\n }}\n}}"""
    )
    result = workspace.touchstone("run")
    assert result.code == 0 and "* rests on judge j (unaudited)" in result.out and "both qwen models" in result.out
    assert "judged*" in result.out and "exact*" not in result.out and "suite judged rests on j" in result.out
    assert workspace.run("--only", "exact").json["judges"] == []
    assert "has no audit" in audit(workspace).err


def test_random_labels_correct_a_lenient_judges_pass_rate(workspace, server):
    server.reply = lambda body: saying("poor" not in fenced(body))
    answers = [f"{kind} {n}" for n in range(10) for kind in ("good", "good", "slick", "poor")]
    workspace.rows("gold.jsonl", [{"prompt": "q", "output": each, "label": "good" in each} for each in answers[:20]])
    judge = judge_block(audit_block("random_sample = true", gold="gold.jsonl"))
    write_spec(workspace, server, judge, "require j()", answers)
    (corrected,) = workspace.run().json["judges"][0]["corrected"]
    assert (corrected["candidate"], corrected["judged"], corrected["rate"]) == ("recorded", 0.75, pytest.approx(0.5))
    assert corrected["rate_interval"][0] < 0.5 < corrected["rate_interval"][1] < 0.75


def test_a_criterion_with_no_label_at_all_is_refused(workspace, server):
    workspace.write("prompt,output,sound,kind\na,good,y,\nb,poor,n,\n", "gold.csv")
    criteria = 'criteria = { sound: "Sound?", kind: "Kind?" }'
    write_spec(workspace, server, judge_block(audit_block("require kappa >= 0.3"), rubric=criteria), "require j()")
    assert ["`kind`" in each.message for each in workspace.diagnostics()] == [True]


@pytest.mark.parametrize(
    ("rows", "said"),
    [("warm,warm\ncurt,curt\n" * 3 + "wram,warm\n", "wram"), ("good,yes\nbad,no\n", "share no word")],
)
def test_a_table_whose_words_do_not_line_up_is_refused(workspace, rows, said):
    workspace.write("human,judge\n" + rows, "table.csv")
    result = workspace.touchstone("audit", "table.csv", "--gold", "human", "--verdict", "judge")
    assert (result.code, said in result.err) == (2, True)


def test_a_failed_judge_does_not_weigh_on_cases_whose_line_is_off(workspace):
    workspace.write("prompt,output,label\nq,good,yes\nq,bad,no\n", "gold.csv")
    with ModelServer('{"reason": "Anything goes.", "verdict": "yes"}') as server:
        workspace.write(f"""
            model m {{ answers = [{{ prompt: "sum", output: "4" }}, {{ prompt: "poem", output: "Roses" }}] }}
            model referee {{
              id = "j"
              endpoint = "{server.url}"
            }}
            judge fine {{
              model = referee
              rubric = "Fine?"
              {audit_block("require kappa >= 0.6")}
            }}
            case ask for kind in ["sum", "poem"] {{
              prompt = kind
              tags = [kind]
              require output == "4" when kind == "sum"
              require fine() when kind == "poem"
            }}
            gate sums {{ require must_pass(tag: "sum") }}
            gate poems {{ require must_pass(tag: "poem") }}
        """)
        assert [each["verdict"] for each in workspace.run().json["gates"]] == ["pass", "inconclusive"]
    assert workspace.touchstone("train", "-o", "data", "--holdout", "0").code == 0
    assert ['"4"' in line for line in (workspace.root / "data/sft.jsonl").read_text().splitlines()] == [True]
