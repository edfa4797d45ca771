import json
import os
import subprocess
from pathlib import Path
from random import Random

import pytest
from filelock import FileLock

from tests.support.needs import program
from tests.syntax.sources import parsed, random_source, walk
from touchstone_lang.bundled import GRAMMAR
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.formatter import format_source
from touchstone_lang.syntax.source import Source

pytestmark = [program("node"), program("npm")]

EXTENSION = GRAMMAR / "vscode"
MANIFEST = json.loads((EXTENSION / "package.json").read_text())
PACKAGES = ["vscode-textmate@9", "vscode-oniguruma@2"]


@pytest.fixture(scope="module")
def highlight():
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "touchstone-tests" / "textmate"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            flags = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
            subprocess.run(["npm", "install", "--prefix", folder, *flags, *PACKAGES], check=True)
            (folder / "installed").touch()
    command = [
        "node",
        Path(__file__).with_name("tokenize.js"),
        EXTENSION / MANIFEST["contributes"]["grammars"][0]["path"],
    ]
    environment = {**os.environ, "NODE_PATH": str(folder / "node_modules")}

    def scopes_by_offset(*texts):
        results = json.loads(subprocess.check_output(command, input=json.dumps(texts), env=environment, text=True))
        return [{at: scopes for start, end, scopes in tokens for at in range(start, end)} for tokens in results]

    return scopes_by_offset


SPEC = r'''import std.math  # why
let rows = load("a.csv", header: true)
harness ours { python = "x" }
grader close(expected: list[string], slack: number = 5%) {
  score row.weight < $0.10 and not output weight 250ms as "é😀\n \q"
  price = {
    input: 1..5,
  }
}
case sum for row in rows {
  prompt = """
    # {{ row.question }} {% if hard %}
  """
  pattern = r"{{ \d }}"
  broken = "never {{ closed
  require fine
}
'''
SCOPES = {
    "import": "keyword.control.import",
    "std.math": "entity.name.namespace",
    "# why": "comment.line",
    "let": "storage.type",
    "load": "entity.name.function",
    "header": "variable.parameter",
    "true": "constant.language",
    "harness": "storage.type.block",
    "ours": "entity.name.type",
    "python": "support.type.property-name",
    "expected": "variable.parameter",
    "list[string]": "support.type",
    "5%": "constant.numeric",
    "score": "keyword.control",
    "weight <": "variable.other.property",
    "$0.10": "constant.numeric",
    "not": "keyword.operator.word",
    "output": "variable.language",
    "weight 250": "keyword.control",
    "ms as": "constant.numeric",
    "\\n": "constant.character.escape",
    "\\q": "invalid.illegal",
    "input": "support.type.property-name",
    "..": "keyword.operator",
    "for row": "keyword.control",
    "# {{": "string.quoted.triple",
    "question": "variable.other",
    "if hard": "keyword.control",
    "\\d": "string.quoted.double.raw",
    "require": "keyword.control",
}


def test_each_construct_gets_its_scope(highlight):
    (scopes,) = highlight(SPEC)
    found = {text: scopes[SPEC.index(text)][-1][: len(scope)] for text, scope in SCOPES.items()}
    assert found == SCOPES


def test_the_highlighter_agrees_with_the_parser_on_random_specs(highlight):
    random = Random(0)
    texts = [format_source(Source("spec.tstone", random_source(random)[1])) for _ in range(80)]
    for text, scopes in zip(texts, highlight(*texts), strict=True):
        file = parsed(text)
        nodes = [*walk(file.statements), *file.comments]
        for kind, scope in ((tree.String, "string"), (tree.Comment, "comment")):
            spans = [range(node.start, node.end) for node in nodes if isinstance(node, kind)]
            marked = {at for at, names in scopes.items() if any(name.startswith(scope) for name in names)}
            assert marked == {at for span in spans for at in span if text[at] != "\n"}, text
        for node in nodes:
            if isinstance(node, tree.Block):
                assert scopes[node.start] == ["storage.type.block.touchstone"], text
            elif isinstance(node, tree.Setting):
                assert scopes[node.start] == ["support.type.property-name.touchstone"], text
