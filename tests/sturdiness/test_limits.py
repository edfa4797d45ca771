"""Input past a stated limit is refused within a cap on memory and CPU, and large input within one is read."""

import gzip
import json
import subprocess
import sys

import pytest

from benchmarks.past_limits import LIMITS, SPEC, TEXTS, VARIED, cases, each, write
from touchstone_lang.data import documents
from touchstone_lang.data.load import DataError, load
from touchstone_lang.plan.plan import Plan
from touchstone_lang.project import compile_file
from touchstone_lang.semantics import session, work_limits

CHECK_EACH = """
import gc, pathlib, resource, sys, touchstone_lang
from touchstone_lang.cli import invoke
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for spec in pathlib.Path().glob("*/spec.tstone"):
    try:
        touchstone_lang.load(spec)
    except touchstone_lang.SpecError as error:
        print(spec.parent, error.diagnostics[0].message, sep=":")
    gc.collect()
    gc.freeze()
invoke(["fmt", "--check", *sys.argv[1:]])
"""


def test_input_past_a_limit_is_refused(tmp_path):
    for name, limit in LIMITS.items():
        write(tmp_path / name, limit.small())
    formatted = ["large import/large.tstone", *(f"{name}/{SPEC}" for name in TEXTS)]
    done = subprocess.run([sys.executable, "-c", CHECK_EACH, *formatted], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *lines, summary = done.stdout.splitlines()
    refusals = dict(line.split(":", 1) for line in lines)
    assert refusals.keys() == LIMITS.keys()
    assert not {name: why for name, why in refusals.items() if LIMITS[name].words not in why}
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
    monkeypatch.setattr(work_limits, "FREE_STEPS", 0)
    spec = 'case a for n in range({}) {{\nprompt = join(["x" for m in range({}) if n >= 0])\nrequire output == "x"\n}}'
    assert codes_of(tmp_path, spec.format(47, 100)) == []
    assert codes_of(tmp_path, spec.format(2, 106)) == ["limit"]
    assert codes_of(tmp_path, spec.format(48, 100)) == ["limit"]


def test_cases_that_would_end_just_past_the_total_are_refused_near_their_start(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_STEPS", 250)
    monkeypatch.setattr(work_limits, "MAX_CASE_STEPS", 10_000)
    monkeypatch.setattr(work_limits, "FREE_STEPS", 0)
    spec = cases(1, "system = string(len([m for m in r if m < n]))", "for n in range(101)")
    (path := tmp_path / "spec.tstone").write_text(f"let r = {[*range(100)]}\n{spec}")
    (refusal,) = compile_file(path).diagnostics
    assert refusal.message.endswith("(in item 3)")


@pytest.mark.parametrize("setting", ["join([word for word in row.words])", "row.text + row.text"])
def test_cases_within_the_totals_may_come_longest_first(tmp_path, monkeypatch, setting):
    limits = {"MAX_STEPS": 1000, "MAX_CASE_STEPS": 10_000, "MAX_BYTES": 100_000, "MAX_CASE_BYTES": 1_000_000}
    for name, most in (limits | {"FREE_STEPS": 0}).items():
        monkeypatch.setattr(work_limits, name, most)
    lengths = [500 // rank + 1 for rank in range(1, 500)]
    (tmp_path / "rows.json").write_text(json.dumps([{"words": ["a"] * n, "text": "a" * 50 * n} for n in lengths]))
    assert codes_of(tmp_path, cases(1, f"system = {setting}", 'for row in load("rows.json")')) == []


def test_a_few_slow_cases_may_come_before_many_quick_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_STEPS", 250)
    monkeypatch.setattr(work_limits, "MAX_CASE_STEPS", 10_000)
    monkeypatch.setattr(work_limits, "FREE_STEPS", 0)
    spec = cases(1, "system = string(len([m for m in range(100) if m < n]))", "for n in range({})").replace(
        "{}", "SLOW"
    )
    spec += cases(1, loop="for n in range(1000)").replace("a0", "b")
    assert codes_of(tmp_path, spec.replace("SLOW", "50")) == []
    assert codes_of(tmp_path, spec.replace("SLOW", "101")) == ["limit"]


def test_any_number_of_cases_may_take_their_free_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_STEPS", 2000)
    monkeypatch.setattr(work_limits, "MAX_CASE_STEPS", 5000)
    spec = cases(1, "system = string(len([m for m in r if m < n]))", "for n in range(101)")
    assert codes_of(tmp_path, f"let r = range(1000)\n{spec}") == []
    assert codes_of(tmp_path, f"let r = range(1100)\n{spec}") == ["limit"]


def test_loaded_rows_allow_more_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(work_limits, "MAX_CONSTANT_STEPS", 100)
    (tmp_path / "rows.json").write_text(json.dumps([0] * 1000))
    filtered = 'let xTHIS = [n for n in load("rows.json") if n > THIS]\n'
    assert codes_of(tmp_path, each(20, filtered)) == []
    assert codes_of(tmp_path, each(21, filtered)) == ["limit"]


def test_a_suite_whose_lines_would_be_too_many_is_refused_near_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "MAX_SPARE_PARTS", 1000)
    monkeypatch.setattr(session, "PARTS_A_BLOCK", 100)
    lines = each(20, 'require output != "THIS"\n')  # with its own, a case has 108 parts
    assert codes_of(tmp_path, f"suite s {{\n{lines}{cases(125)}}}") == []
    assert codes_of(tmp_path, f"suite s {{\n{cases(1).replace('a0', 'b')}{cases(126, lines)}}}") == []
    (path := tmp_path / "spec.tstone").write_text(f"suite s {{\n{lines}{cases(126)}}}")
    assert [(each.code, each.span.text) for each in compile_file(path).diagnostics] == [("limit", "a9")]


def test_too_many_candidates_are_refused_before_other_variations_are_checked(tmp_path):
    models = each(11, 'model mTHIS { id = "openai/mTHIS" }\n')
    assert codes_of(tmp_path, VARIED.format(1000) + models + "let x = 1 / (p - 5)") == ["limit"]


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
    (path := tmp_path / "rows.json").write_text(json.dumps(['",\\' * 500_000]))
    assert load(path).value == ['",\\' * 500_000]
    path.write_text(json.dumps([0] * 20) + " " * 2_000_000)
    with pytest.raises(DataError, match="values, the limit"):
        load(path)


DEEP, LONG = "[" * 101 + "]" * 101, "9" * 1001


@pytest.mark.parametrize(
    ("name", "last", "problem", "line"),
    [
        ("a.json", DEEP, "100 deep", None),
        ("a.json", LONG, "1,000 digits", 3),
        ("a.jsonl", DEEP, "100 deep", 3),
        ("a.jsonl", LONG, "1,000 digits", 3),
        ("a.jsonl", "\r" * 2_000_000, "2,000,000 rows", None),
        ("a.csv", '"a, b"\r\n' * 2_000_000, "2,000,000 rows", None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_large_file_is_refused_before_any_of_it_is_parsed(tmp_path, monkeypatch, name, last, problem, line):
    monkeypatch.setattr(documents, "MAX_VALUES", 2_000_000)
    (path := tmp_path / name).write_text(f'"a" mistake\n"{"x" * 2_000_000}"\n{last}', newline="")
    with pytest.raises(DataError, match=problem) as caught:
        load(path)
    assert caught.value.line == line


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_large_file_that_only_looks_past_a_limit_is_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr(documents, "MAX_VALUES", 2_000_000)
    row = f"[{json.dumps([DEEP, LONG, f'"{DEEP}\\'] * 2000)}, {DEEP[2:-2]}, {LONG[1:]}, 0.{LONG}, {LONG}e-999]"
    (path := tmp_path / name).write_text(row)
    assert load(path).value == (json.loads(row) if name == "a.json" else [json.loads(row)])


def test_what_a_sample_of_the_bytes_misses_is_refused_as_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_ROWS", 10)
    monkeypatch.setattr(documents, "MAX_VALUES", 100)
    for text, problem in (("1\n" * 11, "rows, the limit"), (" ".join(DEEP), "100 deep")):
        (path := tmp_path / "a.jsonl").write_text(text)
        with pytest.raises(DataError, match=problem):
            load(path)


def test_a_table_may_have_more_lines_than_rows(tmp_path):
    (path := tmp_path / "a.csv").write_text('a,b\n5" disk,"' + "x\n" * 2_100_000 + '"\n')
    assert load(path).lines == [2]


def test_python_too_deep_to_read_is_a_diagnostic(tmp_path):
    (tmp_path / "deep.py").write_text("x = " + "1 + " * 70_000 + "1")
    assert codes_of(tmp_path, 'case a {\nprompt = "?"\nrequire python("deep.py:f", output)\n}') == ["bad-python"]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz"])
def test_lines_are_counted_through_a_file_of_many_pieces(tmp_path, name):
    def saved(content):
        (tmp_path / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)
        return tmp_path / name

    content = b"\xef\xbb\xbf" + f'{{"text": "{"é" * 333}"}}\r\n\r\n'.encode() * 5000
    assert load(saved(content)) == ([{"text": "é" * 333}] * 5000, list(range(1, 10_000, 2)))
    for last in (b'"\xff"', b'{"a": 1, "a": 2}'):
        with pytest.raises(DataError) as caught:
            load(saved(content + last))
        assert caught.value.line == 10_001
