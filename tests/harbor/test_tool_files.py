"""A Python tool away from its project has the data that it needs, or its trial gets no score."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conversation.agents import call, script
from tests.harbor.stock import harbor, results, reward
from tests.support.needs import program
from tests.support.server import ModelServer
from tests.support.training import manifest
from touchstone_lang.cli import invoke
from touchstone_lang.errors import UserError
from touchstone_lang.grading.user_code import UserCode
from touchstone_lang.harbor.loop_files import tools_in

DATA = ["kb/returns.md", "kb/draft.txt", "notes.txt", "app/prices.json", "app/extra.py"]
# Like many search tools, it finds nothing where it cannot look.
TOOL = """import glob, os, sqlite3
from concurrent.futures import ThreadPoolExecutor as Pool
from pathlib import Path
HERE = Path(__file__).parent
def search():
    try:
        return {} or "nothing"
    except Exception:
        return "nothing"
"""
BESIDE = '[each.read_text() for each in (HERE.parent / "kb").glob("*.md")]'
FROM_HERE = '[open(each).read() for each in glob.glob("kb/*.md")]'
HIDDEN = '(HERE.parent / "NOTES.TXT".lower()).read_text()'
SPEC = """
tool search() {
  description = "Search the articles."
  python = "app/tools.py:search"
}
case c {
  prompt = "Go."
  tools = [search]
  require trace.count() == 1 and contains(trace.calls[0].result, "thirty")
}
"""


def project(root, finds, url="http://127.0.0.1:1/v1", models=("m",)):
    for name in DATA:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("thirty days")
    (root / ".env").write_text("SHOP_REGION=north\n")
    (root / "app/tools.py").write_text(TOOL.format(finds))
    blocks = (f'model {name} {{\n id = "{name}"\n endpoint = "{url}"\n}}\n' for name in models)
    (root / "e.tstone").write_text("".join(blocks) + SPEC)
    return str(root / "e.tstone")


def searched(tmp_path, monkeypatch, finds):
    assert invoke(["compile", project(tmp_path / "project", finds), "-o", str(tmp_path / "set")]) == 0
    shutil.rmtree(tmp_path / "project")
    monkeypatch.chdir(tmp_path / "set")
    root, guard = tools_in(tmp_path / "set")
    with guard.watching():
        return UserCode(root).function("app/tools.py:search")()


@pytest.mark.parametrize(
    ("finds", "found", "held"),
    [
        (BESIDE, ["thirty days"], {"returns.md"}),
        ('(HERE / "prices.json").read_text()', "thirty days", {"prices.json"}),
        ('sqlite3.connect(f"file:{HERE}/prices.json?mode=ro", uri=True) and "open"', "open", {"prices.json"}),
        ('(HERE / "absent.json").exists() or os.path.exists("absent.json")', "nothing", set()),
        ('(HERE.parent / ".env").exists() or os.environ["SHOP_REGION"]', "north", set()),
    ],
)
def test_a_dataset_holds_what_a_tool_points_at_and_no_more(tmp_path, monkeypatch, finds, found, held):
    assert searched(tmp_path, monkeypatch, finds) == found
    files = {file.name for file in (tmp_path / "set/tools/files").rglob("*") if file.is_file()}
    assert files == {"tools.py", *held}


@pytest.mark.parametrize(
    ("finds", "said"),
    [
        (HIDDEN, "`notes.txt`, which was not copied"),
        ('sqlite3.connect(HERE.parent / "NOTES.TXT".lower())', "`notes.txt`, which was not copied"),
        (FROM_HERE, "`kb` from the current folder"),
        ('Pool().submit((HERE.parent / "NOTES.TXT".lower()).read_text).result()', "`notes.txt`, which was not"),
        ('Pool().submit(os.path.exists, "kb/returns.md").result()', "`kb/returns.md` from the current folder"),
        ('os.mkdir(kb := HERE.parent / "KB".lower()) or os.listdir(kb)', "`kb`, which was not copied"),
        ('__import__("EXTRA".lower())', "`app/extra.py`, which was not copied"),
        ('glob.glob("*.csv")', "`.` from the current folder"),
    ],
)
def test_what_a_tool_misses_is_an_error_though_it_hides_that(tmp_path, monkeypatch, finds, said):
    with pytest.raises(UserError, match=said):
        searched(tmp_path, monkeypatch, finds)
    assert not list((tmp_path / "set").rglob("notes.txt"))


def test_the_app_beside_the_spec_s_folder_is_copied(tmp_path):
    spec = Path(project(tmp_path / "repo/evals", '""'))
    (tmp_path / "repo/.git").mkdir()
    (shop := tmp_path / "repo/the_shop").mkdir()
    files = {"__init__": "", "core": "from .days import DAYS", "days": "DAYS = 30", "unused": ""}
    for name, text in files.items():
        (shop / f"{name}.py").write_text(text)
    (spec.parent / "app/tools.py").write_text(
        "import pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__).parents[2]))\n"
        "from the_shop.core import DAYS\ndef search():\n    return DAYS"
    )
    assert invoke(["compile", str(spec), "-o", str(tmp_path / "set")]) == 0
    shutil.rmtree(tmp_path / "repo")
    root, guard = tools_in(tmp_path / "set")
    with guard.watching():
        assert UserCode(root).function("app/tools.py:search")() == 30
    assert not list(tmp_path.rglob("unused.py"))


def test_a_setting_from_the_project_s_env_file_must_be_exported(tmp_path, monkeypatch):
    invoke(["compile", project(tmp_path, 'os.environ.get("SHOP_REGION")'), "-o", str(tmp_path / "set")])
    monkeypatch.delenv("SHOP_REGION")
    with pytest.raises(UserError, match="SHOP_REGION"):
        tools_in(tmp_path / "set")


def test_so_must_one_that_only_a_library_reads(tmp_path, monkeypatch):
    invoke(["compile", project(tmp_path, '"dotenv" and os.getenv("shop_region".upper())'), "-o", str(tmp_path / "set")])
    monkeypatch.delenv("SHOP_REGION")
    root, guard = tools_in(tmp_path / "set")
    with pytest.raises(UserError, match="SHOP_REGION"), guard.watching():
        UserCode(root).function("app/tools.py:search")()


def test_so_must_one_that_the_tool_loads_for_itself(tmp_path):
    spec = project(tmp_path, '"load_dotenv"')
    (tmp_path / "app/.env").write_text("SHOP_FRUIT=pear")
    invoke(["compile", spec, "-o", str(tmp_path / "set")])
    with pytest.raises(UserError, match="SHOP_FRUIT"):
        tools_in(tmp_path / "set")


@program("bwrap")
@pytest.mark.parametrize(("finds", "earned"), [(BESIDE, 1), (f"Pool().submit(lambda: {FROM_HERE}).result()", None)])
def test_stock_harbor_scores_it_as_a_run_does_or_not_at_all(tmp_path, finds, earned):
    with ModelServer() as server:
        server.reply = script(call("search"), "Done.")
        spec = project(tmp_path / "project", finds, server.url)
        assert invoke(["compile", spec, "-o", str(tmp_path / "set"), "--on", "sandbox"]) == 0
        shutil.rmtree(tmp_path / "project")
        harbor("run", "-y", "-c", "job.model.m.json", "--job-name", "j", cwd=tmp_path / "set")
    (trial,) = results(tmp_path / "set/jobs/j")
    assert reward(trial) == earned
    assert earned or "Path(__file__).parent" in trial["exception_info"]["exception_message"]


def exported(tmp_path, monkeypatch, finds, article="thirty days", at_import=""):
    with ModelServer() as server:
        server.reply = lambda body: (script(call("search"), "Done.") if body["model"] == "a" else script("No."))(body)
        spec = project(tmp_path / "project", finds, server.url, models="ab")
        (tmp_path / "project/kb/returns.md").write_text(article)
        (tmp_path / "project/app/tools.py").write_text(TOOL.format(finds) + at_import)
        monkeypatch.chdir(tmp_path / "project")
        invoke(["run"])
    assert invoke(["train", spec, "-o", str(tmp_path / "out"), "--holdout", "0"]) == 0
    return tmp_path / "out"


@pytest.mark.parametrize("finds", [FROM_HERE, HIDDEN, "LOADING.result()"])
def test_a_reward_has_the_tool_s_data_or_stops(tmp_path, monkeypatch, finds):
    later = f'LOADING = Pool().submit(lambda: __import__("time").sleep(0.02) or {HIDDEN})'
    out = exported(tmp_path, monkeypatch, finds, at_import=later * ("LOADING" in finds))
    task = json.loads((out / "grpo.jsonl").read_text())["task"]
    calls = [{"type": "function", "function": {"name": "search", "arguments": {}}}]
    completion = [{"role": "assistant", "content": "", "tool_calls": calls}, {"role": "assistant", "content": "Done."}]
    code = f"import touchstone_reward as t; print(t.reward([{completion!r}], [{task!r}], completion_ids=[[1]]))"
    env = {"TOUCHSTONE": str(Path(sys.executable).with_name("touchstone"))}
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=out, env=env, capture_output=True, text=True)
    if finds != FROM_HERE:
        assert done.stdout == "" and "`notes.txt`" in done.stderr
    else:
        assert done.stdout == "[1.0]\n", done.stderr


def test_a_key_in_a_tool_s_data_keeps_its_cases_out_of_rl(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-planted-0123456789abcdefghij")
    out = exported(tmp_path, monkeypatch, f"{BESIDE}[0].split()[0]", f"thirty {key}")
    assert manifest(out)["counts"]["rl_tasks_with_secrets"] == 1
    assert not [file for file in out.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]
