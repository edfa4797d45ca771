"""Reaches judges and embedders from inside a verifier, over OpenAI's wire format.

It travels with the grading package, so it keeps to the same rules: Python 3.9 and the standard library.
"""

from __future__ import annotations

import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from ..grading.chat import content_text
from ..grading.faults import GradingError
from ..grading.frame import Host
from ..grading.judging.prompt import Prompt
from ..grading.judging.question import Ballot, Hearing, Question
from ..grading.judging.reading import Inquiry
from ..grading.trace import GAVE_UP

_STOPS = {"length": "token_limit", "content_filter": "blocked"}
_MAX_REPLY_BYTES = 64 << 20
_LONGEST_WAIT = 60.0
_SHORTEST_SECRET = 8
_SHORTEST_WITHHELD = 12  # as in a run, since a shorter value could be any word of an answer


def judge_host(settings: dict[str, Any], withheld: Sequence[str] = ()) -> Host:
    """`settings` is `JudgeSettings.document`. No model is sent the values of the variables `withheld`."""
    values = (os.environ.get(name, "").strip() for name in withheld)
    unsent = sorted((value for value in values if len(value) >= _SHORTEST_WITHHELD), key=len, reverse=True)

    def hear(question: Question, prompts: list[Prompt]) -> Hearing:
        judge = settings["judges"][question["judge"]]
        servers = [_Server(settings["models"][name], unsent) for name in judge["jurors"]]
        with ThreadPoolExecutor(len(servers) * len(prompts)) as pool:
            asked = {each.name: [pool.submit(each.ballot, question, prompt) for prompt in prompts] for each in servers}
        return Hearing({name: [ballot.result() for ballot in own] for name, own in asked.items()}, judge["audited"])

    def embed(model: dict[str, Any], texts: list[str]) -> list[list[float]]:
        return _Server(settings["models"][model["name"]], unsent).embed(texts)

    return {"judge": hear, "embed": embed}


def _gave_up(answer: Any) -> bool:
    """Some providers report a failure with status 200, beside part of an answer."""
    choices = answer.get("choices") if isinstance(answer, dict) else None
    parts = [part for part in (answer, *(choices if isinstance(choices, list) else ())) if isinstance(part, dict)]
    return any(part.get("error") or str(part.get("finish_reason")).lower() in GAVE_UP for part in parts)


class _Refused(GradingError):
    """The server rejected the request itself, so sending it again would not help."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to another host."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


class _Server:
    def __init__(self, model: dict[str, Any], unsent: list[str]) -> None:
        self.name: str = model["name"]
        self._model, self._unsent = model, unsent
        if "problem" in model:
            raise GradingError(model["problem"])
        self._secrets: list[str] = []
        override = _first_set(model["base_variables"])
        self._base = urlsplit(override.rstrip("/") + model["base_suffix"] if override else model["base"])
        self._headers = {"Content-Type": "application/json", "User-Agent": "touchstone"}
        if model["key_variables"]:
            self._headers["Authorization"] = f"Bearer {self._secret(model['key_variables'])}"
        for name, value in model["headers"].items():
            self._headers[name] = value if isinstance(value, str) else self._secret([value["env"]])
        local = self._base.hostname in ("localhost", "127.0.0.1", "::1")
        self._opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({} if local else None))

    def ballot(self, question: Question, prompt: Prompt) -> Ballot:
        inquiry, wish = Inquiry(question, prompt, self.name), {"response_format": prompt.response_format}
        while True:
            request = {**self._model["body"], "messages": inquiry.messages}
            try:
                answer = self._post("chat/completions", {**wish, **request})
            except _Refused:
                if not wish:
                    raise
                wish = {}  # not every server has structured output
                continue
            try:
                choice = answer["choices"][0]
                text = content_text(choice["message"].get("content") or choice["message"].get("refusal"))
            except (AttributeError, LookupError, TypeError):
                raise GradingError(self._said(f"the reply is not a chat completion: {answer}")) from None
            stop = "blocked" if choice["message"].get("refusal") else _STOPS.get(choice.get("finish_reason"), "done")
            ballot = inquiry.hear(self._scrubbed(text), stop)
            if ballot is not None:
                return ballot

    def embed(self, texts: list[str]) -> list[list[float]]:
        answer = self._post("embeddings", {**self._model["embedding_body"], "input": texts})
        try:
            return [[float(each) for each in answer["data"][index]["embedding"]] for index in range(len(texts))]
        except (LookupError, TypeError, ValueError):
            raise GradingError(self._said(f"the reply is not a list of embeddings: {answer}")) from None

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        url = self._base._replace(path=f"{self._base.path.rstrip('/')}/{path}").geturl()
        text = json.dumps(body)
        for value in self._unsent:
            text = text.replace(json.dumps(value)[1:-1], "[REDACTED]")
        request = urllib.request.Request(url, text.encode(), self._headers)
        tries = 0
        while True:
            wait = 0.25 * 2**tries
            try:
                with self._opener.open(request, timeout=self._model["timeout"]) as response:
                    answer = json.loads(response.read(_MAX_REPLY_BYTES))
                if not _gave_up(answer):
                    return answer
                problem = f"the provider gave up: {answer}"[:4000]
            except urllib.error.HTTPError as error:
                with error:
                    problem = f"HTTP {error.code}: {error.read(4000).decode(errors='replace')}"
                # llama-cpp-python answers 500 to a format that it does not know.
                if error.code in (400, 422) or (error.code == 500 and "response_format" in problem):
                    raise _Refused(self._said(problem)) from None
                if (error.code < 500 and error.code not in (408, 409, 429)) or "insufficient_quota" in problem:
                    raise GradingError(self._said(problem)) from None
                asked = error.headers.get("Retry-After", "")
                wait = max(wait, float(asked)) if asked.isdecimal() else wait
            except (OSError, HTTPException, ValueError) as error:
                problem = str(error)
            tries += 1
            if tries > self._model["retries"]:
                raise GradingError(self._said(problem))
            time.sleep(min(wait, _LONGEST_WAIT))

    def _secret(self, variables: list[str]) -> str:
        value = _first_set(variables)
        if not value or not value.isprintable():
            problem = "has a line break" if value else "is not set"
            raise GradingError(f"model `{self.name}` needs the environment variable {variables[0]}, which {problem}")
        self._secrets += [each for each in (value, value.split()[-1]) if len(each) >= _SHORTEST_SECRET]
        return value

    def _scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[REDACTED]")
        return text

    def _said(self, problem: str) -> str:
        return f"model `{self.name}`: {' '.join(self._scrubbed(problem).split())[:500]}"


def _first_set(variables: list[str]) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")
