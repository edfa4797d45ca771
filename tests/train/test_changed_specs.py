"""Training data follows the spec as it is now, compiled with its run's options."""

import json

import pytest

from tests.support.harbor_jobs import agent, trajectory, user, write_trial
from tests.support.server import ModelServer
from tests.support.training import left_out, manifest, rows, sums_spec
from touchstone_lang import api
from touchstone_lang.cli import invoke
from touchstone_lang.store import runs
from touchstone_lang.store.database import Database

GREETING = 'case greeting {\n prompt = "Greet."\n require contains(output, "Hello")\n}\n'
JUDGED = (
    'judge kind {\n model = referee\n rubric = "Is it kind?"\n'
    ' audit {\n gold = load("gold.csv")\n require accuracy >= 0.9\n }\n}\n'
    'case judged {\n prompt = "Welcome me."\n require kind()\n}\n'
)
STYLED = 'param style = "plain"\n' + GREETING.replace(" prompt", " system = style\n prompt")


def reply(request):
    if request["model"] == "referee":
        return json.dumps({"reason": "As read.", "verdict": "no" if "Scram" in str(request["messages"]) else "yes"})
    return "Hello" if request["model"] == "big" else "Scram"


@pytest.fixture(scope="module")
def server():
    with ModelServer(reply) as running:
        yield running


class Folder:
    def __init__(self, root, server):
        self.root, self.server, self.spec, self.out = root, server, root / "s.tstone", root / "out"

    def write(self, rest):
        price = "price = { input: $1, output: $1 }"
        names = ("big", "little", *["referee"] * ("referee" in rest))
        models = (f'model {name} {{\n id = "{name}"\n endpoint = "{self.server.url}"\n {price}\n}}\n' for name in names)
        self.spec.write_text("".join(models) + rest)

    def edit(self, old, new):
        self.spec.write_text(self.spec.read_text().replace(old, new))

    def gold(self, labels=("yes", "no"), count=4):
        lines = [f"Q{n},{('Hello', 'Scram')[n % 2]},{labels[n % 2]}\n" for n in range(count)]
        (self.root / "gold.csv").write_text("".join(["prompt,output,label\n", *lines]))

    def do(self, command, *flags):
        return invoke([command, str(self.spec), *map(str, flags)])

    def train(self, *flags, code=0):
        """The models that it asked."""
        before = len(self.server.requests)
        assert self.do("train", "-o", self.out, "--holdout", "0", *flags) == code
        return [request["model"] for request in self.server.requests[before:]]

    def taught(self):
        return [[message["content"] for message in row["messages"]] for row in rows(self.out, "sft.jsonl")]

    def runs(self):
        return [entry.id for entry in runs.entries(Database(self.root))]


@pytest.fixture
def folder(tmp_path, server):
    return Folder(tmp_path, server)


def test_a_corrected_line_is_applied_for_free_unless_the_old_run_is_named(folder, capsys):
    folder.write(GREETING)
    folder.do("run")
    (old,) = folder.runs()
    folder.edit('"Hello"', '"Scram"')
    assert (folder.train(), folder.taught(), folder.runs()) == ([], [["Greet.", "Scram"]], [old])
    assert f"differs from run {old}, so the stored answers were graded" in capsys.readouterr().out
    assert manifest(folder.out)["sources"][0]["regraded"]
    assert (folder.train("--run", old), folder.taught()) == ([], [["Greet.", "Hello"]])


def test_answers_to_a_changed_prompt_are_left_out_and_counted(folder):
    folder.write(GREETING + GREETING.replace("greeting", "other").replace("Greet.", "Wave."))
    folder.do("run")
    folder.edit("Wave.", "Bow.")
    assert (folder.train(), folder.taught()) == ([], [["Greet.", "Hello"]])
    assert left_out(folder.out) == {"outdated": 2, "broke_require": 1}
    assert manifest(folder.out)["counts"]["trials"] == 4


def test_a_changed_recording_is_used(tmp_path):
    spec, answers = sums_spec(tmp_path, 1), tmp_path / "wrong.jsonl"
    invoke(["run", str(spec)])
    answers.write_text(answers.read_text().replace("It is 3", "Two: 2"))
    assert invoke(["train", str(spec), "-o", str(tmp_path / "out"), "--holdout", "0"]) == 0
    assert [row["messages"][-1]["content"] for row in rows(tmp_path / "out", "sft.jsonl")] == ["It is 2.", "Two: 2."]


