"""Writes a plan as a Harbor dataset that needs no Touchstone to run."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

import tomli_w

from touchstone_lang.errors import UserError
from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.harbor.environment_files import IMAGE
from touchstone_lang.harbor.job_files import NO_SYSTEM_OPTION, PLAN, TASKS, Task, job_files
from touchstone_lang.harbor.kit import Kit
from touchstone_lang.harbor.loop_files import loop_files, server_notes
from touchstone_lang.harbor.names import file_word, slug, task_name
from touchstone_lang.harbor.owned_folder import sync
from touchstone_lang.harbor.sites import Site, site_of
from touchstone_lang.harbor.task_files import TaskFiles, needs_our_agent, why_no_task
from touchstone_lang.harbor.verifier_files import VerifierFiles
from touchstone_lang.harnesses.equipment import with_commands
from touchstone_lang.plan.case import Case
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.stock_agents import SYSTEM_OPTIONS

_CASES_NAMED = 5
_LARGE = 4096  # bytes
_UNPUBLISHED = re.compile(r"/__pycache__/|(\.pyc|\.sw[po]|~|/\.DS_Store|/\.harborignore)(/|$)")


@dataclass(frozen=True, slots=True)
class Dataset:
    tasks: list[Task]
    job_files: list[str]
    written: int  # tasks that are new or changed
    removed: int
    notes: list[str]  # what its owner should know before running it


def compile_dataset(plan: Plan, spec: Path, out: Path, image: str, on: str | None) -> Dataset:
    """`write_dataset` for a user, who names the spec and where its job files are to run."""
    if next(plan.all_cases(), None) is None:
        raise UserError(f"{spec.name} has no cases to compile", "add a `case` block")
    site = site_of(on) if on else None
    if site and site.host:
        raise UserError("a job file cannot name a remote engine", "set DOCKER_HOST or CONTAINER_HOST for `harbor run`")
    return write_dataset(plan, spec.parent, out, image=image, site=site)


def write_dataset(
    plan: Plan, root: Path, out: Path, *, image: str = IMAGE, site: Site | None = None, standalone: bool = True
) -> Dataset:
    """`root` is the spec's folder. `image` is any image with bash and Python 3.9 or later.

    `site` is where the job files run their trials. A dataset that is not `standalone` is for `touchstone run`, which
    runs the tools, asks the judges and masks secrets itself.
    """
    if not re.fullmatch(r"\w[\w.\-/:@]*", image, re.ASCII):
        raise UserError(f"`{image}` is not the name of an image", f"write it like {IMAGE}")
    task_files, remembered = TaskFiles(plan, root, image, standalone=standalone), cache(_file_hash)
    owner = task_files.owner
    tasks, groups, listed = [], {}, []
    for variation, case in plan.all_cases():
        if why_no_task(case) is None:
            name = task_name(case.id, variation)
            if f"{TASKS}/{name}" in groups:
                raise UserError(f"case `{case.id}` gets the same task name as another, `{name}`", "change its id")
            files = task_files.of(name, case, variation)
            tasks.append(Task(name, variation.name, case))
            groups[f"{TASKS}/{name}"] = files
            listed.append({"name": f"{owner}/{name}", "digest": _digest(files, remembered)})
    beside, reworded = loop_files(plan, root) if standalone else {}, dict[tuple[str, str], Task]()
    for candidate in plan.candidates:
        kit, variation = Kit.of(candidate, root), plan.variations[candidate.variation]
        beside |= kit.files(candidate)
        # Harbor's agents read the task's instruction, so one that a slash command changes needs a task of its own.
        for task in tasks if kit.commands and candidate.harness and candidate.harness.agent else ():
            if task.variation == variation.name and (case := with_commands(task.case, kit.commands)) != task.case:
                own = task._replace(case=case, shelf=f"{TASKS}.{file_word(candidate.name)}")
                reworded[candidate.name, task.name] = own
                groups[own.path] = task_files.of(own.name, case, variation)
    jobs = job_files(plan, tasks, reworded, site)
    manifest = {
        "schema_version": "1.0",
        "dataset": {"name": f"{owner}/{slug(plan.matrix or plan.name)}"},
        "tasks": listed,
    }
    groups[""] = {
        **beside,
        **jobs,
        PLAN: b"".join([*plan.json_pieces(), b"\n"]),
        "dataset.toml": tomli_w.dumps(manifest).encode(),
    }
    changes = sync(out, groups)
    written = sum(map(bool, changes.written))
    notes = [*_notes(plan, task_files.verifiers), *server_notes(plan, root)]
    return Dataset(tasks, list(jobs), written, len(changes.removed), notes)


def write_tasks(
    plan: Plan, cases: Mapping[tuple[str, str], Case], root: Path, out: Path
) -> dict[tuple[str, str], Path]:
    """For a run. `cases` and the folders of their tasks are by variation and id."""
    variations = {
        name: variation.model_copy(update={"cases": [case for (its, _), case in cases.items() if its == name]})
        for name, variation in plan.variations.items()
    }
    chosen = plan.model_copy(update={"variations": variations, "candidates": []})
    dataset = write_dataset(chosen, root, out, standalone=False)
    return {(task.variation, task.case.id): out / task.path for task in dataset.tasks}


def _digest(files: Mapping[str, bytes], remembered: Callable[[bytes], str]) -> str:
    """As Harbor hashes a task for publishing. Large files are seldom one task's alone."""
    listing = "".join(
        f"{path}\0{(remembered if len(content) > _LARGE else _file_hash)(content)}\n"
        for path, content in sorted(files.items())
        if not _UNPUBLISHED.search(path)
    )
    return f"sha256:{_file_hash(listing.encode())}"


def _file_hash(content: bytes) -> str:
    return sha256(content).hexdigest()


def _notes(plan: Plan, verifiers: Mapping[str, VerifierFiles]) -> Iterator[str]:
    unfinished = {key for key, grading in plan.gradings.items() if _has_todo(grading.tree)}
    found: dict[str, dict[str, None]] = {}
    for _, case in plan.all_cases():
        verifier = verifiers[case.grading]
        packages = ", ".join(verifier.requirements)
        facts = {
            "No `solution`, so no oracle": case.solution is None and not case.solution_steps,
            "Grading has a `todo`; a trial that reaches it gets no reward": case.grading in unfinished,
            f"The verifier's image installs {packages}": packages and not case.environment,
            f"The verifier needs {packages}, which must be in the environment's image": packages and case.environment,
            "Only Touchstone's own agent has the tools, state or responder of": needs_our_agent(case),
            f"The verifier imports {', '.join(verifier.unknown_modules)}, which is not installed here and so must "
            "be in the image": verifier.unknown_modules,
            verifier.judging.note: verifier.judging.note,
        }
        reason = why_no_task(case)
        for fact in [f"Left out, as {reason}"] if reason else filter(facts.get, facts):
            found.setdefault(fact, {})[case.id] = None
    for fact, cases in found.items():
        more = f" and {len(cases) - _CASES_NAMED:,} more" if len(cases) > _CASES_NAMED else ""
        yield f"{fact}: {', '.join(list(cases)[:_CASES_NAMED])}{more}"
    if any(case.system for _, case in plan.all_cases()):
        yield (
            f"`system` is in the job files. Of Harbor's agents, {' and '.join(SYSTEM_OPTIONS)} can take it; "
            f"{', '.join(NO_SYSTEM_OPTION)} and the rest cannot. For those, move it to the job's `extra_instructions`"
        )


def _has_todo(tree: Tree) -> bool:
    return tree[0] == "todo" or any(map(_has_todo, tree[2:]))
