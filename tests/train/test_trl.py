"""Runs the printed commands under the real TRL, which it installs in the virtual environment TOUCHSTONE_TRL_ENV."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.harbor_jobs import agent, trajectory, user, write_trial
from tests.support.needs import ROOT
from tests.support.pages import Page, blocks
from tests.support.server import ModelServer, Response
from tests.support.training import sums_spec
from tests.support.workspace import COMMAND
from touchstone_lang.cli import invoke

ENVIRONMENT = os.environ.get("TOUCHSTONE_TRL_ENV")
pytestmark = pytest.mark.skipif(not ENVIRONMENT, reason="opt-in: set TOUCHSTONE_TRL_ENV to an environment for TRL")

BRIEF = "--max_steps 2 --logging_steps 1 --save_strategy no"
FLAGS = {
    "sft": "--gradient_accumulation_steps 1",
    "dpo": "--gradient_accumulation_steps 1",
    "grpo": "--gradient_accumulation_steps 4 --num_generations 4 --max_completion_length 64",
}


@pytest.fixture(scope="module", autouse=True)
def installed():
    assert (Path(ENVIRONMENT) / "bin/pip").is_file(), "without a pip of its own, TRL would be installed elsewhere"
    (line,) = re.findall(r"^pip install .*", "".join(blocks(ROOT / "docs/training.md")), re.MULTILINE)
    with_trl(line)


def run_printed(source, out, trainer, capsys, *options, flags=""):
    capsys.readouterr()
    assert invoke(["train", str(source), "-o", str(out), "--holdout", "0", "--json", *options]) == 0
    command = json.loads(capsys.readouterr().out)["commands"][trainer]
    output = with_trl(f"{command.removesuffix(')')} {BRIEF} {FLAGS[trainer]} {flags})")
    assert (out / "models" / trainer / "model.safetensors").is_file()
    return output


def with_trl(line, folder=None):
    variables = os.environ | {"PATH": f"{Path(ENVIRONMENT) / 'bin'}:{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(line, shell=True, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def logged(figure, output):
    return [float(value) for value in re.findall(rf"'{figure}': '?([-+.\de]+)", output)]


def test_the_pages_own_lines_and_snippet_train(tmp_path, monkeypatch):
    """A folder with the name of the page's model stands for it. One case makes each training three steps long."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with ModelServer(lambda request: "4" if request["model"] == "good" else "5") as server:
        page, data = Page(ROOT / "docs/training.md", tmp_path, server), tmp_path / "data"
        model = re.search(r"--base (\S+)", page["pip install"])[1]
        with_trl(f"python '{Path(__file__).with_name('tiny_model.py')}' {model}", tmp_path)
        case = 'case c {\n prompt = "2 + 2?"\n threshold = 50%\n score "4" in output\n score tokens.output > 99\n}\n'
        live_spec(tmp_path, server, case).rename(tmp_path / "arithmetic.tstone")
        assert page.exit_codes("pip install", without=["trl"]) == [0, 0]
    with_trl(page["pip install"].splitlines()[-1], tmp_path)
    with_trl(page["TOUCHSTONE=/path"].replace("/path/to/venv/bin/touchstone", str(COMMAND)), tmp_path)
    assert all((data / "models" / trainer / "model.safetensors").is_file() for trainer in ("sft", "grpo"))

    monkeypatch.setenv("TOUCHSTONE", str(COMMAND))
    (data / Path(model).parent).symlink_to(tmp_path / Path(model).parent)
    page.write(page["GRPOTrainer"] + "print(trainer.state.log_history)", "data/snippet.py")
    output = with_trl("python snippet.py", data)
    assert set(logged("rewards/ungraded", output)) == {0} and any(logged("rewards/reward/mean", output))


@pytest.mark.parametrize("trainer", ["sft", "dpo", "grpo"])
def test_plain_conversations_train(tmp_path, capsys, trainer):
    output = run_printed(sums_spec(tmp_path, 4), tmp_path / "my data", trainer, capsys)
    assert any(logged("grad_norm", output))
    if trainer == "grpo":
        assert any(0 < mean < 1 for mean in logged("rewards/reward/mean", output))


