"""Answers tool calls from recordings, and from what the trial has changed so far. Both are in SQLite."""

import json
import re
import sqlite3
import threading
from collections.abc import Collection
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from touchstone_lang.errors import UserError
from touchstone_lang.grading.values import Value
from touchstone_lang.harnesses import CannotAnswer, ToolError
from touchstone_lang.harnesses.backends import CALLER, TRIAL
from touchstone_lang.survey.calls import (
    Arguments,
    Call,
    Exchange,
    Logs,
    Place,
    Profile,
    Profiles,
    Record,
    is_identifying,
    is_number,
    is_scalar,
    signature,
    written,
)
from touchstone_lang.survey.history import Actions, first_versions, moments_of
from touchstone_lang.survey.profiles import nouns_of
from touchstone_lang.survey.rules import Answer, apply
from touchstone_lang.survey.trial import State, Trial

if TYPE_CHECKING:
    from touchstone_lang.survey.service import Service

FORMAT = 1

_TABLES = """
CREATE TABLE records (tbl TEXT, key TEXT, episode TEXT, body TEXT, PRIMARY KEY (tbl, key, episode));
CREATE TABLE calls (tool TEXT, signature TEXT, episode TEXT, earlier TEXT, before TEXT, body TEXT);
CREATE INDEX by_call ON calls (tool, signature, episode);
"""
_MOST_TRIED = 50  # recordings of one call, so that a popular call costs no more than another


