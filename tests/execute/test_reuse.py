"""What is paid for, and what is not paid for again."""

import itertools
import random
import signal
import sqlite3
import threading
from collections import Counter

import pytest

from tests.execute.specs import asked, right, sums
from tests.support.server import ModelServer, Response


@pytest.fixture
def server():
    with ModelServer(right) as server:
        yield server


def made(workspace, *arguments):
    return workspace.run(*arguments).json["calls"]["made"]


def test_each_trial_is_its_own_sample_and_is_paid_for_once(workspace):
    counter = itertools.count()
    with ModelServer(lambda _: str(next(counter))) as server:
        sums(workspace, server.url)
        assert [made(workspace, "--trials", n) for n in (5, 5, 7)] == [5, 0, 2]
    assert len({trial["attempt"]["output"] for trial in workspace.trials()}) == len(server.requests) == 7


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('id = "m"', 'id = "other"'),
        ("/v1", "/v2"),
        ('id = "m"', 'id = "m"\ntemperature = 0'),
        ('id = "m"', 'id = "m"\nmax_tokens = 9'),
        ('id = "m"', 'id = "m"\noptions = { top_p: 0.5 }'),
        ('id = "m"', 'id = "m"\nrevision = "2"'),
        ("prompt = row.q", 'prompt = row.q\nsystem = "Be brief."'),
        ("prompt = row.q", 'prompt = row.q + " "'),
        ("case sum", 'tool t() {\ndescription = "A tool."\nreturns = 1\n}\ncase sum'),
    ],
)
def test_whatever_can_change_an_answer_is_a_miss(workspace, server, old, new):
    sums(workspace, server.url)
    made(workspace)
    text = workspace.spec.read_text().replace(old, new)
    workspace.write(text.replace("prompt =", "tools = [t]\nprompt =") if "tool t" in text else text)
    assert made(workspace) == 1


def test_nothing_else_is(workspace, server):
    sums(workspace, server.url, 3)
    first = workspace.run().candidate()
    sums(workspace, server.url, 3, model="concurrency = 2; timeout = 5s", lines='require contains(output, "2")')
    workspace.write(workspace.spec.read_text().replace("model m", "model renamed").replace("case sum", "case other"))
    second = workspace.run()
    assert second.json["calls"] | {"made": 0, "cached": 3} == second.json["calls"]
    assert (first["passed"], second.candidate()["passed"]) == (3, 1)
    assert second.candidate()["latency_p50"] == first["latency_p50"]


def test_equal_rows_and_equal_models_get_their_own_samples(workspace, server):
    sums(workspace, server.url, extra=f'model twin {{\nid = "m"\nendpoint = "{server.url}"\n}}')
    workspace.rows("rows.jsonl", [{"q": "1 + 1?", "answer": 2}] * 2)
    assert [made(workspace, "--model", "twin"), made(workspace, "--model", "m"), made(workspace)] == [2, 2, 0]


def test_fresh_asks_again_and_the_old_run_keeps_its_answers(workspace):
    counter = itertools.count()
    with ModelServer(lambda _: str(next(counter))) as server:
        sums(workspace, server.url)
        first = workspace.run().json["run"]
        assert [made(workspace, "--fresh"), made(workspace)] == [1, 0]
    assert [workspace.trials(*flags)[0]["attempt"]["output"] for flags in (("--run", first), ())] == ["0", "1"]


def test_a_gates_candidate_is_asked_again_once_its_answers_are_old(workspace, server):
    other = f'model base {{\nid = "base"\nendpoint = "{server.url}"\n}}'
    sums(workspace, server.url, 2, extra=f"{other}\ngate g {{\ncandidate = m\nrequire pass_rate >= 50%\n}}")
    assert [made(workspace), made(workspace)] == [4, 0]
    with sqlite3.connect(workspace.root / ".touchstone/store.db") as store:
        store.execute("UPDATE answers SET made = made - 13 * 3600")
    assert made(workspace) == 2
    assert [body["model"] for body in server.requests[4:]] == ["m", "m"]


def test_only_runs_part_and_the_rest_follows(workspace, server):
    sums(
        workspace,
        server.url,
        4,
        lines='id = row.answer\ntags = ["big"] if row.answer > 2 else []\nrequire len(output) > 0',
    )
    first = workspace.run("--only", "tag:big")
    assert (first.code, first.candidate()["cases"]) == (0, 2)
    assert [made(workspace, "--only", "sum/1"), made(workspace)] == [1, 1]
    wrong = workspace.run("--only", "smu")
    assert (wrong.code, wrong.json["hint"]) == (2, "did you mean `sum`?")


def test_errors_are_not_stored(workspace):
    with ModelServer(lambda body: Response("bad", status=400) if asked(body) == "1 + 1?" else right(body)) as server:
        sums(workspace, server.url, 3)
        first = workspace.run()
        server.reply = right
        second = workspace.run()
    assert (first.code, first.candidate()["errors"], first.candidate()["pass_rate"]) == (4, 1, 1)
    assert (second.code, second.json["calls"]["made"], second.candidate()["passed"]) == (0, 1, 3)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_stopped_run_continues_even_with_its_cases_reordered(workspace, how):
    counter, stuck, release = itertools.count(1), threading.Event(), threading.Event()

    def reply(body):
        number = next(counter)
        if number == 44:  # all four workers are now waiting
            stuck.set()
        if number > 40:
            release.wait(30)
        return right(body)

    with ModelServer(reply) as server:
        sums(workspace, server.url, 100, model="concurrency = 4")
        process = workspace.start("run")
        assert stuck.wait(30)
        process.send_signal(how)
        _, errors = process.communicate(timeout=30)
        release.set()
        assert process.returncode == (-9 if how == signal.SIGKILL else 130)
        assert "Traceback" not in errors
        rows = workspace.root / "rows.jsonl"
        rows.write_text("".join(reversed(rows.read_text().splitlines(keepends=True))))
        result = workspace.run()
    assert (result.json["calls"]["made"], result.json["calls"]["cached"]) == (60, 40)
    assert (result.candidate()["trials"], result.candidate()["passed"]) == (100, 100)
    assert Counter(Counter(map(asked, server.requests)).values()) == {1: 96, 2: 4}
    assert [run["status"] for run in workspace.touchstone("runs", "--json").json["runs"]] == ["finished", "interrupted"]


