"""What goes into a task's tests/ folder, which only the verifier sees."""

import json
from functools import cache
from importlib import metadata
from pathlib import Path

from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.table import BUILTINS, REFINEMENTS
from touchstone_lang.harbor import verifier
from touchstone_lang.harbor.code_files import CodeFiles, arguments_in
from touchstone_lang.harbor.environment_files import secret_variables
from touchstone_lang.harbor.file_sets import Program, zipped
from touchstone_lang.harbor.judge_settings import JudgeSettings
from touchstone_lang.harbor.loop_files import StateFiles
from touchstone_lang.harbor.oracle import oracle_tree
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.environment import WORKDIR, Environment

ARCHIVE = "verifier.zip"
# The built-in sandbox builds no images. Where it finds this line, it lends the host's packages instead.
PACKAGES_ONLY = "# Written by Touchstone: adds only the Python packages that the grading lines import."

_TEST_SH = Program(
    f"""#!/bin/sh
# Writes /logs/verifier/reward.json, or no reward at all when it cannot grade. {verifier.GRADE_FILE} says why.
exec python3 -BES /tests/{ARCHIVE} /tests /logs
""".encode()
)
_MAIN = b"""import sys
from pathlib import Path
from types import ModuleType

# The real package would load every built-in. case.json names those that this task uses.
package = sys.modules["touchstone_lang.grading.builtins"] = ModuleType("touchstone_lang.grading.builtins")
package.__path__ = [sys.path[0] + "/touchstone_lang/grading/builtins"]

from touchstone_lang.harbor.verifier import main

main(*map(Path, sys.argv[1:]))
"""


class VerifierFiles:
    """The verifiers of the cases that share one grading."""

    def __init__(self, grading: Grading, root: Path, image: str, judging: JudgeSettings) -> None:
        self._grading = grading
        self.judging = judging
        held_to = oracle_tree(grading.tree)
        self._oracle_tree: Tree | None = None if held_to == grading.tree else held_to
        self._builtins = sorted(_builtin_modules(grading.tree))
        self._states = StateFiles(root)
        self.code = CodeFiles(grading.sources, root) if grading.python else None
        self.env = (self.code.env if self.code else {}) | judging.env
        modules = sorted({*grading.packages, *(name for file in grading.python for name in file.packages)})
        self.requirements = sorted({pin for module in modules for pin in _pins(module)})
        self.unknown_modules = [module for module in modules if not _pins(module)]
        self._shared = {"test.sh": _TEST_SH, ARCHIVE: _archive()}
        self._image = {"Dockerfile": _dockerfile(image, self.requirements)} if self.requirements else {}

    def reads(self, what: str) -> bool:
        return what in self._grading.reads

    def is_script(self, case: Case) -> bool:
        return case.solution_is_script(self._grading)

    def proof(self, case: Case) -> str | None:
        """What the oracle shows to have lines skipped. It is a hash of the grading, which agents never see."""
        if self._oracle_tree is None or case.solution is None:
            return None
        return digest(["oracle", case.id, case.solution, case.values, self._grading.tree], 32)

    def files(
        self, case: Case, variation: str, environment: Environment | None, hashed: str | None
    ) -> dict[str, bytes]:
        grading = self._grading
        document = {"format": verifier.FORMAT, "id": case.id, "suite": case.suite, "variation": variation}
        document |= {"messages": case.messages, "values": case.values, "grading": hashed}
        document |= {"reads": grading.reads, "tree": grading.tree, "builtins": self._builtins}
        code_files: dict[str, bytes] = {}
        if self.code:
            document["code"], code_files = self.code.of_task(arguments_in(grading.tree, case.values))
        if grading.python or grading.packages:
            document["packages"] = True
        if self.judging.document:
            document["judging"] = self.judging.document
            if environment and (withheld := [*secret_variables(environment)]):
                document["withheld"] = withheld
        if proof := self.proof(case):
            answer = None if self.is_script(case) else case.solution
            document["oracle"] = {"proof": proof, "answer": answer, "tree": self._oracle_tree}
        if case.conversation and case.conversation.turns:
            document["turns"] = [content_text(prompt) for prompt in case.conversation.turns]
        if environment is not None:
            document["environment"] = environment.name
        if self.reads("workspace"):
            document |= {"workdir": environment.workdir if environment else WORKDIR, "secrets": [*self.judging.env]}
        # With an image of its own, a verifier would lack all that the environment sets up.
        files = {**self._shared, **({} if environment else self._image), **self._states.files(case, grading)}
        return files | code_files | {verifier.CASE_FILE: json.dumps(document, separators=(",", ":")).encode() + b"\n"}


def _builtin_modules(tree: Tree) -> set[str]:
    """A verifier compiles its source at every start, so it loads only the built-ins that its lines use."""
    form, data, *children = tree
    used = [BUILTINS[data[0]].function] if form == "call" else []
    if form == "ensure":
        used += [each.check for name, each in REFINEMENTS.items() if json.dumps(name) in json.dumps(data)]
    own = {function.__module__ for function in used if function.__module__.startswith("touchstone_lang.grading.")}
    return own.union(*map(_builtin_modules, children))


@cache
def _pins(module: str) -> tuple[str, ...]:
    """Only what is installed here is pinned. A distribution guessed from a module's name could be a stranger's."""
    return tuple(f"{name}=={metadata.version(name)}" for name in _distributions().get(module, ()))


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _dockerfile(image: str, requirements: list[str]) -> bytes:
    install = f"RUN python3 -m pip install --no-cache-dir {' '.join(requirements)}"
    return f"{PACKAGES_ONLY}\nFROM {image}\n{install}\nCOPY . /tests\n".encode()


@cache
def _archive() -> bytes:
    """The evaluator as one file that Python runs in place."""
    package = Path(__file__).parents[1]
    members = {
        "__main__.py": _MAIN,
        "touchstone_lang/__init__.py": b"",
    }
    members |= {f"touchstone_lang/{name}/__init__.py": b"" for name in ("harbor", "harnesses")}
    names = "verifier", "verifier_bench", "verifier_desk", "verifier_fence", "judge_host", "handed_replies"
    own = [package / "harbor" / f"{name}.py" for name in (*names, "verifier_code")]
    for path in (*own, package / "harnesses/file_access.py", *(package / "grading").rglob("*.py")):
        members[path.relative_to(package.parent).as_posix()] = path.read_bytes()
    return zipped(members)
