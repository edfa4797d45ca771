"""The `experiment` and `method` blocks."""

import pytest

from tests.support.experiments import SHOUT

METHOD = '["python", "methods/learn.py"]'


def test_the_shortest_form(workspace):
    workspace.write("def run(prompt):\n    return prompt\n", "shop/agent.py")
    workspace.write("", "methods/rewrite.py")
    plan = workspace.plan("""
        harness ours { python = "shop.agent:run" }
        suite drills {
          case one {
            prompt = "a"
            require output == "A"
          }
        }
        suite exam {
          case one {
            prompt = "b"
            require output == "B"
          }
        }
        experiment tuning {
          base = ours
          methods = { rewrite: ["python", "methods/rewrite.py"] }
          practice = [drills]
          holdout = [exam]
          rounds = 5
        }
    """)
    experiment = plan.experiments["tuning"]
    assert (experiment.bases, experiment.practice, experiment.holdout) == (("ours",), ("drills/one",), ("exam/one",))
    assert (experiment.rounds, experiment.control_rounds, experiment.modes) == (5, 3, ("stepped",))
    assert experiment.methods["rewrite"].folder.only == ("methods/rewrite.py",)
    assert type(plan).from_json(plan.to_json()) == plan


def test_a_share_keeps_equal_questions_out_of_practice(lab):
    spec = lab.write({"learn": SHOUT})
    lab.workspace.rows("exam.jsonl", [{"id": n, "word": f"w{n // 2}", "loud": "W"} for n in range(60)])
    spec.write_text(spec.read_text().replace("practice = [drills]\nholdout = [exam]", "holdout = 30%"))
    plan = lab.workspace.plan()
    words = {case.id: case.messages[0]["content"] for _, case in plan.all_cases()}
    experiment = plan.experiments["tuning"]
    practised, held = ({words[case] for case in side} for side in (experiment.practice, experiment.holdout))
    assert practised and held and not practised & held and len(practised | held) == 32


def test_a_case_that_differs_only_in_spacing_or_letter_case_gives_a_held_out_one_away(lab):
    lab.write({"learn": SHOUT})
    lab.workspace.rows("exam.jsonl", [{"id": 1, "word": "Ant\n", "loud": "ANT"}])
    assert "split-overlap" in [each.code for each in lab.workspace.diagnostics()]


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("practice = [drills]", "practice = [drills, exam]", "split-overlap", "both practised and held out"),
        ('load("exam.jsonl")', 'load("drills.jsonl")', "split-overlap", "asks the same as exam/word/ant"),
        ("prompt = row.word", 'prompt = row.word\ngroup = "g"', "split-overlap", "is in the group of"),
        ("holdout = [exam]", "holdout = 0%", "empty-selection", "no case is held out"),
        ("holdout = [exam]", "holdout = [exams]", "unknown-name", "exams"),
        ("methods/learn.py", "methods/lean.py", "missing-file", "lean.py"),
        ("{ learn:", "{ control:", "duplicate-name", "the no-op"),
        (METHOD, "3", "type-mismatch", "a method"),
        (METHOD, '["python", "methods/learn.py", "exam.jsonl"]', "exposed", "exam.jsonl"),
        ('dir("ours")', 'dir(".")', "exposed", "spec.tstone"),
        ('dir("ours")', 'dir("ours")\ndirect = true', "exposed", "a network and the model's key"),
        ('dir("ours")', 'dir("ours")\nenv = { TOKEN: env("TOKEN") }', "exposed", "the secret in `TOKEN`"),
        ("prompt = row.word", "prompt = row.word\nenvironment = online", "exposed", "would get a network"),
        ('command = ["sh", "agent.sh"]\nfolder = dir("ours")', 'command = "cat"', "unsupported", "no files"),
        ("rounds = 1", "rounds = 5000", "bad-value", "at most 1,000"),
        ("rounds = 1", "modes = [steps]", "unknown-name", "steps"),
        ("builtin = search", "builtin = rewrite", "missing-key", "needs a model"),
        ("builtin = search", "builtin = search\noptions = { spaces: {} }", "unknown-key", "spaces"),
        ("builtin = search", "builtin = search\noptions = { space: { k: 3 } }", "bad-value", "`space`"),
        ("builtin = search", "builtin = search\nbudget = $1", "conflicting-keys", "no `models`"),
        (
            "builtin = search\n}",
            'builtin = rewrite\nmodels = [m]\n}\nmodel m { id = "openai/gpt-4o" }',
            "bad-selector",
            "only assists",
        ),
    ],
)
def test_mistakes(lab, old, new, code, words):
    blocks = "environment online { network = true }\nmethod spare {\nbuiltin = search\n}"
    text = lab.write({"learn": SHOUT}, blocks=blocks).read_text()
    assert old in text
    found = lab.workspace.diagnostics(text.replace(old, new))
    assert any(each.code == code and words in each.message and each.hint for each in found), found
