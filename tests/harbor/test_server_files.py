"""An MCP server away from its project has the data that it needs, or its trial gets no score."""

import asyncio
import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.conversation.agents import call, script
from tests.harbor.stock import harbor, results, reward
from tests.support.needs import program
from tests.support.server import ModelServer
from tests.support.training import manifest
from touchstone_lang.cli import invoke
from touchstone_lang.errors import UserError
from touchstone_lang.harbor.loop_files import tools_in
from touchstone_lang.harnesses.mcp_tools import mcp_tools
from touchstone_lang.plan.plan import Plan

DATA = ["kb/returns.md", "kb/secrets.md", "notes.txt", "shop.db", "extra.py"]
# Like many servers, it finds nothing where it cannot look.
PYTHON = """import glob, json, os, sqlite3, subprocess, sys
def search():
    try:
        return str(FINDS)
    except Exception:
        return "nothing"
for asked in map(json.loads, sys.stdin):
    results = {
        "initialize": lambda: dict(protocolVersion="2025-06-18", capabilities={}, serverInfo=dict(name="", version="")),
        "tools/list": lambda: dict(tools=[dict(name="search", inputSchema=dict(type="object"))]),
        "tools/call": lambda: dict(content=[dict(type="text", text=search())]),
    }
    if "id" in asked:
        known = results.get(asked["method"])
        reply = dict(result=known()) if known else dict(error=dict(code=-32601, message="no"))
        print(json.dumps(dict(jsonrpc="2.0", id=asked["id"], **reply)), flush=True)
"""
NODE = """const text = () => { try { return fs.readFileSync("kb/returns.md", "utf8") } catch { return "nothing" } }
const fs = require("fs")
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line)
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: {}, serverInfo: { name: "", version: "" } },
    "tools/list": { tools: [{ name: "search", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: text() }] },
  }[method]
  const reply = result ? { result } : { error: { code: -32601, message: "no" } }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }))
})
"""
CASE = 'case c {\nprompt = "Go."\ntools = [shop]\nrequire contains(trace.calls[0].result, "thirty")\n}\n'
HIDDEN = 'open("NOTES.TXT".lower()).read()'


