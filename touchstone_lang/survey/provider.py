"""The model, or the user's own coding agent, that `--provider` names."""

import asyncio
import shutil
import subprocess
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from touchstone_lang.errors import UserError
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import CallError, Request
from touchstone_lang.models.providers import problem_with
from touchstone_lang.plan.model import Model
from touchstone_lang.results.run import Calls

# Each reads the prompt on standard input and prints its last message. Neither may change a file.
_COMMANDS = {
    "claude": ["claude", "--print", "--tools", "", "--strict-mcp-config"],
    "codex": ["codex", "exec", "--sandbox", "read-only", "--skip-git-repo-check", "-"],
}
_SECONDS = 600


@dataclass(frozen=True)
class Provider:
    name: str
    model: Model | None = None  # None for a command

    def ask(self, prompt: str) -> str:
        """Raises `CallError` if this one answer could not be had."""
        return asyncio.run(self._from_model(self.model, prompt)) if self.model else self._from_command(prompt)

    @staticmethod
    async def _from_model(model: Model, prompt: str) -> str:
        async with Clients(Calls()) as clients:
            request = Request([{"role": "user", "content": prompt}], response_format={"type": "json_object"})
            return (await clients.ask(model, request))["text"]

    def _from_command(self, prompt: str) -> str:
        with TemporaryDirectory() as empty:
            try:
                line = _COMMANDS[self.name]
                done = subprocess.run(line, input=prompt.encode(), cwd=empty, capture_output=True, timeout=_SECONDS)
            except subprocess.TimeoutExpired:
                raise CallError(f"`{self.name}` gave no answer in {_SECONDS // 60} minutes") from None
        if done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()[-500:]
            raise UserError(f"`{self.name}` exited with {done.returncode}: {said}", "nothing has been written")
        return done.stdout.decode(errors="replace")


def provider_named(name: str) -> Provider:
    if name in _COMMANDS:
        if shutil.which(name) is None:
            raise UserError(f"--provider: `{name}` is not on PATH", "install it, or name a model")
        return Provider(name)
    id_, at, rest = name.partition("@http")
    model = Model(name=id_, id=id_, endpoint=f"http{rest}".rstrip("/") if at else None)
    if problem := problem_with(model):
        raise UserError(f"--provider: {problem[0]}", problem[1])
    return Provider(id_, model)
