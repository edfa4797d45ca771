import tomllib
from dataclasses import replace

import pytest
from harbor.models.trajectories import Trajectory

from tests.support.harbor_jobs import agent, trajectory, user, write_trial
from tests.support.needs import shared_data
from tests.support.training import contents, left_out, manifest, rows
from touchstone_lang.errors import UserError
from touchstone_lang.harbor.job_folders import read_jobs
from touchstone_lang.plan.training import Training
from touchstone_lang.train.export import export
from touchstone_lang.train.sources import job_source


@pytest.fixture
def job(tmp_path):
    return tmp_path / "job"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def train(job, out, **settings):
    return export([job_source([job])], Training(name="t", **{"holdout": 0, **settings}), out)


def said(text, prompt="Go."):
    return trajectory(user(prompt), agent(text))


def pairs(out):
    return [(row["chosen"][-1]["content"], row["rejected"][-1]["content"]) for row in rows(out, "preferences.jsonl")]


def test_real_jobs_give_their_passing_terminus_trajectories(out):
    train(shared_data("harbor-jobs"), out, holdout=0.2)
    distilled = rows(out, "distill.jsonl")
    assert [(row["candidate"].partition(":")[0], row["score"]) for row in distilled] == [("terminus-2", 1)] * 4
    assert [len(Trajectory.model_validate(row["trajectory"]).steps) for row in distilled] == [22, 21, 30, 22]
    for row in rows(out, "sft.jsonl"):
        called = [call["id"] for message in row["messages"] for call in message.get("tool_calls", ())]
        answered = [message["tool_call_id"] for message in row["messages"] if message["role"] == "tool"]
        assert len(set(called)) == len(called) > 10
        assert answered == called[: -len(row["messages"][-1]["tool_calls"])]
    assert left_out(out) == {"error": 1, "no_role": 1, "below_threshold": 4}


