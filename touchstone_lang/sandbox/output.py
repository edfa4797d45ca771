"""Collects one stream of a command in bounded memory."""

import asyncio
import os
from typing import Self

_CHUNK = 1 << 20  # the most that a pipe can hold


class Capture:
    """Keeps both ends of what is written to `inlet`, since a test runner's verdict comes last."""

    def __init__(self, limit: int) -> None:
        self._half = max(limit // 2, 1)
        self._head, self._tail = bytearray(), bytearray()
        self._dropped = 0

    def __enter__(self) -> Self:
        self.outlet, self.inlet = os.pipe()
        os.set_blocking(self.outlet, False)
        asyncio.get_running_loop().add_reader(self.outlet, self._read)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_reader(self.outlet)
        os.close(self.outlet)
        os.close(self.inlet)

    @property
    def truncated(self) -> bool:
        return self._dropped > 0

    def text(self) -> str:
        """All that has been written so far. It does not wait for background processes to close the stream."""
        self._read()
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def _read(self) -> None:
        try:
            chunk = os.read(self.outlet, _CHUNK)
        except BlockingIOError:
            return
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        excess = max(len(self._tail) - self._half, 0)
        del self._tail[:excess]
        self._dropped += excess
