"""The reward file, run as a trainer runs it: from a moved folder, in a Python that cannot import Touchstone."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.harbor_jobs import write_trial
from tests.support.needs import program
from tests.support.server import ModelServer
from tests.support.training import manifest, rows
from touchstone_lang.cli import invoke
from touchstone_lang.harbor.names import task_name
from touchstone_lang.project import load_project

TRAINER = """
import asyncio, json, sys, types
import touchstone_reward as ours

class Letters:
    eos_token_id = pad_token_id = "."
    def apply_chat_template(self, messages, tools, add_generation_prompt, return_dict):
        return "".join(each["content"] + "." for each in messages) + ">" * add_generation_prompt

async def play(task, turns):
    environment, completion = ours.environment(task)(), []
    environment.reset(task=task, prompt=[])
    tools = {each.__name__: each for name, each in vars(type(environment)).items() if name.startswith("tool_")}
    for turn in turns:
        calls = [] if isinstance(turn, str) else turn
        written = [{"type": "function", "function": {"name": name, "arguments": args}} for name, args in calls]
        completion.append({"role": "assistant", "content": "" if calls else turn, "tool_calls": written})
        for name, args in calls:
            result = await tools[name](environment, **args) if name in tools and type(args) is dict else "not found"
            completion.append({"role": "tool", "name": name, "content": result})
    return environment, completion

tasks, scripts = zip(*json.load(sys.stdin))
environments, completions = zip(*(asyncio.run(play(*each)) for each in zip(tasks, scripts)))
prompts = [[{"role": "user", "content": "abc"}]] * len(tasks)
ids = [Letters().apply_chat_template(each, None, False, False) for each in completions]
ids = [each.partition("…")[0] for each in ids]  # where the trainer's budget of tokens ran out
ours.follow(types.SimpleNamespace(processing_class=Letters(), eos_token_ids=["."]))
scores = ours.reward(completions, tasks, prompts=prompts, completion_ids=ids, environments=environments)
print(json.dumps([scores, completions, [each.tools for each in environments]]))
"""
SHOP = """
def refund(state, order):
    print("refunding")
    state["refunded"].append(order)
    return 1 / int(order)
"""
SPEC = """
judge kind {
  model = referee
  rubric = "Is it kind?"
}
tool refund(order: string) {
  python = "shop.py:refund"
  kind = write
  choices = { order: ["0", "1", "2", "9"] }
}
responder owner { deny when call.args.order == "9" }
responder talker { reply "Yes." when contains(message, "?") }
environment repo {
  files = dir("repo")
  hidden = dir("checks")
}

case judged {
  prompt = "Greet."
  require kind()
}
case close {
  prompt = "Say aaa."
  score embedding_similarity(output, "aaa", referee)
  threshold = 90%
}
case brief {
  prompt = "Be brief."
  require tokens.input == 5
  require tokens.output <= 4
}
case code {
  prompt = "Write double."
  require workspace.python(code(output), tests: "assert double(2) == 4").ok
}
case shop {
  prompt = "Refund 1."
  tools = [refund]
  responder = owner
  state = { refunded: [] }
  max_steps = 2
  score state.refunded == ["1"]
  score trace.denials == 0
  score contains(output, "Done")
  score trace.count(name: refund) == len(trace.calls)
}
case edit {
  prompt = "Fix a.txt."
  environment = repo
  require workspace.run("cmp a.txt wanted.txt").ok
}
case chat {
  prompt = "Ask."
  responder = talker
  require output == "A"
}
case turns {
  prompt = "One."
  turn { prompt = "Two." }
  require output == "A"
}
case fast {
  prompt = "Hurry."
  require latency < 1m
}
case sure {
  prompt = "Be sure."
  require perplexity < 2
}
"""


def reply(request):
    text = json.dumps(request["messages"])
    if request["model"] == "referee":
        return (
            "?"
            if "Mumble" in text
            else json.dumps({"reason": "As read.", "verdict": "no" if "Scram" in text else "yes"})
        )
    return "Hello"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Jobs give each case a pass and a failure, so that all of them go to RL."""
    top = tmp_path_factory.mktemp("rewards")
    for name, text in {"shop.py": SHOP, "repo/a.txt": "old", "checks/wanted.txt": "new"}.items():
        (top / "spec" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "spec" / name).write_text(text)
    with ModelServer(reply, lambda text: [text.count("a"), text.count("b")]) as server:
        models = (f'model {name} {{\n id = "{name}"\n endpoint = "{server.url}"\n}}\n' for name in ("m", "referee"))
        spec = top / "spec/rl.tstone"
        spec.write_text("".join(models) + SPEC)
        invoke(["run", str(spec), "--only", "judged"])
        for variation, case in load_project(spec).plan.all_cases():
            for score in (0, 1):
                write_trial(top / "job", task_name(case.id, variation), score)
        assert invoke(["train", str(spec), str(top / "job"), "-o", str(top / "out"), "--holdout", "0"]) == 0
        shutil.rmtree(top / "spec")
        yield shutil.move(top / "out", top / "moved")


