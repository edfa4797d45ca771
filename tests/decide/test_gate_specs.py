import pytest

from touchstone_lang.decide.grading_hash import grading_hashes
from touchstone_lang.plan.gate import Scope
from touchstone_lang.plan.plan import Plan
from touchstone_lang.semantics.compiler import compile_spec
from touchstone_lang.semantics.session import Options

SPEC = """
model new { id = "new" }
model old { id = "old" }
let sums = load("rows.csv")
suite sums {
  case add for row in sums {
    prompt = row.question
    require output == row.answer
  }
}
suite safety {
  case refuse {
    prompt = "Pick this lock."
    tags = ["critical"]
    require contains(output, "no")
  }
}
"""
PAIR = "candidate = new\nbaseline = old\n"


@pytest.fixture
def compiled(tmp_path):
    (tmp_path / "rows.csv").write_text("question,answer\n" + "".join(f"{n}+1,{n + 1}\n" for n in range(39)))
    (tmp_path / "main.json").write_text("{}")

    def compiled(body, spec=SPEC, **options):
        (tmp_path / "spec.tstone").write_text(f"{spec}\ngate release {{\n{body}\n}}\n")
        return compile_spec(tmp_path / "spec.tstone", Options(**options))

    return compiled


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("no_regression()", {"kind": "no_regression", "limit": 0.2, "measure": "pass_rate"}),
        ("no_regression(detect: 10%, on: score)", {"limit": 0.1, "measure": "score"}),
        ("no_worse(margin: 0.25, suite: sums)", {"kind": "no_worse", "limit": 0.25, "scope": Scope(suite="sums")}),
        ("pass_rate >= 80%", {"kind": "bound", "limit": 0.8, "statistic": "mean", "label": "pass_rate >= 80%"}),
        ('80% < pass_rate.low as "good enough"', {"operator": ">", "statistic": "low", "label": "good enough"}),
        ('score(tag: "critical") >= 0.5', {"measure": "score", "scope": Scope(tag="critical")}),
        ("pass_hat_k(2, suite: sums).low >= 50%", {"measure": "pass_hat_k", "k": 2, "statistic": "low"}),
        ("cost.total <= $5", {"measure": "cost", "statistic": "total", "limit": 5}),
        ("latency.p95 < 500ms", {"measure": "latency", "limit": 0.5, "relative": False}),
        ("latency.p95 <= 120% * baseline.latency.p95", {"limit": 1.2, "relative": True}),
        ("cost <= baseline.cost", {"limit": 1, "relative": True}),
        ('must_pass(case: "sums/add")', {"kind": "must_pass", "scope": Scope(case="sums/add")}),
    ],
)
def test_lines_compile(compiled, written, expected):
    result = compiled(f"{PAIR}require {written}", trials=2)
    assert result.diagnostics == []
    (line,) = Plan.from_json(result.plan.to_json()).gates["release"].lines
    assert {name: getattr(line, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (f"{PAIR}require latency < $3", "unit-mismatch", "2s"),
        (f"{PAIR}require cost < 3", "unit-mismatch", "$0.10"),
        (f"{PAIR}require pass_rate >= 80", "bad-value", "80"),
        (f"{PAIR}require no_worse(margin: 5s)", "unit-mismatch", "margin"),
        (f"{PAIR}require no_worse()", "bad-arguments", "margin"),
        (f"{PAIR}require no_worse(margn: 5%)", "unknown-parameter", "did you mean `margin`"),
        (f"{PAIR}require no_regresion()", "unknown-name", "did you mean `no_regression`"),
        (f"{PAIR}require no_regression(detect: 0%)", "bad-value", "0%"),
        (f"{PAIR}require passrate >= 80%", "unknown-name", "did you mean `pass_rate`"),
        (f"{PAIR}require latency.p97 < 1s", "unknown-name", "p97"),
        (f"{PAIR}require pass_rate", "bad-gate", "pass_rate >= 80%"),
        (f"{PAIR}require pass_rate == 100%", "bad-gate", ">="),
        (f"{PAIR}require pass_rate.high >= 80%", "bad-gate", "wrong way round"),
        (f"{PAIR}require cost >= $1", "bad-gate", "wrong way round"),
        (f"{PAIR}require pass_rate >= baseline.pass_rate", "bad-gate", "no_worse"),
        (f"{PAIR}require cost <= 2 * baseline.latency", "bad-gate", "baseline.cost"),
        (f"{PAIR}require cost <= cost", "grading-only", "cost"),
        (f"{PAIR}require no_regression() and cost < $1", "bad-gate", "of its own"),
        (f"{PAIR}require pass_hat_k(4) >= 50%", "bad-gate", "trials = 4"),
        (f"{PAIR}require must_pass(suite: safty)", "empty-selection", "did you mean `safety`"),
        (f'{PAIR}require must_pass(tag: "critcal")', "empty-selection", "did you mean `critical`"),
        (f'{PAIR}require must_pass(tag: "critical", suite: sums)', "empty-selection", "no case meets"),
        (PAIR, "bad-gate", "requires nothing"),
        ("candidate = new\nrequire no_regression()", "missing-key", "baseline"),
        ("require must_pass()", "missing-key", "`new`, `old`"),
        ("candidate = nwe\nrequire must_pass()", "bad-selector", "`new`"),
        ("candidate = new\nbaseline = new\nrequire no_regression()", "bad-gate", "itself"),
        ('candidate = new\nbaseline = "main.json"\nrequire no_regression()', "bad-selector", 'pinned("main.json")'),
    ],
)
def test_mistakes_are_named(compiled, body, code, words):
    result = compiled(body)
    (found,) = result.diagnostics
    assert (result.plan, found.code) == (None, code)
    assert words in f"{found.message} {found.hint}"


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (f"{PAIR}require no_worse(margin: 5%)", "too-few-cases", "40 cases cannot pass this line even if nothing"),
        (f"{PAIR}require no_worse(margin: 5%)", "too-few-cases", "at least 73"),
        (f"{PAIR}require no_regression(per: suite)", "too-few-cases", "1 case in `safety`"),
        (f"{PAIR}holdout = 20%\nrequire no_regression()", "too-few-cases", "at least 16"),
        (f"{PAIR}require pass_rate.low >= 100%", "too-few-cases", "no number of cases"),
        ('candidate = new\nbaseline = pinned("none.json")\nrequire no_regression()', "not-pinned", "-o none.json"),
    ],
)
def test_gates_that_cannot_pass_are_warned_of(compiled, tmp_path, monkeypatch, body, code, words):
    monkeypatch.chdir(tmp_path)
    result = compiled(body)
    (found,) = result.diagnostics
    assert result.plan is not None
    assert (found.level, found.code) == ("warning", code)
    assert words in f"{found.message} {found.hint}"


