"""`environment`: where an agent works, and where its work is graded."""

import re
from pathlib import Path, PurePosixPath
from typing import Any
from weakref import WeakKeyDictionary

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.frame import Frame
from touchstone_lang.plan.base import canonical, digest
from touchstone_lang.plan.environment import Environment
from touchstone_lang.semantics import parameters, types
from touchstone_lang.semantics.bindings import check_names
from touchstone_lang.semantics.blocks.model import CREDENTIALS, refuse_secrets_in_maps
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import COUNT, TEXT
from touchstone_lang.semantics.coercion import before_the_trial
from touchstone_lang.semantics.file_sets import FILES, as_sets, folder_set, holds
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Scope, Symbol, World
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.signatures import Signature
from touchstone_lang.semantics.terms import Term, constant, term
from touchstone_lang.semantics.types import BOOL, SIZE, Type
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake

ENVIRONMENT = Type("environment")
# One with parameters stands for as many environments as its cases' rows make of it.
MADE: WeakKeyDictionary[World, dict[str, Environment]] = WeakKeyDictionary()
_RESERVED = ("logs", "tests", "solution", "harness", "usr", "bin", "sbin", "lib", "etc", "proc", "dev", "sys", "opt")


def _image(name: str) -> str:
    if not re.fullmatch(r"\w[\w.\-/:@]*", name, re.ASCII):
        raise Lack("this is not the name of an image")
    return name


def _workdir(written: str) -> str:
    path = PurePosixPath(written)
    if not re.fullmatch(r"(/\w[\w.-]*)+/?", written, re.ASCII) or path.parts[1] in _RESERVED:
        raise Lack("expected an absolute path of the workspace's own, such as /app")
    return str(path)


def _network(value: bool | list[str]) -> bool | tuple[str, ...]:
    if isinstance(value, bool):
        return value
    for host in value:
        if not re.fullmatch(r"(\*\.)?[\w.-]+(/\d+)?", host):
            raise Lack(f"`{host}` is not a host; leave out the scheme and the port")
    return tuple(value) or False


def _size(value: float) -> int:
    if value < 1_000_000:
        raise Lack("it must be at least 1MB")
    return int(value)


def checked_variables(value: dict[str, Any]) -> dict[str, Any]:
    for name in value:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise Lack(f"`{name}` is not the name of an environment variable")
    return value


KEYS = {
    "image": Key(TEXT, "A container image. With no image or Dockerfile, the built-in sandbox.", convert=_image),
    "dockerfile": Key(TEXT, "The path of a Dockerfile. Its folder is the build's context."),
    "compose": Key(TEXT, "The path of a compose file with further services. The agent's is called `main`."),
    "files": Key(FILES, "What the workspace starts with: `dir(...)`, `git(...)` or texts by path.", convert=as_sets),
    "setup": Key(
        types.either(TEXT, types.list_of(TEXT)),
        "Commands that run in the workspace before the agent does.",
        convert=lambda value: (value,) if isinstance(value, str) else tuple(value),
    ),
    "hidden": Key(FILES, "Files that appear only for grading, in place of any that the agent left.", convert=as_sets),
    "workdir": Key(TEXT, "The workspace's path. `/app` by default.", convert=_workdir),
    "env": Key(CREDENTIALS, "Environment variables. A value may be a secret.", convert=checked_variables),
    "network": Key(
        types.either(BOOL, types.list_of(TEXT)),
        "`true`, `false` or the hosts allowed. By default the sandbox has none, and a container has one.",
        convert=_network,
    ),
    "cpus": Key(COUNT, "A container's processors.", convert=int),
    "memory": Key(SIZE, "A container's memory, or that of each process in the sandbox.", convert=_size),
    "storage": Key(SIZE, "The room for files.", convert=_size),
    "gpus": Key(COUNT, "A container's GPUs.", convert=int),
}


