"""Judges in runs, against a real server."""

import json

import pytest

from tests.judges.judging import REFUSAL, fair, fenced, judge_block, notes, outcomes, saying, write_spec
from tests.support.server import Response

GATE = "gate release {\n candidate = recorded\n require pass_rate >= 80%\n}"


def test_a_judge_sees_each_part_fenced_and_is_paid_once(workspace, server):
    write_spec(workspace, server, judge_block(header="j(context: string)"), 'require j("facts")', ["good", "poor"])
    first = workspace.run()
    assert [each["name"] for each in first.json["candidates"]] == ["recorded"]
    assert outcomes(workspace) == ["passed", "failed"]
    request = next(each for each in server.requests if fenced(each) == "good")
    assert (fenced(request, "user_message"), fenced(request, "context")) == ("q0", "facts")
    assert request["response_format"]["json_schema"]["schema"]["properties"]["verdict"]["enum"] == ["yes", "no"]
    (note,) = notes(workspace.trials()[0])
    assert (note["text"], note["arguments"], note["audited"]) == ("j: yes. because", {"context": "facts"}, False)
    assert (first.json["calls"]["made"], workspace.run().json["calls"]["made"], len(server.requests)) == (2, 0, 2)


def test_rewording_the_rubric_asks_again_and_changes_the_gradings_hash(workspace, server):
    write_spec(workspace, server, judge_block(), "require j()")
    before = list(workspace.plan().gradings)
    workspace.run()
    write_spec(workspace, server, judge_block(rubric='rubric = "Is it very good?"'), "require j()")
    assert workspace.run().json["calls"]["made"] == 1
    assert list(workspace.plan().gradings) != before


def test_a_judge_is_not_paid_for_once_a_require_has_failed(workspace, server):
    write_spec(workspace, server, judge_block(), "score j()\n require len(output) < 5", ["good", "good but long", " "])
    workspace.run()
    assert (outcomes(workspace), len(server.requests)) == (["passed", "failed", "failed"], 1)


def test_its_cost_counts_against_the_budget_but_is_not_the_candidates(workspace, server):
    price = "price = { input: $100000, output: $0 }\n concurrency = 1"
    write_spec(workspace, server, judge_block(), "require j()", [f"good {n}" for n in range(9)], model=price)
    result = workspace.run("--budget", "3")
    assert (result.code, len(server.requests), result.json["calls"]["spent"]) == (4, 3, 3)
    assert result.candidate()["cost_usd"] is None


@pytest.mark.parametrize("line", ["require j()", "require not j()", "score not j()", "require j() == false"])
def test_garbage_is_an_error_and_no_gate_passes_on_it(workspace, server, line):
    server.reply = "GRID: C"
    write_spec(workspace, server, judge_block(), line, more=GATE)
    result = workspace.run()
    assert (result.code, result.json["gates"][0]["verdict"]) == (4, "inconclusive")
    assert (result.candidate()["errors"], result.candidate()["failed"], result.candidate()["pass_rate"]) == (1, 0, None)


def test_the_rest_reading_100_percent_does_not_pass_a_gate(workspace, server):
    server.reply = lambda body: fair(body) if "good" in fenced(body) else "I'm sorry."
    write_spec(workspace, server, judge_block(), "require j()", ["good"] * 5 + ["odd"] * 5, more=GATE)
    result = workspace.run()
    assert (result.code, result.candidate()["pass_rate"], result.json["gates"][0]["verdict"]) == (4, 1, "inconclusive")


def test_a_refusal_to_judge_is_no_verdict(workspace, server):
    server.reply = REFUSAL
    write_spec(workspace, server, judge_block(), "require not j()")
    assert (workspace.run().code, outcomes(workspace)) == (4, ["error"])


def test_not_is_the_opposite(workspace, server):
    write_spec(workspace, server, judge_block(), "require not j()", ["good", "poor"])
    workspace.run()
    assert outcomes(workspace) == ["failed", "passed"]


