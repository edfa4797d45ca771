"""`touchstone watch --json` as a process of its own, read a cycle at a time."""

import json
import queue
import signal
import threading
from contextlib import contextmanager

PATIENCE = 60


class Watching:
    def __init__(self, process):
        self.process = process
        self._lines = queue.Queue()
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def next(self):
        line = self._lines.get(timeout=PATIENCE)
        assert line is not None, "the watcher has ended"
        return json.loads(line)


@contextmanager
def watching(workspace, *arguments):
    with workspace.start("watch", "spec.tstone", "--json", *arguments, stderr=None) as process:
        watch = Watching(process)
        try:
            yield watch
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 130
        finally:
            process.kill()
            watch.reader.join()


def save(workspace, text, name="spec.tstone"):
    """As editors do: write another file, and rename it."""
    workspace.write(text, "saving.tmp").replace(workspace.root / name)
