import json
import shutil
import subprocess
import sys
import tomllib
from collections import Counter

import pytest

from tests.support.harbor_jobs import agent, trajectory, user, write_json, write_trial
from tests.support.needs import shared_data
from tests.support.server import ModelServer, Response
from tests.support.training import contents, left_out, manifest, rows, sums_spec
from touchstone_lang.cli import invoke
from touchstone_lang.harbor.job_folders import read_jobs
from touchstone_lang.project import load_project


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def train(*arguments):
    return invoke(["train", *map(str, arguments)])


def held(out):
    return {case["id"] for case in manifest(out)["cases"] if case["routes"] == ["holdout"]}


def live_spec(tmp_path, server, rest):
    models = "".join(
        f'model {name} {{\n id = "{name}"\n endpoint = "{server.url}"\n}}\n' for name in ("big", "little", "other")
    )
    spec = tmp_path / "live.tstone"
    spec.write_text(models + rest)
    return spec


GREETING = 'case greeting {\n prompt = "Greet."\n require contains(output, "Hello")\n}\n'


def test_gsm8k_gives_each_distinct_correct_solution_and_a_pair_for_each_split(tmp_path, out):
    data = shared_data("gsm8k")
    files = [data / "answers-6b_finetuning.jsonl", data / "answers-175b_verification.jsonl"]
    spec = tmp_path / "gsm8k.tstone"
    spec.write_text(
        "".join(f'model m{n} {{ answers = load("{file}") }}\n' for n, file in enumerate(files))
        + f'case p for row in load("{data / "problems.jsonl"}") {{\n prompt = row.question\n'
        + " require last_number(output) == last_number(row.answer)\n}\n"
    )
    assert train(spec, "-o", out, "--teacher", "m1", "--student", "m0", "--holdout", "0%") == 0
    assert len(rows(out, "sft.jsonl")) == 742
    assert train(spec, "-o", out) == 0
    held_ids = held(out)
    secret = {case.messages[0]["content"] for _, case in load_project(spec).plan.all_cases() if case.id in held_ids}
    assert 230 < len(secret) < 300
    answers = [[row for row in rows(data, file.name) if row["prompt"] not in secret] for file in files]
    correct = {(row["prompt"], row["output"]) for system in answers for row in system if row["is_correct"]}
    examples = [tuple(message["content"] for message in row["messages"]) for row in rows(out, "sft.jsonl")]
    assert sorted(examples) == sorted(correct)
    split = [
        (a["prompt"], *(row["output"] for row in ((a, b) if a["is_correct"] else (b, a))))
        for a, b in zip(*answers, strict=True)
        if a["is_correct"] != b["is_correct"]
    ]
    sides = ("prompt", "chosen", "rejected")
    assert [tuple(row[side][0]["content"] for side in sides) for row in rows(out, "preferences.jsonl")] == split
    assert len(rows(out, "grpo.jsonl")) == len(split)


def test_the_holdout_is_in_no_file_and_does_not_move_when_cases_are_added(tmp_path, out):
    assert train(sums_spec(tmp_path, 20), "-o", out, "--holdout", "0") == 0
    assert train(sums_spec(tmp_path, 20), "-o", out, "--holdout", "50%") == 0
    first = held(out)
    written = b"".join(content for name, content in contents(out).items() if name != "manifest.json")
    leaked = {f"main/sum/{n}" for n in range(20) if f"What is {n} plus".encode() in written}
    assert leaked == {f"main/sum/{n}" for n in range(20)} - first != set()
    assert first
    assert invoke(["run", str(sums_spec(tmp_path, 40))]) == 0
    assert train(tmp_path, "-o", out, "--holdout", "50%") == 0
    assert {case for case in held(out) if int(case.rpartition("/")[2]) < 20} == first != held(out)


