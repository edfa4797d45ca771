import json
import os
import resource
import subprocess
from pathlib import Path

import pytest

from tests.editor.client import TOUCHSTONE
from tests.editor.conftest import FILES
from tests.editor.specs import in_case
from touchstone_lang.cli import invoke
from touchstone_lang.project import load_project

UNTIDY, TIDY = "let a=[1,2]   # two\n", "let a = [1, 2]  # two\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return Path(name)


def test_check_changes_nothing_and_fmt_then_satisfies_it(capsys):
    spec, hidden = write("evals/a.tstone", UNTIDY), write(".venv/b.tstone", UNTIDY)
    assert invoke(["fmt", "--check"]) == 1
    assert "would format evals/a.tstone" in capsys.readouterr().out
    assert spec.read_text() == UNTIDY
    assert invoke(["fmt"]) == 0
    assert (spec.read_text(), hidden.read_text()) == (TIDY, UNTIDY)
    inode = spec.stat().st_ino
    assert invoke(["fmt", "--check", "evals"]) == invoke(["fmt", str(spec)]) == 0
    assert spec.stat().st_ino == inode


def test_a_file_that_does_not_parse_is_left_alone_and_the_rest_are_formatted(capsys):
    broken, fine = write("a.tstone", "let a=1\nlet b=(\n"), write("b.tstone", UNTIDY)
    assert invoke(["fmt", "--check"]) == invoke(["fmt"]) == 2
    assert "a.tstone:2:7" in capsys.readouterr().err
    assert (broken.read_text(), fine.read_text()) == ("let a=1\nlet b=(\n", TIDY)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("missing.tstone", "no such file"),
        ("notes.txt", "not a spec"),
        ("empty", "no .tstone file"),
        ("old.tstone", "UTF-8"),
    ],
)
def test_bad_arguments(capsys, argument, message):
    write("notes.txt", "a=1")
    Path("old.tstone").write_bytes(b'let a = "\xe9"')
    Path("empty").mkdir()
    assert invoke(["fmt", argument]) == 2
    assert message in capsys.readouterr().err


def test_links_modes_and_line_endings_are_kept():
    target = write("real/a.tstone", UNTIDY.replace("\n", "\r\n"))
    target.chmod(0o640)
    Path("link.tstone").symlink_to(target)
    assert invoke(["fmt", "link.tstone"]) == 0
    assert Path("link.tstone").is_symlink()
    assert (target.read_bytes().decode(), target.stat().st_mode & 0o777) == (TIDY.replace("\n", "\r\n"), 0o640)


def test_a_write_that_fails_leaves_the_old_text():
    spec = write("a.tstone", UNTIDY * 1000)
    done = subprocess.run(
        [TOUCHSTONE, "fmt"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot write a.tstone" in done.stderr) == (2, True)
    assert spec.read_text() == UNTIDY * 1000
    assert list(Path().iterdir()) == [spec]


def test_standard_input():
    assert subprocess.check_output([TOUCHSTONE, "fmt", "-"], input=UNTIDY, text=True) == TIDY


def test_the_plan_is_unchanged():
    for name, text in FILES.items():
        write(name, text)
    lines = (
        f'require contains( output,"{"a" * 70}" )  or contains(output ,"{"b" * 70}")\n'
        'score ours.polite("""\n            x\n              y\n        """,)  # why\n'
        'solution=[ # two\n"2"][0]\nthreshold=50%'
    )
    spec = write("spec.tstone", in_case(lines)).absolute()
    before = load_project(spec).plan.model_dump_json()
    assert invoke(["fmt", "--check"]) == 1
    assert invoke(["fmt"]) == 0
    assert load_project(spec).plan.model_dump_json() == before


def test_json_gives_each_file_and_the_usual_envelope_for_errors(capsys):
    def statuses(code, *arguments):
        assert invoke(["fmt", "--json", *arguments]) == code
        document = json.loads(capsys.readouterr().out)
        return [each["status"] for each in document.pop("files")], document

    write("a.tstone", UNTIDY), write("b.tstone", TIDY)
    assert statuses(1, "--check") == (["would format", "unchanged"], {"format": 1})
    write("c.tstone", "let a = (")
    found, document = statuses(2, ".", "missing.tstone")
    assert found == ["formatted", "unchanged", "error", "error"]
    assert [(each["file"], each["code"]) for each in document["diagnostics"]] == [("c.tstone", "unclosed-bracket")]
    assert "c.tstone:1:9" in document["error"] and "missing.tstone" in document["error"]
    done = subprocess.run([TOUCHSTONE, "fmt", "--json", "-"], input=UNTIDY, capture_output=True, text=True)
    assert json.loads(done.stdout) == {"format": 1, "files": [{"file": "-", "status": "formatted"}], "text": TIDY}
