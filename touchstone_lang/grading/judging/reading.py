"""Reads a judge's reply. Whatever could be read in two ways is not read at all."""

from __future__ import annotations

import json
import re
from typing import Any

from ..faults import GradingError, Lack
from ..json_text import embedded, parse
from ..trace import split_thinking
from ..values import as_text, preview
from .prompt import Prompt, allowed_verdicts, reply_format
from .question import Ballot, Question, criteria_of
from .spelling import plain, verdict_named, visible

TRIES = 3

_LONGEST_REASON = 2000
_VERDICT_LINE = r"(?im)^[ \t*_#>-]*(?:final )?(?:verdict|grade)[ \t*_]*:(.*)$"
_ENDS_A_LINE = r"(?m)\}[\s`*.\]]*$"
_STOPS = {
    "token_limit": "the reply was cut off at the token limit (raise the model's `max_tokens`)",
    "blocked": "the provider blocked the reply",
}


class Unreadable(GradingError):
    """The judge answered, but gave no verdict."""


class Inquiry:
    """One prompt put to one juror: send `messages` and pass on each reply, until `hear` gives a ballot or raises."""

    def __init__(self, question: Question, prompt: Prompt, juror: str) -> None:
        self.messages = prompt.messages
        self._question, self._prompt, self._juror = question, prompt, juror
        self._tries = 0

    def hear(self, text: str, stop: str) -> Ballot | None:
        self._tries += 1
        try:
            if stop in _STOPS:
                raise Lack(_STOPS[stop])
            return read_ballot(self._question, self._prompt, text)
        except Lack as lack:
            if self._tries >= TRIES:
                who = f"judge `{self._question['judge']}` (model `{self._juror}`)"
                said = f"It last said: {preview(text, 300)}"
                raise Unreadable(f"{who} gave no verdict in {TRIES} tries: {lack}. {said}") from None
        # The same request would get the same reply at temperature 0. The reply is not sent back: it may quote material.
        system, user = self._prompt.messages
        again = f"This is try {self._tries + 1}: your last reply could not be read. Be brief."
        self.messages = [system, {**user, "content": f"{user['content']}\n\n{again} {reply_format(self._question)}"}]
        return None


def read_ballot(question: Question, prompt: Prompt, text: str) -> Ballot:
    """Raises `Lack`."""
    ballots = [_ballot(question, found) for found in _statements(question, prompt, text)]
    if not ballots:
        raise Lack("the reply holds no verdict")
    if len({tuple(verdict for verdict, _ in ballot.values()) for ballot in ballots}) > 1:
        raise Lack("the reply holds verdicts that differ")
    if question["form"] == "pairwise":
        outcome = {"A": "loss" if prompt.swapped else "win", "B": "win" if prompt.swapped else "loss", "tie": "tie"}
        return {name: [outcome[verdict], reason] for name, (verdict, reason) in ballots[0].items()}
    return ballots[0]


def _statements(question: Question, prompt: Prompt, text: str) -> list[dict[str, Any]]:
    """Each place where the reply gives verdicts in its own words."""
    whole = _whole_object(text)
    if whole is None:
        text = visible(split_thinking(text)[0])
        whole = _whole_object(text)
    if whole is not None:
        return [whole]
    material = visible(prompt.material)
    wanted = {plain(name) for name in question["criteria"]} or {"verdict"}
    objects = [each for each in embedded(text) if isinstance(each, dict) and wanted & set(map(plain, each))]
    quoted = {_canonical(each) for each in embedded(material)} if objects else set()
    found = [each for each in objects if _canonical(each) not in quoted]
    if found and not re.search(_ENDS_A_LINE, text):
        raise Lack("the reply's verdict is in the middle of a sentence")
    if question["criteria"]:
        return found
    reason = re.sub(_VERDICT_LINE, "", text).strip()
    lines = [line for line in re.finditer(_VERDICT_LINE, text) if line[0].strip(" \t\r*_#>-") not in material]
    found += [{"verdict": line[1], "reason": reason} for line in lines]
    opening, _, rest = text.strip().partition("\n")
    if verdict_named(opening, allowed_verdicts(question)) is not None:
        found.append({"verdict": opening, "reason": rest})
    return found


def _whole_object(text: str) -> dict[str, Any] | None:
    try:
        value = parse(re.sub(r"(?i)\A```(?:json)?|```\Z", "", text.strip()))
    except Lack:
        return None
    return value if isinstance(value, dict) else None


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _ballot(question: Question, found: dict[str, Any]) -> Ballot:
    allowed, ballot = allowed_verdicts(question), {}
    for name in criteria_of(question):
        part = _plain_keys(found).get(plain(name)) if name else found
        fields = _plain_keys(part) if isinstance(part, dict) else {"verdict": part}
        if fields.get("verdict") is None:
            raise Lack(f"the reply has no verdict on `{name}`" if name else "the reply has no `verdict`")
        verdict = verdict_named(fields["verdict"], allowed)
        if verdict is None:
            choices = f"from {allowed[0]} to {allowed[-1]}" if question["form"] == "scale" else "/".join(allowed)
            raise Lack(f"the verdict {preview(fields['verdict'], 60)} is not {choices}")
        reason = as_text(fields.get("reason") or fields.get("reasoning") or fields.get("explanation") or "")
        ballot[name] = [verdict, " ".join(reason.split())[:_LONGEST_REASON]]
    return ballot


def _plain_keys(fields: dict[str, Any]) -> dict[str, Any]:
    return {plain(key): value for key, value in fields.items()}