def test_one_cut_off_reply_in_ten_keeps_nine_scores_and_is_retried_alone(workspace, server):
    cut = Response('{"reason": "Well, it', finish_reason="length")
    server.reply = lambda body: cut if fenced(body) == "good 3" else f"```json\n{fair(body).content}\n```"
    write_spec(workspace, server, judge_block(), "require j()", [f"good {n}" for n in range(10)])
    result = workspace.run()
    assert (result.candidate()["passed"], result.candidate()["errors"], len(server.requests)) == (9, 1, 12)
    reason = workspace.trials()[3]["grade"]["reason"]
    assert "cut off at the token limit" in reason and "Well, it" in reason
    server.reply = fair
    assert (workspace.run().candidate()["passed"], len(server.requests)) == (10, 13)


def test_a_second_try_is_told_what_went_wrong(workspace, server):
    server.reply = lambda body: fair(body) if "could not be read" in body["messages"][-1]["content"] else "{}"
    write_spec(workspace, server, judge_block(), "require j()")
    assert (workspace.run().candidate()["passed"], len(server.requests)) == (1, 2)


def test_a_server_without_structured_output_is_asked_without_it(workspace, server):
    server.reply = lambda body: Response("unknown field", status=400) if "response_format" in body else fair(body)
    write_spec(workspace, server, judge_block(), "require j()")
    assert workspace.run().candidate()["passed"] == 1


def test_a_missing_key_stops_the_run_before_a_candidate_is_paid(workspace, server):
    live = f'model live {{\n id = "m"\n endpoint = "{server.url}"\n}}'
    write_spec(workspace, server, judge_block(), "require j()", more=live, model='api_key = env("NO_SUCH_JUDGE_KEY")')
    result = workspace.run()
    assert (result.code, server.requests) == (2, [])
    assert "NO_SUCH_JUDGE_KEY" in result.err


@pytest.mark.parametrize(("bar", "outcome"), [("threshold = 75%", "passed"), ("passing = 5", "failed")])
def test_the_declared_threshold_alone_decides_a_pass(workspace, server, bar, outcome):
    server.reply = json.dumps({"verdict": 4, "pass": outcome == "failed", "score": 0})
    write_spec(workspace, server, judge_block(f"scale = 1..5\n {bar}"), "require j()")
    workspace.run()
    assert outcomes(workspace) == [outcome]


def test_choices_score_as_declared(workspace, server):
    server.reply = lambda body: saying(fenced(body))
    choices = judge_block("choices = { warm: 1, curt: 0.25, rude: 0 }")
    write_spec(workspace, server, choices, "score j()\n threshold = 50%", ["Warm", "curt", "rude", "cold"])
    workspace.run()
    assert [each["grade"].get("score") for each in workspace.trials()] == [1, 0.25, 0, None]


def test_five_criteria_take_one_request_and_give_five_reasons(workspace, server):
    server.reply = json.dumps({name: {"reason": f"why {name}", "verdict": name != "e"} for name in "abcde"})
    criteria = "criteria = { " + ", ".join(f'{name}: "Is it {name}?"' for name in "abcde") + " }"
    write_spec(workspace, server, judge_block(rubric=criteria), "score j()\n threshold = 80%")
    assert (workspace.run().candidate()["passed"], len(server.requests)) == (1, 1)
    shown = workspace.touchstone("show", "spec.tstone", "*").out
    assert all(f"{name}: yes. why {name}" in shown for name in "abcd") and "e: no. why e" in shown
    assert "unaudited judge" in shown


def jurors(server, *names):
    return "\n".join(f'model {name} {{\n id = "{name}"\n endpoint = "{server.url}"\n}}' for name in names)


