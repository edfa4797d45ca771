"""Each `expect` of the standard library, as a case that imports the grader and goes through the compiler."""

import re
from functools import cache

import pytest

from touchstone_lang.bundled import STDLIB
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grader
from touchstone_lang.semantics.compiler import compile_spec
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.formatter import format_source
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

# Judges need a model and trace graders a trace; these modules grade text alone.
MODULES = ["choice", "code", "json", "limits", "math", "safety", "text"]
UNITS = {"cost": "$1", "latency": "1s"}


@cache
def source_of(module):
    return Source(module, (STDLIB / f"{module}.tstone").read_text(encoding="utf-8"))


def written(module, node):
    return source_of(module).text[node.start : node.end]


def blocks_of(module, kind):
    file, diagnostics = parse(source_of(module))
    assert diagnostics == []
    return [block for block in file.statements if isinstance(block, tree.Block) and written(module, block.kind) == kind]


def expectations(module):
    for test in blocks_of(module, "test"):
        given = {
            written(module, each.key): written(module, each.value)
            for each in test.body
            if isinstance(each, tree.Setting)
        }
        for line in (each for each in test.body if isinstance(each, tree.Line)):
            call = written(module, line.test)
            yield given, call.removeprefix("not "), "failed" if call.startswith("not ") else "passed"


@pytest.mark.parametrize("module", MODULES)
def test_every_expectation_holds(module, tmp_path):
    expected = list(expectations(module))
    spec = [f"import std.{module}"]
    for number, (given, call, _) in enumerate(expected):
        # The prompt carries the test's values out of the compiler.
        measures = [f"{given.get(name, unit)} / {unit}" for name, unit in UNITS.items()]
        spec += [f"case c{number} {{", f'prompt = join([{", ".join(measures)}, {given["output"]}], "|")']
        spec += [f"require {module}.{call}", "}"]
    path = tmp_path / "spec.tstone"
    path.write_text("\n".join(spec), encoding="utf-8")
    compilation = compile_spec(path)
    assert [f"{each.span}: {each.message}" for each in compilation.diagnostics] == []
    (variation,) = compilation.plan.variations.values()
    for case, (_, call, outcome) in zip(variation.cases, expected, strict=True):
        cost, latency, output = case.messages[0]["content"].split("|", 2)
        attempt = {"output": output, "stop": "done", "cost": float(cost), "latency": float(latency)}
        grading = compilation.plan.gradings[case.grading]
        grade = Grader(grading.tree, grading.reads).grade(Trial(attempt, case.messages, {}), case.values)
        assert grade["outcome"] == outcome, (call, output, grade)


@pytest.mark.parametrize("module", MODULES)
def test_every_grader_is_documented_and_seen_to_pass_and_to_fail(module):
    text = source_of(module).text
    seen = {(call.partition("(")[0], outcome) for _, call, outcome in expectations(module)}
    for grader in blocks_of(module, "grader"):
        name = written(module, grader.name)
        assert re.search(rf"^# .+\ngrader {name}\b", text, re.MULTILINE), name
        assert {(name, "passed"), (name, "failed")} <= seen


@pytest.mark.parametrize("module", MODULES)
def test_the_source_is_formatted(module):
    source = source_of(module)
    assert format_source(source) == source.text


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ('math.final_number("many")', "no number"),
        ('text.equals(" ")', "blank"),
        ('text.includes("")', "blank"),
        ('text.regex("(")', "regular expression"),
        ('text.f1("")', "blank"),
        ('choice.picks("E")', "none of the options"),
        ('json.fits({ tpye: "object" })', "did you mean `type`"),
        ('code.sql_for("CREATE TABEL t (a)")', "SQLite"),
    ],
)
def test_an_argument_that_cannot_grade_is_a_compile_error(call, words, tmp_path):
    path = tmp_path / "spec.tstone"
    path.write_text(f'import std.{call.partition(".")[0]}\ncase c {{\nprompt = "Hi"\nrequire {call}\n}}\n')
    compilation = compile_spec(path)
    assert compilation.plan is None
    (diagnostic,) = compilation.diagnostics
    assert words in diagnostic.message
