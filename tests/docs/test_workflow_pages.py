"""The examples of the pages on authoring, capturing, surveying, reviewing, training and improving."""

import gzip
import json
import re
import textwrap
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.harbor_jobs import agent, trajectory, user, write_trial
from tests.support.needs import program
from tests.support.server import Response
from tests.support.training import rows, sums_spec
from tests.survey.logs import hotel, record


@program("bwrap")
@program("git")
@pytest.mark.follows("docs/improve.md")
def test_improve(page):
    """The example's own methods are run by tests/improve/test_example.py. Here its place is taken by the page's."""
    files = {
        "votes/route.py": "print('billing' if 'Check' in open('prompt.txt').read() else 'unsure')",
        "votes/prompt.txt": "Route it.\n",
        "methods/rewrite.py": page["sys.stdin"],
    }
    for name, text in files.items():
        page.write(text, f"examples/improve/{name}")
    harness = (
        'harness votes {\ncommand = ["python3", "-S", "route.py"]\nfolder = dir("votes")\nneeds_model = false\n}\n'
    )
    suites = "".join(
        f'suite {name} {{\ncase ticket {{\nprompt = "{name}"\nrequire output == "billing"\n}}\n}}\n'
        for name in ("drills", "exam")
    )
    experiment = page["experiment tuning"].replace("ours", "votes").replace("rounds = 5", "rounds = 1")
    page.write(harness + suites + experiment, "examples/improve/improve.tstone")
    assert page.exit_codes("touchstone improve") == [0]
    assert json.loads((page.root / "tuning/curve.jsonl").read_text().splitlines()[-1])["score"] == 1

    page.root /= "examples/improve"
    page.command("mv ../../tuning .")
    assert page.outcomes(harness, suites, page["votes_teach_holds"]) == (2, 2, 0)
    granted = experiment.replace('["python", "methods/rewrite.py"]', "rewrite")
    editor = 'model editor { id = "openai/gpt-5-mini" }\n'
    page.write(harness + suites + editor + page["builtin = rewrite"] + granted)
    page.server.reply = "<prompt>Check it.</prompt>"
    assert page.touchstone("improve", "spec.tstone", "-o", "again").code == 0
    assert "Check it." in (page.root / "again/best/prompt.txt").read_text()


@pytest.mark.follows("docs/authoring.md")
def test_authoring(page):
    results = page.shell("touchstone init")
    assert [each.code for each in results] == [0, 0, 130, 0, 0] and "Gate switch" in results[2].out
    page.write(page["asking afterwards"] + page["case vague_refund"])
    assert page.touchstone("test", "spec.tstone").code == 0


@pytest.mark.follows("docs/promptfoo.md")
def test_promptfoo(page):
    page.write(page["country,"], "capitals.csv")
    config = "prompts: ['What is the capital of {{ country }}?']\nproviders: [openai:gpt-5-mini]\n"
    page.write(config + "tests: file://capitals.csv", "promptfooconfig.yaml")
    page.server.reply = "Paris"
    assert page.exit_codes("touchstone import") == [0, 0]
    assert textwrap.indent(page["case capitals"], "  ") in (page.root / "evals.tstone").read_text()

    tool = 'tool weather(city: string) { returns = "4 C" }'
    case = f'case ask {{\nprompt = "Oslo?"\ntools = [weather]\n{page["valid_calls"]}}}'
    call = Response(tool_calls=[("weather", {"city": "Oslo"})])
    page.server.reply = lambda body: "Cold." if body["messages"][1:] else call
    assert page.outcomes(page.models("local"), tool, case) == (1, 0, 0)


@pytest.mark.follows("docs/capture.md")
def test_capture(page):
    """In a process of its own, since tracing lasts as long as the process."""
    app = """
    import openai, requests
    SHOP, session_id, question = "%s", "s1", "Where is order 7?"
    def ask(text):
        reply = openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
        return reply.choices[0].message.content
    def run_agent(question):
        return ask(f"{question} {find_order(7)}")
    def ask_judge(answer):
        return ask(answer) == "ok"
    """
    page.write('{"status": "shipped"}', "orders/7")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=page.root)) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        app = textwrap.dedent(app) % f"http://127.0.0.1:{shop.server_port}"
        page.write(page["touchstone_lang.trace()"] + app + page["@tool"], "app.py")
        assert page.command("python app.py").code == 0
        shop.shutdown()
    assert page.python("read_episodes") == "refund success 2 ['find_order']\n"
    (page.root / "logs.jsonl.gz").write_bytes(gzip.compress(json.dumps(hotel()[0]).encode()))
    assert page.exit_codes("import conversations") == [0]


