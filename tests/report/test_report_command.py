import json
from dataclasses import replace

import pytest

from tests.report.runs import SHOP, embedded, shop, with_text, written
from tests.support.harbor_jobs import agent, trajectory, user, write_trial
from tests.support.server import ModelServer
from touchstone_lang.errors import UserError

FILES = ("r.html", "r.md", "r.xml", "r.csv")


def test_run_writes_each_report_and_keeps_its_exit_code_and_json(workspace):
    shop(workspace)
    result = workspace.run(*(part for name in FILES for part in ("--report", f"out/{name}")))
    assert (result.code, result.json["gates"][0]["verdict"]) == (1, "fail")
    assert sorted(path.name for path in (workspace.root / "out").iterdir()) == sorted(FILES)


def test_report_gives_the_same_files_from_the_store(workspace):
    shop(workspace)
    first = workspace.run(*(part for name in FILES for part in ("--report", name))).json["run"]
    before = {name: (workspace.root / name).read_bytes() for name in FILES}
    workspace.run("--only", "manners")
    assert workspace.touchstone("report", "--run", first, *(part for n in FILES for part in ("-o", n))).code == 0
    assert {name: (workspace.root / name).read_bytes() for name in FILES} == before
    assert workspace.touchstone("report").out == "wrote report.html\n"
    assert "limited to manners" in (workspace.root / "report.html").read_text()


def test_json_is_the_runs_document_with_the_files_and_notes(workspace):
    shop(workspace)
    ran = workspace.run().json
    result = workspace.touchstone("report", "--json", "-o", "r.md", "-o", "r.csv")
    assert (result.code, json.loads(result.out)) == (0, ran | {"files": ["r.md", "r.csv"], "notes": []})
    workspace.write(SHOP.replace("Hello", "Hi"))
    assert "has changed" in json.loads(workspace.touchstone("report", "--json").out)["notes"][0]
    refused = workspace.touchstone("report", "--json", "-o", "r.pdf")
    assert refused.code == 2 and "r.pdf" in json.loads(refused.out)["error"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("report.pdf", "end it in .html"),
        ("folder.html", "it is not a file"),
        ("spec.tstone/report.html", "cannot write"),
        ("data.csv", "is not a report"),
        ("README.MD", "is not a report"),
        ("pom.xml", "is not a report"),
        ("index.html", "is not a report"),
    ],
)
def test_a_file_that_cannot_be_written_is_refused_before_any_call(workspace, name, message):
    (workspace.root / "folder.html").mkdir()
    mine = [workspace.write("question,answer\n", each) for each in ("data.csv", "README.MD", "pom.xml", "index.html")]
    with ModelServer() as server:
        model = f'model m {{\n id = "m"\n endpoint = "{server.url}"\n}}\n'
        workspace.write(model + 'case c {\n prompt = "p"\n require output == "ok"\n}')
        result = workspace.touchstone("run", "--report", name)
    assert (result.code, server.requests) == (2, [])
    assert message in result.err
    assert [path.read_text() for path in mine] == ["question,answer\n"] * 4


@pytest.mark.parametrize("name", FILES)
def test_a_failure_half_way_leaves_the_earlier_report(tmp_path, name):
    run = with_text({"m": ["0"] * 3})
    before = written(tmp_path / name, run).read_bytes()

    def details(trials):
        yield from run.details(list(trials)[:1])
        raise UserError("the run was removed")

    with pytest.raises(UserError):
        written(tmp_path / name, replace(run, details=details))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: before}


def test_no_report_holds_a_secret(workspace, monkeypatch):
    secrets = ["sk-" + "a1B2" * 8, "plain-words-from-dotenv"]
    shop(workspace, greeting=f"Use {secrets[0]} or {secrets[1]}")
    workspace.run("--only", "manners")
    monkeypatch.setenv("SHOP_API_KEY", "")
    monkeypatch.delenv("SHOP_API_KEY")
    workspace.write(f"SHOP_API_KEY={secrets[1]}", ".env")
    workspace.touchstone("report", *(part for name in FILES for part in ("-o", name)))
    texts = [(workspace.root / name).read_text() for name in FILES]
    texts[0] += json.dumps(embedded(workspace.root / "r.html"))
    for text in texts:
        assert "Use [REDACTED] or [REDACTED]" in text
        assert not any(secret in text for secret in secrets)


def test_a_harbor_job_and_a_folder_of_jobs(workspace):
    trace = trajectory(
        user("Fix it"),
        agent("Looking", ("1", "bash", {"command": "ls"}), results=[{"source_call_id": "1", "content": "a.py"}]),
    )
    for job, reward in (("one", 1), ("two", 0)):
        write_trial(workspace.root / "jobs" / job, "fix", reward, config={"name": job}, trace=trace)
    for source, candidates in (("jobs/one", ["one"]), ("jobs", ["one", "two"])):
        assert workspace.touchstone("report", source, *(part for n in FILES for part in ("-o", n))).code == 0
        index, (case,) = embedded(workspace.root / "r.html")
        assert index["candidates"] == candidates
    call = case["columns"][1]["trials"][0]["steps"][-1]["calls"][0]
    assert call == {"name": "bash", "args": [["command", "ls"]], "result": "a.py"}
    assert "--run chooses" in workspace.touchstone("report", "jobs", "--run", "x").err


def test_nothing_to_report_on_is_explained(workspace):
    (workspace.root / "empty").mkdir()
    shop(workspace)
    assert "nothing has been run" in workspace.touchstone("report").err
    assert "holds no Harbor trials" in workspace.touchstone("report", "empty").err
    assert not list(workspace.root.glob("*.html"))
