"""One trial's records and writes, in a SQLite database of its own."""

import json
import sqlite3
import threading
from collections.abc import Container
from typing import Any

from touchstone_lang.survey.calls import Arguments, Place, Profiles, Record, signature, written
from touchstone_lang.survey.history import Actions, with_action

State = dict[str, Any]

UNGRADED = "http "  # begins the names of the services' own tables and endpoints, which `state` does not show
_TABLES = """
CREATE TABLE records (tbl TEXT, key TEXT, body TEXT, PRIMARY KEY (tbl, key));
CREATE TABLE actions (tool TEXT, args TEXT);
CREATE TABLE asked (call TEXT);
"""


def new_state(profiles: Profiles, episode: str = "", records: dict[Place, Record] | None = None) -> State:
    """The tables, the writes made so far, and the episode that the case comes from."""
    state: State = {each.table: {} for each in profiles.values() if each.table}
    for (table, key), record in (records or {}).items():
        state[table][key] = record
    return state | {"actions": {}, "simulator": {"episode": episode}}


class Trial:
    """It starts from a case's `state`. After that the state is only written to, for the lines that grade the trial."""

    def __init__(self, state: State) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self._database.executescript(_TABLES)
        self.start(state)

    def __del__(self) -> None:
        self._database.close()

    def start(self, state: State) -> None:
        self.state, self.episode = state, state.get("simulator", {}).get("episode", "")
        for table in ("records", "actions", "asked"):
            self.sql(f"DELETE FROM {table}")
        for table, rows in state.items():
            for key, value in rows.items() if isinstance(rows, dict) else ():
                if table == "actions":
                    for args in value:
                        self.sql("INSERT INTO actions VALUES (?, ?)", key, signature(args))
                elif isinstance(value, dict):
                    self.sql("INSERT INTO records VALUES (?, ?, ?)", table, key, written(value))

    def sql(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()

    def get(self, place: Place, otherwise: Record | None = None) -> Record | None:
        """None for a record whose present version is not known."""
        rows = self.sql("SELECT body FROM records WHERE tbl = ? AND key = ?", *place)
        return json.loads(rows[0][0]) if rows else otherwise

    def put(self, place: Place, record: Record | None) -> None:
        self.sql("REPLACE INTO records VALUES (?, ?, ?)", *place, written(record))
        if record is not None and not place[0].startswith(UNGRADED):
            self.state.setdefault(place[0], {})[place[1]] = record

    def actions(self, tools: Container[str]) -> Actions:
        found: Actions = {}
        for tool, args in self.sql("SELECT tool, args FROM actions ORDER BY args"):
            if tool in tools:
                found.setdefault(tool, []).append(json.loads(args))
        return found

    def act(self, tool: str, args: Arguments) -> None:
        self.sql("INSERT INTO actions VALUES (?, ?)", tool, signature(args))
        if not tool.startswith(UNGRADED):
            self.state["actions"] = with_action(self.state.get("actions", {}), tool, args)

    def times_before(self, call: str) -> int:
        """Counts this time for the next."""
        self.sql("INSERT INTO asked VALUES (?)", call)
        return int(self.sql("SELECT count(*) - 1 FROM asked WHERE call = ?", call)[0][0])
