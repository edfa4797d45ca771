"""How many calls to one model may be in flight."""

import asyncio
from collections import deque

# Each 429 takes one place away and each success gives back part of one. Halving, as TCP does, would bring a run to a
# crawl on a server that refuses a steady share of calls whatever the load.
_REGAINED = 0.3


class Throttle:
    """A first-come, first-served semaphore whose size follows the provider's 429s."""

    def __init__(self, width: int) -> None:
        self.limit = float(width)
        self._width = width
        self._taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    def try_enter(self) -> bool:
        if self._waiting or self._taken + 1 > self.limit:
            return False
        self._taken += 1
        return True

    async def enter(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._taken -= 1
        if self._waiting:
            self._admit()

    def narrow(self) -> None:
        self.limit = max(1.0, self.limit - 1)

    def widen(self) -> None:
        if self.limit < self._width:
            self.limit = min(self._width, self.limit + _REGAINED)

    def _admit(self) -> None:
        while self._waiting and self._taken + 1 <= self.limit:
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._taken += 1
                turn.set_result(None)