def test_a_full_disk_stops_the_run_and_loses_only_the_calls_in_flight(workspace):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    with ModelServer(lambda body: "x" * 5000 + right(body)) as server:
        sums(workspace, server.url, 200, model="concurrency = 4")
        process = workspace.start("run", preexec_fn=limit)
        _, errors = process.communicate(timeout=60)
        paid = len(server.requests)
        result = workspace.run()
    assert process.returncode == 2
    assert "disk has room" in errors and "Traceback" not in errors
    assert 0 < paid - 4 <= result.json["calls"]["cached"] < 200
    assert result.candidate()["passed"] == 200


def test_two_first_runs_at_once_both_finish(workspace):
    with ModelServer(lambda body: Response(right(body), delay=0.01)) as server:
        sums(workspace, server.url, 150)
        processes = [workspace.start("run", "--json") for _ in range(2)]
        outputs = [process.communicate(timeout=60) for process in processes]
        assert [process.returncode for process in processes] == [0, 0], outputs
        assert made(workspace) == 0
    runs = workspace.touchstone("runs", "--json").json["runs"]
    assert [run["outcomes"]["m"]["passed"] for run in runs] == [150] * 3


@pytest.mark.parametrize("fault", ["newer", "damaged"])
def test_a_store_that_cannot_be_used_is_left_alone(workspace, server, fault):
    sums(workspace, server.url)
    workspace.start("run").communicate(timeout=60)
    path = workspace.root / ".touchstone/store.db"
    if fault == "newer":
        store = sqlite3.connect(path)
        store.execute("PRAGMA user_version = 99")
        store.close()
    else:
        for side in path.parent.glob("store.db-*"):
            side.unlink()
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()
    result = workspace.run()
    assert (result.code, path.read_bytes(), len(server.requests)) == (2, before, 1)
    assert {"newer": "format 99", "damaged": "is damaged"}[fault] in result.err


def test_runs_that_draw_the_same_id_get_different_ones(workspace, server, monkeypatch):
    drawn = iter(["same", "same", "other"])
    monkeypatch.setattr("touchstone_lang.store.runs._new_id", lambda _: next(drawn))
    sums(workspace, server.url)
    assert [workspace.run().json["run"] for _ in range(2)] == ["same", "other"]


def test_recorded_answers_are_stored_once_however_often_the_spec_changes(workspace):
    workspace.rows("answers.jsonl", [{"prompt": "Say a lot.", "output": random.Random(1).randbytes(500_000).hex()}])
    for least in range(5):
        case = f'case long {{\nprompt = "Say a lot."\nrequire len(output) > {least}\n}}'
        workspace.write(f'model m {{ answers = load("answers.jsonl") }}\n{case}')
        assert workspace.run().candidate()["passed"] == 1
    with sqlite3.connect(next((workspace.root / ".touchstone").glob("*.db"))) as store:
        assert len(store.serialize()) < 2_500_000  # its `output` and its one step


def test_a_run_s_record_has_the_pass_rate_of_its_report_when_trials_are_errors(workspace):
    replies = iter(["yes", Response(status=400), "no", "no"])
    with ModelServer(lambda body: next(replies)) as server:
        spec = f'model m {{\nid = "m"\nendpoint = "{server.url}"\nconcurrency = 1\n}}\n'
        workspace.write(spec + 'case c for q in ["a", "b"] {\nprompt = q\nrequire output == "yes"\n}')
        assert workspace.run("--trials", 2).json["candidates"][0]["pass_rate"] == 0.5
    assert workspace.touchstone("runs", "--json").json["runs"][0]["pass_rates"] == {"m": 0.5}


def test_a_python_grader_works_in_the_spec_s_folder_wherever_the_run_starts(workspace):
    workspace.write("", "evals/rules/banned.txt")
    workspace.write("import os\nRULES = os.listdir('rules')\ndef ok(text):\n    return not RULES", "evals/checks.py")
    with ModelServer("Hello") as server:
        case = 'case c {\nprompt = "Hi"\nrequire python("checks.py:ok", output)\n}'
        workspace.write(f'model m {{\nid = "m"\nendpoint = "{server.url}"\n}}\n{case}', "evals/e.tstone")
        assert workspace.touchstone("run", "evals", "--json").json["candidates"][0]["failed"] == 1


def test_a_grader_finds_the_dotenv_beside_it_in_a_stored_run_too(workspace):
    (workspace.root / "checks").mkdir()
    (workspace.root / "checks/.env").write_text("WANTED_WORD=yes")
    (workspace.root / "checks/g.py").write_text(
        "import dotenv\nWORD = dotenv.dotenv_values().get('WANTED_WORD')\ndef ok(text):\n    return text == WORD\n"
    )
    with ModelServer("yes") as server:
        sums(workspace, server.url, lines='require python("checks/g.py:ok", output)')
        assert [workspace.run().candidate()["pass_rate"] for _ in range(2)] == [1, 1]
