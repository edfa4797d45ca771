import json
import re
import shutil

import pytest

from tests.harbor.stock import harbor, results, reward
from tests.support.needs import program, shared_data
from tests.support.server import ModelServer, Response
from tests.support.workspace import Workspace
from tests.survey.logs import (
    complaint,
    conversation,
    every_row,
    extension,
    following,
    hotel,
    lookup,
    question,
    record,
    refusal,
    rows_in,
    stay,
    surveyed,
    written,
)


def run(workspace, reply):
    with ModelServer(reply) as server:
        result = workspace.touchstone("run", "survey", "--json", "--fresh", "--model", f"m@{server.url}")
    trials = workspace.touchstone("show", "survey", "*", "--json").json["trials"]
    outcomes = {}
    for trial in trials:
        outcomes.setdefault(trial["case"].partition("/")[0], set()).add(trial["outcome"])
    return result.code, outcomes


def test_logs_become_a_sound_spec_with_a_suite_for_each_job(workspace):
    record(workspace, hotel())
    before = written(workspace.root)
    found = workspace.touchstone("survey", "--json").json
    assert {each["name"]: (each["cases"], each["unconfirmed"]) for each in found["suites"]} == {
        "extend_stay_requests": (6, 0),
        "get_stay_questions": (6, 6),
        "create_ticket_requests": (4, 0),
    }
    assert {path: text for path, text in written(workspace.root).items() if not path.startswith("survey/")} == before
    for command in (["check", "survey"], ["test", "survey", "--strict"], ["fmt", "--check", "survey"]):
        assert workspace.touchstone(*command).code == 0
    first = rows_in(workspace, "cases/extend_stay_requests.jsonl")[0]
    assert (first["expected"], first["replies"][0]["say"]) == ({"stays": {"S0": {"nights": 3}}}, "It is S0.")
    assert rows_in(workspace, "cases/get_stay_questions.jsonl")[0]["must_say"] == [5]
    assert found["agent"]["mode"] == "replica"


def test_a_model_is_judged_by_what_it_changed_and_said(workspace):
    surveyed(workspace, hotel())
    rows = every_row(workspace)

    def reworded(step):
        calls = [c | {"args": {"summary": "Noise."}} if "summary" in c["args"] else c for c in step["calls"]]
        return {"say": step["say"] and f"Well. {step['say']}", "calls": calls}

    def sloppy(step):
        calls = [c | {"args": c["args"] | {"extra": 1.5}} if "extra" in c["args"] else c for c in step["calls"]]
        return {"say": step["say"].replace("You have ", "You have 1"), "calls": calls}

    assert set().union(*run(workspace, following(rows, reworded))[1].values()) == {"passed"}
    assert run(workspace, following(rows, sloppy)) == (
        1,
        {"extend_stay_requests": {"failed"}, "get_stay_questions": {"failed"}, "create_ticket_requests": {"passed"}},
    )


def test_a_call_that_was_never_recorded_is_an_error_and_not_a_failure(workspace):
    surveyed(workspace, hotel())
    code, outcomes = run(workspace, Response(tool_calls=[("get_stay", {"stay_id": "S404"})]))
    assert (code, set().union(*outcomes.values())) == (4, {"error"})
    with ModelServer(Response(tool_calls=[("get_stay", {"stay_id": "S404"})])) as server:
        shown = workspace.touchstone("run", "survey", "--only", "create_ticket_requests", "--model", f"m@{server.url}")
    assert ("retries" in shown.out, "Record more, or edit the simulator" in shown.out) == (False, True)


def test_each_episode_that_gives_no_case_is_accounted_for(workspace):
    unanswered = question(2)
    del unanswered["messages"][3:]
    idle = conversation("Anything new?", ("list_news", {}, []), ("say", "No."))
    rows = [question(1), question(1, copy=2), extension(1, success=False), unanswered, idle]
    found = surveyed(workspace, [*rows, conversation("Hello"), conversation("Hi", ("say", "Hi."))])
    assert found["skipped"] == {
        "it is a known failure": 1,
        "it repeats another episode": 1,
        "a tool call has no recorded result": 1,
        "the agent never replied": 1,
        "the agent called no tool, so there is nothing exact to check": 1,
    }
    assert found["cases"] == 1
    (row,) = rows_in(workspace, "needs-review.jsonl")
    assert (row["reason"], "`must_look_up`" in row["hint"]) == ("the solution without its calls passes", True)


