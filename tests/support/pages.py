"""A page of the manual, followed in an empty folder as a reader would follow it."""

import ast
import asyncio
import contextlib
import inspect
import io
import os
import re
import shlex
import shutil
import signal
import subprocess
from itertools import takewhile
from pathlib import Path

from tests.support.needs import ROOT
from tests.support.workspace import COMMAND, Result, Workspace

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "examples").glob("*/README.md"))]
_READERS_SERVER = re.compile(r"http://127\.0\.0\.1:(8000|11434)/v1")


def blocks(path, language=r"(?!text\n)\w+"):
    """By default every example. A `text` block is output or notation, which nobody runs."""
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.DOTALL | re.MULTILINE)


def _variables():
    return os.environ | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}


class Page(Workspace):
    """Examples are chosen by a piece of their text. `unused` holds those that the test has yet to take."""

    def __init__(self, path, root, server):
        super().__init__(root)
        self.server = server  # stands for every model that the page names
        self._examples = blocks(path)
        self.unused = set(self._examples)
        self._names = {}

    def __getitem__(self, piece):
        found = {text for text in self._examples if piece in text}
        assert len(found) == 1, f"{len(found)} examples hold {piece!r}"
        self.unused -= found
        return _READERS_SERVER.sub(self.server.url, found.pop())

    def models(self, *names):
        return "".join(f'model {name} {{\nid = "{name}"\nendpoint = "{self.server.url}"\n}}\n' for name in names)

    def copy(self, example, to="."):
        unwanted = shutil.ignore_patterns(".touchstone", "__pycache__")
        shutil.copytree(ROOT / "examples" / example, self.root / to, ignore=unwanted, dirs_exist_ok=True)

    def outcomes(self, *parts):
        """Runs the spec that the parts make, and counts its trials as (passed, failed, errors)."""
        self.write("\n".join(parts))
        result = self.run()
        assert result.code != 2, result.out
        return tuple(sum(each[key] for each in result.json["candidates"]) for key in ("passed", "failed", "errors"))

    def shell(self, piece, without=()):
        """The result of each command. `without` names those that need a service, a screen or a person."""
        text = self[piece]
        lines = re.findall(r"^\$ (.*)", text, re.MULTILINE) or text.splitlines()
        assert all(any(name in line for line in lines) for name in without)
        return [self.command(line) for line in lines if not any(name in line for name in without)]

    def exit_codes(self, piece, without=()):
        results = self.shell(piece, without)
        print(*results, sep="\n")  # shown if the test fails
        return [each.code for each in results]

    def command(self, line):
        """`touchstone` runs in this process, which is quick."""
        first, _, rest = (line, "", "") if line.startswith("(") else line.partition(" && ")
        words = shlex.split(first, comments=True)
        if words[0] == "cd":
            self.root /= words[1]
            result = Result(0 if self.root.is_dir() else 1, "", "")
        elif words[:2] == ["touchstone", "watch"]:
            result = self._until_it_waits(words[1:])
        elif words[0] == "touchstone" and "<" not in words:
            result = self.touchstone(*words[1:])
        else:
            done = subprocess.run(
                ["bash", "-c", first], cwd=self.root, env=_variables(), capture_output=True, text=True
            )
            result = Result(done.returncode, done.stdout, done.stderr)
        return self.command(rest) if rest and not result.code else result

    @contextlib.contextmanager
    def background(self, line):
        """The process of a line that ends in `&`, which lasts as long as the block."""
        *words, last = shlex.split(line, comments=True)
        assert last == "&"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(words, cwd=self.root, env=_variables(), **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def _until_it_waits(self, arguments):
        """Presses Ctrl-C after the first cycle."""
        with self.start(*arguments) as process:
            printed = "".join(takewhile(lambda line: "atching" not in line, process.stdout))
            process.send_signal(signal.SIGINT)
            rest, errors = process.communicate()
        return Result(process.returncode, printed + rest, errors)

    def python(self, piece, **names):
        """What it prints. Its names stay in `page.name(...)`, and for the page's later examples."""
        self._names |= names
        code = compile(self[piece], "example", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        with contextlib.chdir(self.root), contextlib.redirect_stdout(printed := io.StringIO()):
            if inspect.iscoroutine(result := eval(code, self._names)):
                asyncio.run(result)
        return printed.getvalue()

    def name(self, name):
        return self._names[name]
