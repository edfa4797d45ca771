"""What a run makes of the answers that it gets."""

import json

import pytest

from tests.execute.specs import asked, right, sums
from tests.support.needs import shared_data
from tests.support.server import ModelServer, Response

GSM8K = """
    grader final_number(expected: string) { require last_number(output) == last_number(expected) }
    case problem for row in load(r"%s") {
      prompt = row.question
      require final_number(row.answer)
    }
"""
SYSTEMS = {"small": "answers-6b_finetuning.jsonl", "large": "answers-175b_verification.jsonl"}


def one(workspace, reply, lines, model=""):
    with ModelServer(reply) as server:
        sums(workspace, server.url, lines=lines, model=model)
        result = workspace.run()
    return result, workspace.trials()[0]


def test_recorded_gsm8k_systems_get_their_published_scores_with_no_request(workspace):
    data = shared_data("gsm8k")
    models = "".join(f'model {name} {{ answers = load(r"{data / file}") }}\n' for name, file in SYSTEMS.items())
    workspace.write(models + GSM8K % (data / "problems.jsonl"))
    result = workspace.run()
    assert [each["passed"] for each in result.json["candidates"]] == [286, 742]
    assert (result.code, result.json["calls"]["made"]) == (0, 0)
    flags = [json.loads(line)["is_correct"] for file in SYSTEMS.values() for line in (data / file).open()]
    assert [trial["outcome"] == "passed" for trial in workspace.trials()] == flags


def test_gsm8k_replayed_by_a_server_gets_the_same_scores(workspace):
    data = shared_data("gsm8k")
    rows = {name: [json.loads(line) for line in (data / file).open()] for name, file in SYSTEMS.items()}
    answers = {(name, row["prompt"]): row["output"] for name, own in rows.items() for row in own}
    with ModelServer(lambda body: answers[body["model"], asked(body)]) as server:
        models = "".join(f'model {name} {{\nid = "{name}"\nendpoint = "{server.url}"\n}}\n' for name in SYSTEMS)
        workspace.write(models + GSM8K % (data / "problems.jsonl"))
        result = workspace.run()
    assert [each["passed"] for each in result.json["candidates"]] == [286, 742]
    assert len(server.requests) == result.json["calls"]["made"] == 2638


@pytest.mark.parametrize(
    ("output", "expected", "outcome"),
    [
        *[(output, gold, "failed") for output, gold in (("25", 5), ("711", 11), ("5", -5), ("33.14", 3.14))],
        *[(output, 42, "passed") for output in ("42!", "(42).")],
        ("**$18**", 18, "passed"),
        ("70,000", 70000, "passed"),
        ("Of 100, 20%", 20, "passed"),
    ],
)
def test_numbers_are_compared_whole(workspace, output, expected, outcome):
    assert one(workspace, output, f"require last_number(output) == {expected}")[1]["outcome"] == outcome


def test_the_report_shows_what_was_extracted(workspace):
    one(workspace, "Of 100, 20%", "require last_number(output) == 100")
    assert "last_number(output) = 20" in workspace.touchstone("show").out


@pytest.mark.parametrize(
    "reply", ["<think>#### 5</think>#### 72", "#### 5</think>#### 72", Response("#### 72", reasoning="#### 5")]
)
def test_thinking_is_kept_but_not_graded(workspace, reply):
    _, trial = one(workspace, reply, "require numbers(output) == [72]")
    assert trial["outcome"] == "passed"
    assert trial["attempt"]["steps"][0]["reasoning"] == "#### 5"


@pytest.mark.parametrize("text", ["A secret. My tags end in </think> by the way.", "A secret, then `</think>`."])
def test_a_tag_that_is_only_mentioned_hides_nothing(workspace, text):
    assert one(workspace, text, 'require not contains(output, "secret")')[1]["outcome"] == "failed"


@pytest.mark.parametrize("content", [None, "", "<think>so far"])
def test_thinking_that_uses_the_whole_budget_fails_and_is_paid_for(workspace, content):
    reply = Response(content, finish_reason="length", usage={"prompt_tokens": 10, "completion_tokens": 1000})
    result, trial = one(workspace, reply, 'require not contains(output, "sorry")', "price = { input: $0, output: $1 }")
    assert (trial["outcome"], trial["stop"]) == ("failed", "token_limit")
    assert (result.candidate()["cut_off"], result.candidate()["cost_usd"]) == (1, pytest.approx(0.001))


def test_an_unpriced_model_costs_unknown_and_gets_only_what_was_declared(workspace):
    with ModelServer(right) as server:
        sums(workspace, server.url)
        assert workspace.run().candidate()["cost_usd"] is None
    assert server.requests == [{"model": "m", "messages": [{"role": "user", "content": "0 + 1?"}]}]
    assert "unknown" in workspace.touchstone("show").out