def compiled(
    tmp_path, finds, settings="", command=(sys.executable, "server.py", "kb"), url="http://127.0.0.1:1/v1", more=None
):
    """SERVER in one of `more` files stands for the Python server's text."""
    root = tmp_path / "project"
    files = dict.fromkeys(DATA, "thirty days") | {"server.py": PYTHON.replace("FINDS", finds), "server.js": NODE}
    tool = f"tool shop {{\nmcp = {json.dumps(command)}\n{settings}\n}}\n"
    files |= {".env": "SHOP_REGION=north", "e.tstone": f'model m {{\nid = "m"\nendpoint = "{url}"\n}}\n{tool}{CASE}'}
    for name, text in (files | (more or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text.replace("SERVER", files["server.py"]))
    assert invoke(["compile", str(root / "e.tstone"), "-o", str(tmp_path / "set"), "--on", "sandbox"]) == 0
    shutil.rmtree(root)
    return tmp_path / "set"


def searched(dataset):
    (variation,) = Plan.from_json((dataset / "plan.json").read_bytes()).variations.values()
    (tool,), (root, guard) = variation.tools.values(), tools_in(dataset)
    guard.note_server(tool, root)

    async def search():
        async with mcp_tools([tool], root, str, guard) as (live,):
            return await live.run({})

    return asyncio.run(search())


@pytest.mark.parametrize(
    ("finds", "settings", "found", "held"),
    [
        ('open(glob.glob(sys.argv[1] + "/*.md")[0]).read()', "", "thirty days", {"returns.md"}),
        ('open(os.environ["AT"]).read()', 'env = { AT: "notes.txt" }', "thirty days", {"notes.txt"}),
        (HIDDEN, 'files = ["notes.txt"]', "thirty days", {"notes.txt"}),
        ('os.path.exists("absent.txt") or os.path.exists(".env")', "", "False", set()),
        ('open(name := "NOTES.TXT".lower(), "w").write("new") and open(name).read()', "", "new", {"notes.txt"}),
    ],
)
def test_a_server_has_what_it_points_at_and_no_more(tmp_path, finds, settings, found, held):
    dataset = compiled(tmp_path, finds, settings)
    assert searched(dataset) == found
    files = {file.name for file in (dataset / "tools/files").rglob("*") if file.is_file()}
    assert files == {"server.py", ".keep", *held}


@pytest.mark.parametrize(
    ("finds", "said"),
    [
        (HIDDEN, 'Add "notes.txt" to the `files`'),
        ('sqlite3.connect("SHOP.DB".lower()).execute("CREATE TABLE t (n)")', "`shop.db`, which was not copied"),
        ('__import__("EXTRA".lower())', "`extra.py`, which was not copied"),
        ('subprocess.call([sys.executable, "-c", "open(\'NOTES.TXT\'.lower())"])', "`notes.txt`, which was not"),
        ('os.path.exists(".env") and os.environ["SHOP_REGION"]', "takes SHOP_REGION from `.env`"),
        ('"dotenv" and os.getenv("shop_region".upper())', 'Add `env = { SHOP_REGION: "its value" }`'),
    ],
)
def test_what_a_server_misses_is_an_error_every_time(tmp_path, finds, said):
    dataset = compiled(tmp_path, finds)
    for _ in range(2):
        with pytest.raises(UserError, match=said):
            searched(dataset)


REGION = '"dotenv" and os.getenv("FRUIT")'
IN_A_FOLDER = (sys.executable, "srv/main.py")
BY_A_SCRIPT = ("sh", "start.sh")


@pytest.mark.parametrize(
    ("finds", "command", "more", "said"),
    [
        (REGION, IN_A_FOLDER, {"srv/main.py": "SERVER", "srv/.env": "FRUIT=a"}, "takes FRUIT from `.env`"),
        ('"dotenv"', IN_A_FOLDER, {"srv/main.py": "SERVER", "srv/.env": "SDK_KEY=a"}, "takes SDK_KEY from `.env`"),
        ('"dotenv_values SHOP_REGION"', IN_A_FOLDER, {"srv/main.py": "SERVER"}, "from `.env` alone"),
        ('"SHOP_REGION"', BY_A_SCRIPT, {"start.sh": ". ./.env\npython server.py"}, "takes SHOP_REGION from `.env`"),
        ("1", BY_A_SCRIPT, {"start.sh": "PYTHONPATH=src python server.py"}, "replaces PYTHONPATH"),
        ("1", (".venv/bin/python", "server.py"), {".venv/bin/python": ""}, "which is not copied"),
    ],
)
def test_compile_names_what_would_keep_a_server_from_working(tmp_path, capsys, finds, command, more, said):
    dataset = compiled(tmp_path, finds, "files = []", command, more=more)
    assert said in " ".join(capsys.readouterr().out.split())
    with pytest.raises(UserError, match=said):
        searched(dataset)


@pytest.mark.parametrize(
    ("command", "settings"),
    [((sys.executable, "-m", "shop.main"), 'env = { PYTHONPATH: "src" }'), (BY_A_SCRIPT, "")],
)
def test_a_package_under_src_is_copied_however_it_is_started(tmp_path, command, settings):
    more = {"src/shop/__init__.py": "", "src/shop/main.py": "from shop import rules\nSERVER"}
    more |= {"src/shop/rules.py": "DAYS = 30", "start.sh": f"PYTHONPATH=src:$PYTHONPATH {sys.executable} -m shop.main"}
    assert searched(compiled(tmp_path, "rules.DAYS", settings, command, more=more)) == "30"


def test_a_script_that_sources_dotenv_works_once_it_is_given_the_variables(tmp_path):
    more = {"start.sh": f"set -e\n. ./.env\n{sys.executable} server.py"}
    dataset = compiled(tmp_path, 'os.environ["SHOP_REGION"]', 'env = { SHOP_REGION: "south" }', BY_A_SCRIPT, more=more)
    assert (searched(dataset), (dataset / "tools/files/.env").read_text()) == ("south", "")


def test_an_absolute_path_into_the_project_is_an_error_once_that_is_gone(tmp_path):
    command = (sys.executable, "server.py", str(tmp_path / "project/kb"))
    with pytest.raises(UserError, match="which is not here"):
        searched(compiled(tmp_path, 'open(sys.argv[1] + "/RETURNS.MD".lower())', command=command))


def test_a_database_travels_with_its_log(tmp_path):
    (tmp_path / "project").mkdir()
    with closing(sqlite3.connect(tmp_path / "project/live.db")) as live:
        live.executescript("PRAGMA journal_mode = wal; CREATE TABLE t (n); INSERT INTO t VALUES (30)")
        dataset = compiled(tmp_path, 'sqlite3.connect("live.db").execute("SELECT n FROM t").fetchone()[0]')
    assert searched(dataset) == "30"


def test_no_file_with_a_key_is_copied(tmp_path, monkeypatch, capsys):
    more = dict.fromkeys(("kb/.env~", "kb/.dev.vars", "kb/token.json", "kb/client_secret_1.json"), "a key")
    assert [file.name for file in compiled(tmp_path, "1", 'files = ["kb"]', more=more).glob("tools/*/kb/*")] == [
        "returns.md"
    ]
    monkeypatch.setenv("SHOP_TOKEN", key := "abcdefgh12345678")
    with pytest.raises(AssertionError):
        compiled(tmp_path, "1", 'files = ["kb"]', more={"kb/server.log": f"signed in with {key}"})
    assert "kb/server.log holds one of your keys" in capsys.readouterr().err


def test_a_run_follows_a_script_s_module_and_hides_the_server_s_own_key(workspace):
    finds = 'open("src/shop/.env").read() + "thirty"'
    files = {"src/shop/main.py": PYTHON.replace("FINDS", finds), "src/shop/.env": "SHOP_KEY=q7abcdefgh"}
    for name, text in (files | {"start.sh": f"PYTHONPATH=src {sys.executable} -m shop.main"}).items():
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).write_text(text)
    with ModelServer() as server:
        server.reply = script(call("search"), "Done.")
        tool = 'tool shop {\nmcp = ["sh", "start.sh"]\n}\n'
        workspace.write(f'model m {{\nid = "m"\nendpoint = "{server.url}"\n}}\n{tool}{CASE}')
        assert workspace.run().candidate()["passed"] == 1
        assert "SHOP_KEY=[REDACTED]" in str(server.requests[-1])
        (workspace.root / "src/shop/main.py").write_text(PYTHON.replace("FINDS", "1"))
        assert workspace.run().candidate()["failed"] == 1


