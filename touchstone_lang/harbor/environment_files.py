"""An environment as a task's environment/ folder and its table in task.toml. Hidden files are in neither."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from touchstone_lang.harbor.file_sets import read_sets, under
from touchstone_lang.harbor.verifier_desk import BEFORE, LINKS
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.environment import Environment
from touchstone_lang.sandbox.links import relink

IMAGE = "python:3.12-slim"
# The built-in sandbox builds no images. Where it finds this line, it copies `FILES` and runs `SETUP` itself.
RECIPE = "# Written by Touchstone: adds only the workspace's files and set-up to an image."
FILES = "touchstone/files"
SETUP = "touchstone/setup.sh"
SETUP_SECONDS = 1800
# Harbor empties the verifier's workspace and fills it without absolute links, such as a virtual environment's.
_KEEP_LINKS = f"mkdir -p {LINKS} && find . -type l -lname '/*' -exec cp -P --parents -t {LINKS} {{}} + || true"
_KEEP_BEFORE = [f"cp -a . {BEFORE}", f"find {BEFORE} -type l -lname '/*' -delete || true"]


def environment_files(
    environment: Environment, root: Path, image: str = IMAGE, *, keep_before: bool = False
) -> dict[str, bytes]:
    """`keep_before` leaves a copy of the workspace in the image, for a verifier to compare the agent's with."""
    context = read_sets(filter(None, [environment.context]), root)
    # Harbor would take the user's compose file for the task's, and their ignore list could leave ours out.
    files = {path: content for path, content in context.items() if path not in ("docker-compose.yaml", ".dockerignore")}
    if ignored := context.get(".dockerignore"):
        files[".dockerignore"] = ignored + b"\n!touchstone\n"
    lines = [environment.dockerfile or f"{RECIPE}\nFROM {environment.image or image}", f"WORKDIR {environment.workdir}"]
    if seeded := read_sets(environment.files, root):
        files |= under(FILES, seeded)
        lines.append(f"COPY {FILES}/ ./")
    commands = [f"bash -c {shlex.quote(command)}" for command in environment.setup]
    if commands or keep_before or environment.dockerfile:
        plain = [f"export {name}={shlex.quote(value)}" for name, value in environment.env.items() if type(value) is str]
        kept = [relink("."), _KEEP_LINKS, *_KEEP_BEFORE * keep_before]
        files[SETUP] = "\n".join(["set -e", *plain, *commands, *kept, ""]).encode()
        lines += [f"COPY {SETUP} /tmp/touchstone-setup.sh", "RUN bash /tmp/touchstone-setup.sh"]
    if environment.compose:
        files["docker-compose.yaml"] = environment.compose.encode()
    return files | {"Dockerfile": "\n".join([*lines, ""]).encode()}


def environment_table(environment: Environment) -> dict[str, Any]:
    network = environment.network
    table = {
        "workdir": environment.workdir,
        "build_timeout_sec": float(SETUP_SECONDS),
        "cpus": environment.cpus,
        "memory_mb": environment.memory and max(environment.memory >> 20, 1),
        "storage_mb": environment.storage and max(environment.storage >> 20, 1),
        "gpus": environment.gpus,
        "network_mode": {None: None, True: "public", False: "no-network"}.get(network, "allowlist"),  # type: ignore[arg-type]
        "allowed_hosts": list(network) if isinstance(network, tuple) else None,
        "env": by_reference(environment.env),
    }
    return {key: value for key, value in table.items() if value}


def secret_variables(environment: Environment) -> dict[str, Secret]:
    return {name: value for name, value in environment.env.items() if isinstance(value, Secret)}


def by_reference(variables: Mapping[str, str | Secret]) -> dict[str, str]:
    """Harbor reads `${NAME}` from its own environment when a job starts."""
    return {name: _reference(value) for name, value in variables.items()}


def _reference(value: str | Secret) -> str:
    if isinstance(value, Secret):
        return f"${{{value.env}}}"
    # Text that reads like a reference stays text as the default of one.
    return f"${{TOUCHSTONE_NEVER_SET:-{value}}}" if re.fullmatch(r"\$\{.+\}", value) else value