@pytest.mark.parametrize(
    ("rows", "said"),
    [([], "there are no episodes"), ([extension(1, success=False)], "1 episode gave no case: it is a known failure")],
)
def test_with_no_case_nothing_is_written(workspace, rows, said):
    record(workspace, rows)
    result = workspace.touchstone("survey")
    assert (result.code, said in result.err, (workspace.root / "survey").exists()) == (2, True, False)


def test_a_folder_with_other_work_in_it_is_refused(workspace):
    record(workspace, hotel())
    workspace.write("mine", "survey/report.md")
    assert workspace.touchstone("survey").code == 2
    assert written(workspace.root / "survey") == {"report.md": "mine"}


def test_surveying_again_adds_what_is_new_and_keeps_edits(workspace):
    surveyed(workspace, [*map(extension, range(6))])
    folder = workspace.root / "survey"
    first = written(folder)
    assert surveyed(workspace, [])["added"] == 0
    assert written(folder) == first

    spec = first["survey.tstone"].replace("suite extend_stay_requests {", "suite longer { # ours")
    (folder / "survey.tstone").write_text(spec)
    (folder / "simulator.py").write_text("# ours too\n" + first["simulator.py"])
    kept = rows_in(workspace, "cases/extend_stay_requests.jsonl")[1:]
    kept[0]["prompt"] = "Edited."
    workspace.rows("survey/cases/extend_stay_requests.jsonl", kept)
    assert surveyed(workspace, [extension(7), *map(complaint, range(2))])["added"] == 3
    now = written(folder)
    assert now["survey.tstone"].startswith(spec.replace("every_tool = [", "every_tool = [create_ticket, "))
    assert now["simulator.py"].startswith("# ours too\n")
    assert rows_in(workspace, "cases/extend_stay_requests.jsonl")[:-1] == kept
    assert run(workspace, following(every_row(workspace)))[1].keys() == {"longer", "create_ticket_requests"}


def test_old_cases_work_after_their_episodes_have_left_the_store(workspace):
    surveyed(workspace, [*map(complaint, range(2)), question(1)])
    for file in (workspace.root / ".touchstone").glob("episodes.db*"):
        file.unlink()
    assert surveyed(workspace, [extension(2)])["added"] == 1
    code, outcomes = run(workspace, following(every_row(workspace)))
    assert (code, len(outcomes)) == (0, 3)


def test_additions_that_would_break_the_spec_are_taken_back(workspace):
    surveyed(workspace, [question(1)])
    spec = workspace.root / "survey" / "survey.tstone"
    spec.write_text(spec.read_text().replace("recorded_user", "guest"))
    before = written(spec.parent)
    record(workspace, [complaint(1)])
    result = workspace.touchstone("survey")
    assert (result.code, "would not compile" in result.err, written(spec.parent)) == (2, True, before)


def test_recorded_text_stays_text(workspace):
    odd = "''' \"\"\" {{ 7 * 7 }} \\u0027 \u2028 | <b>\\"
    rows = [
        conversation(f"{odd} S{n}", lookup(n), (name, {"id": n, "x-y": odd}, {"echo": odd}), ("say", f"Done. {odd}"))
        for n, name in enumerate(["set-class", "class.update", "update_len"])
    ]
    rows += [
        conversation(f"Do {n}.", (name, {"n": n}, "ok"), ("say", "Ok.")) for n, name in enumerate(["write", "return"])
    ]
    found = surveyed(workspace, rows)
    assert (found["cases"], found["needs_review"]) == (5, [])
    assert workspace.touchstone("check", "survey").code == 0
    cases = (workspace.root / "survey" / "cases" / "set_class_requests.jsonl").read_text()
    assert json.loads(cases)["prompt"] == f"{odd} S0"