def test_a_case_that_needs_its_harness_s_server_gets_no_rl_prompt(workspace):
    (workspace.root / "server.py").write_text(PYTHON.replace("FINDS", '"thirty"'))
    with ModelServer() as server:
        server.reply = lambda body: (script(call("search"), "Done.") if body["model"] == "a" else script("No."))(body)
        models = "".join(f'model {name} {{\nid = "{name}"\nendpoint = "{server.url}"\n}}\n' for name in "ab")
        harness = f'tool shop {{ mcp = ["{sys.executable}", "server.py"] }}\nharness h {{ mcp = [shop] }}\n'
        workspace.write(models + harness + 'case c {\nprompt = "Go."\nrequire trace.count() == 1\n}\n')
        workspace.run()
    assert workspace.touchstone("train", "-o", "out", "--holdout", "0").code == 0
    assert manifest(workspace.root / "out")["no_reward"]["needs_harness"] == 1
    assert not (workspace.root / "out/grpo.jsonl").exists()


@program("node")
def test_a_server_that_is_not_python_declares_its_files(tmp_path, capsys):
    with pytest.raises(UserError, match="is not Python"):
        searched(compiled(tmp_path, "", command=["node", "server.js"]))
    assert "`files`" in capsys.readouterr().out
    assert searched(compiled(tmp_path, "", 'files = ["kb"]', ["node", "server.js"])) == "thirty days"
    assert "`files`" not in capsys.readouterr().out
    assert not list(tmp_path.rglob("secrets.md"))


@program("bwrap")
def test_stock_harbor_gives_no_reward_for_a_miss(tmp_path):
    with ModelServer() as server:
        server.reply = script(call("search"), "Done.")
        harbor("run", "-y", "-c", "job.model.m.json", "--job-name", "j", cwd=compiled(tmp_path, HIDDEN, url=server.url))
    (trial,) = results(tmp_path / "set/jobs/j")
    assert reward(trial) is None
    assert "`notes.txt`" in trial["exception_info"]["exception_message"]
