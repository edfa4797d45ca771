import importlib
import json
import os
import shutil
import sqlite3
import sys
import threading
import time

import pytest

from tests.conversation.agents import call, calls, outcome, script
from touchstone_lang.data import folders
from touchstone_lang.harnesses import fingerprints
from touchstone_lang.harnesses.named_files import Source

CASE = 'case c {\nprompt = "Go."\ntools = [rate]\nrequire trace.last("rate").result == "2"\n}'
TOOL = 'tool rate() { python = "evals/t.py:rate" }\n' + CASE
RUN = "import subprocess\ndef run(*words):\n    return int(subprocess.check_output(words))\n"


def play(stage, spec=TOOL):
    """The tool's result, and the calls paid for."""
    return calls(stage.play(spec, script(call("rate"), "Done.")))[0]["result"], stage.calls["made"]


def set_rate(workspace, rate):
    workspace.write(rate, "rate")
    workspace.write("cat ./rate", "show.sh")
    workspace.write('{"at": "rates"}', "settings.json")
    workspace.write(f"RATE = {rate}", "shop_rates/table.py")
    shutil.rmtree(workspace.root / "rates", ignore_errors=True)
    workspace.write(rate, f"rates/{rate}")
    with sqlite3.connect(workspace.root / "shop.db") as database:
        database.executescript(
            f"PRAGMA user_version = {rate}; CREATE TABLE IF NOT EXISTS log (n); DROP TABLE IF EXISTS rate;"
            f"CREATE TABLE rate AS SELECT {rate}"
        )


READERS = {
    "a listing": "import glob\ndef rate():\n    return int(glob.glob('ra' + 'tes/*')[0][-1])",
    "on import": "RATE = int(open('ra' + 'te').read())\ndef rate():\n    return RATE",
    "beside a log": "def rate():\n    open('log', 'a').write('x')\n    open('log').read()\n"
    "    return open('rate').read()",
    "beside a rename": "import os\ndef rate():\n    with open('new', 'w') as new:\n"
    "        new.write(open('ledger').read() + 'x')\n    os.replace('new', 'ledger')\n    return open('rate').read()",
    "a look": "import os\ndef rate():\n    return 2 if os.path.exists('ra' + 'tes/' + '2') else 3",
    "a pool": "import asyncio, pathlib\nasync def rate():\n"
    "    return await asyncio.get_running_loop().run_in_executor(None, pathlib.Path('ra' + 'te').read_text)",
    "a thread": "from concurrent.futures import ThreadPoolExecutor as Pool\ndef rate():\n"
    "    return Pool().submit(lambda: open('ra' + 'te').read()).result()",
    "a program": RUN + "def rate():\n    return run('sh', '-c', 'echo x >> ledger; cat ra' + 'te')",
    "a program, a folder": RUN + "def rate():\n    return run('grep', '-rh', '[0-9]', 'ra' + 'tes')",
    "a C library": "import ctypes\ndef rate():\n    c, read = ctypes.CDLL(None), ctypes.create_string_buffer(1)\n"
    "    c.read(c.open(b'rate', 0), read, 1)\n    return read.value.decode()",
    "a file open to be written": "def rate():\n    return open('ra' + 'te', 'r+').read()",
    "a script": RUN + "def rate():\n    return run('sh', 'sho' + 'w.sh')",
    "a folder in a settings file": "import ctypes, json\ndef rate():\n    c = ctypes.CDLL(None)\n"
    "    return 3 if c.access(json.load(open('settings.json'))['at'].encode() + b'/2', 0) else 2",
    "a setting in .env": "import os\ndef rate():\n    return dict(os.environ)['SHOP' + 'RATE']",
    "SQLite": "import sqlite3\ndef rate():\n"
    "    return sqlite3.connect('shop' + '.db').execute('PRAGMA user_version').fetchone()[0]",
    "SQLite, beside a log": "import sqlite3\ndef rate():\n    with sqlite3.connect('shop.db') as shop:\n"
    "        shop.execute('INSERT INTO log VALUES (1)')\n    return shop.execute('SELECT * FROM rate').fetchone()[0]",
    "a module elsewhere": "import os, sys\nsys.path.insert(0, os.getcwd())\nfrom shop_rates.table import RATE\n"
    "del sys.path[0]\ndef rate():\n    return RATE",
}


@pytest.mark.parametrize("reader", READERS)
def test_a_change_to_what_a_tool_reads_runs_it_again(stage, reader):
    stage.workspace.write(READERS[reader], "evals/t.py")
    stage.workspace.write("", "ledger")
    has_env = reader.endswith(".env")
    set_rate(stage.workspace, "2")
    stage.workspace.write("SHOPRATE=2\nSHOP_TOKEN=the-first-key" * has_env, ".env")
    assert play(stage) == ("2", 2)
    stage.workspace.write("SHOPRATE=2\nSHOP_TOKEN=the-next-key" * has_env, ".env")
    stage.workspace.write("Unrelated.", "notes.md")
    assert (play(stage), stage.calls["cached"]) == (("2", 0), 1)
    set_rate(stage.workspace, "3")
    stage.workspace.write("SHOPRATE=3" * has_env, ".env")
    assert "has changed" in stage.workspace.touchstone("baseline", "-o", "pinned.json").err
    assert play(stage) == ("3", 1)
    sys.modules.pop("shop_rates", None)