@pytest.mark.follows("docs/survey.md")
def test_survey(page):
    record(page, hotel())
    page.server.reply = "I do not know."
    surveyed, ran = page.shell("touchstone survey")
    assert (surveyed.code, ran.code) == (0, 1), ran


@pytest.mark.follows("docs/simulator.md")
def test_simulator(page):
    lines = [json.dumps(each | {"task": number // 2}) for number, each in enumerate(hotel())]
    (page.root / "airline.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert page.exit_codes("--group-by") == [0, 0]

    with (page.root / "survey/simulator.py").open("a") as simulator:
        simulator.write("\n" + page["def cancel"])
    tool = 'tool cancel(order_id: string) {\nkind = write\npython = "survey/simulator.py:cancel"\n}'
    lines = [
        "tools = [cancel]",
        'state = { orders: { "7": { status: "open" } } }',
        'require changed("orders.7.status")',
    ]
    call = Response(tool_calls=[("cancel", {"order_id": "7"})])
    page.server.reply = lambda body: "Done." if body["messages"][1:] else call
    assert page.outcomes(page.models("local"), tool, 'case one {\nprompt = "Cancel 7."', *lines, "}") == (1, 0, 0)


@pytest.mark.follows("docs/review.md")
def test_review(page):
    page.copy("quickstart", "examples/quickstart")
    ran, review = page["touchstone review"].splitlines()
    assert page.command(ran).code == 0
    with page.start(*review.split()[1:], "--no-open", "--port", "0") as room:
        try:
            assert httpx.get(re.search(r"http\S+", room.stdout.readline())[0], follow_redirects=True).is_success
        finally:
            room.kill()
    rows = '[{ country: "Kenya" }, { country: "Peru" }]'
    case = f"case capital for row in {rows} {{\nprompt = row.country\n{page['Kenya']}}}"
    page.server.reply = "No idea. " * 20
    assert page.outcomes(page.models("local"), case) == (1, 1, 0)
    call = 'require tidy(for_capital_peru: row.country == "Peru")'
    case = f"case capital for row in {rows} {{\nprompt = row.country\n{call}\n}}"
    assert page.outcomes(page.models("local"), page["grader tidy"], case) == (1, 1, 0)


@pytest.mark.follows("docs/training.md")
def test_training(page):
    """tests/train/test_trl.py, which is opt-in, runs the trainers. Here they are shown to have their files."""
    sums_spec(page.root, 20).rename(spec := page.root / "arithmetic.tstone")
    assert page.exit_codes("pip install", without=["trl"]) == [0, 0]
    named = re.findall(r"\w+\.(?:yaml|jsonl)", page["trl sft"] + page["TOUCHSTONE=/path"] + page["GRPOTrainer"])
    assert len(named) == 3 and all((page.root / "data" / name).is_file() for name in named)
    imports = next(line for line in page["GRPOTrainer"].splitlines() if "touchstone" in line)
    assert page.command(f"(cd data && python -c '{imports}')").code == 0

    write_trial(page.root / "jobs/nightly", "sum", 1, trace=trajectory(user("6 * 7?"), agent("42")))
    assert page.exit_codes("jobs/nightly") == [0, 0]

    text = spec.read_text().replace("model right", "model hosted").replace("model wrong", "model local")
    page.write(text + 'model tuned { answers = load("right.jsonl") }\n' + page["train small"] + page["gate learned"])
    held_out = page.run().json["gates"][0]["checks"][0]["cases"]
    assert page.touchstone("train", "spec.tstone", "-o", "small").code == 0
    assert 0 < held_out == 20 - len(rows(page.root / "small", "sft.jsonl"))
