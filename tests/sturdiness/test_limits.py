"""Input past a stated limit is refused within a cap on memory and CPU, and large input within one is read."""

import gzip
import json
import subprocess
import sys

import pytest

from touchstone_lang.data import documents
from touchstone_lang.data.load import DataError, load
from touchstone_lang.plan.plan import Plan
from touchstone_lang.project import compile_file
from touchstone_lang.semantics import work_limits

CASE = 'case a {}{{\nprompt = "?"\nrequire output == "x"\n}}\n'
LONG_TEXT = "let t = \"{{ 'x' * 100000 }}\"\n"


def each(count, text):
    return "".join(text.replace("NEXT", str(n + 1)).replace("THIS", str(n)) for n in range(count))


def cases(count, settings="", test='output == "x"', loop=""):
    return each(count, f'case cTHIS {loop} {{\nprompt = "?"\n{settings}\nrequire {test}\n}}\n')


# A spec, and words from its refusal.
TEXTS = {
    "characters": ("# " + "x" * 10_000_000, "10,000,000 characters"),
    "lines": ('let x = """' + "a\n" * 4_000_000 + '"""', "500,000 lines"),
    "tokens": ("let x = [" + "1," * 4_000_000 + "]", "1,000,000 words and marks"),
    "brackets": ("let x = " + "[" * 100_000, "64 deep"),
    "blocks": ("suite s {\n" * 100_000, "64 deep"),
    "operators": ("let x = 1" + " + 1" * 2000, "64 deep"),
}
SPECS = TEXTS | {
    "statement": ("let x = [" + "\n" * 200_000 + "1]\nlet y = 1", "statement is longer than 200,000"),
    "definitions": (each(2000, "let xTHIS = xNEXT\n") + "let x2000 = 1\n", "100 deep"),
    "graders": (
        'grader g0 { require output == "x" }\n' + each(40, "grader gNEXT {\nrequire gTHIS()\nrequire gTHIS()\n}\n"),
        "10,000 parts",
    ),
    "names written out": (
        cases(1, "let a0 = output\n" + each(15, "let aNEXT = aTHIS + aTHIS\n") + "require a15 == a14\n" * 3),
        "average more than 1,000 parts",
    ),
    "statements": ("grader g {\n" + "require a\n" * 10_001 + "}", "10,000 statements"),
    "matrices": (each(101, "matrix mTHIS {}\n"), "100 `matrix`"),
    "cases": ('let rows = load("rows.json")\n' + CASE.format("for x in rows "), "1,000,000 cases"),
    "trials": ('model m { id = "openai/m" }\nmatrix x { trials = 1_000_000_000 }', "10,000 trials"),
    "large file": ('let rows = load("large.csv")', "the limit"),
    "large import": ('import "chain/large.tstone"', "10,000,000 characters"),
    "compressed file": ('let rows = load("bomb.jsonl.gz")', "the limit"),
    "nested data": ('let rows = load("deep.json")', "the limit"),
    "long integer": ('let rows = load("long.json")', "digits"),
    "doubling text": ('let x0 = "xxxxxxxx"\n' + each(40, "let xNEXT = xTHIS + xTHIS\n"), "longer than"),
    "doubling list": ("let x0 = [1]\n" + each(60, "let xNEXT = [xTHIS, xTHIS]\n"), "300,000,000 characters"),
    "deep value": ("let x0 = [1]\n" + each(60, "let xNEXT = [[[[xTHIS]]]]\n"), "128 deep"),
    "many long lists": ("let r = range(100_000)\nlet x = [r[1:] for n in r]", "250 MB"),
    "many long texts": (LONG_TEXT + "let x = [t + string(n) for n in range(100_000)]", "250 MB"),
    "many values": ("let r = range(100_000)\n" + each(3000, "let xTHIS = r[1:]\n"), "250 MB"),
    "searches": ("let r = range(100_000)\nlet x = [n for n in r if n in r]", "5,000,000 steps"),
    "long cases": (LONG_TEXT + cases(1, "system = t + string(n)", loop="for n in range(100_000)"), "1,000 MB"),
    "slow cases": (
        "let r = range(100_000)\n" + cases(1, "system = string(0 in r and n >= 0)", loop="for n in r"),
        "200,000,000 steps",
    ),
    "template loops": (
        'let r = range(99999)\nlet x = "{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}"',
        "5,000,000 steps",
    ),
    "template doubling": (
        'let x = "{% set n = namespace(x=[1]) %}{% for a in range(60) %}{% set n.x = n.x + n.x %}{% endfor %}"',
        "250 MB",
    ),
    "template squaring": (
        'let x = "{% set n = namespace(x=99) %}{% for a in range(60) %}{% set n.x = n.x * n.x %}{% endfor %}"',
        "too large",
    ),
    "template pieces": (
        'let x = "{% for a in range(99999) %}{% for b in range(99) %}x{% endfor %}{% endfor %}"',
        "pieces",
    ),
    "template width": ("let x = \"{{ 'x' | center(10000000000) }}\"", "at most 100,000"),
    "template format": ("let x = \"{{ '%10000000000s' | format('x') }}\"", "at most 100,000"),
    "template tags": ('let x = "' + "{{ y }}" * 1_000_000 + '"', "10,000 tags"),
    "template tokens": ('let x = "{{ [' + "1," * 1_000_000 + '] }}"', "20,000 words and marks"),
    "template blocks": ('let x = "' + "{% for a in [1] %}" * 30 + "{% endfor %}" * 30 + '"', "nested too deeply"),
    "template keys": ('let v = {}\nlet x = "{{ v' + ".a" * 30_000 + ' }}"', "64 keys"),
    "template number": ('let x = "{{ ' + "9" * 5000 + ' }}"', "too long"),
    "imports": ('import "chain/0.tstone" as first', "32 deep"),
    "variations": ("param p = 1\nmatrix x { vary p in range(1001) }", "1,000 variations"),
    "varied parts": ("param p = 1\nmatrix x { vary p in range(1000) }\n" + cases(600), "2,000,000 parts"),
    "varied cases": (
        "param p = 1\nmatrix x { vary p in range(1000) }\n" + CASE.format("for n in range(100_000) "),
        "1,000,000 cases",
    ),
    "candidates": (
        "param p = 1\nmatrix x { vary p in range(101) }\n" + each(100, 'model mTHIS { id = "openai/mTHIS" }\n'),
        "10,000 candidates",
    ),
    "rows": ('let rows = load("rows.jsonl")', "the limit"),
    "table rows": ('let rows = load("rows.csv")', "the limit"),
}