def test_grpo_gives_nothing_for_a_completion_that_is_cut_off(tmp_path, capsys):
    spec = sums_spec(tmp_path, 4)
    spec.write_text(spec.read_text().replace("last_number(output) == last_number(row.output)", '"It is 3." != output'))
    output = run_printed(spec, tmp_path / "out", "grpo", capsys, flags="--max_completion_length 12")
    clipped = logged("completions/clipped_ratio", output)
    assert any(clipped)
    assert logged("rewards/reward/mean", output) == [1 - share for share in clipped]


@pytest.mark.parametrize("trainer", ["sft", "dpo"])
def test_tool_calls_train(tmp_path, capsys, trainer):
    tools = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
    for n in range(2):
        # Only the arguments differ, so a template that dropped calls would give DPO no gradient.
        for reward, arguments in ((1, {"a": n, "b": 2}), (0, {"a": "none"})):
            steps = (
                user(f"Add {n} and 2."),
                agent("", ("x", "add", arguments), results=[{"content": "?"}]),
                agent("Done."),
            )
            write_trial(tmp_path / "job", f"t{n}", reward, trace=trajectory(*steps, agent={"tool_definitions": tools}))
    output = run_printed(tmp_path / "job", tmp_path / "out", trainer, capsys)
    assert min(logged("grad_norm", output)) > 0.01
    assert "<tool_call>" in (tmp_path / "out/models" / trainer / "chat_template.jinja").read_text()


def test_grpo_is_rewarded_by_a_judge_the_sandbox_and_tokens(tmp_path, capsys):
    def reply(request):
        verdict = "no" if "Nothing" in json.dumps(request["messages"]) else "yes"
        judged = json.dumps({"reason": "As read.", "verdict": verdict})
        return {"referee": judged, "good": "4", "bad": "Nothing"}[request["model"]]

    with ModelServer(reply) as server:
        spec = live_spec(
            tmp_path,
            server,
            'judge sound {\n model = referee\n rubric = "Is it sound?"\n}\n'
            'case c {\n prompt = "What is 2 plus 2?"\n threshold = 70%\n score sound()\n'
            ' score workspace.run("grep -q .", stdin: output).ok\n'
            " score tokens.input > 0\n score 1 / tokens.output\n}\n",
        )
        invoke(["run", str(spec)])
        before = len(server.requests)
        output = run_printed(spec, tmp_path / "out", "grpo", capsys)
    assert len(server.requests) > before
    assert logged("rewards/ungraded", output) == [0, 0]
    steps = zip(logged("rewards/reward/mean", output), logged("completions/clipped_ratio", output), strict=True)
    assert max(mean / (1 - clipped) for mean, clipped in steps if clipped < 1) > 0.75  # over those that ended
    assert any(logged("grad_norm", output))


def test_grpo_calls_the_specs_tools(tmp_path, capsys):
    def reply(request):
        calls = request["model"] == "good" and request["messages"][-1]["role"] == "user"
        return Response(tool_calls=[("ring", {})]) if calls else "Done."

    (tmp_path / "bell.py").write_text("def ring(state):\n    state['rung'] = True\n    return 'ding'\n")
    with ModelServer(reply) as server:
        spec = live_spec(
            tmp_path,
            server,
            'tool ring() { python = "bell.py:ring" }\n'
            'case c {\n prompt = "Ring."\n tools = [ring]\n state = { rung: false }\n threshold = 60%\n'
            " score state.rung\n score trace.called(ring)\n score 1 / tokens.output\n}\n",
        )
        invoke(["run", str(spec)])
    # The base model makes no calls until it has been shown some.
    run_printed(spec, tmp_path / "first", "sft", capsys, flags="--max_steps 16 --learning_rate 3e-4")
    taught = str(tmp_path / "first/models/sft")
    output = run_printed(spec, tmp_path / "out", "grpo", capsys, "--base", taught, flags="--max_completion_length 64")
    assert max(logged("tools/call_frequency", output)) > 0
    assert logged("rewards/ungraded", output) == [0, 0]
    assert max(logged("rewards/reward/mean", output)) > 0.34  # which takes a call


def live_spec(folder, server, rest):
    names = [name for name in ("good", "bad", "referee") if name != "referee" or name in rest]
    models = "".join(f'model {name} {{\n id = "{name}"\n endpoint = "{server.url}"\n}}\n' for name in names)
    (spec := folder / "spec.tstone").write_text(models + rest)
    return spec
