"""Hill climbing in either mode, for a method that says only what to try next."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_PAYMENT_REQUIRED = 402


class Spent(Exception):
    """The method has reached one of its limits."""


@dataclass
class Round:
    harness: Path  # a copy of the best so far, to edit
    trials: list[dict[str, Any]]  # of the best so far, on the practice cases
    options: dict[str, Any]
    notes: dict[str, Any]  # JSON that lasts from round to round
    gateway: str

    def ask(self, messages: list[dict[str, Any]]) -> str:
        """The reply of the first model that the method was granted."""
        return str(self.post("chat/completions", {"messages": messages})["choices"][0]["message"]["content"] or "")

    def post(self, path: str, body: dict[str, Any]) -> Any:
        address = urlsplit(self.gateway)
        connection = HTTPConnection(address.netloc)
        key = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        connection.request("POST", f"{address.path}/{path}", json.dumps(body), key)
        response = connection.getresponse()
        answer = json.load(response)
        if response.status == _PAYMENT_REQUIRED:
            raise Spent
        if response.status != 200:
            sys.exit(answer["error"]["message"])
        return answer


def climb(propose: Callable[[Round], str | None]) -> None:
    """`propose` edits the harness and returns a label, or None when it has nothing left to try.

    A change is kept if it raises the practice score.
    """
    request = json.load(sys.stdin)
    best, kept, file = request["practice"], Path(request["harness"]), Path(request["notes"], "notes.json")
    notes = json.loads(file.read_text()) if file.exists() else {}
    is_stepped, states = request["mode"] == "stepped", []
    for number in range(1 if is_stepped else request["rounds"]):
        copy = shutil.copytree(kept, Path(request["workspace"], f"candidate-{number}"))
        round_ = Round(copy, best["trials"], request["options"], notes, request["gateway"])
        try:
            if (label := propose(round_)) is None:
                break
            scored = round_.post("score", {"path": str(copy)})
        except Spent:
            break
        accept = scored["score"] > best["score"]
        states.append({"tree": scored["tree"], "label": label, "accept": accept, "claimed": {"score": scored["score"]}})
        if accept:
            best, kept = scored, copy
    file.write_text(json.dumps(notes))
    reply = {"candidate": states[0] if states else None, "stop": not states} if is_stepped else {"states": states}
    print(json.dumps({"format": 1, **reply}))


def target(round_: Round, patterns: tuple[str, ...], what: str) -> Path:
    """The file that the option `file` names, or else the only one that matches the first pattern that any does."""
    if named := round_.options.get("file"):
        if not (round_.harness / named).is_file():
            sys.exit(f"the harness has no file {named}")
        return Path(round_.harness, named)
    for pattern in patterns:
        if len(found := [path for path in round_.harness.rglob(pattern, case_sensitive=False) if path.is_file()]) == 1:
            return found[0]
        if found:
            break
    sys.exit(f'cannot tell which file holds the {what}; name it with `options = {{ file: "..." }}`')
