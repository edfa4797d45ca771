"""Input past a stated limit is refused within a cap on memory and CPU, and large input within one is read."""

import gzip
import json
import re
import subprocess
import sys

import pytest

from touchstone_lang.data.load import DataError, load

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
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(2**32)
    done = subprocess.run([sys.executable, "-c", CHECK_EACH], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    refusals = dict(line.split(":", 1) for line in done.stdout.splitlines())
    assert refusals.keys() == SPECS.keys()
    assert not [why for why in refusals.values() if not re.search("limit|digits|10,?000|longer than", why)]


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
