import base64
import sqlite3

import pytest

from tests.conversation.agents import call, lines, outcome, script

COUNTER = 'tool bump() { python = "t.py:bump" }\n'


def echo(body):
    return f"You said {body['messages'][-1]['content']}"


def test_a_turns_lines_see_that_turn_alone(stage):
    stage.workspace.write("def bump(state):\n    state['n'] += 1\n", "t.py")
    spec = """
    case c {
      let loud = upper(output)
      messages = [
        { role: "user", content: "Hi." }, { role: "assistant", content: "Yes?" }, { role: "user", content: "A" },
      ]
      tools = [bump]
      state = { n: 0 }
      turn {
        prompt = "B"
        require loud == "TWO" and trace.count() == 2 and tokens.input == 30
        require initial_state.n == 1 and state.n == 3
      }
      turn {
        prompt = "C"
        require changed_only([]) and state.n == 3
        score loud == "TWO" as "repeats itself"
      }
      score loud == "THREE" and trace.count() == 3 and tokens.input == 60 and changes[0].after == 3
      threshold = 50%
    }
    """
    trial = stage.play(COUNTER + spec, script("", call("bump"), "one", call("bump"), call("bump"), "two", "three"))
    assert (outcome(trial), trial["grade"]["score"]) == ("passed", 0.5), trial["grade"]
    assert lines(trial)["turn 3: repeats itself"] == "failed"


def test_a_failed_turn_shows_its_own_output_and_a_question_that_nobody_answered(stage):
    turns = 'turn {\nprompt = "A"\nrequire output == "Cancelled."\n}\nturn { prompt = "B" }\n'
    stage.server.reply = script("Which booking?", "Goodbye.")
    stage.write(f"case c {{\n{turns}}}")
    shown = stage.workspace.touchstone("run", "spec.tstone").out
    assert 'turn 1: output = "Which booking?"' in shown and "nobody answered" in shown and "Goodbye" not in shown
    stage.server.reply = script("Which booking?", "I will not.", "Goodbye.")
    stage.write(f'responder r {{ reply "B1" }}\ncase c {{\nresponder = r\n{turns}}}')
    shown = stage.workspace.touchstone("run", "spec.tstone").out
    assert 'turn 1: output = "I will not."' in shown and "nobody answered" not in shown


def test_a_single_turn_is_a_plain_case(stage):
    trial = stage.play('case c {\nturn {\nprompt = "A"\nrequire output == "You said A"\n}\n}', echo)
    assert outcome(trial) == "passed"


def test_images_reach_the_model_in_any_turn(stage):
    (stage.workspace.root / "a.PNG").write_bytes(b"\x89PNG")
    spec = 'case c {\nprompt = ["What?", image("a.PNG")]\nturn { prompt = [image("a.PNG")] }\nrequire output == "ok"\n}'
    stage.play(spec, "ok")
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(b'\x89PNG').decode()}"}}
    contents = [message["content"] for message in stage.server.requests[1]["messages"]]
    assert contents == [[{"type": "text", "text": "What?"}, part], "ok", [part]]


def chat(*prompts, name="c"):
    turns = "".join(f'turn {{ prompt = "{prompt}" }}\n' for prompt in prompts)
    return f"case {name} {{\n{turns}require len(output) > 0\n}}\n"


def test_a_changed_later_turn_replays_the_earlier_ones(stage):
    stage.play(chat("A", "B", "C"), echo)
    trial = stage.play(chat("A", "B", "D"), echo)
    assert (stage.calls["made"], stage.calls["cached"]) == (1, 2)
    assert (trial["attempt"]["output"], trial["attempt"]["input_tokens"]) == ("You said D", 30)
    stage.play(chat("A", "B", "D").replace("> 0", "> 1"), echo)
    assert stage.calls["made"] == 0
    stage.run("--fresh")
    assert (stage.calls["made"], stage.calls["cached"]) == (3, 0)


def test_cases_and_trials_that_open_alike_are_separate_samples(stage):
    stage.write(
        chat("A", "B") + chat("A", "C", name="d") + "matrix x {\nmodels = [m]\ntrials = 2\n}", "concurrency = 1"
    )
    stage.run()
    assert (stage.calls["made"], stage.calls["cached"]) == (8, 0)


def test_a_gates_candidate_does_not_replay_old_steps(stage):
    stage.write(chat("A", "B") + "gate g {\ncandidate = m\nrequire pass_rate >= 50%\n}", "max_age = 0s")
    for _ in range(2):
        stage.run()
        assert (stage.calls["made"], stage.calls["cached"]) == (2, 0)


def test_editing_a_tool_runs_it_again_and_pays_only_for_what_differs(stage):
    spec = COUNTER + 'case c {\nprompt = "Go."\ntools = [bump]\nrequire trace.last(bump).result == "2"\n}'
    for result, expected, made in ((1, "failed", 2), (2, "passed", 1), ("1 + 1", "passed", 0)):
        stage.workspace.write(f"def bump():\n    return {result}\n", "t.py")
        assert (outcome(stage.play(spec, script(call("bump"), "Done."))), stage.calls["made"]) == (expected, made)


def test_a_replay_is_as_old_as_its_steps(stage):
    spec = (
        COUNTER
        + 'case c {\nprompt = "Go."\ntools = [bump]\nrequire output == "Done."\n}\ngate g { require must_pass() }'
    )
    for code, made in (("1", 2), ("1 + 0", 0), ("1 + 0", 2)):
        stage.workspace.write(f"def bump():\n    return {code}\n", "t.py")
        stage.play(spec, script(call("bump"), "Done."))
        assert stage.calls["made"] == made
        with sqlite3.connect(stage.workspace.root / ".touchstone/store.db") as store:
            store.execute("UPDATE answers SET made = made - 7 * 3600")


@pytest.mark.parametrize(
    "lines", ['max_cost = $0.01\nrequire output != ""', 'turn {\nprompt = "More."\nrequire cost < $0.01\n}']
)
def test_a_corrected_price_reaches_turns_and_limits(stage, lines):
    spec = f'case c {{\nprompt = "Go."\n{lines}\n}}'
    for price, expected in ((1, "passed"), (5000, "failed"), (2, "passed")):
        trial = stage.play(spec, "Done.", f"price = {{ input: ${price}, output: $1 }}")
        assert (outcome(trial), stage.calls["made"] > 0) == (expected, price == 1)


def test_a_small_budget_finishes_some_conversations(stage):
    stage.write(
        "".join(chat(f"A{n}", "B", "C", "D", name=f"c{n}") for n in range(40)), "price = { input: $1_000, output: $0 }"
    )
    assert len(stage.run("--budget", 0.3)) >= 2


def test_storage_grows_linearly(stage):
    def stored():
        with sqlite3.connect(next((stage.workspace.root / ".touchstone").glob("*.db"))) as database:
            return database.execute("SELECT sum(length(body)) FROM answers").fetchone()[0]

    stage.play(chat(*["short"] * 10), "word " * 100)
    short = stored()
    stage.play(chat(*["longs"] * 40), "word " * 100)
    assert 3.8 < (stored() - short) / short < 4.2