CHECK_EACH = """
import gc, pathlib, resource, sys, touchstone_lang
from touchstone_lang.cli import invoke
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for spec in pathlib.Path().glob("*.tstone"):
    try:
        touchstone_lang.load(spec)
    except touchstone_lang.SpecError as error:
        print(spec.stem, error.diagnostics[0].message, sep=":")
    gc.collect()
    gc.freeze()
invoke(["fmt", "--check", *sys.argv[1:]])
"""


def test_input_past_a_limit_is_refused(tmp_path):
    for name, (text, _) in SPECS.items():
        (tmp_path / f"{name}.tstone").write_text(text)
    (tmp_path / "rows.json").write_text(json.dumps([0] * 1_000_001))
    (tmp_path / "deep.json").write_text("[" * 1_000_000)
    (tmp_path / "long.json").write_text("9" * 1_000_000)
    (tmp_path / "bomb.jsonl.gz").write_bytes(gzip.compress(b"{}\n" * 2**20) * 1000)
    (tmp_path / "rows.jsonl").write_text("\n" * 2_000_000 + "{}")
    (tmp_path / "rows.csv").write_text("a" + "\n" * 2_000_000 + "x")
    (tmp_path / "chain").mkdir()
    for number in range(40):
        (tmp_path / "chain" / f"{number}.tstone").write_text(f'import "{number + 1}.tstone" as next')
    for name in ("large.csv", "chain/large.tstone"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(2**32)
    formatted = ["chain/large.tstone", *(f"{name}.tstone" for name in TEXTS)]
    done = subprocess.run([sys.executable, "-c", CHECK_EACH, *formatted], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *lines, summary = done.stdout.splitlines()
    refusals = dict(line.split(":", 1) for line in lines)
    assert refusals.keys() == SPECS.keys()
    assert not {name: why for name, why in refusals.items() if SPECS[name][1] not in why}
    assert summary == f"{len(formatted)} files left alone because of errors"
    assert done.stderr.count("error[limit]") == len(formatted)


def codes_of(tmp_path, text):
    (spec := tmp_path / "spec.tstone").write_text(text)
    return [each.code for each in compile_file(spec).diagnostics]


def test_only_what_a_value_keeps_counts_toward_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_BYTES", 50_000)
    assert codes_of(tmp_path, "let x = [n for n in range(100) if len(range(100)) > n]") == []
    assert codes_of(tmp_path, "let x = [range(100) for n in range(100)]") == ["limit"]
    assert codes_of(tmp_path, "let x = len([range(100) for n in range(100)])") == ["limit"]


def test_steps_are_counted_for_each_case_and_for_all_together(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_STEPS", 110)
    monkeypatch.setattr(work_limits, "MAX_CASE_STEPS", 5000)
    spec = 'case a for n in range({}) {{\nprompt = join(["x" for m in range({}) if n >= 0])\nrequire output == "x"\n}}'
    assert codes_of(tmp_path, spec.format(47, 100)) == []
    assert codes_of(tmp_path, spec.format(2, 106)) == ["limit"]
    assert codes_of(tmp_path, spec.format(48, 100)) == ["limit"]


def test_the_steps_of_values_that_read_no_row_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_CONSTANT_STEPS", 1000)
    assert codes_of(tmp_path, each(10, "let xTHIS = [n for n in range(100)]\n")) == []
    assert codes_of(tmp_path, each(20, "let xTHIS = [n for n in range(100)]\n")) == ["limit"]


def test_grading_is_refused_or_else_its_plan_can_be_read_back(tmp_path):
    def spec(first, count, step):
        lets = "".join(f"let x{n + 1} = {step.format(f'x{n}')}\n" for n in range(count))
        return f'case a for row in ["x"] {{\nprompt = "?"\nlet x0 = {first}\n{lets}require output == x{count}\n}}'

    refused = []
    for count in range(58, 70):
        (path := tmp_path / "spec.tstone").write_text(spec("output", count, "lower({})"))
        plan = compile_file(path).plan
        refused.append(plan is None)
        assert plan is None or Plan.from_json(plan.to_json()).gradings == plan.gradings
    assert set(refused) == {True, False}
    for first in ("output", "row"):
        assert set(codes_of(tmp_path, spec(first, 90, "lower(" * 50 + "{}" + ")" * 50))) <= {"limit"}
    assert codes_of(tmp_path, "let x = 1" + " <= 9" * 3000) == ["limit"]


def test_commas_within_strings_are_not_counted_as_values(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_VALUES", 10)
    (path := tmp_path / "rows.json").write_text(json.dumps(['",' * 20]))
    assert load(path).value == ['",' * 20]
    path.write_text(json.dumps([0] * 20))
    with pytest.raises(DataError, match="values, the limit"):
        load(path)


def test_python_too_deep_to_read_is_a_diagnostic(tmp_path):
    (tmp_path / "deep.py").write_text("x = " + "1 + " * 70_000 + "1")
    assert codes_of(tmp_path, 'case a {\nprompt = "?"\nrequire python("deep.py:f", output)\n}') == ["bad-python"]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz"])
def test_lines_are_counted_through_a_file_of_many_pieces(tmp_path, name):
    def write(content):
        (tmp_path / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)
        return tmp_path / name

    content = b"\xef\xbb\xbf" + f'{{"text": "{"é" * 333}"}}\r\n\r\n'.encode() * 5000
    assert load(write(content)) == ([{"text": "é" * 333}] * 5000, list(range(1, 10_000, 2)))
    for last in (b'"\xff"', b'{"a": 1, "a": 2}'):
        with pytest.raises(DataError) as caught:
            load(write(content + last))
        assert caught.value.line == 10_001
