"""What this machine has of the things that Touchstone can use, and how to get the rest."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.models.connection import Connection
from touchstone_lang.models.providers import PROVIDERS
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Plan
from touchstone_lang.store.database import Database

_PATIENCE = 10  # seconds


class Item(NamedTuple):
    section: str
    name: str
    present: bool
    detail: str  # what was found, or how to get it; never a secret
    needed: bool = False  # by the spec


def examine_machine(plan: Plan | None) -> list[Item]:
    """It calls no model, and so cannot tell whether a key that is set will be accepted."""
    sandboxes = [_sandbox(), _engine("docker", "Docker"), _engine("podman", "Podman")]
    packages = [
        _package("harbor", "agents and `--via harbor`", "pip install harbor"),
        _package("litellm", "providers with a format of their own", "pip install litellm"),
        _package("sympy", "symbolic maths", "pip install sympy"),
    ]
    return [*(_needs(plan) if plan else ()), *_keys(), *sandboxes, *packages]


def examine_store(root: Path) -> Iterator[Item]:
    if Database.exists(root):
        try:
            with closing(Database(root)) as database:
                database.check()
        except UserError as error:
            yield Item("This spec", "store", False, f"{error.message}; {error.hint}", True)
        else:
            yield Item("This spec", "store", True, "whole, and writable", True)


def _needs(plan: Plan) -> Iterator[Item]:
    models = [candidate.model for candidate in plan.candidates]
    models += [model for judge in plan.judges.values() for model in judge.models]
    models += [responder.model for responder in plan.responders.values() if responder.model]
    for name, model in {model.name: model for model in models}.items():
        try:
            status = "recorded answers" if model.id is None else _key_status(model)
        except UserError as error:
            yield Item("This spec", f"model {name}", False, f"{error.message}; {error.hint}", True)
        else:
            yield Item("This spec", f"model {name}", not model.todo, model.todo or status, True)
    gradings = plan.gradings.values()
    modules = {name for each in gradings for name in each.packages}
    modules |= {name for each in gradings for file in each.python for name in file.packages}
    modules |= {name for tool in plan.all_tools() for name in tool.packages}
    for name in sorted(modules):
        found = find_spec(name) is not None
        detail = "installed" if found else f"the spec's code imports it; install it for {sys.executable}"
        yield Item("This spec", f"module {name}", found, detail, True)


def _key_status(model: Model) -> str:
    unchecked = "not checked, since LiteLLM looks for any key that it needs at the first call"
    return f"{model.id}: {'no key is missing' if Connection(model).has_its_key else unchecked}"


def _keys() -> Iterator[Item]:
    for name, provider in PROVIDERS.items():
        variable = next((each for each in provider.key_variables if os.environ.get(each, "").strip()), None)
        detail = f"{variable} is set" if variable else f"set {provider.key_variables[0]}, in the shell or in .env"
        yield Item("Keys", name, variable is not None, detail)


def _sandbox() -> Item:
    from touchstone_lang.sandbox.session import SandboxLost, Session

    async def start() -> None:
        async with asyncio.timeout(_PATIENCE), Session() as session:
            if not (done := await session.run("true")).ok:
                raise UserError("it starts, but cannot run a command", done.stderr.strip())

    try:
        asyncio.run(start())
    except UserError as error:
        return Item("Sandboxes", "built-in", False, f"{error.message}; {error.hint}")
    except (SandboxLost, OSError) as error:
        return Item("Sandboxes", "built-in", False, f"it did not start: {error!r}")
    return Item("Sandboxes", "built-in", True, "bubblewrap ran a command")


def _engine(program: str, title: str) -> Item:
    """Only the client is asked, since its daemon may be another machine's."""
    if (path := shutil.which(program)) is None:
        return Item("Sandboxes", program, False, f"for environments with an `image`, install {title}")
    try:
        done = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=_PATIENCE, check=True)
    except (subprocess.SubprocessError, OSError):
        return Item("Sandboxes", program, False, f"`{program} --version` fails; reinstall {title}")
    return Item("Sandboxes", program, True, f"{done.stdout.strip()}; `{program} info` says whether it can run")


def _package(name: str, purpose: str, command: str) -> Item:
    try:
        return Item("Packages", name, True, f"{metadata.version(name)}, for {purpose}")
    except metadata.PackageNotFoundError:
        return Item("Packages", name, False, f"for {purpose}: `{command}`")
