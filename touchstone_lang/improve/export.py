"""The best candidate as a folder, a patch, and the lines that make it a candidate of the spec."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from touchstone_lang.harbor.file_sets import write_files
from touchstone_lang.improve.folder import Folder
from touchstone_lang.improve.outcome import Line, Outcome
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.plan import Candidate
from touchstone_lang.syntax.writing import comment, identifier, literal

BEST, PATCH, LINES = "best", "best.diff", "best.tstone"
_COPIED = ("python", "command", "options", "env", "tool_kinds", "needs_model", "traces")


def write(outcome: Outcome, folder: Folder) -> None:
    best, target = outcome.best, folder.path / BEST
    if target.exists():
        shutil.rmtree(target)
    if best is None:
        for name in (PATCH, LINES):
            (folder.path / name).unlink(missing_ok=True)
        return
    base, tree = str(best.points[0].tree), str(best.shown.tree)
    write_files(folder.trees.files(tree), target)
    folder.write(PATCH, folder.trees.patch(base, tree, _place_in_repository(outcome, best)))
    folder.write(LINES, lines_to_paste(outcome, best).encode())


def _base(outcome: Outcome, line: Line) -> Candidate:
    return next(each for each in outcome.project.plan.candidates if each.name == line.arm.base)


def _place_in_repository(outcome: Outcome, line: Line) -> str:
    """Of the base's folder. `git apply` reads paths from the repository's top, and silently skips those that miss."""
    harness = _base(outcome, line).harness
    if not (harness and harness.folder and harness.folder.folder is not None):
        return ""
    command = ["git", "-C", str(outcome.project.root / harness.folder.folder), "rev-parse", "--show-prefix"]
    return os.fsdecode(subprocess.run(command, capture_output=True, check=False).stdout).removesuffix("\n")


def lines_to_paste(outcome: Outcome, line: Line) -> str:
    """A harness with the nominee's files, and a gate that holds it against its base on the hold-out."""
    from touchstone_lang.semantics.selectors import candidate_name  # it can be loaded only after the compiler

    plan, experiment = outcome.project.plan, outcome.experiment
    base = _base(outcome, line)
    assert base.harness is not None
    name = identifier(f"{base.harness.name}_{line.arm.method}")
    files = outcome.folder / (BEST if line is outcome.best else f"trees/{line.shown.tree}")
    choices = {key: label if label.isidentifier() else literal(label) for key, label in plan.choices_of(base).items()}

    def selector(harness: str) -> str:
        if base.model.id is None:
            return candidate_name(harness, choices)
        return candidate_name(base.model.name, choices | {"harness": harness})

    gate = [f"candidate = {selector(name)}", f"baseline = {selector(base.harness.name)}"]
    if experiment.holdout_share is None:
        held = set(experiment.holdout)
        suites = dict.fromkeys(case.suite for case in plan.cases_of(base) if case.id in held)
        gate += [f"require no_regression(suite: {suite})" for suite in suites]
    else:
        gate += [f"holdout = {experiment.holdout_share * 100:.10g}%", "require no_regression()"]
    note = f"Round {line.shown.round} of {line.title} on {base.name}: tree {line.shown.tree}."
    note += f"\nIf matrix {plan.matrix} lists its harnesses or candidates, add this one." if plan.matrix else ""
    harness = _block(f"harness {name}", [*_settings(base.harness, files, outcome.project.root)])
    return f"{comment(note)}\n{harness}\n{_block(f'gate {name}_holds', gate)}"


def _settings(harness: Harness, files: Path, root: Path) -> Iterator[str]:
    given = harness.model_dump(mode="json", exclude_defaults=True)
    yield from (f"{key} = {literal(given[key])}" for key in _COPIED if key in given)
    yield f"folder = dir({literal(os.path.relpath(files, root.resolve()))})"
    if "timeout" in given:
        yield f"timeout = {harness.timeout:.10g}s"
    if harness.mcp:
        yield f"mcp = [{', '.join(tool.key for tool in harness.mcp)}]"
    if harness.skills:
        yield f"skills = [{', '.join(_source(each, each.at + '/') for each in harness.skills)}]"
    if harness.commands:
        yield f"commands = [{', '.join(_source(each, '') for each in harness.commands)}]"


def _source(files: FileSet, prefix: str) -> str:
    if files.folder is not None:
        return f"dir({literal(files.folder)})"
    if files.git is not None:
        return f"git({literal(files.git)}, commit: {literal(files.commit)})"
    return f"texts({literal({prefix + path: text for path, text in files.texts.items()})})"


def _block(header: str, lines: list[str]) -> str:
    return "".join([f"{header} {{\n", *(f"  {line}\n" for line in lines), "}\n"])
