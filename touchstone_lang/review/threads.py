"""What lets several reviewers' requests share one store and one set of files."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from touchstone_lang.garbage import collecting_rarely
from touchstone_lang.store.database import Database


class SharedDatabase(Database):
    """Each thread gets a connection of its own."""

    def __init__(self, root: Path) -> None:
        self._local = threading.local()
        super().__init__(root)

    @property
    def connection(self) -> Any:
        if not hasattr(self._local, "connection"):
            self._local.connection = Database(self.folder.parent).connection
        return self._local.connection

    @connection.setter
    def connection(self, opened: Any) -> None:
        self._local.connection = opened


class Turns:
    """Does one piece of work at a time: on the thread that calls `serve`, or until then on the caller's.

    Only the main thread can be interrupted, so only there can grading do without a pool of processes.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._waiting: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._server: threading.Thread | None = None

    def take[T](self, work: Callable[[], T]) -> T:
        if self._server in (None, threading.current_thread()):
            with self._lock, collecting_rarely():
                return work()
        result: Future[T] = Future()
        self._waiting.put((work, result))
        return result.result()

    def serve(self, begin: Callable[[], None], going_on: Callable[[], bool]) -> None:
        self._server = threading.current_thread()
        try:
            begin()
            while going_on():
                try:
                    work, result = self._waiting.get(timeout=0.2)
                except queue.Empty:
                    continue
                try:
                    result.set_result(self.take(work))
                except Exception as error:
                    result.set_exception(error)
                finally:
                    result.cancel()  # on Ctrl-C, so that its request does not wait for ever
        finally:
            self._server = None
            while not self._waiting.empty():
                self._waiting.get()[1].cancel()
