import json

import pytest

from tests.conversation.agents import call, calls, lines, outcome, reason, results, script
from tests.support.server import Response

ADD = 'tool add(a: number, b: number = 1) { returns = a + b }\ncase c {\nprompt = "Add."\ntools = [add]\n%s\n}'
PYTHON = 'tool work(n: integer) {\npython = "t.py:work"\n%s\n}\ncase c {\nprompt = "Go."\ntools = [work]\n%s\n}'


def test_parameters_become_json_schema(stage):
    spec = """
    tool book(city: string, nights: integer, pets: bool = false, guests: list[string] = [], note: string = null) {
      description = "Book a room."
      describe = { city: "In English." }
      choices = { nights: [1, 7] }
      name = "book-room"
      returns = "Booked {{ nights }} in {{ city }}, pets: {{ pets }}."
    }
    case c {
      prompt = "Book."
      tools = [book]
      require trace.succeeded(book, args: { city: "Oslo" }) and trace.last("book-room").args.nights == 7
    }
    """
    trial = stage.play(spec, script(call("book-room", city="Oslo", nights=7, pets=None), "Done."))
    properties = {
        "city": {"type": "string", "description": "In English."},
        "nights": {"type": "integer", "enum": [1, 7]},
        "pets": {"type": "boolean", "default": False},
        "guests": {"type": "array", "items": {"type": "string"}, "default": []},
        "note": {"type": "string"},
    }
    schema = {"type": "object", "properties": properties, "required": ["city", "nights"], "additionalProperties": False}
    function = {"name": "book-room", "description": "Book a room.", "parameters": schema}
    assert stage.server.requests[0]["tools"] == [{"type": "function", "function": function}]
    assert results(stage.server.requests[1]) == ["Booked 7 in Oslo, pets: false."]
    assert outcome(trial) == "passed"


def test_bad_calls_go_back_to_the_model_and_are_recorded(stage):
    bad = [("add", '{"a": '), ("add", '{"a": NaN}'), ("add", {"a": "1"}), ("add", {"a": 1, "c": 1}), ("sum", {})]
    trial = stage.play(ADD % "require trace.succeeded(add)", script(Response(tool_calls=bad), "Sorry."))
    told = results(stage.server.requests[1])
    for text, part in zip(
        told, ["not a JSON", "not a JSON", "expected number", "c: this is not allowed", "no tool `sum`"], strict=True
    ):
        assert text.startswith("Error") and part in text
    assert [each["failed"] for each in calls(trial)] == [True] * 5
    assert calls(trial)[0]["unparsed"] == '{"a": '
    sent_back = stage.server.requests[1]["messages"][1]["tool_calls"]
    assert [each["function"]["arguments"] for each in sent_back[:3]] == ["{}", "{}", '{"a": "1"}']
    assert outcome(trial) == "failed"


def test_repeated_ids_and_null_content_are_ordinary(stage):
    same = [{"id": "x", "function": {"name": "add", "arguments": json.dumps({"a": a})}} for a in (1, 2)]
    trial = stage.play(
        ADD % "require trace.called(add, times: 4)", script(*[Response(tool_calls=same)] * 2, Response())
    )
    assert [each["result"] for each in calls(trial)] == ["2", "3", "2", "3"]
    assert outcome(trial) == "passed"


@pytest.mark.parametrize(
    ("limit", "requests", "why"),
    [("", 30, "step limit"), ("max_steps = 3", 3, "step limit"), ("max_cost = $0.025", 3, "cost limit")],
)
def test_an_endless_loop_fails_at_its_limit(stage, limit, requests, why):
    price = "price = { input: $1000, output: $0 }"
    trial = stage.play(ADD % f"{limit}\nrequire trace.called(add)", call("add", a=1), price)
    assert (outcome(trial), len(stage.server.requests)) == ("failed", requests)
    assert why in reason(trial)


def test_a_cost_limit_needs_a_known_cost(stage):
    trial = stage.play(ADD % "max_cost = $1\nrequire trace.called(add)", call("add", a=1))
    assert outcome(trial) == "error" and "price" in reason(trial)


def test_a_tool_that_hangs_meets_the_time_limit_or_its_own_timeout(stage):
    stage.workspace.write("import asyncio\nasync def work(n):\n    await asyncio.Event().wait()\n", "t.py")
    trial = stage.play(PYTHON % ("", "max_time = 200ms\nrequire trace.called(work)"), call("work", n=1))
    assert (outcome(trial), reason(trial)) == ("failed", "the time limit was reached")
    trial = stage.play(PYTHON % ("timeout = 20ms", "require trace.called(work)"), call("work", n=1))
    assert outcome(trial) == "error" and "no result within" in reason(trial)


def test_a_crash_is_an_error_with_the_users_traceback(stage):
    stage.workspace.write("def work(n):\n    return 1 / n\n", "t.py")
    trial = stage.play(PYTHON % ("", "require trace.called(work)"), call("work", n=0))
    assert outcome(trial) == "error"
    assert "ZeroDivisionError" in reason(trial) and 't.py", line 2' in reason(trial)
    assert "touchstone_lang" not in reason(trial)