def _lower(symbol: Symbol) -> Environment | Signature:
    if not symbol.node.parameters:
        return _made(symbol, symbol.scope, symbol.qualified)
    declared = parameters.signature(symbol, ENVIRONMENT)
    body = read_body(symbol.node, symbol.scope)
    scope = body.enter(parameters.with_parameters(symbol, declared))
    if [key for key in body.settings if body.term(key, scope).is_broken] or body.damaged:
        raise Abandoned
    return declared


def _call(symbol: Symbol, call: tree.Call, scope: Scope) -> Term:
    declared, span = symbol.value(), scope.span(call)
    if not isinstance(declared, Signature):
        raise Mistake("not-a-function", f"`{symbol.name}` has no parameters", span, "remove the parentheses")
    arguments = parameters.arguments_of(symbol, declared, call, scope)
    known: dict[bytes, Environment] = {}

    def make(_: Frame, *values: Any) -> Environment:
        if (key := canonical(values)) not in known:
            pairs = zip(arguments.items(), values, strict=True)
            given = {name: constant(value, each.type, each.span) for (name, each), value in pairs}
            inner = parameters.with_parameters(symbol, declared, given)
            known[key] = _made(symbol, inner, f"{symbol.qualified}-{digest(values, 10)}")
        return known[key]

    children = tuple(before_the_trial(each, "an environment") for each in arguments.values())
    return term("native", make, children, ENVIRONMENT, span)


def _made(symbol: Symbol, outer: Scope, name: str) -> Environment:
    body = read_body(symbol.node, outer)
    scope = body.enter(outer)
    session = scope.session
    values = body.values(scope)
    check_names(scope)
    refuse_secrets_in_maps(body, values, "env")
    if "image" in values and "dockerfile" in values:
        message = "an environment has an `image` or a `dockerfile`, not both"
        raise Mistake("conflicting-keys", message, body.span("dockerfile"), "name the image in the `FROM` line")
    for key in values.keys() & {"dockerfile", "compose"}:
        path = scope.path(values[key])
        values[key] = session.open(path, body.span(key), session.files.text)
        if key == "dockerfile" and re.search(r"(?im)^\s*(COPY|ADD)\s|--mount", values[key]):
            values["context"] = folder_set(path.parent, body.span(key), session)
    environment = Environment(name=name, **values)
    _check_hidden(environment, body, scope)
    return keep(environment, scope)


def keep(environment: Environment, scope: Scope) -> Environment:
    MADE.setdefault(scope.module.world, {})[environment.name] = environment
    return environment


def _check_hidden(environment: Environment, body: Body, scope: Scope) -> None:
    session = scope.session
    for hidden in (session.spec.parent / each.folder for each in environment.hidden if each.folder):
        # The same folder in both is how a spec restores tests that the agent may read.
        if any(holds(each, hidden, session) and not _is(each.folder, hidden, scope) for each in environment.files):
            message = "these files are inside `files`, so the agent can read them"
            session.warn("exposed", message, body.span("hidden"), "keep them in a folder of their own")
        if environment.context and holds(environment.context, hidden, session):
            hint = "give the Dockerfile a folder of its own"
            raise Mistake("exposed", "the Dockerfile can copy these files into the image", body.span("hidden"), hint)


def _is(folder: str | None, path: Path, scope: Scope) -> bool:
    return folder is not None and scope.session.spec.parent / folder == path


def _name_of(value: Environment | Signature) -> str:
    if isinstance(value, Signature):
        raise Lack(f"this environment has parameters; write `{value.name}(...)`")
    return value.name


register(
    Kind(
        "environment",
        "Where an agent works, and where its work is graded. With parameters, each row can have its own.",
        KEYS,
        statements=("let",),
        parameters=True,
        lower=_lower,
        call=_call,
        case_keys={
            "environment": Key(ENVIRONMENT, "Where the candidate works, with tools.", convert=_name_of, given=True)
        },
    )
)