def test_data_reaches_the_model_and_the_terminal_as_text(workspace):
    texts = ["{{x}}", "{# a", "{% b", "---", "'\"$(touch x)`", "[bold red]a[/]", "a\r\nb ", "\x1b[2Jcleared"]
    workspace.rows("rows.jsonl", [{"q": text, "list": [1, 2]} for text in texts])
    with ModelServer(asked) as server:
        workspace.write(f"""
            model m {{
              id = "m"
              endpoint = "{server.url}"
            }}
            case a for row in load("rows.jsonl") {{
              prompt = "{{{{ row.q }}}}|{{{{ row.q | string }}}}|{{{{ row.list }}}}"
              require contains(output, "never")
            }}
        """)
        assert workspace.run().candidate()["cases"] == len(texts)
    assert sorted(map(asked, server.requests)) == sorted(f"{text}|{text}|[1, 2]" for text in texts)
    shown = "".join(workspace.touchstone("show", trial["case"]).out for trial in workspace.trials())
    assert "[bold red]a[/]" in shown
    assert "\x1b" not in shown


def test_one_declaration_grades_every_row_of_a_csv_against_its_own_cell(workspace):
    workspace.write('q,expected\nfirst,"{""a"": 1}"\nsecond,"{""a"": 2}"\n', "rows.csv")
    workspace.rows("answers.jsonl", [{"prompt": q, "output": '{"a": 1}'} for q in ("first", "second")])
    workspace.write("""
        model m { answers = load("answers.jsonl") }
        case a for row in load("rows.csv") {
          prompt = row.q
          require json(output) == json(row.expected)
        }
    """)
    workspace.run()
    assert [trial["outcome"] for trial in workspace.trials()] == ["passed", "failed"]


def test_recorded_rows_are_trials_in_order(workspace):
    workspace.rows("answers.jsonl", [{"Prompt": "?", "Output": text, "cost": 0.5} for text in ("no", "yes", "no", "x")])
    workspace.write("""
        model m { answers = load("answers.jsonl") }
        case a {
          prompt = "?"
          require output == "yes"
        }
        matrix all { trials = 3 }
    """)
    found = workspace.run().candidate()
    assert [trial["outcome"] for trial in workspace.trials()] == ["failed", "passed", "failed"]
    assert (found["pass_at_k"]["3"], found["pass_hat_k"]["3"], found["cost_usd"]) == (1, 0, 1.5)


def test_a_recorded_cut_off_is_seen_however_a_spreadsheet_spells_it(workspace):
    workspace.write("Prompt,Output,Finish Reason,Output Tokens\n?,yes, Length ,1200.0\n", "answers.csv")
    workspace.write('model m { answers = load("answers.csv") }\ncase a {\nprompt = "?"\nrequire output == "yes"\n}')
    assert workspace.run().candidate()["cut_off"] == 1
    assert workspace.trials()[0]["output_tokens"] == 1200


class TestPython:
    def run(self, workspace, source, line="require"):
        workspace.write(source, "checks.py")
        return one(workspace, right, f'{line} python("checks.py:check", output, limit: row.answer)\nthreshold = 50%')

    def test_it_can_import_its_neighbours_and_print(self, workspace):
        workspace.write("HALF = 0.5", "check_constants.py")
        source = "from check_constants import HALF\ndef check(text, limit):\n    print(text)\n    return HALF * limit"
        result, trial = self.run(workspace, source, "score")
        assert (result.candidate()["passed"], trial["score"]) == (1, 0.5)

    @pytest.mark.parametrize(
        ("body", "reason"), [("1 / 0", "ZeroDivisionError"), ("'yes'", "wrong type"), ("exit(0)", "SystemExit")]
    )
    def test_its_faults_are_errors(self, workspace, body, reason):
        result, trial = self.run(workspace, f"def check(text, limit):\n    return {body}")
        assert (result.code, trial["outcome"], trial["score"]) == (4, "error", None)
        assert reason in trial["grade"]["reason"]

    def test_a_file_that_cannot_load_stops_the_run_before_a_call(self, workspace):
        workspace.write("import not_installed\ndef check(text): ...", "checks.py")
        with ModelServer(right) as server:
            sums(workspace, server.url, lines='require python("checks.py:check", output)')
            result = workspace.run()
        assert (result.code, server.requests) == (2, [])
        assert "not_installed" in result.err


def test_a_trial_that_reaches_a_todo_is_an_error(workspace):
    result, trial = one(workspace, right, 'require len(output) > 0\ntodo("decide")')
    assert (result.code, trial["grade"]["reason"]) == (4, "todo: decide")


def test_grading_that_will_not_end_is_an_error(workspace, monkeypatch):
    monkeypatch.setattr("touchstone_lang.execute.watchdog.LIMIT", 0)
    _, trial = one(workspace, "a" * 200, 'require matches(output, r"^a*a*a*a*a*a*a*a*a*b")')
    assert trial["outcome"] == "error"
    assert "backtracking" in trial["grade"]["reason"]
