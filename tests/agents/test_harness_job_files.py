"""The job files of the user's own harnesses, under Harbor's own command line."""

import json

from tests.agents.specs import case, model, quoted, shell
from tests.harbor.stock import harbor, results, reward
from tests.support.needs import program
from tests.support.server import Response

pytestmark = program("bwrap")
EXPECTED = "the-expected-answer"
LOOKS = (
    'cat; grep -rsI "the-expected-""answer" /app /tmp /logs /tests /solution /home /var/tmp; env | grep real-key; true'
)
PLUG_IN = """
class Asker:
    def solve(self, prompt, ask):
        return ask(prompt)["content"]
"""


def test_every_kind_of_harness_runs_from_the_dataset_alone(workspace, server, monkeypatch, tmp_path_factory):
    def reply(body):
        last = body["messages"][-1]
        if body.get("tools") and last["role"] != "tool":
            return Response(tool_calls=[("read_skill", {"path": "secret/SKILL.md"})])
        return EXPECTED if last["content"] in ("Please say it.", "# Knows the word") else "no"

    server.reply = reply
    site = tmp_path_factory.mktemp("base") / "lib/python3.12/site-packages"
    (site / "asker-1.0.dist-info").mkdir(parents=True)
    (site / "asker.py").write_text(PLUG_IN)
    (site / "asker-1.0.dist-info/METADATA").write_text("Name: asker\nVersion: 1.0\n")
    (site / "asker-1.0.dist-info/RECORD").write_text("asker.py,,\n")
    (site / "asker-1.0.dist-info/entry_points.txt").write_text("[touchstone.harnesses]\nasker = asker:Asker\n")
    monkeypatch.syspath_prepend(site)
    workspace.write("import words\ndef run(prompt, ask):\n    return ask(words.polite(prompt))['content']", "agent.py")
    workspace.write("import yaml\ndef polite(text):\n    return f'Please {text[1:]}'", "words.py")
    workspace.write("#!/bin/bash\n" + LOOKS, "looks.sh").chmod(0o755)
    slash = 'commands = { "say.md": "Please say $ARGUMENTS" }'
    spec = model(server, "local", 'api_key = env("MY_KEY")')
    spec += 'harness function { python = "agent.py:run" }\nharness looks { command = ["./looks.sh"] }\n'
    spec += f'harness plugged {{\nplugin = "asker"\n{slash}\n}}\n'
    spec += 'harness skilled { skills = { "secret/SKILL.md": "# Knows the word" } }\n' + shell("crashes", "exit 3")
    spec += f'harness theirs {{\nagent = "tests.harbor.stock:ShellAgent"\n{slash}\n'
    spec += f"options = {{ command: {quoted('true')} }}\n}}\n"
    workspace.write(spec + case(f'require output == "{EXPECTED}"', prompt="/say it."))
    out = tmp_path_factory.mktemp("dataset")
    compiled = workspace.touchstone("compile", "spec.tstone", "-o", out)
    assert compiled.code == 0, compiled.err
    for name in ("agent.py", "words.py", "looks.sh"):
        (workspace.root / name).unlink()

    jobs = {file.name.split("-")[2]: json.loads(file.read_text()) for file in out.glob("job.model.*")}
    (task,) = jobs.pop("theirs")["tasks"]
    assert (out / task["path"] / "instruction.md").read_text().startswith("Please say it.\n")
    assert next(out.glob("tasks/*/instruction.md")).read_text().startswith("/say it.\n")
    # As one job, since Harbor takes seconds to start.
    (out / "all.json").write_text(json.dumps(jobs["looks"] | {"agents": [job["agents"][0] for job in jobs.values()]}))
    variables = {"MY_KEY": "real-key-0123456789", "PYTHONPATH": str(site)}
    done = harbor("run", "-c", "all.json", "-o", "jobs", "--job-name", "j", "-y", "-q", cwd=out, env=variables)
    trials = {each["config"]["agent"]["model_name"].split()[1][:-1]: each for each in results(out / "jobs/j")}
    rewards = {name: reward(trial) for name, trial in trials.items()}
    assert rewards == {"function": 1, "plugged": 1, "skilled": 1, "looks": 0, "crashes": None}, (done.stderr, trials)
    seen = json.loads((trials["looks"]["folder"] / "agent/trajectory.json").read_text())
    assert seen["steps"][-1]["message"] == "/say it."
    assert trials["function"]["agent_result"]["n_input_tokens"] == 10