def test_a_project_inside_python_s_prefix_is_followed(stage, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(stage.workspace.root.parent))
    stage.workspace.write("def rate():\n    return open('rate').read()", "evals/t.py")
    for rate in "23":
        stage.workspace.write(rate, "rate")
        assert play(stage)[0] == rate


@pytest.mark.parametrize("reader", ["on import", "a C library"])
def test_a_file_that_is_edited_during_the_run_still_counts(stage, reader):
    stage.workspace.write(READERS[reader], "evals/t.py")
    replies = script(call("rate"), "Done.")

    def reply(body):
        if body["messages"][1:]:
            stage.workspace.write(after, "rate")
        return replies(body)

    for before, after in ("23", "45"):
        stage.workspace.write(before, "rate")
        assert calls(stage.play(TOOL, reply))[0]["result"] == before
        assert play(stage) == (after, 1)


def test_editing_a_grader_or_the_cases_beside_a_tool_s_data_runs_no_tool(stage):
    code = "import os\ndef rate():\n    return open(os.path.join('data', 'rate')).read() + os.urandom(4).hex()"
    stage.workspace.write(code, "evals/t.py")
    stage.workspace.write("2", "data/rate")
    spec = TOOL.replace("case c", 'case c for row in load("data/rows.csv")')
    spec = spec.replace('== "2"', '!= row.no\nrequire python("check.py:fine", output)')
    for version, made in ((1, 2), (2, 0)):
        stage.workspace.write(f"no\nnot {version}\n", "data/rows.csv")
        stage.workspace.write(f"def fine(text):\n    return len(text) > {version}", "check.py")
        assert play(stage, spec)[1] == made


@pytest.mark.parametrize("name", ["'SHOP_URL'", "'shop_url'.upper()"])
def test_a_setting_in_the_environment_counts_and_a_key_does_not(stage, monkeypatch, name):
    code = f"import os\ndef rate():\n    os.getenv('SHOP_API_KEY')\n    return os.getenv({name})[-1]"
    stage.workspace.write(code, "evals/t.py")
    for key, rate, made, cached in (("first-key", "2", 2, 0), ("other-key", "2", 0, 1), ("other-key", "3", 1, 1)):
        monkeypatch.setenv("SHOP_API_KEY", key)
        monkeypatch.setenv("SHOP_URL", f"db://me:{key}@shop/{rate}")
        assert (play(stage), stage.calls["cached"]) == ((rate, made), cached)


def test_the_fields_of_a_settings_class_are_variables(tmp_path):
    code = "class Shop(BaseSettings):\n    model_config = dict(env_prefix='shop_')\n\n    rate: int = 2\nother: int"
    (tmp_path / "settings.py").write_text(code)
    assert Source(tmp_path / "settings.py", or_settings=False).variables() == {"SHOP_RATE"}


SERVER = """import json, os, sys
for line in sys.stdin:
    asked = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "", "version": ""}},
        "tools/list": {"tools": [{"name": "rate", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": open("rate").read() + os.environ["UNIT"]}]},
    }
    open("served.log", "a").write("x")
    if "id" in asked:
        known = asked["method"] in results
        reply = {"result": results[asked["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"""


def test_an_mcp_server_s_data_and_settings_count(stage, monkeypatch):
    stage.workspace.write(SERVER, "server.py")
    stage.workspace.write("", "served.log")
    spec = f'tool rate {{\nmcp = {json.dumps([sys.executable, "server.py"])}\nenv = {{ UNIT: env("UNIT") }}\n}}\n{CASE}'
    for rate, unit, made, cached in (("2", "%", 2, 0), ("2", "%", 0, 1), ("3", "%", 1, 1), ("3", "x", 1, 1)):
        stage.workspace.write(rate, "rate")
        monkeypatch.setenv("UNIT", unit)
        assert (play(stage, spec), stage.calls["cached"]) == ((rate + unit, made), cached)


@pytest.mark.parametrize(("flags", "declared"), [([], ""), (["-I"], 'files = ["rates"]')])
def test_what_a_server_opens_counts_where_it_is_heard_or_declared(stage, flags, declared):
    stage.workspace.write(SERVER.replace('open("rate")', 'open("RATES/NOW".lower())'), "server.py")
    command = json.dumps([sys.executable, *flags, "server.py"])
    spec = f'tool rate {{\nmcp = {command}\nenv = {{ UNIT: "%" }}\n{declared}\n}}\n{CASE}'
    for rate, made in (("2", 2), ("2", 0), ("3", 1)):
        stage.workspace.write(rate, "rates/now")
        assert play(stage, spec) == (f"{rate}%", made)


