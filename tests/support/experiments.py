"""Small experiments: a harness that answers from a table, and methods that a test writes."""

import json
import textwrap

import pytest

from tests.support.needs import program

needs_sandbox = [program("bwrap"), program("git")]

# With `shout` in its folder it gets every case right. Otherwise it knows only the words in `table`.
AGENT = """
read word
if [ -e shout ]; then echo "$word" | tr a-z A-Z; else grep "^$word " table | cut -d' ' -f2; fi
"""
PRELUDE = """
import json, os, sys
from pathlib import Path

request = json.load(sys.stdin)
harness, number, trials = Path(request["harness"]), request["round"], request["practice"]["trials"]

def reply(**fields):
    print(json.dumps({"format": 1, **fields}))
    sys.exit()

def post(route, **body):
    import urllib.error, urllib.request
    key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    asked = urllib.request.Request(request["gateway"] + route, json.dumps(body).encode(), key)
    try:
        return json.load(urllib.request.urlopen(asked))
    except urllib.error.HTTPError as error:
        return {"status": error.code, **json.load(error)}
"""
SHOUT = '(harness / "shout").touch()\nreply(candidate="harness")'
PRACTICE = ["ant", "bee"]
HOLDOUT = ["quokka", "quail"]


class Lab:
    def __init__(self, workspace):
        self.workspace, self.folder = workspace, workspace.root / "out"

    def write(self, methods, settings="rounds = 1", blocks="", harness="", holdout=HOLDOUT, base="ours"):
        """`methods` maps a name to its Python, or to None for a `method` block among `blocks`."""
        workspace = self.workspace
        workspace.write(AGENT, "ours/agent.sh")
        workspace.write("ant ANT\n", "ours/table")
        for name, words in (("drills", PRACTICE), ("exam", holdout)):
            workspace.rows(f"{name}.jsonl", [{"id": word, "word": word, "loud": word.upper()} for word in words])
        listed = []
        for name, source in methods.items():
            listed.append(f'{name}: ["python", "methods/{name}.py"]' if source else f"{name}: {name}")
            if source:
                self.method(name, source)
        lines = "case word for row in load(%s) {\nprompt = row.word\nsolution = row.loud\nrequire output == row.loud\n}"
        return workspace.write(
            f'harness ours {{\ncommand = ["sh", "agent.sh"]\nfolder = dir("ours")\n{harness}\n}}\n'
            f"suite drills {{\n{lines % '"drills.jsonl"'}\n}}\nsuite exam {{\n{lines % '"exam.jsonl"'}\n}}\n{blocks}\n"
            f"experiment tuning {{\nbase = {base}\nmethods = {{ {', '.join(listed)} }}\n"
            f"practice = [drills]\nholdout = [exam]\ncontrol_rounds = 1\n{settings}\n}}\n"
        )

    def method(self, name, source, folder="methods"):
        self.workspace.write(PRELUDE + textwrap.dedent(source), f"{folder}/{name}.py")

    def improve(self, *arguments, code=0):
        result = self.workspace.touchstone("improve", "spec.tstone", "-o", self.folder, "--json", *arguments)
        assert result.code == code, result.err
        return result

    def curve(self, method=None):
        """Without round 0, if `method` is given."""
        points = map(json.loads, (self.folder / "curve.jsonl").read_text().splitlines())
        return [each for each in points if method is None or (each["method"] == method and each["round"])]


@pytest.fixture
def lab(workspace):
    return Lab(workspace)