def test_a_group_goes_whole_with_a_case_that_repeats_a_held_out_prompt(tmp_path, out):
    # At 20% the name "0" is held out, and "1" to "4" are not. Each group shares a prompt with the next but for "4".
    posed = [("0", "A"), ("1", "A"), ("1", "B"), ("2", "B"), ("2", "C"), ("3", "C"), ("4", "D")]
    table = ", ".join(f'{{ id: "r{n}", g: "{group}", q: "{q}" }}' for n, (group, q) in reversed([*enumerate(posed)]))
    case = f'case c for row in [{table}] {{\n prompt = row.q\n group = row.g\n require output == "Hello"\n}}\n'
    with ModelServer("Hello") as server:
        assert train(live_spec(tmp_path, server, case), "-o", out, "--teacher", "big") == 0
    assert held(out) == {f"main/c/r{n}" for n in range(6)}
    assert manifest(out)["cases"][-3]["why"] == "it is in the group of main/c/r1, which is held out"


def test_a_case_is_kept_back_if_it_would_teach_the_answer_to_a_held_out_one(tmp_path, out):
    def turns(*prompts):
        return "\n".join(f'turn {{ prompt = "{prompt}" }}' for prompt in prompts)

    def history(*said):
        roles = zip(("user", "assistant", "user"), said, strict=True)
        return f"messages = {json.dumps([{'role': role, 'content': text} for role, text in roles])}"

    drawn = ['prompt = "Who won?"', turns("Hi.", "Why?"), 'system = "One text."\nprompt = "Sum up."']
    telling = [
        'prompt = " who  won?\\n"',
        'prompt = "Who won?"\ntools = [look]\nmax_steps = 3',
        'system = "Be brief."\nprompt = "Who won?"',
        history("Who lost?", "Nobody.", "Who won?"),
        turns("Who won?", "When?"),
        turns("Hi.", "Why?", "How?"),
    ]
    apart = [
        turns("Hi.", "How?"),
        'system = "Another text."\nprompt = "Sum up."',
        history("Who won?", "Nobody.", "Who drew?"),
    ]
    # At 20% the groups "0", "10" and "14" are held out, and "1" to "9" are not.
    groups = zip((0, 10, 14, *range(1, 10)), drawn + telling + apart, strict=True)
    cases = "".join(f'case c{n} {{\ngroup = "{n}"\n{asked}\nrequire output == "Hello"\n}}\n' for n, asked in groups)
    with ModelServer("Hello") as server:
        spec = live_spec(tmp_path, server, 'tool look() { returns = "Nothing." }\n' + cases)
        assert train(spec, "-o", out, "--teacher", "big") == 0
    assert {row["case"] for row in rows(out, "distill.jsonl")} == {"main/c7", "main/c8", "main/c9"}
    assert len(held(out)) == len(drawn + telling)


def test_a_case_that_repeats_a_held_out_prompt_is_kept_back_too(tmp_path, out, capsys):
    with ModelServer("Hello") as server:
        cases = "".join(GREETING.replace("greeting", f"c{n}") for n in range(8))
        assert train(live_spec(tmp_path, server, cases), "-o", out, "--teacher", "big", "--holdout", "50%") == 2
    assert "8 held out" in capsys.readouterr().err


def test_only_the_named_candidates_are_run_and_only_once(tmp_path, out, capsys):
    block = "train t {\n teacher = big\n student = little\n holdout = 0%\n}\n"
    with ModelServer(lambda request: "Hello" if request["model"] == "big" else "Bye") as server:
        spec = live_spec(tmp_path, server, GREETING + block)
        assert train(spec, "-o", out) == 0
        capsys.readouterr()
        assert train(spec, "-o", out, "--json") == 0
    assert Counter(request["model"] for request in server.requests) == {"big": 1, "little": 1}
    printed = json.loads(capsys.readouterr().out)
    assert printed["files"] == {"sft.jsonl": 1, "distill.jsonl": 1, "preferences.jsonl": 1}
    assert printed["commands"]["sft"] == f"(cd {out} && trl sft --config sft.yaml)"
    (case,) = manifest(out)["cases"]
    assert {name: rates["pass_rate"] for name, rates in case["candidates"].items()} == {"big": 1, "little": 0}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [([], "no trials to train on"), (["--teacher", "big", "--student", "litle"], "did you mean `little`")],
)
def test_nothing_is_paid_for_without_a_sound_name(tmp_path, out, capsys, flags, cause):
    with ModelServer("Hello") as server:
        assert train(live_spec(tmp_path, server, GREETING), "-o", out, *flags) == 2
    assert (server.requests, out.exists()) == ([], False)
    assert cause in capsys.readouterr().err


