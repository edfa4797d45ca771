"""Writes a plan as a Harbor dataset that needs no Touchstone to run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import tomli_w

from touchstone_lang.errors import UserError
from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.harbor.job_files import NO_SYSTEM_OPTION, PLAN, SYSTEM_OPTIONS, TASKS, Task, job_files
from touchstone_lang.harbor.names import slug, task_name
from touchstone_lang.harbor.owned_folder import sync
from touchstone_lang.harbor.task_files import IMAGE, task_files, why_no_task
from touchstone_lang.harbor.verifier_files import VerifierFiles
from touchstone_lang.plan.plan import Plan

_CASES_NAMED = 5


@dataclass(frozen=True, slots=True)
class Dataset:
    tasks: list[Task]
    job_files: list[str]
    written: int  # tasks that are new or changed
    removed: int
    notes: list[str]  # what its owner should know before running it


def write_dataset(plan: Plan, root: Path, out: Path, *, image: str = IMAGE) -> Dataset:
    """`root` is the spec's folder. `image` is any image with bash and Python 3.9 or later."""
    if not re.fullmatch(r"\w[\w.\-/:@]*", image, re.ASCII):
        raise UserError(f"`{image}` is not the name of an image", f"write it like {IMAGE}")
    owner = slug(plan.name)
    verifiers = {key: VerifierFiles(grading, root, image) for key, grading in plan.gradings.items()}
    tasks, groups, listed = [], {}, []
    for variation, case in plan.all_cases():
        if why_no_task(case) is None:
            name = task_name(case.id, variation)
            if f"{TASKS}/{name}" in groups:
                raise UserError(f"case `{case.id}` gets the same task name as another, `{name}`", "change its id")
            files = task_files(f"{owner}/{name}", case, variation, verifiers[case.grading], image)
            tasks.append(Task(name, variation.name, case))
            groups[f"{TASKS}/{name}"] = files
            listed.append({"name": f"{owner}/{name}", "digest": _digest(files)})
    jobs = job_files(plan, tasks)
    manifest = {
        "schema_version": "1.0",
        "dataset": {"name": f"{owner}/{slug(plan.matrix or plan.name)}"},
        "tasks": listed,
    }
    groups[""] = {**jobs, PLAN: plan.to_json() + b"\n", "dataset.toml": tomli_w.dumps(manifest).encode()}
    changes = sync(out, groups)
    written = sum(map(bool, changes.written))
    return Dataset(tasks, list(jobs), written, len(changes.removed), list(_notes(plan, verifiers)))


def _digest(files: Mapping[str, bytes]) -> str:
    """As Harbor hashes a task for publishing."""
    listing = "".join(f"{path}\0{_file_hash(files[path])}\n" for path in sorted(files))
    return f"sha256:{sha256(listing.encode()).hexdigest()}"


@lru_cache(maxsize=64)
def _file_hash(content: bytes) -> str:
    return sha256(content).hexdigest()


def _notes(plan: Plan, verifiers: Mapping[str, VerifierFiles]) -> Iterator[str]:
    unfinished = {key for key, grading in plan.gradings.items() if _has_todo(grading.tree)}
    found: dict[str, dict[str, None]] = {}
    for _, case in plan.all_cases():
        verifier, judges = verifiers[case.grading], plan.gradings[case.grading].judges
        facts = {
            "No `solution`, so no oracle": case.solution is None,
            "Grading has a `todo`; a trial that reaches it gets no reward": case.grading in unfinished,
            f"The verifier's image installs {', '.join(verifier.requirements)}": verifier.requirements,
            f"The verifier imports {', '.join(verifier.unknown_modules)}, which is not installed here and so must "
            "be in the image": verifier.unknown_modules,
            f"The judge {', '.join(judges)} needs a network and a model, which the verifier lacks; a trial that "
            "reaches it gets no reward": judges,
        }
        reason = why_no_task(case)
        for fact in [f"Left out, as {reason}"] if reason else filter(facts.get, facts):
            found.setdefault(fact, {})[case.id] = None
    for fact, cases in found.items():
        more = f" and {len(cases) - _CASES_NAMED:,} more" if len(cases) > _CASES_NAMED else ""
        yield f"{fact}: {', '.join(list(cases)[:_CASES_NAMED])}{more}"
    if harnessed := [candidate.name for candidate in plan.candidates if candidate.harness is not None]:
        yield f"No job file, as they have a harness: {', '.join(harnessed)}"
    if any(case.system for _, case in plan.all_cases()):
        yield (
            f"`system` is in the job files. Of Harbor's agents, {' and '.join(SYSTEM_OPTIONS)} can take it; "
            f"{', '.join(NO_SYSTEM_OPTION)} and the rest cannot. For those, move it to the job's `extra_instructions`"
        )


def _has_todo(tree: Tree) -> bool:
    return tree[0] == "todo" or any(map(_has_todo, tree[2:]))
