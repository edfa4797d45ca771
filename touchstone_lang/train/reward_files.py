"""The folder that `touchstone reward` grades from: a plan, and copies of the files that it names."""

from pathlib import Path

from touchstone_lang.harbor.code_files import CodeFiles, arguments_in
from touchstone_lang.harbor.file_sets import read_sets, under
from touchstone_lang.harbor.job_files import PLAN
from touchstone_lang.harbor.loop_files import project_copy
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.environment import Environment, FileSet
from touchstone_lang.plan.plan import Plan

REWARD_FOLDER = "reward"


def reward_files(plan: Plan, root: Path) -> dict[str, bytes]:
    """By their path in the folder. `root` is the spec's folder."""
    graders = None
    if sources := [path for grading in plan.gradings.values() for path in grading.sources]:
        code, cases = CodeFiles(sources, root), (case for _, case in plan.all_cases())
        given = (word for case in cases for word in arguments_in(plan.gradings[case.grading].tree, case.values))
        graders = code, code.needs(given)
    top, files = project_copy(plan, root, graders)

    def copied(original: FileSet) -> FileSet:
        if original.git and original.commit:
            read_sets([original], root)  # which keeps the commit's archive, so that it is not fetched again
            archive = f".touchstone/commits/{original.commit}.tar"
            files[f"{top}/{archive}"] = (root / archive).read_bytes()
        if original.folder is None:
            return original
        folder = f".sets/{digest([original.digest, original.only])}"
        found = read_sets([original.model_copy(update={"at": ""})], root)
        files.update(under(f"{top}/{folder}", found))
        return original.model_copy(update={"folder": folder, "only": tuple(found)})

    def moved(environment: Environment) -> Environment:
        sets = {"files": tuple(map(copied, environment.files)), "hidden": tuple(map(copied, environment.hidden))}
        return environment.model_copy(update={**sets, "context": environment.context and copied(environment.context)})

    variations = {
        name: each.model_copy(update={"environments": {key: moved(one) for key, one in each.environments.items()}})
        for name, each in plan.variations.items()
    }
    return files | {PLAN: plan.model_copy(update={"variations": variations}).to_json()}
