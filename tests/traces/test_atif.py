import json

import pytest
from harbor.models.trajectories import Trajectory
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.harbor_jobs import agent, trajectory, user, write_json
from tests.support.needs import shared_data
from touchstone_lang.errors import UserError
from touchstone_lang.grading.atif import from_atif
from touchstone_lang.grading.faults import GradingError
from touchstone_lang.grading.tool_kinds import tool_kind
from touchstone_lang.grading.trace import own_calls, own_steps
from touchstone_lang.harbor.atif import read_attempt, to_atif

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]


def spent(tokens):
    return {"prompt_tokens": tokens, "completion_tokens": 1}


def test_openhands_calls_have_kinds_and_results():
    attempt = read_attempt(shared_data("atif/openhands_hello-world.trajectory.json"))
    calls = own_calls(attempt["steps"])
    assert [(call["name"], call["kind"]) for call in calls] == [("str_replace_editor", "write"), ("finish", "other")]
    assert "hello.txt" in calls[0]["result"]
    assert (attempt["input_tokens"], attempt["output_tokens"], attempt["cost"]) == (220, 80, 0.00135)
    assert [message["role"] for message in attempt["opening"]][:2] == ["system", "user"]
    assert attempt["tools"][0]["function"]["name"] == "execute_bash"


def test_a_real_continuation_is_joined_and_its_running_total_counted_once():
    name = "terminus_2_hello-world-context-summarization-linear-history.trajectory.json"
    attempt = read_attempt(shared_data(f"atif/{name}"))
    assert sum(step["source"] == "agent" for step in own_steps(attempt["steps"])) == 7
    assert sum("copied" in step for step in attempt["steps"]) == 4
    assert (attempt["input_tokens"], attempt["output_tokens"]) == (7802, 1030)


def test_every_real_trajectory_is_valid_atif_again_after_a_round_trip():
    files = [*shared_data("atif").glob("*.json"), *shared_data("harbor-jobs").glob("*/*/agent/trajectory.json")]
    assert len(files) == 13
    for file in files:
        attempt = read_attempt(file)
        written = to_atif([], attempt)
        Trajectory.model_validate(written)
        assert from_atif(written) == attempt


def test_copied_context_adds_nothing_to_usage_or_calls(tmp_path):
    first = agent("look", ("a", "Read", {}), metrics=spent(100))
    start = trajectory(user("Go."), first, continued_trajectory_ref="next.json")
    rest = trajectory(
        user("Go.", is_copied_context=True),
        {**first, "is_copied_context": True},
        agent("done", metrics=spent(30)),
        final_metrics={"total_prompt_tokens": 230},
    )
    write_json(tmp_path / "next.json", rest)
    attempt = read_attempt(write_json(tmp_path / "trajectory.json", start))
    assert (attempt["input_tokens"], attempt["output_tokens"], attempt["output"]) == (130, 2, "done")
    assert len(own_calls(attempt["steps"])) == 1


def test_a_figure_that_some_step_lacks_is_unknown():
    attempt = from_atif(trajectory(user("Go."), agent("a", metrics=spent(5)), agent("b")))
    assert not {"input_tokens", "output_tokens", "cost"} & attempt.keys()


def test_subagents_count_whether_embedded_in_a_file_or_marked(tmp_path):
    def child(tool, **fields):
        return trajectory(user("Help."), agent("helped", ("c", tool, {}), metrics=spent(10)), **fields)

    references = [{"trajectory_id": "one"}, {"trajectory_path": "/logs/agent/two.json"}]
    write_json(tmp_path / "two.json", child("Grep"))
    main = trajectory(
        user("Go."),
        agent("mine", ("t", "Task", {}), results=[{"subagent_trajectory_ref": references}], metrics=spent(1)),
        agent("aside", ("s", "Bash", {}), extra={"is_sidechain": True, "agent_id": "x"}, metrics=spent(2)),
        subagent_trajectories=[child("Read", trajectory_id="one"), child("Edit", trajectory_id="unreferenced")],
    )
    attempt = read_attempt(write_json(tmp_path / "trajectory.json", main))
    assert [call["name"] for call in own_calls(attempt["steps"])] == ["Task", "Read", "Grep", "Bash", "Edit"]
    assert (attempt["output"], attempt["input_tokens"]) == ("mine", 33)


