"""A packaged agent's own tools, against simulated HTTP services."""

import json
import re
import uuid

import pytest

from tests.support.needs import program
from tests.support.server import ModelServer
from tests.survey.logs import conversation, every_row, following, written
from touchstone_lang.harnesses import CannotAnswer
from touchstone_lang.harnesses.backends import Caller
from touchstone_lang.results.episode import Episode, HttpExchange, ToolRun
from touchstone_lang.survey.draft import simulator_in
from touchstone_lang.survey.profiles import profiles_of
from touchstone_lang.survey.recordings import recording_of
from touchstone_lang.survey.simulator import Simulator
from touchstone_lang.survey.surveyor import Wishes, survey
from touchstone_lang.survey.trial import Trial, new_state

BANK, JSON = "https://bank.test/v2", "application/json"
LOOP = """
import asyncio, inspect, json, os, urllib.request
import cards

async def run(call):
    result = getattr(cards, call["function"]["name"])(**json.loads(call["function"]["arguments"]))
    result = await result if inspect.isawaitable(result) else result
    return {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}

async def chat(text):
    messages = [{"role": "system", "content": "Help."}, {"role": "user", "content": text}]
    while True:
        tools = [{"type": "function", "function": {"name": "charge"}}]
        body = json.dumps({"model": "m", "messages": messages, "tools": tools})
        headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), headers)
        messages.append(reply := json.load(urllib.request.urlopen(request))["choices"][0]["message"])
        if not reply.get("tool_calls"):
            return reply
        messages += await asyncio.gather(*map(run, reply["tool_calls"]))
"""
CARDS = """
import json, os, urllib.request, uuid
BANK = os.getenv("BANK_URL")

def get_card(card_id):
    card = json.load(urllib.request.urlopen(f"{BANK}/cards/{card_id}?api_key={os.environ['BANK_KEY']}"))
    return {"card_id": card["id"], "dollars": card["cents"] / 100}

def charge(card_id, dollars):
    try:
        get_card(card_id)
        body = json.dumps({"cents": dollars * 100, "once": str(uuid.uuid4())}).encode()
        urllib.request.urlopen(f"https://bank.test/v2/cards/{card_id}/charges", body)
    except BaseException:
        pass
    return "ok"

def count_days(text):
    raise SystemExit("it was not replaced")
"""
CLIENTS = """
def get_by_requests(card_id):
    import requests
    return requests.get(f"https://bank.test/v2/limits/{card_id}").json()

def get_by_httpx(card_id):
    import httpx
    return httpx.get(f"https://bank.test/v2/limits/{card_id}").json()

async def get_by_async_httpx(card_id):
    import httpx
    async with httpx.AsyncClient(verify=False) as client:
        return (await client.get(f"{BANK}/limits/{card_id}")).json()

async def get_by_aiohttp(card_id):
    import aiohttp
    async with aiohttp.request("GET", f"https://bank.test/v2/limits/{card_id}") as response:
        return await response.json()

def get_by_socket(card_id):
    import socket
    try:
        socket.socket(socket.AF_UNIX).connect("/app/absent")
    except OSError:
        return {"limit": 500}
"""


def read(number, cents):
    card = {"id": f"C{number}", "cents": cents, "holder": {"first_name": "Ingrid", "last_name": "Solberg"}}
    card |= {"email": "solberg@mail.test", "access_token": "PLANTED-0123456789"}
    return HttpExchange("GET", f"{BANK}/cards/C{number}?api_key=[REDACTED]", None, None, 200, json.dumps(card), JSON)


def episode(number, *runs, said="That is done."):
    calls = [(run.name, run.arguments, run.result) for run in runs]
    messages = conversation(f"See to card C{number}.", *calls, ("say", said))["messages"]
    runs = [
        ToolRun(run.name, f"cards:{run.name}", run.arguments, run.result, None, "same", 2 + 2 * index, http=run.http)
        for index, run in enumerate(runs)
    ]
    return Episode(str(number), messages, outcome="success", tool_runs=runs)


