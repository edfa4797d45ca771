"""An MCP server away from its project has the data that it needs, or its trial gets no score."""

import asyncio
import json
import shutil
import sys

import pytest

from tests.conversation.agents import call, script
from tests.harbor.stock import harbor, results, reward
from tests.support.needs import program
from tests.support.server import ModelServer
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


def compiled(tmp_path, finds, settings="", command=(sys.executable, "server.py", "kb"), url="http://127.0.0.1:1/v1"):
    (root := tmp_path / "project").joinpath("kb").mkdir(parents=True)
    files = dict.fromkeys(DATA, "thirty days") | {"server.py": PYTHON.replace("FINDS", finds), "server.js": NODE}
    tool = f"tool shop {{\nmcp = {json.dumps(command)}\n{settings}\n}}\n"
    files |= {".env": "SHOP_REGION=north", "e.tstone": f'model m {{\nid = "m"\nendpoint = "{url}"\n}}\n{tool}{CASE}'}
    for name, text in files.items():
        (root / name).write_text(text)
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
    ],
)
def test_what_a_server_misses_is_an_error_every_time(tmp_path, finds, said):
    dataset = compiled(tmp_path, finds)
    for _ in range(2):
        with pytest.raises(UserError, match=said):
            searched(dataset)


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
