"""Each file in mistakes/ ends with the diagnostics that it gives. UPDATE_EXPECTED=1 rewrites them.

A first line such as `# --model other` checks the file as if the command were given that option.
"""

import os
import re
from pathlib import Path

import pytest

import touchstone_lang
from touchstone_lang.project import compile_file
from touchstone_lang.semantics.session import MAX_ERRORS, MAX_WARNINGS, Options

FOLDER = Path(__file__).parent / "mistakes"
FIXTURES = sorted(FOLDER.glob("*.tstone"))
MARK = "\n# Expected:\n"
# What no short spec can cause, and so has a test of its own below.
WITHOUT_A_FIXTURE = {("error", "internal"), ("warning", "limit")}
CODE_IN_SOURCE = re.compile(r'(?:Mistake|Diagnostic|BadLiteral|session\.error|session\.warn)\(\s*"([\w-]+)"')


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_mistake(path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    source, _, expected = path.read_text().partition(MARK)
    models = tuple(re.findall(r"\A# --model (\S+)", source))
    diagnostics = compile_file(path, Options(every_matrix=True, models=models)).diagnostics
    found = "".join(
        f"# {str(each.span).removeprefix(path.name + ':')} {each.level}[{each.code}] {each.message}\n#   {each.hint}\n"
        for each in diagnostics
    )
    if os.environ.get("UPDATE_EXPECTED"):
        path.write_text(source + MARK + found)
        expected = found
    assert diagnostics
    assert all(each.hint for each in diagnostics)
    assert found == expected


def documented():
    page = (Path(__file__).parents[2] / "docs" / "diagnostics.md").read_text()
    tables = dict(zip(("error", "warning"), page.split("## Errors")[1].split("## Warnings"), strict=True))
    cells = [(level, cell) for level, table in tables.items() for cell in re.findall(r"(?m)^\| (`.*?) \|", table)]
    return {(level, code) for level, cell in cells for code in re.findall(r"`(.+?)`", cell)}


def test_every_documented_code_has_a_fixture_and_the_reverse():
    shown = {found for path in FIXTURES for found in re.findall(r"(error|warning)\[(.+?)\]", path.read_text())}
    assert shown | WITHOUT_A_FIXTURE == documented()


def test_every_code_in_the_source_is_documented():
    sources = Path(touchstone_lang.__file__).parent.rglob("*.py")
    written = {code for path in sources for code in CODE_IN_SOURCE.findall(path.read_text())}
    assert "bad-gate" in written
    assert not written - {code for _, code in documented()}


def test_a_fault_in_the_checker_is_shown_in_the_editor_as_internal(tmp_path, monkeypatch):
    from touchstone_lang.editor.server import Server

    (spec := tmp_path / "spec.tstone").write_text("let x = 1\n")
    server = Server()
    monkeypatch.setattr(server.buffers, "analysis", lambda _: 1 / 0)
    assert [(each.code, "ZeroDivisionError" in each.message) for each in server._diagnostics(spec)] == [
        ("internal", True)
    ]


def test_a_flood_of_errors_is_cut_short_but_a_key_beside_an_excerpt_is_still_found(tmp_path):
    flood = "".join(f"let x{n} = absent\n" for n in range(3 * MAX_ERRORS))
    shown = 'model m { id = "openai/m" }\nmodel n(a: any) { id = "openai/m" }\nmodel k { api_key = "sk-written" }'
    (spec := tmp_path / "spec.tstone").write_text(flood + shown)
    codes = [each.code for each in compile_file(spec).diagnostics]
    assert codes == ["unknown-name"] * (MAX_ERRORS - 1) + ["limit", "bad-header", "literal-secret"]


def test_a_flood_of_warnings_is_cut_short_and_stops_nothing(tmp_path):
    (spec := tmp_path / "spec.tstone").write_text("let x = [" + 'todo("later"),' * 2 * MAX_WARNINGS + "]")
    compilation = compile_file(spec)
    assert compilation.plan is not None
    assert [each.code for each in compilation.diagnostics] == ["todo"] * MAX_WARNINGS + ["limit"]
