"""Answers tool calls from recordings. What was recorded is in SQLite, and what a trial changes is in its `state`."""

import json
import sqlite3
import threading
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

from touchstone_lang.errors import UserError
from touchstone_lang.grading.values import Value
from touchstone_lang.harnesses import CannotAnswer, ToolError
from touchstone_lang.survey.calls import (
    Arguments,
    Call,
    Logs,
    Place,
    Profile,
    Profiles,
    Record,
    is_identifying,
    is_scalar,
    signature,
    written,
)
from touchstone_lang.survey.history import Actions, first_versions, moments_of, with_action
from touchstone_lang.survey.profiles import nouns_of
from touchstone_lang.survey.rules import Answer, apply

FORMAT = 1
State = dict[str, Any]

_TABLES = """
CREATE TABLE records (tbl TEXT, key TEXT, body TEXT, PRIMARY KEY (tbl, key));
CREATE TABLE calls (tool TEXT, signature TEXT, episode TEXT, earlier TEXT, before TEXT, body TEXT);
CREATE INDEX by_call ON calls (tool, signature, episode);
"""
_MOST_TRIED = 50  # recordings of one call, so that a popular call costs no more than another


def new_state(profiles: Profiles, episode: str = "", records: dict[Place, Record] | None = None) -> State:
    """The tables, the writes made so far, and the simulator's own notes."""
    state: State = {each.table: {} for each in profiles.values() if each.table}
    for (table, key), record in (records or {}).items():
        state[table][key] = record
    return state | {"actions": {}, "simulator": {"episode": episode, "unknown": []}}


class Simulator:
    def __init__(self, profiles: Profiles, logs: Logs) -> None:
        self.profiles, self.logs = profiles, logs
        self._lock = threading.Lock()

    @classmethod
    def loads(cls, text: str) -> Self:
        head, *lines = (json.loads(line) for line in text.split("\n") if line.strip())
        if head.get("format") != FORMAT:
            raise UserError(f"this simulator is in format {head.get('format')}, not {FORMAT}", "upgrade Touchstone")
        profiles = {line.pop("tool"): Profile(**line) for line in lines if isinstance(line, dict)}
        logs: Logs = {}
        for episode, *call in (line for line in lines if isinstance(line, list)):
            logs.setdefault(episode, []).append(Call(*call))
        return cls(profiles, logs)

    def dumps(self) -> str:
        """JSON Lines: a line for each tool, then one for each call."""
        lines: list[Value] = [{"format": FORMAT}, *({"tool": t, **asdict(p)} for t, p in self.profiles.items())]
        lines += ([episode, call.tool, call.args, call.result] for episode, log in self.logs.items() for call in log)
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)

    def call(self, tool: str, args: Arguments, state: State) -> str:
        """As a spec's Python tool."""
        answer = self.answer(tool, args, state)
        self.note(Call(tool, args, answer.result), answer.after, state)
        if answer.result.startswith("Error"):
            raise ToolError(answer.result)
        return answer.result

    def answer(self, tool: str, args: Arguments, state: State) -> Answer:
        """Changes no record. Raises `CannotAnswer`."""
        profile, actions = self.profiles[tool], state.get("actions", {})
        place = profile.place(args)
        record = self._record(place, state) if place else None
        asked = (tool, signature(profile.essential(args)))
        own = (*asked, state.get("simulator", {}).get("episode", ""), signature(actions))
        bodies = self._rows("body FROM calls WHERE (tool, signature, episode, earlier) = (?, ?, ?, ?)", own)
        if len(set(bodies)) > 1:  # it was polled or retried: the results come in order, and the last one stays
            repeats, key = state["simulator"].setdefault("repeats", {}), signature(own)
            repeats[key] = min(repeats.get(key, -1) + 1, len(bodies) - 1)
            return _replayed(profile, args, *json.loads(bodies[repeats[key]][0]))
        # The episode's own recording also shows effects that no rule knows of.
        if bodies and (actions or not (profile.is_lookup and record)):
            return _replayed(profile, args, *json.loads(bodies[0][0]))
        if profile.is_lookup and record is not None:
            return Answer(written(record), record)
        select = "earlier, before, body FROM calls WHERE tool = ? AND signature = ?"
        rows = self._rows(f"{select} AND episode = ?", own[:3]) + self._rows(select, asked)
        for earlier, before, body in rows:
            if before is not None and record is not None and before != signature(record):
                continue
            text = asked[1] + body
            if self._bearing(actions, tool, text) == self._bearing(json.loads(earlier), tool, text):
                return _replayed(profile, args, *json.loads(body))
        if profile.rule and (record is not None or not profile.key) and (found := apply(profile.rule, args, record)):
            return found
        if place and record is None:
            raise CannotAnswer(f"no recording shows `{place[1]}` of {place[0]} as it is now")
        raise CannotAnswer("no such call was recorded in this situation")

    def note(self, call: Call, after: Record | None, state: State) -> None:
        """Keeps a write's effect. A record whose new version is not known is never shown again from the table."""
        profile = self.profiles[call.tool]
        if not profile.writes or call.failed:
            return
        state["actions"] = with_action(state.get("actions", {}), call.tool, profile.essential(call.args))
        if place := profile.place(call.args, call.value):
            self.show(place, after, state)

    @staticmethod
    def show(place: Place, record: Record | None, state: State) -> None:
        notes = state.setdefault("simulator", {})
        notes["unknown"] = [each for each in notes.get("unknown", ()) if each != list(place)]
        if record is None:
            notes["unknown"].append(list(place))
        else:
            state.setdefault(place[0], {})[place[1]] = record

    def _record(self, place: Place, state: State) -> Record | None:
        if list(place) in state.get("simulator", {}).get("unknown", ()):
            return None
        record: Record | None = state.get(place[0], {}).get(place[1])
        if record is None and (rows := self._rows("body FROM records WHERE tbl = ? AND key = ?", place)):
            record = json.loads(rows[0][0])
        return record

    def _bearing(self, actions: Actions, tool: str, text: str) -> set[tuple[str, int, str]]:
        """The writes that could have changed a call's result, because they name something in `text`."""
        found = set()
        for writer, made in actions.items():
            key = self.profiles[writer].key if writer in self.profiles else None
            for args in made:
                named = [v for name, v in args.items() if (name == key or is_identifying(name)) and is_scalar(v)]
                if any(written(v) in text for v in named) if named else set(nouns_of(writer)) & set(nouns_of(tool)):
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
            database.executemany("REPLACE INTO records VALUES (?, ?, ?)", [(*at, written(r)) for at, r in records])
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
