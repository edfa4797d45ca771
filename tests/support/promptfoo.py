"""Runs a config in promptfoo and as an imported spec, against one model.

As a program, in a network namespace of its own, it serves that model to the command after the config's path.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.needs import ROOT
from tests.support.server import ModelServer, Response
from touchstone_lang.semantics.compiler import compile_spec

PROMPTFOO = os.environ.get("TOUCHSTONE_TEST_PROMPTFOO")
needs_promptfoo = pytest.mark.skipif(not PROMPTFOO, reason="set TOUCHSTONE_TEST_PROMPTFOO to a promptfoo command")


def reply(body):
    """Echoes its prompt, or does what that says: `Echo TEXT`, `Echo after SECONDS` or `Reply {...}`."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return "All done."
    if last["content"].startswith("Echo after "):
        time.sleep(float(last["content"].removeprefix("Echo after ")))
    if not last["content"].startswith("Reply {"):
        return last["content"].removeprefix("Echo ")
    fields = json.loads(last["content"].removeprefix("Reply "))
    logprobs = [{"token": "x", "logprob": each, "top_logprobs": []} for each in fields.pop("logprobs", ())]
    return Response(**fields, logprobs=logprobs if body.get("logprobs") else None)


def their_verdicts(config):
    """(test, answer, passed) for each of promptfoo's results. `SERVER` in the config stands for the model's address."""
    # With no network, since promptfoo reports its use even when it is told not to.
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "tests.support.promptfoo"]
    command += [config, *shlex.split(PROMPTFOO), "eval", "-c", config.name]
    command += ["-o", "results.json", "--no-cache", "--no-table", "--no-progress-bar"]
    command += [] if "tracing" in config.read_text() else ["--no-write"]  # spans go through its database
    settings = {"PROMPTFOO_CONFIG_DIR": str(config.parent / "state"), "PROMPTFOO_DISABLE_TELEMETRY": "1"}
    settings["PROMPTFOO_DISABLE_UPDATE"] = "1"
    done = subprocess.run(command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode in (0, 100), done.stdout + done.stderr
    results = json.loads((config.parent / "results.json").read_text())["results"]["results"]
    return [(each["testCase"].get("description"), _answer(each), each["success"]) for each in results]


def _answer(result):
    """promptfoo respaces a prompt that is JSON when it records it."""
    prompt = result["prompt"]["raw"]
    return result["response"]["raw"] if result["provider"]["id"] == "echo" else prompt.removeprefix("Echo ")


def our_verdicts(workspace, config):
    """The same for the imported spec, which must be whole and formatted."""
    with ModelServer(reply) as server:
        provider = f'[{{ id: "openai:chat:echo", config: {{ apiBaseUrl: "{server.url}" }} }}]'
        config.write_text(config.read_text().replace("[echo]", provider).replace("SERVER", server.url))
        imported = workspace.touchstone("import", "promptfoo", config, "-o", "spec.tstone")
        assert imported.code == 0, imported.err
        assert workspace.touchstone("fmt", "--check", "spec.tstone").code == 0
        ran = workspace.run()
        assert ran.code == 0, ran.out + ran.err
    variations = compile_spec(workspace.spec).plan.variations
    prompts = {case.id: case.messages[-1]["content"] for each in variations.values() for case in each.cases}
    return [
        (
            trial["case"].split("/")[1],
            prompts[trial["case"]] if prompts[trial["case"]].startswith("Reply {") else trial["attempt"]["output"],
            {"passed": True, "failed": False}[trial["outcome"]],
        )
        for trial in workspace.trials()
    ]


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    config = Path(sys.argv[1])
    with ModelServer(reply) as server:
        config.write_text(config.read_text().replace("SERVER", server.url))
        sys.exit(subprocess.run(sys.argv[2:], cwd=config.parent).returncode)
