"""As promptfoo reads a trajectory

A name may hold `*` and `?`, and its letter case does not count. A call of `shell`, `local_shell` or `exec_command`
that carries a command is a command and not a tool.
"""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from ..frame import Trial
from ..javascript.conversion import to_text
from ..table import builtin
from ..values import Value, equal
from .json import subset
from .trace import calls_of

_READS = ("trace",)
_SHELLS = ("exec_command", "local_shell", "shell")


class _Action(NamedTuple):
    kind: str
    names: list[str]
    args: dict[str, Value]

    def goes_by(self, pattern: str) -> bool:
        return any(_fits(name, pattern) for name in self.names)


def _fits(name: str, pattern: str) -> bool:
    return not re.search("[\n\r]", name) and fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]"))


def _command(args: dict[str, Value]) -> str:
    key = next((key for key in ("cmd", "command", "commands") if key in args), "")
    if type(given := args.get(key)) is list:
        return ("; " if key == "commands" else " ").join(filter(None, (to_text(part).strip() for part in given)))
    return given.strip() if type(given) is str else ""


def _actions(trial: Trial, kind: str) -> list[_Action]:
    found = []
    for call in calls_of(trial):
        command = _command(call["args"]) if call["name"].lower() in _SHELLS else ""
        names = [call["name"], command, command.split()[0]] if command else [call["name"]]
        found.append(_Action("command" if command else "tool", names, call["args"]))
    return [each for each in found if each.kind == kind]


@builtin("promptfoo.uses", reads=_READS)
def uses(trial: Trial, name: str = "*", kind: Literal["tool", "command"] = "tool") -> int:
    """How many calls go by `name`, which may hold `*` and `?`. A command also goes by its text and its program."""
    return sum(name == "*" or each.goes_by(name) for each in _actions(trial, kind))


@builtin("promptfoo.in_order", reads=_READS)
def in_order(trial: Trial, names: list[str], exact: bool = False) -> bool:
    """Whether tools of these names were called in this order. Others may come between, unless `exact`."""
    made = _actions(trial, "tool")
    if exact:
        return len(made) == len(names) and all(map(_Action.goes_by, made, names))
    remaining = iter(made)
    return all(any(each.goes_by(name) for each in remaining) for name in names)


@builtin("promptfoo.called_with", reads=_READS)
def called_with(
    trial: Trial,
    name: str,
    args: dict[str, Value],
    exact: bool = False,
    defaults: dict[str, Value] | None = None,
    ignore: list[str] | None = None,
) -> bool:
    """Whether a call had at least these `args`, or with `exact` no others.

    An argument does not count if `ignore` names it, or if the call gave it its value in `defaults`.
    """

    def counted(given: dict[str, Value], usual: dict[str, Value]) -> dict[str, Value]:
        return {
            key: value
            for key, value in given.items()
            if not (key in usual and equal(value, usual[key]))
            and not any(_fits(key, each) if re.search("[*?]", each) else key == each for each in ignore or ())
        }

    wanted, agree = counted(args, {}), equal if exact else subset
    made = _actions(trial, "tool")
    return any(each.goes_by(name) and agree(wanted, counted(each.args, defaults or {})) for each in made)