def test_a_broken_require_or_a_cut_off_answer_is_not_copied_at_any_threshold(tmp_path, out):
    replies = {"big": "Hello", "little": "Bye", "other": Response("Hello and", finish_reason="length")}
    with ModelServer(lambda request: replies[request["model"]]) as server:
        spec = live_spec(tmp_path, server, GREETING)
        invoke(["run", str(spec)])
    assert train(spec, "-o", out, "--holdout", "0", "--threshold", "0") == 0
    assert left_out(out) == {"broke_require": 1, "cut_off": 1}


def test_when_nothing_qualifies_it_names_empty_answers_and_a_limited_run(tmp_path, out, capsys):
    with ModelServer(lambda request: "Hello" if request["model"] == "big" else "") as server:
        spec = live_spec(tmp_path, server, GREETING)
        invoke(["run", str(spec), "--only", "little"])
    assert train(spec, "-o", out, "--holdout", "0") == 2
    printed = " ".join(capsys.readouterr().err.split())
    assert "nothing was written: 1 with an empty answer" in printed
    assert "was limited to little" in printed


def test_a_cases_own_assistant_turns_are_context(tmp_path, out):
    turns = '[{ role: "user", content: "A" }, { role: "assistant", content: "B" }, { role: "user", content: "C" }]'
    with ModelServer("Hello") as server:
        spec = live_spec(tmp_path, server, GREETING.replace('prompt = "Greet."', f"messages = {turns}"))
        assert train(spec, "-o", out, "--holdout", "0", "--teacher", "big") == 0
    assert [message.get("weight") for message in rows(out, "sft.jsonl")[0]["messages"]] == [None, 0, None, None]


def test_the_reward_function_scores_as_the_spec_does_with_no_package_installed(tmp_path, out):
    (tmp_path / "checks.py").write_text(
        "def polite(text):\n    assert 'boom' not in text\n    return 'please' in text\n"
    )
    lines = ' score python("checks.py:polite", output)\n score true\n threshold = 50%\n'
    assert train(sums_spec(tmp_path, 1, lines), "-o", out, "--holdout", "0") == 0
    moved = shutil.move(out, tmp_path / "elsewhere")
    (tmp_path / "checks.py").unlink()
    (task,) = tomllib.loads((moved / "rl_tasks.toml").read_text())["tasks"]
    assert (moved / task["path"] / "task.toml").is_file()
    (row,) = rows(moved, "grpo.jsonl")
    completions = ["please, 2", [{"role": "assistant", "content": "<think>please</think>2"}], "3", "", "boom 2"]
    code = f"from touchstone_reward import reward; print(reward({completions}, task=[{row['task']!r}] * 5))"
    code += (
        "\nfrom types import SimpleNamespace as Of; from touchstone_reward import follow"
        "\nfollow(Of(processing_class=Of(pad_token_id=None), eos_token_ids=[1, 2]))"
        f"\nprint(reward(['please, 2'] * 3, task=[{row['task']!r}] * 3, completion_ids=[[7, 1], [7, 2], [1, 7]]))"
    )
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=moved, capture_output=True, text=True, check=True)
    assert done.stdout == "[1.0, 0.5, 0.0, 0.0, None]\n[1.0, 1.0, 0.0]\n"


