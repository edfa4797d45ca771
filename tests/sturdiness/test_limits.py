"""Input past a stated limit is refused within a cap on memory and CPU, and large input within one is read."""

import gzip
import json
import re
import subprocess
import sys

import pytest

from touchstone_lang.data import documents
from touchstone_lang.data.load import DataError, load
from touchstone_lang.plan.plan import Plan
from touchstone_lang.project import compile_file
from touchstone_lang.semantics import expansion, work_limits

CASE = 'case a {}{{\nprompt = "?"\nrequire output == "x"\n}}\n'
SPECS = {
    "length": "# padding\n" * 1_000_001,
    "brackets": "let x = " + "[" * 1_000_000,
    "blocks": "suite s {\n" * 100_000,
    "operators": "let x = 1" + " + 1" * 20_000,
    "definitions": "".join(f"let x{n} = x{n + 1}\n" for n in range(2000)) + "let x2000 = 1\n",
    "graders": 'grader g0 { require output == "x" }\n'
    + "".join(f"grader g{n + 1} {{\nrequire g{n}()\nrequire g{n}()\n}}\n" for n in range(40))
    + 'case a {\nprompt = "?"\nrequire g40()\n}',
    "cases": 'let rows = load("rows.json")\n' + CASE.format("for x in rows "),
    "trials": 'model m { id = "openai/m" }\nmatrix x { trials = 1_000_000_000 }',
    "large file": 'let rows = load("large.csv")',
    "compressed file": 'let rows = load("bomb.jsonl.gz")',
    "nested data": 'let rows = load("deep.json")',
    "long integer": 'let rows = load("long.json")',
    "doubling text": 'let x0 = "xxxxxxxx"\n' + "".join(f"let x{n + 1} = x{n} + x{n}\n" for n in range(40)),
    "doubling list": "let x0 = [1]\n" + "".join(f"let x{n + 1} = [x{n}, x{n}]\n" for n in range(60)),
    "deep value": "let x0 = [1]\n" + "".join(f"let x{n + 1} = [[[[x{n}]]]]\n" for n in range(60)),
    "many long lists": "let r = range(100_000)\nlet x = [r[1:] for n in r]",
    "many long texts": "let t = \"{{ 'x' * 100000 }}\"\nlet x = [t + string(n) for n in range(100_000)]",
    "template loops": 'let r = range(99999)\nlet x = "{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}"',
    "template doubling": 'let x = "{% set n = namespace(x=[1]) %}{% for a in range(60) %}{% set n.x = n.x + n.x %}'
    '{% endfor %}"',
    "template blocks": 'let x = "' + "{% for a in [1] %}" * 30 + "{% endfor %}" * 30 + '"',
    "template keys": 'let v = {}\nlet x = "{{ v' + ".a" * 30_000 + ' }}"',
    "template number": 'let x = "{{ ' + "9" * 5000 + ' }}"',
    "imports": 'import "chain/0.tstone" as first',
    "variations": "param p = 1\nmatrix x { vary p in range(1001) }",
    "varied cases": "param p = 1\nmatrix x { vary p in range(1000) }\n" + CASE.format("for n in range(100_000) "),
    "rows": 'let rows = load("rows.jsonl")',
    "table rows": 'let rows = load("rows.csv")',
}


CHECK_EACH = """
import pathlib, resource, touchstone_lang
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for spec in pathlib.Path().glob("*.tstone"):
    try:
        touchstone_lang.load(spec)
    except touchstone_lang.SpecError as error:
        print(spec.stem, error.diagnostics[0].code, error.diagnostics[0].message, sep=":")
"""


def test_input_past_a_limit_is_refused(tmp_path):
    for name, text in SPECS.items():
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
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(2**32)
    done = subprocess.run([sys.executable, "-c", CHECK_EACH], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    refusals = dict(line.split(":", 1) for line in done.stdout.splitlines())
    assert refusals.keys() == SPECS.keys()
    assert not [why for why in refusals.values() if not re.search("limit|digits|10,?000|longer than", why)]


def codes_of(tmp_path, text):
    (spec := tmp_path / "spec.tstone").write_text(text)
    return [each.code for each in compile_file(spec).diagnostics]


def test_only_what_a_value_keeps_counts_toward_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_CHARACTERS", 10_000)
    assert codes_of(tmp_path, "let x = [n for n in range(100) if len(range(100)) > n]") == []
    assert codes_of(tmp_path, "let x = [range(100) for n in range(100)]") == ["limit"]
    assert codes_of(tmp_path, "let x = len([range(100) for n in range(100)])") == ["limit"]


def test_steps_are_counted_for_each_case_and_text_for_all_together(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_STEPS", 100)
    monkeypatch.setattr(expansion, "MAX_RENDERED", 5000)
    spec = 'case a for n in range({}) {{\nprompt = join(["x" for m in range({}) if n >= 0])\nrequire output == "x"\n}}'
    assert codes_of(tmp_path, spec.format(50, 100)) == []
    assert codes_of(tmp_path, spec.format(2, 101)) == ["limit"]
    assert codes_of(tmp_path, spec.format(51, 100)) == ["limit"]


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
