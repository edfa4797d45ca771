"""Harbor's own command line, and an agent that stands for a stock one."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from harbor.agents.base import BaseAgent

from tests.support.needs import ROOT
from tests.support.workspace import FEW_COLLECTIONS

# Harbor's own script, spared the garbage collections that take a fifth of so short a run.
_START = f"{FEW_COLLECTIONS}import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"


def harbor(*arguments, cwd=None, env=None, **options):
    variables = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHONPATH": str(ROOT)}
    line = [sys.executable, "-P", "-c", _START, Path(sys.executable).with_name("harbor"), *map(str, arguments)]
    variables = os.environ | variables | (env or {})
    return subprocess.run(line, cwd=cwd, env=variables, capture_output=True, text=True, **options)


def results(job):
    """Each trial's result.json, with its folder."""
    return [json.loads(file.read_text()) | {"folder": file.parent} for file in sorted(job.glob("*/result.json"))]


def reward(result):
    return result["verifier_result"]["rewards"]["reward"] if result["reward_valid"] else None


def shell_agent(name, command):
    agent = {"import_path": f"{__name__}:ShellAgent", "kwargs": {"command": command}}
    return agent | {"model_name": name, "skip_model_parsing": True}


class ShellAgent(BaseAgent):
    def __init__(self, *arguments, command, **named):
        super().__init__(*arguments, **named)
        self._command = command

    @staticmethod
    def name():
        return "shell"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        done = await environment.exec(self._command)
        (self.logs_dir / "said.txt").write_text(done.stdout + done.stderr)


def heed_ctrl_c():
    """For `preexec_fn`. A test run that a shell starts in the background ignores SIGINT, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