def test_loose_forms_are_read():
    parts = [{"type": "text", "text": "<think>hm</think>See"}, {"type": "image", "source": {"path": "a.png"}}]
    step = agent(
        parts,
        ("same", "Bash", '{"command": "ls"}'),
        ("same", "Bash", "{broken"),
        results=[
            {"source_call_id": "same", "content": "one"},
            {"source_call_id": "same", "content": parts[1:], "extra": {"tool_result_is_error": True}},
        ],
        novel_field=1,
    )
    (read,) = from_atif({"steps": [user("Go."), step], "schema_version": "ATIF-v1.0", "novel": {}})["steps"]
    assert (read["text"], read["reasoning"]) == ("See\n[image]", "hm")
    good, bad = read["calls"]
    assert (good["args"], good["result"], "failed" in good) == ({"command": "ls"}, "one", False)
    assert (bad["args"], bad["unparsed"], bad["result"], bad["failed"]) == ({}, "{broken", "[image]", True)


def test_one_screen_after_several_commands_goes_to_the_last():
    step = agent("", ("1", "bash_command", {}), ("2", "bash_command", {}), results=[{"content": "$"}])
    assert [call.get("result") for call in own_calls(from_atif(trajectory(step))["steps"])] == [None, "$"]


@pytest.mark.parametrize("reference", ["absent.json", "trajectory.json", "../outside.json", "link.json", "a\0b"])
def test_a_continuation_that_is_missing_circular_or_elsewhere_is_an_error(tmp_path, reference):
    outside = write_json(tmp_path / "outside.json", trajectory(agent("elsewhere")))
    file = write_json(tmp_path / "agent/trajectory.json", trajectory(agent("a"), continued_trajectory_ref=reference))
    (tmp_path / "agent/link.json").symlink_to(outside)
    with pytest.raises(UserError, match="continues in"):
        read_attempt(file)


@pytest.mark.parametrize(("text", "cause"), [("{", "as JSON"), ("[]", "not ATIF"), ("{}", "not ATIF")])
def test_a_file_that_is_no_trajectory_says_so(tmp_path, text, cause):
    (tmp_path / "trajectory.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_attempt(tmp_path / "trajectory.json")


KEYS = st.sampled_from(
    ["steps", "source", "message", "tool_calls", "observation", "results", "content", "extra", "touchstone", "kind"]
)
JUNK = st.recursive(
    st.none() | st.integers() | st.just("agent"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(JUNK, JUNK)
def test_any_json_gives_an_attempt_or_a_grading_error(step, extra):
    try:
        attempt = from_atif({"steps": [step] if step else step, "extra": extra})
    except GradingError:
        assert not step
    else:
        assert isinstance(attempt["output"], str)


def test_our_own_fields_survive_the_round_trip_under_harbors_validator(tmp_path):
    calls = [
        {"id": "a", "name": "refund", "args": {"n": 1}, "kind": "write", "permission": "denied", "result": "no"},
        {"id": "a", "name": "Bash", "args": {}, "kind": "other", "unparsed": "{", "failed": True, "result": "bad"},
    ]
    steps = [
        {"source": "agent", "text": "", "reasoning": "hm", "calls": calls},
        {"source": "user", "text": "Well?"},
        {"source": "agent", "text": "aside", "subagent": "scout"},
    ]
    history = [*ASKED, {"role": "assistant", "content": "Where?"}, {"role": "user", "content": "Home."}]
    attempt = {"output": "x", "stop": "step_limit", "steps": steps, "cost": 0.5, "latency": 2.0, "input_tokens": 3}
    written = to_atif(history, attempt, model="m")
    Trajectory.model_validate_json(json.dumps(written))
    assert read_attempt(write_json(tmp_path / "trajectory.json", written)) == attempt | {"opening": history}


def test_an_attempt_without_a_trace_does_not_gain_one():
    written = to_atif(ASKED, {"output": "42", "stop": "done"})
    assert Trajectory.model_validate(written).steps[-1].message == "42"
    assert from_atif(written) == {"output": "42", "stop": "done", "opening": ASKED}


@pytest.mark.parametrize(
    ("name", "args", "kind"),
    [
        ("WebFetch", {}, "fetch"),
        ("exec_command", {}, "execute"),
        ("MultiEdit", {}, "write"),
        ("str_replace_editor", {"command": "view"}, "read"),
        ("mcp__db__query", {}, "search"),
        ("mcp__db__drop", {}, "write"),
        ("Bash", {}, "other"),
        ("unheard_of", {}, "other"),
    ],
)
def test_tool_kinds_come_from_the_users_table_then_ours(name, args, kind):
    assert tool_kind(name, args, {"mcp__db__*": "write", "mcp__db__query": "search", "Bash": "other"}) == kind