class Simulator:
    def __init__(self, profiles: Profiles, logs: Logs, bases: dict[str, str] | None = None) -> None:
        """`bases` has the recorded host and start of a path for each address that the packaged agent uses instead."""
        self.profiles, self.logs, self.bases = profiles, logs, bases or {}
        self._lock = threading.Lock()

    @classmethod
    def loads(cls, text: str) -> Self:
        head, *lines = (json.loads(line) for line in text.split("\n") if line.strip())
        if head.get("format") != FORMAT:
            raise UserError(f"this simulator is in format {head.get('format')}, not {FORMAT}", "upgrade Touchstone")
        profiles = {line.pop("tool"): Profile(**line) for line in lines if isinstance(line, dict)}
        logs: Logs = {}
        for episode, tool, args, result, *http in (line for line in lines if isinstance(line, list)):
            exchanges = [Exchange(*each) for each in http[0]] if http else None
            logs.setdefault(episode, []).append(Call(tool, args, result, exchanges))
        return cls(profiles, logs, head.get("bases"))

    def dumps(self) -> str:
        """JSON Lines: a line for each tool, then one for each call."""
        lines: list[Value] = [{"format": FORMAT, "bases": self.bases}]
        lines += ({"tool": tool, **asdict(profile)} for tool, profile in self.profiles.items())
        for episode, log in self.logs.items():
            lines += ([episode, c.tool, c.args, c.result, *([] if c.http is None else [c.http])] for c in log)
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)

    @cached_property
    def real(self) -> set[str]:
        """The tools whose own functions a packaged agent runs: those whose requests are held here."""
        return {call.tool for log in self.logs.values() for call in log if call.http}

    def running(self, tools: Collection[str]) -> "Simulator":
        """With only these as its real tools."""
        logs = {
            episode: [call if call.tool in tools or call.http is None else replace(call, http=None) for call in log]
            for episode, log in self.logs.items()
        }
        return Simulator(self.profiles, logs, self.bases if tools else None)

    def serves(self, episode: str) -> bool:
        """An imported episode shows no requests, so in its case every tool is replaced."""
        own = (call for call in self.logs.get(episode, ()) if call.tool in self.real)
        return bool(self.real) and all(call.http is not None for call in own)

    @cached_property
    def service(self) -> "Service":
        from touchstone_lang.survey.service import Service

        return Service(self)

    @staticmethod
    def trial(state: State) -> Trial:
        """That of the tool call which is being answered."""
        return TRIAL.get().kept(Trial, state)

    def call(self, tool: str, args: Arguments, state: State | Trial) -> str:
        """As a spec's Python tool."""
        trial = state if isinstance(state, Trial) else self.trial(state)
        if (caller := CALLER.get()) and caller.tool == tool and self.serves(trial.episode):
            CALLER.set(None)  # an edited function may call again, and the agent runs its own only once
            with self._lock:  # many trials start together, and one of them builds it
                service = self.service
            answer = service.answer(tool, args, trial, caller)
        else:
            answer = self.answer(tool, args, trial)
        self.note(Call(tool, args, answer.result), answer.after, trial)
        if answer.result.startswith("Error"):
            raise ToolError(answer.result)
        return answer.result

    def answer(self, tool: str, args: Arguments, trial: Trial) -> Answer:
        """Changes no record. Raises `CannotAnswer`."""
        profile, actions = self.profiles[tool], trial.actions(self.profiles)
        place = profile.place(args)
        record = self._record(place, trial) if place else None
        if is_stale := bool(place and profile.is_lookup and self._may_be_stale(place, profile.listed(record), actions)):
            record = None
        asked = (tool, signature(profile.essential(args)))
        own = (*asked, trial.episode, signature(actions))
        bodies = self._rows("body FROM calls WHERE (tool, signature, episode, earlier) = (?, ?, ?, ?)", own)
        if len(set(bodies)) > 1:  # it was polled or retried: the results come in order, and the last one stays
            turn = min(trial.times_before(signature(own)), len(bodies) - 1)
            return _replayed(profile, args, *json.loads(bodies[turn][0]))
        # The episode's own recording also shows effects that no rule knows of.
        if bodies and (actions or not (profile.is_lookup and record)):
            return _replayed(profile, args, *json.loads(bodies[0][0]))
        if profile.is_lookup and record is not None:
            return Answer(written(record), record)
        select = "earlier, before, body FROM calls WHERE tool = ? AND signature = ?"
        rows = self._rows(f"{select} AND episode = ?", own[:3]) + self._rows(select, asked)
        for earlier, before, body in rows:
            if (before and record is not None and before != signature(record)) or (is_stale and earlier != own[3]):
                continue
            text = asked[1] + body
            if self._bearing(actions, tool, text) == self._bearing(json.loads(earlier), tool, text):
                return _replayed(profile, args, *json.loads(body))
        is_covered = (record is not None or not profile.key) and profile.writes_with(args) == profile.writes
        if profile.rule and is_covered and (found := apply(profile.rule, args, record)):
            return self._created(found, profile, args, trial) if profile.created else found
        if place and record is None:
            raise CannotAnswer(f"no recording shows `{place[1]}` of {place[0].split()[-1]} as it is now")
        raise CannotAnswer("no such call was recorded in this situation")

    def note(self, call: Call, after: Record | None, trial: Trial) -> None:
        """Keeps a write's effect. A record whose new version is not known is never shown again from the table."""
        profile = self.profiles[call.tool]
        if profile.writes_with(call.args) and not call.failed:
            trial.act(call.tool, profile.essential(call.args))
            if place := profile.place(call.args, call.value):
                trial.put(place, after)

    def own_calls(self, tool: str, args: Arguments, trial: Trial) -> list[Call]:
        """The same call in the trial's own episode, after the same related writes."""
        essential, actions = self.profiles[tool].essential, trial.actions(self.profiles)
        text = signature(essential(args))
        return [
            each.call
            for each in moments_of(self.logs.get(trial.episode, []), self.profiles)
            if (each.call.tool, signature(essential(each.call.args))) == (tool, text)
            and self._bearing(actions, tool, text) == self._bearing(each.earlier, tool, text)
        ]

    def _may_be_stale(self, place: Place, listed: Collection[Place], actions: Actions) -> bool:
        """Whether a write that belongs to no table has named the record, or any write has named one that it lists."""
        if any(self.profiles[writer].place(args) in listed for writer, made in actions.items() for args in made):
            return True
        loose = (args for writer, made in actions.items() if not self.profiles[writer].table for args in made)
        named = (
            value for args in loose for name, value in args.items() if not is_number(value) or is_identifying(name)
        )
        return place[1] in map(written, named)

    def _created(self, answer: Answer, profile: Profile, args: Arguments, trial: Trial) -> Answer:
        """What it refers to must be known to exist. Its id is a recorded one, counted up until no record has it."""
        for name in filter(is_identifying, args.keys() - {profile.created}):
            places = (each.place(args) for each in self.profiles.values() if each.key == name)
            if not any(place and self._record(place, trial) for place in places):
                raise CannotAnswer(f"no recording shows that `{name}` {written(args[name])} exists")
        name, record, step = profile.created or "", dict(answer.after or {}), 1
        while (place := profile.place({}, record)) and self._record(place, trial):
            if name not in answer.made_up or not (end := re.search(r"\d+(?=\D*$)", key := place[1])):
                raise CannotAnswer(f"no recording shows what happens when `{place[1]}` exists already")
            key = f"{key[: end.start()]}{int(end[0]) + step:0{len(end[0])}}{key[end.end() :]}"
            record[name], step = key if isinstance(record[name], str) else int(key), 2 * step
        return Answer(written(record), record, answer.made_up)

    def _record(self, place: Place, trial: Trial) -> Record | None:
        """As the trial left it, or else as its episode first saw it, or else as the latest episode did."""
        query = "body FROM records WHERE tbl = ? AND key = ? AND episode IN (?, '') ORDER BY episode DESC"
        rows = self._rows(query, (*place, trial.episode))
        return trial.get(place, json.loads(rows[0][0]) if rows else None)

    def _bearing(self, actions: Actions, tool: str, text: str) -> set[tuple[str, int, str]]:
        """The writes that could have changed a call's result, because they name something in `text`."""
        found = set()
        for writer, made in actions.items():
            key = self.profiles[writer].key
            for args in made:
                named = [v for name, v in args.items() if (name == key or is_identifying(name)) and is_scalar(v)]
                is_akin = writer == tool or set(nouns_of(writer)) & set(nouns_of(tool))
                if any(written(v) in text for v in named) if named else is_akin:
                    found.add((writer, made.count(args), signature(args)))
        return found

    def _rows(self, query: str, values: tuple[str, ...]) -> list[Any]:
        with self._lock:
            return self._database.execute(f"SELECT {query} LIMIT {_MOST_TRIED}", values).fetchall()

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        database.executescript(_TABLES)
        for episode, log in self.logs.items():
            moments = moments_of(log, self.profiles)
            records = first_versions(moments, self.profiles).items()
            rows = [(*place, owner, written(record)) for place, record in records for owner in (episode, "")]
            database.executemany("REPLACE INTO records VALUES (?, ?, ?, ?)", rows)
            for each in moments:
                call, before = each.call, None if each.before is None else signature(each.before)
                asked = signature(self.profiles[call.tool].essential(call.args))
                row = call.tool, asked, episode, signature(each.earlier), before
                body = written([call.args, call.result, each.after])
                database.execute("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)", (*row, body))
        return database


def _replayed(profile: Profile, args: Arguments, recorded: Arguments, result: str, after: Record | None) -> Answer:
    """Where the service gave the recorded call's prose back, it gives back this call's."""
    for name in profile.free if profile.writes else ():
        old, new = recorded.get(name), args.get(name)
        if isinstance(old, str) and isinstance(new, str) and old != new and old:
            for ascii_only in (False, True):
                result = result.replace(json.dumps(old, ensure_ascii=ascii_only), json.dumps(new, ensure_ascii=False))
            after = after and {key: new if value == old else value for key, value in after.items()}
    return Answer(result, after)