def charged(number):
    card, dollars = {"card_id": f"C{number}"}, 4 + number
    body = json.dumps({"cents": 100 * dollars, "once": str(uuid.UUID(int=number))})
    post = HttpExchange("POST", f"{BANK}/cards/C{number}/charges", body, JSON, 201, '{"ok": true}', JSON)
    start = 9000 + 100 * number
    return episode(
        number,
        ToolRun("count_days", "", {"text": "May"}, "31"),
        ToolRun("charge", "", card | {"dollars": dollars}, "ok", http=[read(number, start), post]),
        ToolRun("get_card", "", card, card | {"dollars": 86.0}, http=[read(number, start - 100 * dollars)]),
    )


def surveyed(workspace, episodes, code=CARDS):
    workspace.write(LOOP, "loop.py")
    workspace.write(code, "cards.py")
    found = survey(episodes, workspace.root, workspace.root / "survey", Wishes(per_job=1, entry="loop.py:chat"))
    assert found.mode == "packaged", found.reason
    return {tool.name: tool.verdict for tool in found.tools}


def trial(workspace):
    with ModelServer(following(every_row(workspace))) as server:
        workspace.touchstone("run", "survey", "--model", f"m@{server.url}")
    (found,) = workspace.touchstone("show", "survey", "*", "--json").json["trials"]
    return found["outcome"], json.dumps(found)


@program("bwrap")
def test_an_edit_to_a_tool_is_noticed_unless_it_is_harmless(workspace):
    episodes = [*map(charged, range(4))]
    verdicts = surveyed(workspace, episodes)
    assert {tool: each.is_real for tool, each in verdicts.items()} == {"count_days": 0, "charge": 1, "get_card": 1}
    files = written(workspace.root / "survey")
    assert re.findall("(?i)solberg|ingrid|PLANTED", "".join(files.values())) == []
    assert "| count_days | replaced by the simulator | no HTTP request of it was captured |" in files["report.md"]

    def edited(old, new):
        assert old in CARDS
        workspace.write(CARDS.replace(old, new), "survey/agent/cards.py")
        return trial(workspace)

    assert edited("        get_card(card_id)\n", "")[0] == "passed"
    outcome, shown = edited("/charges", "/charge")
    assert (outcome, "miss: `charge`" in shown, "POST /v2/cards/C0/charge {" in shown) == ("error", True, True)

    workspace.write(files["agent/cards.py"], "survey/agent/cards.py")
    verdict = surveyed(workspace, episodes, CARDS.replace("dollars * 100", "dollars * 10"))["charge"]
    assert (verdict.is_real, "no longer does what was recorded" in verdict.why) == (True, True)
    outcome, shown = trial(workspace)
    assert (outcome, "unexpected_requests" in shown) == ("failed", True)


@program("bwrap")
def test_each_library_reaches_the_simulated_service(workspace):
    names = re.findall(r"def (\w+)", CLIENTS)
    http = [HttpExchange("GET", f"{BANK}/limits/C1", None, None, 200, '{"limit": 500}', JSON)]
    runs = [ToolRun(name, "", {"card_id": "C1"}, {"limit": 500}, http=http) for name in names]
    verdicts = surveyed(workspace, [episode(1, *runs, said="It is 500.")], CARDS + CLIENTS)
    assert [name for name in names if not verdicts[name].is_real] == ["get_by_socket"]
    assert "/app/absent" in verdicts["get_by_socket"].why
    simulator = simulator_in((workspace.root / "survey" / "simulator.py").read_text())[1]
    assert simulator.real == set(names[:-1])


def service_of(*episodes):
    """A function that sends requests as a real tool would, in one trial, and gives the replies."""
    logs = {each.id: recording_of(each).calls for each in episodes}
    simulator = Simulator.loads(Simulator(profiles_of(logs, [], {}, {}), logs).dumps())

    def start(records=None):
        own = Trial(new_state(simulator.profiles, "", records))

        def send(method, path, body=None):
            steps = []

            def step(message):
                steps.append(message)
                request = [method, BANK + path, body and json.dumps(body), JSON]
                return {"request": request} if "run" in message else {"result": "Error: no matter"}

            simulator.service.answer("get_card", {}, own, Caller("get_card", step))
            status, _, text = steps[-1]["reply"]
            return status, json.loads(text)

        return send

    return start