def test_a_tool_conversation_is_written_in_openai_form(job, out):
    tools = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
    steps = (
        {"source": "system", "message": "Be exact."},
        user("1 + 1?"),
        agent("Adding.", reasoning_content="private"),
        agent("", ("toolu_x", "add", {"a": 1}), results=[{"content": "2"}]),
        {"source": "system", "message": "Saved a checkpoint."},
        agent("aside", extra={"is_sidechain": True}),
        agent("2"),
        user("Thanks."),
    )
    write_trial(job, "t", 1, trace=trajectory(*steps, agent={"name": "a", "tool_definitions": tools}))
    result = train(job, out)
    call = {"id": "call00001", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    messages = [
        {"role": "system", "content": "Be exact."},
        {"role": "user", "content": "1 + 1?"},
        {"role": "assistant", "content": "Adding.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call00001", "content": "2"},
        {"role": "assistant", "content": "2"},
    ]
    assert rows(out, "sft.jsonl") == [{"messages": messages, "tools": tools}]
    assert result.commands == {"sft": "python trl_with_tools.py sft --config sft.yaml"}
    train(job, out, reasoning=True)
    assert rows(out, "sft.jsonl")[0]["messages"][2]["reasoning_content"] == "private"


def test_copied_context_is_never_a_training_target(job, out):
    write_trial(job, "t", 1, trace=trajectory(user("Go."), agent("borrowed", is_copied_context=True), agent("mine")))
    train(job, out)
    assert not any(b"borrowed" in content for content in contents(out).values())
    assert manifest(out)["counts"]["copied_steps"] == 1


def test_every_trial_is_an_example_or_is_counted_under_one_reason(job, out):
    write_trial(job, "t", 1, trace=said("good"))
    write_trial(job, "t", 1, trace=said("good"))
    write_trial(job, "t", 1, trace=said("late"), exception="AgentTimeoutError")
    write_trial(job, "t", None, trace=said("unknown"))
    write_trial(job, "t", 1)
    write_trial(job, "t", 1, trace=trajectory(user("Go."), agent("", ("a", "f", "{broken"))))
    write_trial(job, "t", 0, trace=said("bad"))
    train(job, out)
    reasons = ("duplicate", "cut_off", "error", "no_trace", "malformed_call", "below_threshold")
    assert left_out(out) == dict.fromkeys(reasons, 1)
    assert pairs(out) == [("good", "bad")]


def test_errors_do_not_count_as_failures_when_routing(job, out):
    for task, rewards in {"flaky": (1, None), "mixed": (1, 0, 0, None), "hard": (0, 0)}.items():
        for reward in rewards:
            write_trial(job, task, reward, trace=said(f"{task} {reward}"))
    train(job, out)
    tasks = tomllib.loads((out / "rl_tasks.toml").read_text())["tasks"]
    assert [(task["path"], task["pass_rate"], task["trials"]) for task in tasks] == [("tasks/mixed", 0.333333, 3)]
    assert {case["id"]: case["routes"] for case in manifest(out)["cases"]} == {
        "main/flaky": ["distill", "sft"],
        "main/hard": [],
        "main/mixed": ["distill", "sft", "preferences", "rl"],
    }


def test_pairs_need_a_real_gap_the_same_prompt_and_different_answers(job, out):
    trials = {
        "close": [(1, said("a")), (0.9, said("b"))],
        "noisy": [(1, said("c")), (0, said("c"))],
        "reworded": [(1, said("d", "Go.")), (0, said("e", "Stop."))],
        "sandboxed": [(1, said("f", "root@348642d1420a$")), (0.75, said("g", "root@00aa11bb22cc$"))],
    }
    for task, answers in trials.items():
        for reward, trace in answers:
            write_trial(job, task, reward, trace=trace)
    train(job, out)
    assert pairs(out) == [("f", "g")]


def test_a_case_with_many_trials_gives_a_few_pairs_from_its_extremes(job, out):
    for n in range(21):
        write_trial(job, "t", n / 20, trace=said(str(n)))
    train(job, out, threshold=0.5)
    assert pairs(out) == [("20", "0"), ("19", "1"), ("18", "2"), ("17", "3")]
    assert len(rows(out, "sft.jsonl")) == 11


def test_secrets_reach_no_file(job, out, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "an unusual value")
    key = "sk-" + "aB3" * 10
    leaky = agent("", ("a", "look", {}), results=[{"content": f'KEY {key}, an unusual value, password="swordfish"'}])
    config = {"name": "demo", "kwargs": {"api_key": key}}
    write_trial(job, "t", 1, trace=trajectory(user(f"Use {key}."), leaky, agent("ok")), config=config)
    write_trial(job, "t", 0, trace=trajectory(user(f"Use {key}."), leaky, agent("no")), config=config)
    assert train(job, out).tally.scrubbed == 1
    assert pairs(out) == [("ok", "no")]
    written = b"".join(contents(out).values()).decode()
    assert [secret for secret in (key, "an unusual value", "swordfish") if secret in written] == []


def test_text_that_is_not_valid_unicode_does_not_stop_the_export(job, out):
    write_trial(job, "t", 1, trace=trajectory(user("Go."), agent("half \ud83d", ("a", "f", {"n": 2**70}))))
    train(job, out)
    assert rows(out, "sft.jsonl")[0]["messages"][1]["content"] == "half ?"


def test_when_nothing_qualifies_it_says_why_and_writes_nothing(job, out):
    write_trial(job, "t", 0, trace=said("bad"))
    write_trial(job, "t", 0, trace=said("worse"))
    write_trial(job, "t", None)
    with pytest.raises(UserError, match="2 below the threshold, 1 ended in an error"):
        train(job, out)
    assert not out.exists()


def test_an_empty_answer_is_called_that(job, out):
    write_trial(job, "t", 0, trace=said(" "))
    write_trial(job, "t", 0, trace=trajectory(user("Go."), agent("", ("a", "f", {}))))
    with pytest.raises(UserError, match="1 with an empty answer, 1 below the threshold"):
        train(job, out)


def test_a_job_that_is_named_twice_is_read_once(tmp_path):
    for n, (task, setting) in enumerate([("b", 1), ("a", 2), ("b", 1), ("org/c", 2), ("b", 2), ("b", 1)]):
        config = {"name": "demo", "kwargs": {"effort": setting}}
        started = f"2026-01-0{9 - n}T00:00:00"
        write_trial(tmp_path / f"job{n % 2}", task, n / 5, config=config, trace=said(str(n)), started_at=started)
    listed, streamed = read_jobs(tmp_path), job_source([tmp_path, tmp_path / "job0"]).run
    assert list(streamed.details(streamed.trials)) == list(listed.details(listed.trials))
    assert (streamed.status, streamed.plan.candidates) == (listed.status, listed.plan.candidates)


def test_an_export_that_breaks_off_leaves_the_earlier_one_whole(job, out):
    for task in "ab":
        write_trial(job, task, 1, trace=said(task))
    train(job, out)
    before, source = contents(out), job_source([job])

    def interrupted(trials):
        if trials[0].case == "main/b":
            raise KeyboardInterrupt
        return source.run.details(trials)

    with pytest.raises(KeyboardInterrupt):
        export([replace(source, run=replace(source.run, details=interrupted))], Training(name="t", holdout=0), out)
    assert contents(out) == before


def test_exporting_again_removes_its_own_stale_files_and_no_others(job, out):
    write_trial(job, "t", 1, trace=said("good"))
    write_trial(job, "t", 0.5, trace=said("fair"))
    train(job, out)
    (out / "notes.txt").write_text("mine")
    assert (out / "dpo.yaml").exists()
    train(job, out, gap=0.9)
    assert set(contents(out)) == {
        "sft.jsonl",
        "distill.jsonl",
        "rl_tasks.toml",
        "sft.yaml",
        "manifest.json",
        "notes.txt",
    }


def test_someone_elses_file_is_not_overwritten(job, out):
    write_trial(job, "t", 1, trace=said("good"))
    out.mkdir()
    (out / "sft.jsonl").write_text("mine")
    with pytest.raises(UserError, match="in the way"):
        train(job, out)
    assert contents(out) == {"sft.jsonl": b"mine"}


def test_a_misspelt_teacher_is_named(job, out):
    write_trial(job, "t", 1, trace=said("good"))
    with pytest.raises(UserError, match="teacher `demo:n`") as error:
        train(job, out, teacher="demo:n")
    assert "demo:m" in error.value.hint
