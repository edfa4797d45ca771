"""Keeps the secrets of a run out of what tools and responders say, before the model or the store sees it."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from touchstone_lang.grading.trace import Attempt
from touchstone_lang.grading.values import Value
from touchstone_lang.harnesses import CannotAnswer, ToolError
from touchstone_lang.harnesses.dotenvs import dotenvs_near
from touchstone_lang.harnesses.responders import Ruling, User
from touchstone_lang.harnesses.server_scripts import scripts_of
from touchstone_lang.harnesses.toolbox import Arguments, LiveTool, result_text
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.case import Message
from touchstone_lang.plan.conversation import Tool
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.secrets import secret_names
from touchstone_lang.scrub import REDACTED, environment_secrets


class Secrecy:
    """Only known values are hidden. What merely looks like a credential may be the case's own data."""

    def __init__(self, plan: Plan) -> None:
        self._names = set(secret_names(plan))
        self._variables = -1
        self._forms: list[str] = []
        self._unloaded: set[str] = set()

    def learn(self, tool: Tool, root: Path) -> None:
        """The keys in the `.env` files that a tool can load without our seeing them."""
        code = [*tool.files, *(scripts_of(tool.mcp, root) if tool.mcp else ())]
        for values in dotenvs_near(code, root).values() if code else ():
            self._unloaded.update(environment_secrets(variables=values))
            self._variables = -1

    def hide(self, value: Value) -> Value:
        return _hidden(value, forms) if (forms := self._known()) else value

    def _known(self) -> list[str]:
        if len(os.environ) != self._variables:  # a tool may load a `.env` file at any time
            self._variables = len(os.environ)
            forms = {form for value in (*environment_secrets(self._names), *self._unloaded) for form in _forms(value)}
            self._forms = sorted(forms, key=lambda form: (-len(form), form))
        return self._forms

    def tool(self, tool: LiveTool) -> LiveTool:
        async def run(args: Arguments) -> Value:
            try:
                return self.hide(result_text(tool.name, await tool.run(args)))
            except (ToolError, CannotAnswer, CallError) as error:
                if (hidden := self.hide(str(error))) == str(error):
                    raise
                kind = next(each for each in (ToolError, CannotAnswer, CallError) if isinstance(error, each))
                raise kind(hidden) from None

        return replace(tool, run=run)

    def user(self, user: User) -> User:
        return _DiscreetUser(user, self)

    def kept(self, attempt: Attempt) -> Attempt:
        """Tools work on the real state, and only the record of its changes is scrubbed."""
        parts: list[Any] = [attempt, *attempt.get("turns", ())]
        for part in parts:
            for change in part.get("changes", ()):
                change.update({key: self.hide(value) for key, value in change.items()})
        return attempt


class _DiscreetUser:
    """A responder's rules can quote the state."""

    def __init__(self, user: User, secrecy: Secrecy) -> None:
        self._user, self._hide = user, secrecy.hide

    async def reply(self, message: str, history: Sequence[Message]) -> str | None:
        said: str | None = self._hide(await self._user.reply(message, history))
        return said

    async def permit(self, call: dict[str, Any], history: Sequence[Message]) -> Ruling:
        ruling = await self._user.permit(call, history)
        return ruling._replace(reason=self._hide(ruling.reason))


def _hidden(value: Value, forms: list[str]) -> Value:
    if isinstance(value, str):
        for form in forms:
            value = value.replace(form, REDACTED)
    elif isinstance(value, list):
        return [_hidden(item, forms) for item in value]
    elif isinstance(value, dict):
        return {_hidden(key, forms): _hidden(item, forms) for key, item in value.items()}
    return value


def _forms(secret: str) -> set[str]:
    """As it is, and as it stands in JSON, in a traceback and in a URL."""
    escaped = (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
    raw = os.fsencode(secret)
    return {secret, *(each[1:-1] for each in escaped), quote(raw), quote(raw, safe=""), quote_plus(raw)}
