"""Runs the app's real tools on recorded arguments, and answers their HTTP requests from the recording."""

import asyncio
import importlib
import inspect
import json
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

_entry: Any = importlib.import_module("touchstone_entry")
_http: Any = importlib.import_module("touchstone_http")


def _leads_to(sent: list[Any], recorded: dict[str, Any]) -> bool:
    """The service's address here is not yet known, so the recorded path need only end with this one."""
    path = [unquote(each) for each in urlsplit(sent[1]).path.split("/") if each]
    pairs = zip(reversed(path), reversed(recorded["path"]))  # noqa: B905
    is_alike = all(one == other or "[REDACTED]" in other for one, other in pairs)
    return bool(sent[0] == recorded["method"] and len(path) <= len(recorded["path"]) and is_alike)


def _function(where: dict[str, Any]) -> Any:
    """A method is taken from an instance that its module holds, or else from a new one."""
    module = importlib.import_module(where["module"])
    if hasattr(module, where["function"]):
        return getattr(module, where["function"])
    kind = next(each for each in vars(module).values() if inspect.isclass(each) and where["function"] in vars(each))
    return getattr(
        next((each for each in vars(module).values() if type(each) is kind), None) or kind(), where["function"]
    )


def main(given: dict[str, Any]) -> list[dict[str, Any]]:
    """For each call: how it ended, and each request that it `sent`, with the recorded one that answered it."""
    _entry.prepare(given["settings"])
    interception, loop, outcomes = _http.Interception(), asyncio.new_event_loop(), []
    every = [each for call in given["calls"] for each in call["http"]]
    for call in given["calls"]:
        try:
            function = _function(given["settings"]["tools"][call["tool"]])
        except (Exception, SystemExit) as error:
            outcomes.append({"unloadable": _entry.described(error)})
            continue
        waiting, sent = list(call["http"]), list[Any]()

        def answer(request: list[Any], waiting: list[Any] = waiting, sent: list[Any] = sent) -> Any:
            # A sign-in that was recorded once, with another call, is among `every`.
            found = next((each for each in (*waiting, *every) if _leads_to(request, each[0])), None)
            if found in waiting:
                waiting.remove(found)
            sent.append([request, found and found[0]])
            return found[1:] if found else (0, "", "")

        with interception.answered_by(answer):
            try:
                result = function(**call["args"])
                outcome = {"result": loop.run_until_complete(result) if inspect.isawaitable(result) else result}
            except (Exception, SystemExit) as error:
                outcome = {"error": _entry.described(error)}
        outcomes.append({**_entry.plain(outcome), "sent": sent, "stray": interception.stray})
    return outcomes


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(main(json.load(sys.stdin))))