def test_a_file_that_cannot_be_loaded_stops_the_run_before_any_call(stage):
    stage.workspace.write("import no_such_module\ndef work(n): pass\n", "t.py")
    stage.write(PYTHON % ("", "require trace.called(work)"))
    result = stage.workspace.run()
    assert (result.code, stage.server.requests) == (2, [])
    assert "no_such_module" in result.err


def test_a_tool_that_cannot_answer_makes_a_miss(stage):
    source = "from touchstone_lang.harnesses import CannotAnswer\ndef work(n):\n    raise CannotAnswer('no data')\n"
    stage.workspace.write(source, "t.py")
    trial = stage.play(PYTHON % ("", "require trace.called(work)"), call("work", n=1))
    assert (outcome(trial), reason(trial)) == ("error", 'miss: `work` cannot answer {"n": 1}: no data')


def test_reads_run_together(stage):
    stage.workspace.write(
        "import threading\nboth = threading.Barrier(2)\ndef work(n):\n    both.wait(5)\n    return n\n", "t.py"
    )
    reply = script(Response(tool_calls=[("work", {"n": 1}), ("work", {"n": 2})]), "Done.")
    trial = stage.play(PYTHON % ("kind = read", "require trace.called(work)"), reply)
    assert [each["result"] for each in calls(trial)] == ["1", "2"]


def test_recorded_calls_are_replayed_in_order_and_any_other_is_a_miss(stage):
    stage.workspace.rows(
        "calls.jsonl",
        [
            {"tool": "get", "args": {"b": 2, "a": 1}, "result": "first"},
            {"tool": "other", "args": {"a": 3, "b": 3}, "result": "wrong tool"},
            {"tool": "get", "args": '{"a": 1.0, "b": 2}', "result": {"n": 2}},
            {"tool": "get", "args": {"a": 0, "b": 0}, "result": "gone", "failed": True},
        ],
    )
    spec = 'tool get(a: number, b: number) { replay = load("calls.jsonl") }\n'
    spec += 'case c {\nprompt = "Go."\ntools = [get]\nrequire trace.called(get)\n}'
    trial = stage.play(spec, script(*[call("get", a=1, b=2)] * 3, call("get", a=0, b=0), "Done."))
    assert [each["result"] for each in calls(trial)] == ["first", '{"n": 2}', '{"n": 2}', "Error: gone"]
    trial = stage.play(spec.replace("Go.", "Again."), call("get", a=3, b=3))
    assert outcome(trial) == "error" and reason(trial).startswith("miss:")


def test_each_trial_has_its_own_state_and_a_large_one_is_stored_nowhere(stage):
    rows = [{"id": n, "text": f"row number {n}"} for n in range(5000)]
    (stage.workspace.root / "db.json").write_text(json.dumps({"rows": rows, "count": {"n": 0}}))
    source = "def work(state, n):\n    state['count']['n'] += n\n"
    source += "    del state['rows'][state['mine']]\n    return state['count']"
    stage.workspace.write(source, "t.py")
    stage.server.reply = script(call("work", n=1), "Done.")
    stage.write(
        """
        let db = load("db.json")
        tool work(n: integer) { python = "t.py:work" }
        case c for n in [3, 4, 5] {
          prompt = "Go."
          tools = [work]
          state = db + { mine: n }
          require state.count.n == 1 and initial_state.count.n == 0 and state.rows[n].id == n + 1
          require [each.kind for each in changes] == ["removed", "replaced"]
          require changed("rows.{{ n }}.text") and changed("*.n") and not changed("mine")
          require changed_only(["rows", "count.*"]) and not changed_only(["rows"])
        }
        """
    )
    trials = stage.run()
    assert [outcome(trial) for trial in trials] == ["passed"] * 3, [lines(trial) for trial in trials]
    assert len(stage.workspace.plan().to_json()) < 10_000
    assert max(len(json.dumps(trial["attempt"])) for trial in trials) < 1500
    (stage.workspace.root / "db.json").write_text(json.dumps({"rows": rows, "count": {"n": 1}}))
    assert [outcome(trial) for trial in stage.run()] == ["failed"] * 3


def test_a_schema_can_allow_more_than_the_function_takes(stage):
    stage.workspace.write("def work(state, /, **args):\n    state.update(args)\ndef bare(n):\n    pass\n", "t.py")
    spec = """
    tool work {
      schema = { properties: { state: { type: "string" } } }
      python = "t.py:work"
    }
    tool bare {
      schema = { properties: { n: {} } }
      python = "t.py:bare"
    }
    case c {
      prompt = "Go."
      tools = [work, bare]
      state = {}
      require state == { state: "CA" } and trace.count(name: bare, failed: true) == 2
    }
    """
    trial = stage.play(spec, script(call("work", state="CA"), call("bare"), call("bare", n=1, m=2), "Done."))
    assert outcome(trial) == "passed", trial["grade"]


def test_an_integer_written_with_a_point_reaches_the_tool_as_an_integer(stage):
    spec = "tool t(n: integer, each: map[list[integer]], x: number) { returns = [n, each, x] }\n"
    spec += 'case c {\nprompt = "Go."\ntools = [t]\nrequire trace.succeeded(t)\n}'
    trial = stage.play(spec, script(call("t", n=2.0, each={"a": [3.0]}, x=4.0), "Done."))
    assert calls(trial)[0]["result"] == '[2, {"a": [3]}, 4.0]'