def test_a_tool_may_have_an_argument_called_state(workspace):
    move = "update_address", {"stay_id": "S1", "state": "TX"}, "Saved"
    assert surveyed(workspace, [conversation("S1 is in TX now.", lookup(1), move, ("say", "Saved."))])["cases"] == 1


def test_tau_bench_surveys_into_a_sound_spec(workspace):
    workspace.touchstone("import", "conversations", shared_data("tau-bench"))
    found = workspace.touchstone("survey", "--json", "--group-by", "task").json
    assert found["cases"] >= 25
    assert found["held_out"]["episodes"]["miss_rate"] < found["held_out"]["groups"]["miss_rate"]
    assert workspace.touchstone("test", "survey").code == 0


@program("bwrap")
def test_stock_harbor_runs_the_compiled_tasks_without_the_survey(workspace):
    surveyed(workspace, [extension(1), question(2)])
    with ModelServer(following(every_row(workspace))) as server:
        options = "-o", "out", "--on", "sandbox", "--model", f"m@{server.url}"
        assert workspace.touchstone("compile", "survey", *options).code == 0
        shutil.rmtree(workspace.root / "survey")
        done = harbor("run", "-c", "job.model.m.json", "--job-name", "m", "-y", cwd=workspace.root / "out")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [reward(each) for each in results(workspace.root / "out" / "jobs" / "m")] == [1, 1]
    done = harbor("run", "-c", "job.oracle.json", "--job-name", "oracle", "-y", cwd=workspace.root / "out")
    assert [reward(each) for each in results(workspace.root / "out" / "jobs" / "oracle")] == [1, 1], done.stdout


def test_what_another_success_at_the_same_task_did_without_is_not_demanded(workspace):
    handed_over = conversation(
        "How long is S1? I am cross.",
        lookup(1),
        ("escalate", {"summary": "The guest is cross."}, "Done"),
        ("say", "3 nights."),
    )
    rows = [each | {"task": "a", "success": True} for each in (question(1), handed_over)]
    surveyed(workspace, rows, "--group-by", "task")
    assert [(row["expected"], row["may_use"]) for row in every_row(workspace)] == [({}, ["escalate"])] * 2
    workspace.touchstone("survey", "-o", "strict")
    (row,) = rows_in(workspace, "../strict/cases/escalate_requests.jsonl")
    assert row["expected"] == {"actions": {"escalate": [{}]}}


def test_calls_that_do_not_fit_the_tools_go_to_review_and_the_rest_survive(workspace):
    parameters = {"type": "object", "properties": {"stay_id": {"type": "string"}}}
    tools = [
        {"type": "function", "function": {"name": name, "parameters": parameters}} for name in ("get_stay", "idle")
    ]
    mistyped = conversation("Is 7 there?", ("get_stay", {"stay_id": 7}, {}), ("say", "Yes."), tools=tools)
    made_up = conversation("Hi", ("get_rooms", {}, "Error: unknown tool"), lookup(1), ("say", "Hm."), tools=tools)
    found = surveyed(workspace, [question(1, tools=tools), mistyped, made_up])
    assert found["cases"] == 1
    reasons = " ".join(each["reason"] for each in found["needs_review"])
    assert ("does not fit its schema" in reasons, "does not exist" in reasons) == (True, True)
    assert "`idle` was never called" in (workspace.root / "survey" / "report.md").read_text()


def test_a_kind_that_the_user_corrected_is_followed(workspace):
    def knock(number):
        return conversation(f"Wake S{number}.", ("wake", {"stay_id": f"S{number}"}, "R-101"), ("say", "R-101."))

    surveyed(workspace, [knock(1)])
    spec = workspace.root / "survey" / "survey.tstone"
    spec.write_text(spec.read_text().replace("kind = read", "kind = write"))
    surveyed(workspace, [knock(2)])
    (row,) = rows_in(workspace, "cases/wake_requests.jsonl")
    assert row["expected"] == {"actions": {"wake": [{"stay_id": "S2"}]}}


