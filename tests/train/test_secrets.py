import json

import pytest

from tests.support.harbor_jobs import agent, trajectory, user, write_trial
from tests.support.server import ModelServer
from tests.support.training import contents, left_out, manifest, rows
from touchstone_lang.cli import invoke
from touchstone_lang.harbor.names import task_name
from touchstone_lang.project import load_project

KEY, OWN = "sk-proj-" + "aB3" * 12, "an unusual value"
FILES = {
    "shop.py": f"OTHER = {OWN!r}\ndef refund():\n    return 'ok'\n",
    "check.py": "import helper\ndef ok(text):\n    return True\n",
    "helper.py": f"KEY = {KEY!r}\n",
    "reader.py": "def ok(text):\n    return bool(open('words.txt').read())\n",
    "words.txt": KEY,
    "state.json": json.dumps({"k": KEY}),
    "users.csv": "name,password\nann,swordfish\n",
    "repo/settings.ini": f"k = {KEY}\n",
}
CASES = {
    "shop.py": "tools = [refund]",
    "helper.py": 'require python("check.py:ok", output)',
    "words.txt": 'require python("reader.py:ok", output)',
    "state.json": 'state = load("state.json")',
    "users.csv": 'state = { users: load("users.csv") }',
    "repo/settings.ini": "environment = repo",
    "tool `look`": "tools = [look]",
    "responder `owner`": "responder = owner",
    "the case itself": f'state = {{ k: "{OWN}" }}',
    None: "",
}
BLOCKS = f"""
tool refund() {{ python = "shop.py:refund" }}
tool look() {{ returns = "{OWN}" }}
responder owner {{ reply "{OWN}" when contains(message, "?") }}
environment repo {{ files = dir("repo") }}
"""


def train(*arguments):
    assert invoke(["train", *map(str, arguments), "--holdout", "0"]) == 0


def model(server):
    return f'model m {{\n id = "m"\n endpoint = "{server.url}"\n api_key = env("PLAINLY_NAMED")\n}}\n'


@pytest.fixture(autouse=True)
def own_key(monkeypatch):
    monkeypatch.setenv("PLAINLY_NAMED", OWN)


def test_a_case_whose_task_would_copy_a_secret_does_not_go_to_rl(tmp_path, capsys):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    cases = (
        f'case c{n} {{\n prompt = "Go {n}."\n {line}\n require output == "A"\n}}\n'
        for n, line in enumerate(CASES.values())
    )
    spec, out = tmp_path / "s.tstone", tmp_path / "out"
    with ModelServer("A") as server:
        spec.write_text(model(server) + BLOCKS + "".join(cases))
        invoke(["run", str(spec), "--only", f"c{len(CASES) - 1}"])
    for variation, case in load_project(spec).plan.all_cases():
        for score in (0, 1):
            write_trial(tmp_path / "job", task_name(case.id, variation), score)
    train(spec, tmp_path / "job", "-o", out)
    written = b"".join(contents(out).values())
    assert [secret for secret in (KEY, OWN, "swordfish") if secret.encode() in written] == []
    assert [case["why"].partition("a secret from ")[2] or None for case in manifest(out)["cases"]] == list(CASES)
    counts = manifest(out)["counts"]
    assert (counts["rl_tasks"], counts["rl_tasks_with_secrets"]) == (1, 9)
    assert "would hold a secret: 9 cases. See shop.py (1), helper.py (1)" in capsys.readouterr().out


def test_an_answer_that_scrubbing_would_change_is_not_taught(tmp_path):
    sound = ['{"token": "Washington"}', "self.token = next_token1"]
    changed = [agent("DB_PASSWORD=supersecretvalue"), agent("In.", ("a", "login", {"password": "swordfish"}))]
    for step in (*map(agent, sound), *changed):
        write_trial(tmp_path / "job", "t", 1, trace=trajectory(user("Go."), step))
    train(tmp_path / "job", "-o", out := tmp_path / "out")
    assert sorted(row["messages"][-1]["content"] for row in rows(out, "sft.jsonl")) == sorted(sound)
    assert left_out(out) == {"secret": 2}


def test_nor_is_one_from_which_the_models_own_key_was_removed_on_arrival(tmp_path):
    with ModelServer(lambda request: f"Hi {OWN}" if "Echo" in str(request["messages"]) else "Hi") as server:
        cases = 'case c for p in ["Echo", "Greet"] {\n prompt = p\n require contains(output, "Hi")\n}\n'
        (tmp_path / "s.tstone").write_text(model(server) + cases)
        train(tmp_path / "s.tstone", "-o", tmp_path / "out", "--teacher", "m")
    assert left_out(tmp_path / "out") == {"secret": 1}
