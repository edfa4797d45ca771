"""Each file in mistakes/ ends with the diagnostics that it gives. UPDATE_EXPECTED=1 rewrites them."""

import os
from pathlib import Path

import pytest

from touchstone_lang.project import compile_file
from touchstone_lang.semantics.session import Options

FOLDER = Path(__file__).parent / "mistakes"
MARK = "\n# Expected:\n"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.tstone")), ids=lambda path: path.stem)
def test_mistake(path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    diagnostics = compile_file(path, Options(every_matrix=True)).diagnostics
    found = "".join(
        f"# {str(each.span).removeprefix(path.name + ':')} {each.level}[{each.code}] {each.message}\n#   {each.hint}\n"
        for each in diagnostics
    )
    source, _, expected = path.read_text().partition(MARK)
    if os.environ.get("UPDATE_EXPECTED"):
        path.write_text(source + MARK + found)
        expected = found
    assert diagnostics
    assert all(each.hint for each in diagnostics)
    assert found == expected
