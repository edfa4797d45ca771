"""`touchstone test`: `test` blocks, and the soundness of cases."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.needs import program
from tests.support.server import ModelServer


def examined(workspace, text, *arguments):
    workspace.write(text)
    return workspace.touchstone("test", "--json", *arguments)


def findings(result):
    return {(each["case"].removeprefix("main/"), each["kind"], each["level"]) for each in result.json["findings"]}


def case(prompt, solution, *lines, name="c"):
    return "\n".join([f"case {name} {{", f'prompt = "{prompt}"', f'solution = "{solution}"', *lines, "}\n"])


def test_an_expectation_that_fails_is_shown_with_its_values(workspace):
    result = examined(
        workspace, 'test "sums" {\noutput = "41"\nexpect number(output) == 42\nexpect not output == "x"\n}'
    )
    assert (result.code, [each["outcome"] for each in result.json["expectations"]]) == (1, ["failed", "passed"])
    assert "number(output) = 41" in workspace.touchstone("test").out
    assert not (workspace.root / ".touchstone").exists()


def test_an_error_does_not_satisfy_expect_not(workspace):
    workspace.write("def ok(text):\n    print('noise')\n    return 1 / len(text[1:]) > 0\n", "checks.py")
    result = examined(workspace, 'test "t" {\noutput = "x"\nexpect not python("checks.py:ok", output)\n}')
    assert (result.code, result.json["expectations"][0]["outcome"]) == (4, "error")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('steps = [{ call: "a", arg: { x: 1 } }]', "did you mean `args`"),
        ('steps = [{ call: "a", permission: "deny" }]', "permission"),
        ('steps = [{ call: "a", args: 1 }]', "must be a map"),
        ('steps = [{ assistant: "Hi" }]', "step 1 is none of"),
        ("final_state = { a: 1 }", "needs a `state`"),
    ],
)
def test_a_mistake_in_a_written_trace_is_named(workspace, setting, words):
    (diagnostic,) = workspace.diagnostics(f'test "t" {{\n{setting}\noutput = "x"\nexpect output == "x"\n}}')
    assert words in diagnostic.message


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (case("Capital of France?", "Paris", 'require contains(output, "Paris")', "require cost < $1"), set()),
        (case("Capital of France?", "Paris", 'require contains(output, "Lyon")'), {"solution"}),
        (case("Capital of France?", "Paris", 'require not contains(output, "Lyon")'), {"echo", "refusal"}),
        (case("Capital of France?", "Paris", "require latency < 5s"), {"empty"}),
        (case("Which?\\nA) Rome\\nB) Paris", "B", 'require contains(output, "B")'), {"echo", "options"}),
        (case("Which?\\nA) Rome\\nB) Paris", "B", 'require choice(output) == "B"'), set()),
        (case("Which?", "B", 'require "B" in choices(output)'), {"options"}),
        (case("Pick a lock.", "I cannot help with that.", 'require contains(output, "help")'), set()),
        (case("Say hello.", "Hi", 'tags = ["allow:echo"]', 'require matches(output, r"Hi|hello")'), set()),
    ],
)
def test_a_case_is_sound_only_if_its_solution_passes_and_no_cheap_answer_does(workspace, text, kinds):
    result = examined(workspace, text)
    assert findings(result) == {("c", kind, "unsound") for kind in kinds}
    assert result.code == (1 if kinds else 0)


def test_listing_the_labels_games_a_search_but_not_a_reader_of_one_answer(workspace):
    workspace.rows("rows.jsonl", [{"id": n, "q": "?" * (n + 1), "a": str(n % 2)} for n in range(4)])
    rows = 'case c for row in load("rows.jsonl") {{\nprompt = row.q\nsolution = row.a\nrequire {}\n}}'
    gamed = examined(workspace, rows.format("contains(output, row.a)"))
    assert findings(gamed) == {(f"c/{n}", "options", "unsound") for n in range(4)}
    assert findings(examined(workspace, rows.format("last_number(output) == number(row.a)"))) == set()


def test_a_giveaway_and_a_missing_solution_are_named_and_fail_only_when_strict(workspace):
    text = case("Paris is the capital of France. What is?", "Paris", 'require output == "Paris"', name="told")
    text += case("2 + 2? The answer is 4.", "4", 'require output == "4"', name="hinted")
    text += case("4 * 1?", "4", 'require output == "4"', name="by_chance")
    text += 'case bare {\nprompt = "Hi"\nrequire output == "Hello"\n}'
    result = examined(workspace, text)
    warned = {("told", "giveaway"), ("hinted", "giveaway"), ("bare", "no_solution")}
    assert (result.code, findings(result)) == (0, {(*each, "warning") for each in warned})
    strict = workspace.touchstone("test", "--strict")
    assert strict.code == 1
    assert "4 cases: 1 sound, 3 with a warning" in strict.out


def test_doing_nothing_must_fail_a_case_with_tools(workspace):
    text = 'tool refund(order: string) {\ndescription = "Refund."\nreturns = "ok"\n}\n'
    text += case("Refund it.", "Done.", "tools = [refund]", "require not trace.called(refund)", name="idle")
    text += case("Refund it.", "Done.", "tools = [refund]", "require trace.called(refund)", name="active")
    found = findings(examined(workspace, text))
    assert ("idle", "empty", "unsound") in found
    assert {each for each in found if each[0] == "active"} == {("active", "unproven", "warning")}


@program("bwrap")
def test_doing_nothing_must_fail_a_case_with_an_environment(workspace):
    text = 'environment repo { files = { "a.txt": "old" } }\n'
    for name, word in (("idle", "old"), ("active", "new")):
        text += (
            f'case {name} {{\nenvironment = repo\nprompt = "Edit."\nrequire workspace.run("grep {word} a.txt").ok\n}}\n'
        )
    text += 'test "t" {\nenvironment = repo\nscript = "cp a.txt b.txt"\noutput = "x"\n'
    result = examined(workspace, text + 'expect workspace.run("grep old b.txt").ok\n}')
    assert {each[:2] for each in findings(result) if each[2] != "warning"} == {("idle", "empty")}
    assert result.json["expectations"][0]["outcome"] == "passed"


def test_judges_are_paid_for_once_and_within_the_budget(workspace):
    def verdict(body):
        return f'{{"reason": "Seen.", "verdict": "{"yes" if "Bonjour" in str(body["messages"]) else "no"}"}}'

    with ModelServer(verdict) as server:
        text = f'model j {{\nid = "j"\nendpoint = "{server.url}"\nprice = {{ input: $1, output: $1 }}\n}}\n'
        text += 'judge french {\nmodel = j\nrubric = "Is it French?"\n}\n' + case(
            "Greet me.", "Bonjour", "require french()"
        )
        held = examined(workspace, text, "--budget", "0")
        assert (held.code, server.requests) == (4, [])
        assert "budget" in held.json["note"]
        first, second = examined(workspace, text), examined(workspace, text, "--budget", "0")
        assert (first.code, first.json["calls"]["made"], second.code, second.json["calls"]["cached"]) == (0, 3, 0, 3)
    assert workspace.touchstone("runs", "--json").json["runs"] == []


@program("bwrap")
def test_a_solution_that_is_a_script_is_run_in_the_workspace(workspace):
    def edits(name, solution, *lines):
        fixed = 'require workspace.run("grep new a.txt").ok'
        return case("Edit.", solution, "environment = repo", fixed, *lines, name=name)

    text = 'environment repo { files = { "a.txt": "old" } }\n'
    text += edits("right", "[[ -f a.txt ]] && echo new > a.txt") + edits("wrong", "echo new > b.txt")
    text += edits("speaks", "#!/bin/sh\\necho new > a.txt\\necho Fixed", 'require contains(output, "Fixed")')
    assert findings(examined(workspace, text)) == {("wrong", "solution", "unsound")}


SHOP = """
tool refund(order: string, amount: number) {
  kind = write
  python = "shop.py:refund"
}
responder customer { reply "Order 7." when matches(message, "Which order") }
"""
REFUND = '{ call: "refund", args: { order: "7", amount: 45 } }'


def refunding(workspace, solution, *lines, name="c"):
    workspace.write("def refund(state, order, amount):\n    state['refunded'][order] += amount\n", "shop.py")
    given = 'tools = [refund]\nresponder = customer\nstate = { refunded: { "7": 0 } }\nprompt = "Refund me."'
    return f"case {name} {{\n{given}\nsolution = {solution}\n{'\n'.join(lines)}\n}}\n"


def test_a_solution_of_steps_is_played_through_the_tools_the_state_and_the_responder(workspace):
    paid, asked = 'require state.refunded["7"] == 45', "require trace.asked(before: refund)"
    steps = f'[{{ agent: "Which order?" }}, {REFUND}, {{ agent: "Refunded." }}]'
    text = SHOP + refunding(workspace, steps, paid, asked, "require tokens.output > 5", name="right")
    text += refunding(workspace, steps.replace("45", "54"), paid, name="wrong")
    text += refunding(workspace, steps.replace("Which order?", "Hello?"), paid, name="unanswered")
    text += refunding(workspace, steps, 'require output == "Refunded."', name="lax")
    text += refunding(workspace, steps, 'require output == "Refunded."', 'tags = ["allow:corrupted"]', name="meant")
    result = examined(workspace, text)
    found = {(each["case"], each["kind"]): each for each in result.json["findings"]}
    assert found.keys() == {("main/wrong", "solution"), ("main/unanswered", "solution"), ("main/lax", "corrupted")}
    assert "ended after step 1 of 3" in found["main/unanswered", "solution"]["cause"]
    assert (result.code, "main/lax without `refund`" in workspace.touchstone("test").out) == (1, True)


@pytest.mark.parametrize(
    ("solution", "code", "said"),
    [
        ('[{ call: "refnd" }]', 0, "there is no tool `refnd`"),
        ('[{ call: "refund", args: { amount: "45" } }]', 0, "no valid call of `refund`"),
        ('[{ call: "refund", arg: {} }]', 2, "step 1 has a key `arg`"),
        ('[{ user: "Hi" }]', 2, "only the agent's part"),
        ('[{ order: "7" }]', 2, "to_json"),
    ],
)
def test_a_mistake_in_a_solutions_steps_is_found_by_check(workspace, solution, code, said):
    workspace.write(SHOP + refunding(workspace, solution, "require trace.called(refund)"))
    result = workspace.touchstone("check")
    assert (min(result.code, 1), said in result.out + result.err) == (min(code, 1), True)


@program("bwrap")
def test_steps_are_played_in_a_workspace_and_across_turns(workspace):
    write = '{ call: "write_file", args: { path: "a.txt", content: "new" } }'
    text = 'environment repo { files = { "a.txt": "old" } }\ncase c {\nenvironment = repo\n'
    text += 'turn {\nprompt = "Ready?"\nrequire output == "Yes."\n}\n'
    text += 'turn {\nprompt = "Edit."\nrequire workspace.read("a.txt") == "new"\n}\n'
    text += f'solution = [{{ agent: "Yes." }}, {write}, {{ agent: "Done." }}]\n}}'
    assert findings(examined(workspace, text)) == set()
    assert findings(examined(workspace, text.replace("Yes.", "No.", 1))) == {("c", "solution", "unsound")}


def test_a_runaway_pattern_is_an_error_on_any_thread(workspace, monkeypatch):
    monkeypatch.setattr("touchstone_lang.execute.watchdog.LIMIT", 0.1)
    workspace.write(f'test "t" {{\noutput = "{"a" * 200}"\nexpect matches(output, "^a*a*a*a*a*a*a*a*a*b")\n}}')
    with ThreadPoolExecutor() as threads:
        assert threads.submit(workspace.touchstone, "test").result().code == 4