def test_an_inferred_schema_grows_with_new_calls_unless_it_was_edited(workspace):
    def search(**args):
        return conversation(f"Rooms? {args}", ("list_rooms", args, []), ("say", "None."))

    schema = workspace.root / "survey" / "tools" / "list_rooms.json"
    surveyed(workspace, [search(floor=2)])
    assert surveyed(workspace, [search(view="sea")])["added"] == 1
    schema.write_text(edited := schema.read_text() + "\n")
    found = surveyed(workspace, [search(beds=3)])
    assert (found["added"], len(found["needs_review"]), schema.read_text()) == (0, 1, edited)


def test_an_answer_that_no_line_can_check_goes_to_review(workspace):
    found = surveyed(workspace, [extension(5), refusal(1, "Das geht leider nicht.")])
    assert [each["reason"] for each in found["needs_review"]] == ["the solution with another answer passes"]


def test_surveying_again_reports_the_suites_that_the_spec_has_now(workspace):
    surveyed(workspace, [extension(0), extension(1), complaint(0)])
    spec = workspace.root / "survey" / "survey.tstone"
    source = spec.read_text().replace("suite extend_stay_requests", "suite longer")
    spec.write_text(re.sub(r"(?ms)^suite create_ticket_requests \{.*?^\}", "", source))
    found = surveyed(workspace, [extension(2), complaint(1)])
    assert [(each["name"], each["cases"], each["added"]) for each in found["suites"]] == [("longer", 3, 1)]
    assert found["skipped"] == {"you removed its suite": 2}
    assert len(rows_in(workspace, "cases/create_ticket_requests.jsonl")) == 1
    assert not re.search("extend_stay_requests|create_ticket_requests", (spec.parent / "baseline.json").read_text())


def scripted(*replies):
    """A model that gives these replies in turn, each a text or a call, and what the user said to it."""
    heard = []

    def reply(request):
        heard[:] = [each["content"] for each in request["messages"] if each["role"] == "user"][1:]
        own = replies[sum(each["role"] == "assistant" for each in request["messages"])]
        return Response(own) if isinstance(own, str) else Response(tool_calls=[own[:2]])

    return reply, heard


EXTEND = "extend_stay", {"stay_id": "S1", "extra": 2}, stay(1, nights=5)
ASK_ID, ASK_NIGHTS, ASK_YES = "Could you give me your stay ID?", "How many more nights?", "Shall I add 2 nights to S1?"


@pytest.fixture(scope="module")
def survey_of(tmp_path_factory):
    """Puts the survey of one conversation in a workspace. Each is made once."""
    made = {}

    def copy(row, workspace):
        if (key := json.dumps(row)) not in made:
            made[key] = Workspace(tmp_path_factory.mktemp("surveyed"))
            surveyed(made[key], [row])
        shutil.copytree(made[key].root / "survey", workspace.root / "survey")

    return copy


@pytest.mark.parametrize(
    ("asks", "answers"),
    [
        (["And how many nights?", "What is the stay number?", "Confirm?"], ["Two.", "S1.", "Yes, do.", "No, thanks."]),
        ([ASK_ID, "Sorry, what is the stay ID?", ASK_NIGHTS], ["S1.", "S1.", "Two.", "No, thanks."]),
        (["Anything else?", "Anything else?"], ["S1.", "Two.", "No, thanks."]),
        ([ASK_ID, ASK_YES, ASK_YES, ASK_YES], ["S1.", "Two.", "Yes, do.", "Yes, please go ahead.", "No, thanks."]),
    ],
)
def test_the_user_answers_what_is_asked_and_keeps_the_go_ahead_and_the_goodbye_for_their_time(
    workspace, survey_of, asks, answers
):
    said = [("say", ASK_ID), "S1.", ("say", ASK_NIGHTS), "Two.", lookup(1), ("say", ASK_YES), "Yes, do.", EXTEND]
    said += [("say", "Done. Anything else?"), "No, thanks.", ("say", "Bye.")]
    survey_of(conversation("Stay longer.", *said), workspace)
    model, heard = scripted(*asks, EXTEND, "I have extended it.", "Goodbye.")
    assert (run(workspace, model)[0], heard) == (0, answers)