def test_a_server_keeps_its_own_sitecustomize(stage):
    stage.workspace.write(SERVER.replace('open("rate").read()', '"2"'), "server.py")
    stage.workspace.write("import os\nos.environ['UNIT'] = '%'", "site/sitecustomize.py")
    command = json.dumps([sys.executable, "server.py"])
    assert play(stage, f'tool rate {{\nmcp = {command}\nenv = {{ PYTHONPATH: "site" }}\n}}\n{CASE}') == ("2%", 2)


def test_a_thread_that_outlasts_its_call_counts(stage):
    code = "import os, threading, time\nRATE = os.path.abspath('RATE'.lower())\n"
    code += "def later():\n    time.sleep(0.02)\n    open(RATE).close()\n"
    code += "def rate():\n    threading.Thread(target=later, name='late').start()\n    return 2"
    stage.workspace.write(code, "evals/t.py")
    replies = script(call("rate"), "Done.")
    for rate, cached in (("2", 0), ("2", 1), ("3", 2)):
        stage.workspace.write(rate, "rate")
        stage.play(TOOL, lambda body: time.sleep(0.2 * len(body["messages"][2:])) or replies(body))
        for thread in (each for each in threading.enumerate() if each.name == "late"):
            thread.join()
        assert stage.calls["cached"] == cached


def test_an_mcp_server_s_package_counts(stage):
    stage.workspace.write(
        SERVER.replace('open("rate").read()', "RATE").replace("os, sys", "os, sys\nfrom .logic import RATE"),
        "src/shop/server.py",
    )
    command = json.dumps([sys.executable, "-B", "-m", "shop.server"])
    spec = f'tool rate {{\nmcp = {command}\nenv = {{ UNIT: "%", PYTHONPATH: "src" }}\n}}\n{CASE}'
    for rate, made in (("2", 2), ("2", 0), ("3", 1)):
        stage.workspace.write(f"RATE = '{rate}'", "src/shop/logic.py")
        assert play(stage, spec) == (f"{rate}%", made)


def test_a_module_that_the_caller_imported_before_an_edit_is_read_again(stage, monkeypatch):
    stage.workspace.write("from shop_logic import RATE\ndef rate():\n    return RATE", "evals/t.py")
    stage.workspace.write("RATE = 2", "src/shop_logic.py")
    monkeypatch.syspath_prepend(stage.workspace.root / "src")
    assert importlib.import_module("shop_logic").RATE == 2
    stage.workspace.write("RATE = 3", "src/shop_logic.py")
    assert play(stage) == ("3", 2)
    del sys.modules["shop_logic"]


def test_a_tool_works_as_it_does_elsewhere_and_no_path_gives_its_key_away(stage, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "a-key-that-names-a-file")
    code = "import os, pickle\nclass Files:\n    stat = os.stat\ndef rate():\n    Files().stat('.')\n"
    code += "    os.path.exists(os.environ['SHOP_API_KEY'])\n"
    code += "    return pickle.loads(pickle.dumps(os.stat)) in os.supports_dir_fd"
    stage.workspace.write(code, "evals/t.py")
    assert play(stage) == ("true", 2)
    assert not any(b"a-key-that" in file.read_bytes() for file in stage.workspace.root.glob(".touchstone/store.db*"))


def test_the_store_grows_with_the_files_and_not_with_their_square(stage):
    stage.workspace.write("def page(n):\n    return open(f'p{n}').read()", "t.py")
    for n in range(250):
        stage.workspace.write("2", f"p{n}")
    stage.server.reply = lambda body: script(call("page", n=int(body["messages"][0]["content"])), "Done.")(body)
    case = 'case c for n in range(250) {\nprompt = "{{ n }}"\ntools = [page]\nrequire trace.last(page).result == "2"\n}'
    stage.write('tool page(n: integer) { python = "t.py:page" }\n' + case, "concurrency = 1")
    stage.run()
    with sqlite3.connect(stage.workspace.root / ".touchstone/store.db") as store:
        assert store.execute("SELECT sum(length(body)) FROM answers").fetchone()[0] < 250 * 2000
    stage.workspace.write("3", "p249")
    assert [*map(outcome, stage.run())].count("failed") == stage.calls["made"] == 1


def test_a_remembered_file_is_read_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_SETTLED", -1)
    (file := tmp_path / "rate").write_text("2")
    before, then = fingerprints.fingerprint(tmp_path, "rate"), file.stat()
    while file.stat().st_ctime_ns == then.st_ctime_ns:
        file.write_text("3")
        os.utime(file, ns=(then.st_atime_ns, then.st_mtime_ns))
    assert fingerprints.fingerprint(tmp_path, "rate") != before