def test_a_jury_needs_a_majority_and_shows_its_disagreement(workspace, server):
    server.reply = lambda body: saying("yes" if body["model"] in fenced(body) else "no")
    jury = 'judge j {\n jury = [a, b, c, d]\n rubric = "Good?"\n}\nmatrix m { models = [recorded] }'
    write_spec(workspace, server, jury, "require j()", ["abcd", "abc", "ab"], more=jurors(server, *"abcd"))
    workspace.run()
    assert outcomes(workspace) == ["passed", "passed", "failed"]
    agreed, split, _ = (notes(trial)[0] for trial in workspace.trials())
    assert not agreed["findings"][0]["split"]
    assert "split: 3 × yes, 1 × no" in split["text"] and "d: no" in split["text"]


def test_a_juror_that_fails_is_not_dropped(workspace, server):
    server.reply = lambda body: "hm" if body["model"] == "c" else saying("yes")
    jury = 'judge j {\n jury = [a, b, c]\n rubric = "Good?"\n}\nmatrix m { models = [recorded] }'
    write_spec(workspace, server, jury, "require j()", more=jurors(server, *"abc"))
    assert workspace.run().candidate()["errors"] == 1
    assert workspace.run().json["calls"]["made"] == 3


def test_a_pair_is_judged_in_both_orders(workspace, server):
    def prefers_good_or_else_the_first(body):
        return saying("B" if fenced(body, "answer_B") == "good" or fenced(body, "answer_A") == "poor" else "A")

    server.reply = prefers_good_or_else_the_first
    pair = judge_block("against = other", header="j(other: string)")
    write_spec(workspace, server, pair, 'score j("fair")\n threshold = 50%', ["good", "poor", "middling"])
    workspace.run()
    assert [notes(trial)[0]["findings"][0]["verdict"] for trial in workspace.trials()] == ["win", "loss", "tie"]
    assert len(server.requests) == 6


def test_a_rubric_can_read_a_parameter(workspace, server):
    judge = judge_block(header='j(language: string = "French")', rubric='rubric = "Is it in {{ language }}?"')
    write_spec(workspace, server, judge, "require j()\n require j(row.prompt)")
    workspace.run()
    first, second = (each["messages"][0]["content"] for each in server.requests)
    assert "Is it in French?" in first and "Is it in q0?" in second


def test_every_ready_judge_works_with_a_model_given_at_the_call(workspace, server):
    server.reply = lambda body: saying("tie") if "answer_A" in body["messages"][-1]["content"] else fair(body)
    calls = ['factual("r", judging)', 'faithful("c", model: judging)', "relevant(judging)", "refuses(judging)"]
    calls += ['meets("rhymes", judging)', 'as_good_as("o", judging)', 'similar("good", judging)']
    lines = "\n".join(f"require judges.{call}" for call in calls)
    write_spec(workspace, server, "", lines, more="import std.judges")
    result = workspace.run()
    assert (outcomes(workspace), len(result.json["candidates"])) == (["passed"], 1)
    assert len(result.json["judges"]) == 6 and result.json["judges"][0]["name"] == "judges.as_good_as(judging)"


def test_a_grader_can_pass_its_model_on(workspace, server):
    grader = 'grader sound(by: model) {\n require judges.relevant(by)\n require judges.similar("good", by)\n}'
    write_spec(workspace, server, grader, "require sound(judging)", ["good", "poor"], more="import std.judges")
    workspace.run()
    assert outcomes(workspace) == ["passed", "failed"]


def test_embedding_similarity_is_the_cosine_and_each_text_is_paid_once(workspace, server):
    server.embed = {"ref": [1, 0], "near": [3, 4], "opposite": [-1, 0], "nothing": [0, 0]}.get
    lines = 'score embedding_similarity(output, "ref", model: judging)\n threshold = 50%'
    write_spec(workspace, server, "", lines, ["near", "opposite", "nothing"])
    assert len(workspace.run().json["candidates"]) == 1
    assert [each["grade"].get("score") for each in workspace.trials()] == [0.6, 0, None]
    assert (workspace.run().json["calls"]["made"], len(server.requests)) == (0, 4)