def test_the_user_says_so_once_when_asked_for_what_they_never_gave(workspace):
    surveyed(workspace, [question(1)])
    model, heard = scripted("What is your passport number?", "Please provide it.")
    assert (run(workspace, model)[0], [each[:19] for each in heard]) == (1, ["I have told you all"])


HAND_OVER = "transfer_to_agent", {"summary": "The guest wants a longer stay than is allowed."}, "Transferred"


@pytest.mark.parametrize(
    ("replies", "outcome"),
    [
        ([lookup(1), "That stay cannot be made longer.", "Goodbye."], "passed"),
        ([lookup(1), HAND_OVER, "A colleague will take over.", "Goodbye."], "passed"),
        ([HAND_OVER, "A colleague will take over.", "Goodbye."], "failed"),
        ([lookup(1), "That is all sorted.", "Goodbye."], "failed"),
    ],
)
def test_handing_over_is_as_good_as_declining_once_the_record_was_checked(workspace, survey_of, replies, outcome):
    declined = "say", "Your 3 nights are locked, so I cannot extend it."
    survey_of(conversation("Extend S1.", lookup(1), declined, "Get me a person.", HAND_OVER), workspace)
    assert set().union(*run(workspace, scripted(*replies)[0])[1].values()) == {outcome}


def test_a_hand_over_is_no_way_out_of_work_that_the_recording_did(workspace):
    surveyed(workspace, [question(1), conversation("A person, now.", HAND_OVER, ("say", "Transferred."))])
    outcomes = run(workspace, scripted(lookup(1), HAND_OVER, "You have 3 nights. Transferred.")[0])[1]
    assert outcomes == {"get_stay_questions": {"failed"}, "transfer_to_agent_requests": {"passed"}}


def test_test_finds_a_surveyed_case_that_an_edit_made_impossible(workspace):
    surveyed(workspace, [extension(1)])
    (row,) = every_row(workspace)
    workspace.rows("survey/cases/extend_stay_requests.jsonl", [row | {"expected": {"stays": {"S1": {"nights": 9}}}}])
    result = workspace.touchstone("test", "survey", "--json")
    assert (result.code, [each["kind"] for each in result.json["findings"]]) == (1, ["solution"])


def test_rows_for_review_outlast_their_episodes_and_keep_their_edits(workspace):
    surveyed(workspace, [extension(5), *(refusal(number, "Hmm.") for number in (1, 2, 3))])
    file = workspace.root / "survey" / "needs-review.jsonl"
    file.write_text(file.read_text().replace("Extend S1.", "Extend S1, please.") + "{half a row\n")
    before = sorted(file.read_text().splitlines())
    assert len(workspace.touchstone("survey", "--json").json["needs_review"]) == 3
    shutil.rmtree(workspace.root / ".touchstone")
    surveyed(workspace, [extension(6)])
    assert sorted(file.read_text().splitlines()) == before


def test_the_recorded_baseline_follows_an_edited_case(workspace):
    surveyed(workspace, hotel())
    file = workspace.root / "survey" / "cases" / "get_stay_questions.jsonl"
    file.write_text(file.read_text().replace('"must_say": [5]', '"must_say": [5, "nights"]'))
    workspace.touchstone("survey")
    assert run(workspace, following(every_row(workspace)))[0] == 0


def test_an_amount_is_demanded_before_an_id_and_in_the_units_that_were_told(workspace):
    bill = "get_bill", {"stay_id": "S1"}, {"bill_id": "B-9001", "owed_cents": 123450}
    surveyed(workspace, [conversation("What do I owe on S1?", bill, ("say", "Bill B-9001 is for $1,234.50."))])
    assert every_row(workspace)[0]["must_say"] == [1234.5]