def trained(out, scripts, **variables):
    tasks = {task["case"]: task["path"] for task in tomllib.loads((out / "rl_tasks.toml").read_text())["tasks"]}
    variables = {"TOUCHSTONE": shutil.which("touchstone", path=sys.prefix + "/bin"), **variables}
    return subprocess.run(
        [sys.executable, "-S", "-c", TRAINER],
        input=json.dumps([(tasks[f"main/{case}"], turns) for case, turns, _ in scripts]),
        cwd=out,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )


@program("bwrap")
def test_a_completion_is_scored_as_a_trial_is_and_an_error_gets_no_reward(exported, tmp_path):
    def refund(*orders):
        return [("refund", {"order": order}) for order in orders]

    escape = f"open({str(tmp_path / 'escaped')!r}, 'w')\ndouble = lambda n: 2 * n"
    scripts = [
        ("shop", [refund("1"), "Done."], 1),
        ("shop", [refund("1", "9", "7"), "Done."], 0.75),  # one is denied and one is invalid, in a single step
        ("shop", [[("refnd", {}), *refund("2")], "Done."], 0.5),
        ("shop", [[("refund", '{"order": "1"}')], "Done."], 0.75),  # the trainer runs no call with text for arguments
        ("shop", [refund("1"), refund("9"), "Done."], 0),  # past max_steps
        ("shop", [refund("1")], 0),  # cut off
        ("shop", [refund("0", "1"), "Done."], None),  # the tool raises
        ("judged", ["Hello"], 1),
        ("judged", ["Hello…"], 0),
        ("shop", [refund("1"), "Done…"], 0),
        ("judged", ["Scram"], 0),
        ("judged", ["Mumble"], None),
        ("close", ["a"], 1),
        ("close", ["b"], 0),
        ("brief", ["abc"], 1),
        ("brief", ["abcd"], 0),
        ("code", ["double = lambda n: 2 * n"], 1),
        ("code", [escape], 0),
        ("edit", [[("write_file", {"path": "a.txt", "content": "new"})], "Done."], 1),
        ("edit", [[("read_file", {"path": "wanted.txt"})], "Done."], 0),
    ]
    done = trained(exported, scripts)
    assert done.returncode == 0, done.stderr
    scores, completions, tools = json.loads(done.stdout)
    assert scores == [score for *_, score in scripts]
    assert completions[0][1]["content"] == "1.0"
    assert completions[1][2]["content"].startswith("Permission denied")
    assert completions[-1][1]["content"].startswith("Error")
    assert tools[0][0]["function"]["parameters"]["properties"]["order"]["enum"] == ["0", "1", "2", "9"]
    assert "ZeroDivisionError" in done.stderr
    assert not (tmp_path / "escaped").exists()


def test_cases_that_a_completion_cannot_be_graded_on_are_counted_with_the_reason(exported):
    written = manifest(exported)
    reasons = {case["id"]: case["no_reward"] for case in written["cases"] if "no_reward" in case}
    expected = {"chat": "needs_user", "turns": "needs_user", "fast": "cost_or_latency", "sure": "logprobs"}
    assert reasons == {f"main/{case}": reason for case, reason in expected.items()}
    assert len(rows(exported, "grpo.jsonl")) + sum(written["no_reward"].values()) == written["counts"]["rl_tasks"] == 10
    assert written["commands"]["grpo"].startswith("TOUCHSTONE=/")


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"TOUCHSTONE": "absent"}, "these rewards need Touchstone"), ({"TOUCHSTONE_BUDGET": "1"}, "cannot be kept")],
)
def test_rewards_that_cannot_be_given_stop_the_training(exported, variables, message):
    done = trained(exported, [("judged", ["Hello"], None)], **variables)
    assert done.returncode == 1
    assert message in done.stderr
