import re

import pytest

from tests.support.needs import program
from tests.support.server import ModelServer
from tests.survey.logs import every_row, extension, following, hotel, record, surveyed, written

APP = """
import json, os, pathlib, urllib.request
from .desk import TOOLS

def ask(messages):
    tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    body = json.dumps({"model": "any", "messages": messages, "tools": tools})
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

async def chat(text, history=()):
    system = (pathlib.Path(__file__).parent / "prompt.txt").read_text()
    messages = [{"role": "system", "content": system}, *history, {"role": "user", "content": text}]
    while (reply := ask(messages)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return reply
"""
DESK = """
import os
URL = os.environ["DESK_URL"]  # ask Ingrid Solberg

def get_stay(stay_id):
    raise SystemExit("the real service was reached")

def extend_stay(stay_id, extra):
    raise SystemExit("the real service was reached")

TOOLS = {"get_stay": get_stay, "extend_stay": extend_stay}
"""


def write_app(workspace, desk=DESK):
    files = {"__init__.py": "", "loop.py": APP, "desk.py": desk, "prompt.txt": "Be kind.", "other.py": ""}
    for name, text in files.items():
        workspace.write(text, f"src/hotel/{name}")


@program("bwrap")
@pytest.mark.follows("examples/shop/README.md")
def test_the_shop_goes_from_capture_to_a_gate_that_a_worse_model_fails(page, monkeypatch):
    page.copy("shop")
    for name in ("SHOP_MODEL", "TOUCHSTONE_HOME", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    capture, survey, serve, *run = (line[2:].partition("#")[0] for line in page["customers.py"].splitlines())
    assert page.command(capture).code == 0
    found = page.command(f"{survey} --json --per-job 1").json
    assert (found["agent"]["mode"], found["agent"]["entry"], found["cases"]) == ("packaged", "agent.py:answer", 4)
    assert found["tools"]["refund"]["replays"] == {"same": 8}
    assert all(each["real"] for each in found["tools"].values())
    page.write((page.root / "models.py").read_text().replace("8123", "0"), "models.py")  # any free port
    with page.background(serve) as models:
        url = models.stdout.readline().split()[-1]
        runs = [page.command(line.replace("http://127.0.0.1:8123/v1", f"{url} --json")) for line in run]
    assert [each.code for each in runs] == [0, 1]
    assert runs[0].candidate()["name"] == "careful(harness: packaged)"


@program("bwrap")
def test_tools_with_no_decorator_are_simulated_inside_a_package(workspace):
    write_app(workspace)
    assert surveyed(workspace, [extension(0)], "--entry", "hotel.loop:chat")["agent"]["mode"] == "packaged"
    copy = written(workspace.root / "survey" / "agent")
    assert "src/hotel/other.py" not in copy
    assert "Solberg" not in copy["src/hotel/desk.py"]
    with ModelServer(following(every_row(workspace))) as server:
        assert workspace.touchstone("run", "survey", "--model", f"m@{server.url}").code == 0
    assert server.requests[0]["messages"][0]["content"] == "Be kind."

    workspace.write("Be brief.", "src/hotel/prompt.txt")
    workspace.write(copy["src/hotel/desk.py"] + "# ours", "survey/agent/src/hotel/desk.py")
    surveyed(workspace, [])
    copy = written(workspace.root / "survey" / "agent")
    assert (copy["src/hotel/prompt.txt"], copy["src/hotel/desk.py"][-6:]) == ("Be brief.", "# ours")

    spec = workspace.root / "survey" / "survey.tstone"
    spec.write_text(re.sub(r"(?s)harness packaged \{.*?\}\n", "", spec.read_text()))
    assert surveyed(workspace, [], "--agent", "replica")["agent"]["mode"] == "replica"


@program("bwrap")
def test_an_app_that_does_not_start_gets_a_replica_and_the_reason(workspace):
    write_app(workspace, DESK + "import a_package_that_is_absent\n")
    record(workspace, [extension(0)])
    assert workspace.touchstone("survey", "--entry", "hotel.loop:chat", "--agent", "packaged").code == 2
    agent = surveyed(workspace, [], "--entry", "hotel.loop:chat")["agent"]
    assert (agent["mode"], "a_package_that_is_absent" in agent["reason"]) == ("replica", True)
    assert "a_package_that_is_absent" in (workspace.root / "survey" / "report.md").read_text()


def test_an_entry_that_does_not_exist_is_named(workspace):
    record(workspace, hotel())
    result = workspace.touchstone("survey", "--entry", "app.py:chat")
    assert (result.code, "no function `app.py:chat`" in result.err) == (2, True)


def test_the_demo_tells_its_two_models_apart(workspace):
    result = workspace.touchstone("demo", "tour")
    assert (result.code, "Ship careful" in result.out) == (0, True)
    assert workspace.touchstone("demo", "tour").code == 2


PLANTED = """
import pathlib
HERE = pathlib.Path(__file__).parent
STAFF = [{"name": "Philippa Ravenscroft", "dob": "1980-02-03", "address": "9 Quince Mews", "phone": 4158675309}]
OWNER, ROW = dict(name="Zebedee Quarrington"), ("Hortense Plumtree", "h@corp.test", "1975-01-30")
PW = os.environ.get("DESK_PASSWORD", "PLANTEDdefault")
DSN = f"host={URL} " "user=desk password=PLANTEDdsn"
AUTH = ("admin", "PLANTEDtuple")
BIND, VERSION = "0.0.0.0", "1.2.3.4"
GUESTS = (HERE / "guests.csv").read_text()
TOOLS = TOOLS if (HERE / "staff.csv").read_text() else {}
"""
PEOPLE = "name;dob;password\nLeopold Strangeways;1971-06-09;PLANTEDcsv\n"


@program("bwrap")
def test_the_copy_has_no_personal_data_or_passwords_and_no_data_that_only_tools_use(workspace):
    write_app(workspace, DESK + PLANTED)
    workspace.write(PEOPLE, "src/hotel/staff.csv")
    workspace.write("Ulrich Fenwick owes 12", "src/hotel/guests.csv")
    assert surveyed(workspace, [extension(0)], "--entry", "hotel.loop:chat")["agent"]["mode"] == "packaged"
    copy = written(workspace.root / "survey" / "agent")
    real = "PLANTED|Philippa|1980-02-03|Quince|4158675309|Zebedee|Plumtree|1975-01-30|Leopold|1971-06-09|Ulrich"
    assert re.findall(real, "".join(copy.values())) == []
    assert '"0.0.0.0", "1.2.3.4"' in copy["src/hotel/desk.py"]
    assert re.fullmatch(r"name;dob;password\n\w+ \w+;1971-.{5};\[REDACTED]\n", copy["src/hotel/staff.csv"])
    assert copy["src/hotel/guests.csv"] == ""


def test_a_needed_file_that_cannot_be_cleaned_gives_a_replica(workspace):
    write_app(workspace, DESK + PLANTED)
    workspace.write(PEOPLE.partition("\n")[2], "src/hotel/staff.csv")
    agent = surveyed(workspace, [extension(0)], "--entry", "hotel.loop:chat")["agent"]
    assert (agent["mode"], "staff.csv, whose fields cannot be read" in agent["reason"]) == ("replica", True)
    assert not (workspace.root / "survey" / "agent").exists()
