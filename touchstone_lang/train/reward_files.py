"""The folder that `touchstone reward` grades from: a plan, and copies of the files that it names."""

import json
import os
from pathlib import Path, PurePosixPath
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.code_files import CodeFiles, arguments_in, stand_in
from touchstone_lang.harbor.file_sets import Program, read_sets, under
from touchstone_lang.harbor.job_files import PLAN
from touchstone_lang.harbor.loop_files import LAYOUT, case_paths, tool_code
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.environment import Environment, FileSet
from touchstone_lang.plan.plan import Plan

REWARD_FOLDER = "reward"


def reward_files(plan: Plan, root: Path) -> dict[str, bytes]:
    """By their path in the folder. `root` is the spec's folder."""
    code = {}
    if sources := [path for grading in plan.gradings.values() for path in grading.sources]:
        graders, cases = CodeFiles(sources, root), (case for _, case in plan.all_cases())
        given = (word for case in cases for word in arguments_in(plan.gradings[case.grading].tree, case.values))
        code["graders"] = graders, graders.needs(given)
    if tools := tool_code(plan, root):
        code["tools"] = tools, tools.needs(())
    named, entered = sorted(case_paths(plan)), (folder for _, needs in code.values() for folder in needs.entered)
    paths, files = [*named, *_server_folders(plan), *entered], dict[str, bytes]()
    layout: dict[str, Any] = {"folder": (top := stand_in("files", root, paths))}
    for who, (chosen, needs) in code.items():
        layout[who], packed = chosen.packed(needs, "files", paths)
        files |= packed
    files[LAYOUT] = json.dumps(layout).encode()
    for path in named:
        if not PurePosixPath(path).is_absolute():  # which is read from where it is
            try:
                content = (root / path).read_bytes()
            except OSError as error:
                raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
            files[os.path.normpath(f"{top}/{path}")] = Program(content) if os.access(root / path, os.X_OK) else content

    for folder in _server_folders(plan):
        files[os.path.normpath(f"{top}/{folder}/.keep")] = b""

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


def _server_folders(plan: Plan) -> list[str]:
    """Where MCP servers are started, which may hold none of the files that are copied."""
    servers = (tool.mcp for variation in plan.variations.values() for tool in variation.tools.values() if tool.mcp)
    return [os.path.normpath(server.folder) for server in servers if not PurePosixPath(server.folder).is_absolute()]
