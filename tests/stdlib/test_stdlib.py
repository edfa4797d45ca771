"""The standard library, held to its own `test` blocks by `touchstone test`."""

import re
from pathlib import Path

import pytest

from tests.support.needs import program
from tests.support.server import ModelServer
from touchstone_lang.bundled import STDLIB
from touchstone_lang.semantics.compiler import compile_spec
from touchstone_lang.syntax.formatter import format_source
from touchstone_lang.syntax.source import Source

FILES = sorted(STDLIB.glob("*.tstone"))
GRADER = re.compile(r"^grader (\w+)", re.MULTILINE)


def with_graders():
    for path in FILES:
        if GRADER.search(text := path.read_text(encoding="utf-8")):
            yield pytest.param(path, id=path.stem, marks=[program("bwrap")] if "workspace." in text else [])


@pytest.mark.parametrize("path", list(with_graders()))
def test_every_grader_is_seen_to_pass_and_to_fail(path, workspace):
    seen = set()
    for source in (path, Path(__file__).with_name(path.name)):
        if source.exists() and re.search('^test "', text := source.read_text(encoding="utf-8"), re.MULTILINE):
            # A copy, so that the store is not made inside the library.
            with ModelServer() as server:
                spec = workspace.write(text.replace("http://127.0.0.1:1/v1", server.url))
                result = workspace.touchstone("test", spec, "--json")
            assert result.code == 0, result.out
            for each in result.json["expectations"]:
                assert each["outcome"] == "passed"
                name = each["expect"].removeprefix("not ").partition("(")[0].rpartition(".")[2]
                seen.add((name, each["grade"]["outcome"]))
    graders = GRADER.findall(path.read_text(encoding="utf-8"))
    assert {(name, outcome) for name in graders for outcome in ("passed", "failed")} - seen == set()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_source_is_formatted_and_every_grader_is_documented(path):
    text = path.read_text(encoding="utf-8")
    assert format_source(Source(path.name, text)) == text
    assert GRADER.findall(text) == re.findall(r"^# .+\ngrader (\w+)", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ('math.final_number("many")', "no number"),
        ('math.near("1,5")', "decimal comma"),
        ('math.equivalent("1/0")', "cannot be computed"),
        ('math.equivalent("9^9^9^9")', "too large"),
        ('text.equals(" ")', "blank"),
        ('text.includes("")', "blank"),
        ('text.regex("(")', "regular expression"),
        ('text.f1("")', "blank"),
        ('choice.picks("E")', "none of the options"),
        ('json.fits({ tpye: "object" })', "did you mean `type`"),
        ('code.sql_in("mysqll")', "mysql"),
        ('code.sql_for("CREATE TABEL t (a)")', "SQLite"),
    ],
)
def test_an_argument_that_cannot_grade_is_a_compile_error(call, words, tmp_path):
    path = tmp_path / "spec.tstone"
    path.write_text(f'import std.{call.partition(".")[0]}\ncase c {{\nprompt = "Hi"\nrequire {call}\n}}\n')
    compilation = compile_spec(path)
    assert compilation.plan is None
    (diagnostic,) = compilation.diagnostics
    assert words in f"{diagnostic.message} {diagnostic.hint}"
