"""A small spec with recorded answers, and ways to talk to its review room."""

from touchstone_lang.review.bench import Bench
from touchstone_lang.review.commands import Command, read
from touchstone_lang.review.conversation import Conversation

SPEC = """
# Does the assistant name capitals?
model chatty { answers = load("chatty.jsonl") }
model terse { answers = load("terse.jsonl") }

suite geography {
  require not contains(output, "As an AI")  # house style

  case capital for row in load("capitals.jsonl") {
    prompt = "Capital of {{ row.country }}?"
    # The name is what matters.
    require contains_word(output,   row.capital)
    score len(output) < 30 as "concise"
    score ends_with(output, ".")
  }

  case greeting {
    prompt = "Say hello."
    require contains_word(output, "hello")
  }
}
"""
CAPITALS = {"Peru": "Lima", "Kenya": "Nairobi", "Ghana": "Accra"}
ANSWERS = {
    "chatty": [
        "Sorry, but the capital of Peru is of course Lima.",
        "Sorry, it is Nairobi.",
        "As an AI I say Accra.",
        "As an AI, hello!",
    ],
    "terse": ["Lima.", "Nairobi", "Sorry, Accra.", "Hello."],
}


def stock(workspace, spec=SPEC, answers=ANSWERS):
    workspace.rows("capitals.jsonl", [{"country": name, "capital": city} for name, city in CAPITALS.items()])
    prompts = [*(f"Capital of {name}?" for name in CAPITALS), "Say hello."]
    for model, outputs in answers.items():
        workspace.rows(f"{model}.jsonl", [{"prompt": p, "output": o} for p, o in zip(prompts, outputs, strict=True)])
    workspace.write(spec)
    assert workspace.run().code == 0
    return Bench(workspace.spec)


def key_of(bench, candidate, asked):
    """The trial whose prompt holds `asked`."""
    case = next(case for _, case in bench.snapshot.graded.run.plan.all_cases() if asked in str(case.messages[-1]))
    return candidate, case.id, 1


def draft(bench, words, candidate, asked):
    (command,) = read(words)
    return bench.draft(command.correction, key_of(bench, candidate, asked))


def fix(bench, words, candidate, asked):
    made = draft(bench, words, candidate, asked)
    bench.apply(made, "tester")
    return made


def scores(bench):
    return {trial[:3]: (trial.outcome, trial.score) for trial in bench.snapshot.graded.run.trials}


def at_trial(room, candidate, asked, name="tester"):
    """A conversation that has skipped ahead to one trial."""
    talk, wanted = Conversation(room, name, name), key_of(room.bench, candidate, asked)
    talk.say("start")
    while (trial := talk.document()["trial"]) and (trial["candidate"], trial["case"], trial["number"]) != wanted:
        talk.do(Command(verb="next"))
    assert trial
    return talk