def test_a_new_judge_is_paid_only_with_a_budget(folder):
    folder.write(GREETING + 'case judged {\n prompt = "Welcome me."\n require output == "Scram"\n}\n')
    folder.do("run")
    folder.write(GREETING + JUDGED)
    folder.gold()
    assert (folder.train(), left_out(folder.out)) == ([], {"not_regraded": 2, "broke_require": 1})
    assert (folder.train("--budget", 0), left_out(folder.out)) == ([], {"not_regraded": 2, "broke_require": 1})
    assert set(folder.train("--budget", 1)) == {"referee"}
    assert folder.taught() == [["Greet.", "Hello"], ["Welcome me.", "Hello"]]


def test_an_audit_counts_as_the_gold_file_is_now(folder):
    folder.write(GREETING + JUDGED)
    folder.gold()
    folder.do("run")
    for labels, count, distrusted in [(("no", "yes"), 4, 2), (("yes", "no"), 6, 2), (("yes", "no"), 2, None)]:
        folder.gold(labels, count)
        assert (folder.train(), left_out(folder.out).get("distrusted_judge")) == ([], distrusted)
    folder.gold(count=6)
    assert folder.do("audit") == 0
    assert (folder.train(), len(folder.taught())) == ([], 2)


def test_a_jobs_trial_of_a_specs_case_needs_its_judges_audit_and_its_lines_of_today(folder):
    folder.write(GREETING + JUDGED)
    folder.gold(("no", "yes"))
    folder.do("compile", "-o", folder.root / "set")
    for task in (folder.root / "set/tasks").iterdir():
        write_trial(folder.root / "set/job", task.name, 1, trace=trajectory(user(task.name), agent("Hello")))
    job = folder.root / "set/job"
    for audit_code, lost in [(None, {"distrusted_judge": 1}), (1, {"distrusted_judge": 1}), (0, {})]:
        folder.gold(("yes", "no") if audit_code == 0 else ("no", "yes"))
        assert audit_code is None or folder.do("audit") == audit_code
        assert (folder.train(job), left_out(folder.out)) == ([], lost)
    folder.edit('"Hello"', '"Scram"')
    assert (folder.train(job), left_out(folder.out)) == ([], {"outdated": 1})
    assert invoke(["train", str(job), "-o", str(folder.out), "--holdout", "0"]) == 0
    assert left_out(folder.out) == {"distrusted_judge": 1}


def test_the_runs_options_are_kept_and_flags_pick_another_run(folder, capsys):
    folder.write(STYLED)
    folder.do("run", "--set", "style=terse", "--trials", 2)
    for flags in ([], ["--teacher", "big"]):
        assert (folder.train(*flags), folder.taught()) == ([], [["terse", "Greet.", "Hello"]])
        assert len(rows(folder.out, "preferences.jsonl")) == 1
    printed = capsys.readouterr().out
    assert "compiled with --set style=terse --trials 2" in printed and "differs" not in printed
    folder.do("run", "--model", "big")
    assert (folder.train(), folder.taught(), left_out(folder.out)) == ([], [["plain", "Greet.", "Hello"]], {})
    assert (folder.train("--set", "style=terse"), manifest(folder.out)["counts"]["trials"]) == ([], 4)
    assert folder.train("--set", "style=warm", "--teacher", "big") == ["big"]
    assert (folder.train(), folder.taught()) == ([], [["warm", "Greet.", "Hello"]])


def test_nothing_is_paid_for_when_a_runs_options_are_not_on_record(folder, capsys, monkeypatch):
    folder.write(STYLED)
    with monkeypatch.context() as patch:
        patch.setenv("SHOP_TOKEN", "terse-and-secret")  # options that hold a secret are not kept
        api.load(folder.spec, params={"style": "terse-and-secret"}).run()
    assert folder.train("--teacher", "big", code=2) == []
    assert "--set" in capsys.readouterr().err
    assert folder.train("--teacher", "big", "--set", "style=terse-and-secret") == []
