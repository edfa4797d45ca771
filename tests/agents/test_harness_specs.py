"""What the compiler makes of environments, harnesses and matrices of them."""

import json
import subprocess
import sys

import pytest

from tests.agents.specs import case
from touchstone_lang.harbor.agent_table import from_harbor
from touchstone_lang.plan.stock_agents import TABLE

MODELS = 'model sonnet { id = "anthropic/claude-sonnet-4-5" }\nmodel mini { id = "openai/gpt-5-mini" }\n'
HARNESSES = """
harness claude { agent = "claude-code" }
harness ours { command = ["true"] }
harness reference { agent = "oracle" }
"""
CASE = case('require output == "1"')


def names(workspace, text, **options):
    return [each.name for each in workspace.plan(text, **options).candidates]


def test_models_are_crossed_with_harnesses_or_paired(workspace):
    start = MODELS + HARNESSES + CASE
    crossed = [f"{model}(harness: {harness})" for model in ("sonnet", "mini") for harness in ("claude", "ours")]
    assert names(workspace, start) == [*crossed, "reference"]
    assert names(workspace, start + "matrix m {\nmodels = [mini]\nharnesses = [ours]\n}") == ["mini(harness: ours)"]
    paired = start + "matrix m { candidates = [sonnet(harness: claude), mini, reference] }"
    assert names(workspace, paired) == ["sonnet(harness: claude)", "mini", "reference"]
    assert names(workspace, paired, models=("mini",)) == ["mini(harness: claude)", "mini", "reference"]
    assert names(workspace, HARNESSES + CASE) == ["ours", "reference"]


def test_a_gate_selects_by_harness(workspace):
    gate = "gate g {\ncandidate = sonnet(harness: claude)\nbaseline = reference\nrequire no_regression()\n}"
    start = MODELS + HARNESSES + CASE
    assert workspace.plan(start + gate).gates["g"].candidate == "sonnet(harness: claude)"
    (error,) = [
        each for each in workspace.diagnostics(start + gate.replace("(harness: claude)", "")) if each.level == "error"
    ]
    assert "matches 2 candidates" in error.message


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ('harness h { agent = "claude-cod" }', "unknown-name", "`claude-code`"),
        ('harness h {\nagent = "terminus-2"\noptions = { max_turn: 3 }\n}', "unknown-key", "`max_turns`"),
        ('harness h {\nagent = "claude-code"\noptions = { max_turns: "many" }\n}', "bad-value", "max_turns"),
        ('harness h { skills = "skills" }', "type-mismatch", 'dir("skills")'),
        ('harness h {\nagent = "mini-swe-agent"\nskills = { "a/SKILL.md": "x" }\n}', "unsupported", "claude-code"),
        ('harness h {\nagent = "codex"\ncommand = "codex"\n}', "conflicting-keys", "not both"),
        ('harness h {\nagent = "codex"\nenv = { OPENAI_API_KEY: "sk-1" }\n}', "literal-secret", "env("),
        ('harness h { command = ["sh", "-c", "echo {prompt}"] }', "bad-value", "run as code"),
        ('harness h { python = "agent:rum" }', "bad-python", "`run`"),
        ('harness h { python = "nowhere.agent:run" }', "bad-python", "no module"),
        (
            'let rows = load("rows.jsonl")\nharness h {\npython = "agent:run"\nfolder = dir(".")\n}',
            "exposed",
            "rows.jsonl",
        ),
        (
            'harness h {\ncommand = "true"\ntraces = false\n}\n' + case("require trace.count() == 0", name="t"),
            "unsupported",
            "no trace",
        ),
        (
            'harness h { agent = "codex" }\n' + case("max_steps = 2", 'require output == ""', name="t"),
            "unsupported",
            "max_steps",
        ),
        (case("require reward == 1", name="t"), "unsupported", "harbor_task"),
        (case('require workspace.exists("../up")', name="t"), "bad-value", "inside the workspace"),
        ('environment e { files = dir("fixture") }', "missing-file", "`fixtures`"),
        ('environment e { files = { "../up": "x" } }', "bad-value", "inside the workspace"),
        ('environment e { files = git("https://example.com/a.git", commit: "main") }', "bad-value", "full hash"),
        ('environment e { network = ["https://example.com"] }', "bad-value", "not a host"),
        ('environment e { workdir = "/logs" }', "bad-value", "/app"),
        ('environment e {\nfiles = dir(".")\nhidden = dir("fixtures")\n}', "exposed", "can read"),
        ('environment e {\nimage = "a"\ndockerfile = "Dockerfile"\n}', "conflicting-keys", "FROM"),
        (
            "environment e(n: string) {\n}\n" + case("environment = e", 'require output == ""', name="t"),
            "bad-value",
            "e(...)",
        ),
    ],
)
def test_a_mistake_is_named(workspace, text, code, said):
    workspace.write("def run(prompt): ...", "agent.py")
    workspace.write("", "fixtures/a")
    workspace.rows("rows.jsonl", [{"answer": 1}])
    (found,) = workspace.diagnostics(f'model mini {{ id = "openai/gpt-5-mini" }}\n{text}\n{CASE}')
    assert found.code == code
    assert said in f"{found.message} {found.hint}"


def test_checking_an_agent_s_options_imports_neither_harbor_nor_litellm(workspace):
    workspace.write(MODELS + 'harness t {\nagent = "terminus-2"\noptions = { max_turns: 5 }\n}\n' + CASE)
    script = "import sys; from touchstone_lang.cli import invoke; assert invoke(['check', 'spec.tstone']) == 0;"
    script += "assert not {'harbor', 'litellm', 'aiohttp'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=workspace.root, check=True)


def test_the_table_of_agents_is_that_of_the_installed_harbor():
    assert json.loads(TABLE.read_bytes()) == from_harbor(), "run python -m touchstone_lang.harbor.agent_table"
