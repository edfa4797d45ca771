"""Writes a run's answers and trials to the store, many to a transaction."""

from typing import TYPE_CHECKING

from touchstone_lang.grading.grade import Grade
from touchstone_lang.results.run import TrialResult
from touchstone_lang.store import answers, runs
from touchstone_lang.store.database import Database, StoreError

if TYPE_CHECKING:
    from asyncio import Future

_MOST_WAITING_TRIALS = 1000


class Ledger:
    def __init__(self, database: Database, entry: runs.RunEntry) -> None:
        self._database = database
        self._run = entry.number
        self._answers: list[tuple[bytes, bytes]] = []
        self._waiters: list[Future[int]] = []
        self._trials: list[runs.TrialRow] = []

    def keep(self, key: bytes, answer: object) -> "Future[int]":
        """Resolves to the answer's id once it is on disk. All that arrive in one turn of the loop share a commit."""
        import asyncio

        loop = asyncio.get_running_loop()
        if not self._answers:
            loop.call_soon(self._flush_for_waiters)
        self._answers.append((key, answers.encode(answer)))
        self._waiters.append(waiter := loop.create_future())
        return waiter

    def add(self, position: int, result: TrialResult, answer: int | None, grade: Grade) -> None:
        """A grade can be made again for nothing, so it waits for the next commit."""
        self._trials.append((self._run, position, *result[3:], answer, answers.encode(grade)))
        if len(self._trials) >= _MOST_WAITING_TRIALS:
            self.flush()

    def flush(self) -> None:
        if not self._answers and not self._trials:
            return
        kept, waiters, trials = self._answers, self._waiters, self._trials
        self._answers, self._waiters, self._trials = [], [], []
        try:
            with self._database.writing():
                ids = answers.insert(self._database, kept)
                runs.insert_trials(self._database, trials)
        except StoreError as error:
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(error)
            raise
        for waiter, id_ in zip(waiters, ids, strict=True):
            if not waiter.done():
                waiter.set_result(id_)

    def _flush_for_waiters(self) -> None:
        try:  # noqa: SIM105
            self.flush()
        except StoreError:
            pass  # the waiters have it