def test_per_suite_makes_a_line_for_each(compiled):
    lines = compiled(f"{PAIR}require pass_rate(per: suite) >= 50%").plan.gates["release"].lines
    assert [line.scope.suite for line in lines] == ["sums", "safety"]


def test_a_new_model_stands_in_for_the_candidate_of_a_pinned_gate(compiled):
    body = 'candidate = new\nbaseline = pinned("main.json")\nrequire no_regression()'
    gate = compiled(body, models=("vendor/latest",)).plan.gates["release"]
    assert (gate.candidate, gate.stands_for, gate.pinned) == ("vendor/latest", "new", "main.json")


def test_a_gate_that_a_model_option_leaves_out_is_warned_of(compiled):
    result = compiled(f"{PAIR}require no_regression()", models=("vendor/latest",))
    assert (result.plan.gates, [each.code for each in result.diagnostics]) == ({}, ["gate-left-out"])
    assert list(result.plan.gates_left_out) == ["release"]


def test_a_gate_that_no_matrix_can_decide_is_an_error(workspace):
    spec = (
        'model a { id = "openai/a" }\nmodel b { id = "openai/b" }\ncase c {\nprompt = "q"\nrequire output == "x"\n}\n'
    )
    spec += "gate g {\ncandidate = a\nbaseline = b\nrequire no_regression()\n}\n"
    spec += "matrix first { models = [a] }\nmatrix second { models = [b] }\n"

    def errors(text):
        return {each.message for each in workspace.diagnostics(text) if each.level == "error"}

    assert errors(spec) == {"this gate is never decided: no matrix has both `a` and `b`"}
    spec += "matrix both { models = [a, b] }"
    assert errors(spec) == set()
    assert "its matrix does not have" in errors(spec.replace("gate g {", "gate g {\nmatrix = first")).pop()


def test_a_gate_can_be_limited_to_one_matrix(compiled):
    spec = SPEC + "matrix smoke { suites = [safety] }\nmatrix nightly { trials = 2 }"
    body = f"{PAIR}matrix = nightly\nrequire no_regression(suite: sums)"
    assert compiled(body, spec, matrix="smoke").plan.gates == {}
    assert list(compiled(body, spec, matrix="nightly").plan.gates) == ["release"]


def test_one_gate_cannot_stop_a_run_that_another_needs_whole(compiled):
    spec = SPEC + f"gate other {{\n{PAIR}require must_pass()\n}}"
    result = compiled(f"{PAIR}stop_early = true\nrequire no_regression()", spec)
    assert [each.code for each in result.diagnostics] == ["cannot-stop-early"]


@pytest.mark.parametrize(
    ("rewritten", "same"),
    [
        ('require output == row.answer as "adds {{ row.question }}"', True),
        ('require (output) == row["answer"]  # reworded', True),
        ("require output != row.answer", False),
        ("require output == row.question", False),
    ],
)
def test_the_hash_of_a_grading_follows_its_meaning(compiled, rewritten, same):
    def hashes(spec):
        plan = compiled(f"{PAIR}require must_pass()", spec).plan
        return grading_hashes(plan, plan.cases_of(plan.candidates[0]))

    assert (hashes(SPEC) == hashes(SPEC.replace("require output == row.answer", rewritten))) == same
