"""A folder of spec files, and the `touchstone` command run in it."""

import contextlib
import io
import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.cli import invoke
from touchstone_lang.project import compile_file, load_project
from touchstone_lang.semantics.session import Options

COMMAND = str(Path(sys.executable).with_name("touchstone"))
# A first line for a short program that imports a large library, which then starts and ends a third sooner.
FEW_COLLECTIONS = "import atexit, gc; gc.set_threshold(100_000, 20, 100); atexit.register(gc.freeze)\n"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def candidate(self, name=None):
        return next(each for each in self.json["candidates"] if name in (None, each["name"]))


class Workspace:
    def __init__(self, root):
        self.root = root
        self.spec = root / "spec.tstone"

    def write(self, text, name="spec.tstone"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def rows(self, name, rows):
        (self.root / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    def plan(self, text=None, **options):
        if text is not None:
            self.write(text)
        return load_project(self.spec, Options(**options)).plan

    def diagnostics(self, text=None, **options):
        if text is not None:
            self.write(text)
        return compile_file(self.spec, Options(every_matrix=True, **options)).diagnostics

    def touchstone(self, *arguments):
        """In this process, which is quick."""
        out, err = io.StringIO(), io.StringIO()
        with contextlib.chdir(self.root), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = invoke([str(argument) for argument in arguments])
        return Result(code, out.getvalue(), err.getvalue())

    def run(self, *arguments):
        return self.touchstone("run", "spec.tstone", "--json", *arguments)

    def trials(self, *arguments):
        """The latest run's trials, with their attempts and grades."""
        return self.touchstone("show", "spec.tstone", "*", "--json", *arguments).json["trials"]

    def start(self, *arguments, **options):
        """As a process of its own, for signals and for what it imports."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([COMMAND, *map(str, arguments)], cwd=self.root, **pipes | options)