def test_jobs_on_compiled_tasks_keep_their_cases_grades_and_holdout(tmp_path, out):
    spec = sums_spec(tmp_path, 10)
    assert train(spec, "-o", tmp_path / "all", "--holdout", "0") == 0
    job = tmp_path / "all/rl/jobs/one"
    for task in tomllib.loads((tmp_path / "all/rl_tasks.toml").read_text())["tasks"]:
        folder = write_trial(job, task["name"], 0.8, trace=trajectory(user(task["case"]), agent("Done.")))
        write_json(folder / "verifier/grade.json", {"format": 1, "outcome": "passed", "score": 0.8, "lines": []})
    assert {(trial.case, trial.outcome) for trial in read_jobs(job).trials} == {
        (f"main/sum/{n}", "passed") for n in range(10)
    }
    assert train(spec, shutil.move(job, tmp_path / "moved"), "-o", out, "--holdout", "50%") == 0
    from_job = {row["case"] for row in rows(out, "distill.jsonl") if row["run"] == "moved"}
    assert from_job == {f"main/sum/{n}" for n in range(10)} - held(out)
    assert 0 < len(from_job) < 10


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("holdout = 100%", "nothing to train on"),
        ("gap = 0", "more than 0"),
        ("teacher = nobody", "matches no candidate"),
    ],
)
def test_mistakes_in_a_train_block_are_compile_errors(tmp_path, capsys, setting, message):
    spec = sums_spec(tmp_path, 1)
    spec.write_text(f"{spec.read_text()}train t {{ {setting} }}\n")
    assert invoke(["check", str(spec)]) == 2
    assert message in "".join(capsys.readouterr())


def test_a_specs_tools_go_with_its_examples(tmp_path, out):
    def reply(request):
        asked = request["messages"][-1]["role"] == "user" and request["model"] == "big"
        return Response(tool_calls=[("refund", {"order_id": "7"})]) if asked else "Done."

    rest = (
        'tool refund(order_id: string) {\n description = "Refund an order."\n returns = "refunded"\n}\n'
        'case c {\n prompt = "Refund 7."\n tools = [refund]\n'
        ' require trace.called(refund, args: { order_id: "7" })\n}\n'
    )
    with ModelServer(reply) as server:
        spec = live_spec(tmp_path, server, rest)
        assert invoke(["run", str(spec)]) == 0
    assert train(spec, "-o", out, "--holdout", "0") == 0
    (example,), (pair,) = rows(out, "sft.jsonl"), rows(out, "preferences.jsonl")
    assert example["tools"] == pair["tools"] == server.requests[0]["tools"]
    assert [message["role"] for message in example["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert (out / "rl_tasks.toml").exists()
    assert rows(out, "grpo.jsonl")[0]["environment"]


@pytest.mark.parametrize(("labels", "examples"), [(("yes", "no"), 2), (("no", "yes"), 1)])
def test_trials_count_only_when_their_judge_passed_its_audit(tmp_path, out, labels, examples):
    def reply(request):
        verdict = "no" if "Scram" in json.dumps(request["messages"]) else "yes"
        return json.dumps({"reason": "As read.", "verdict": verdict}) if request["model"] == "other" else "Hello"

    gold = [f"Q{n},{('Hello', 'Scram')[n % 2]},{labels[n % 2]}\n" for n in range(20)]
    (tmp_path / "gold.csv").write_text("".join(["prompt,output,label\n", *gold]))
    rest = (
        'judge kind {\n model = other\n rubric = "Is it kind?"\n'
        ' audit {\n gold = load("gold.csv")\n require accuracy >= 0.9\n }\n}\n'
        'case judged {\n prompt = "Welcome me."\n require kind()\n}\n'
    )
    with ModelServer(reply) as server:
        spec = live_spec(tmp_path, server, rest + GREETING)
        invoke(["run", str(spec)])
    assert train(spec, "-o", out, "--holdout", "0") == 0
    assert len(rows(out, "sft.jsonl")) == examples
    assert left_out(out).get("distrusted_judge") == (2 if examples == 1 else None)