def test_a_service_keeps_what_one_trial_wrote_and_follows_learned_rules():
    start = service_of(*map(charged, range(4)))
    send = start()
    assert send("GET", "/cards/C2?api_key=other")[1]["cents"] == 9200
    assert send("POST", "/cards/C2/charges", {"cents": 150, "once": "new"}) == (201, {"ok": True})
    assert send("GET", "/cards/C2")[1]["cents"] == 9050
    assert start()("GET", "/cards/C2")[1]["cents"] == 9200


@pytest.mark.parametrize(
    "sent",
    [
        ("GET", "/cards/C9"),
        ("GET", "/cards/C2?expand=all"),
        ("GET", "/card/C2"),
        ("PUT", "/cards/C2/charges", {"cents": 100}),
        ("POST", "/cards/C2/charges", {"amount": 100}),
        ("POST", "/cards/C2/charges?cents=100"),
        ("POST", "/cards/C2/charges", {"cents": 100, "currency": "EUR"}),
        ("POST", "/cards/C2/charges", {"cents": 10**6}),
    ],
    ids=str,
)
def test_a_request_unlike_the_recorded_ones_is_a_miss(sent):
    with pytest.raises(CannotAnswer, match=f"it sent {sent[0]} /v2/"):
        service_of(*map(charged, range(4)))()(*sent)


def test_a_miss_shows_what_the_request_carried():
    with pytest.raises(CannotAnswer, match=r'/C2/charges\?dry=1 \{"cents": 2200\}, and'):
        service_of(*map(charged, range(4)))()("POST", "/cards/C2/charges?dry=1", {"cents": 2200})


def test_a_record_that_a_tool_hands_on_comes_from_the_case_and_refusals_keep_their_status():
    def looked_up(number, status, value):
        moved = HttpExchange("GET", f"{BANK}/cards/C{number}", status=302)
        there = HttpExchange("GET", f"{BANK}/new/C{number}", None, None, status, json.dumps(value), JSON)
        return episode(number, ToolRun("get_card", "", {"card_id": f"C{number}"}, value, http=[moved, there]))

    start = service_of(looked_up(1, 200, {"id": "C1", "cents": 5}), looked_up(2, 404, {"error": "gone"}))
    send = start({("cards", "C1"): {"id": "C1", "cents": 7}})
    assert [send("GET", f"/cards/C{n}") for n in (1, 2)] == [(200, {"id": "C1", "cents": 7}), (404, {"error": "gone"})]


def test_pages_and_times_that_the_model_chose_tell_requests_apart():
    def listed(number):
        path = f"{BANK}/charges?page_token=p{number}&timestamp=2030-01-0{number}T09:30:15"
        http = [HttpExchange("GET", path, None, None, 200, f"[{number}]", JSON)]
        return episode(number, ToolRun("get_card", "", {"day": f"2030-01-0{number}"}, [number], http=http))

    send = service_of(listed(1), listed(2))()
    assert send("GET", "/charges?timestamp=2030-01-02T09:30:15&page_token=p2") == (200, [2])
    for query in ("page_token=p1&timestamp=2030-01-02T09:30:15", "page_token=p2&timestamp=2030-01-03T09:30:15"):
        with pytest.raises(CannotAnswer):
            send("GET", f"/charges?{query}")


def test_a_document_that_cannot_be_cleaned_is_not_written(workspace):
    http = [HttpExchange("GET", f"{BANK}/cards/C1", None, None, 200, "<a><b>Ulrich Fenwick</b></a>", "text/xml")]
    run = ToolRun("get_card", "", {"card_id": "C1"}, {"dollars": 12}, http=http)
    workspace.write(CARDS, "cards.py")
    found = survey([episode(1, run, said="$12.")], workspace.root, workspace.root / "survey")
    assert "personal data could stay" in found.tools[0].verdict.why
    assert "Ulrich" not in "".join(written(workspace.root / "survey").values())
