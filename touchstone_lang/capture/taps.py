"""Sees what an app reads from a stream, without reading ahead and without replacing the object that it holds.

A stream's class is patched the first time one is tapped. Its other instances pass straight through.
"""

import functools
import os
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, closing
from typing import Any

from touchstone_lang.capture.recorder import Shielded, describe

Method = Callable[..., Any]


class Tap:
    """`write` is called when the stream ends, fails, is closed or is dropped, and earlier if its episode ends."""

    def __init__(self, write: Callable[["Tap"], None] | None = None, episode: str | None = None) -> None:
        self.pieces: list[Any] = []
        self.complete = False
        self.error: str | None = None
        self.episode = episode
        self.room = float("inf")  # bytes that may still be kept
        self.reading = False
        self._write = write

    def keep(self, data: bytes) -> None:
        self.room -= len(data)
        if self.room >= 0:
            self.pieces.append(data)

    def write(self) -> None:
        if write := self._write:
            with Shielded("a stream was not recorded"):
                write(self)

    def end(self, error: BaseException | None = None) -> None:
        if isinstance(error, Exception):
            self.error = describe(error)
        self.write()
        self._write = None


_taps: dict[int, Tap] = {}  # by the stream's id: not every stream can be hashed
_patched: "weakref.WeakSet[Method]" = weakref.WeakSet()
_patching = threading.RLock()
if hasattr(os, "register_at_fork"):  # the parent records its own streams
    os.register_at_fork(after_in_child=_taps.clear)


def write_unfinished(episode: str | None = None) -> None:
    """Write what has come so far of one episode's open streams, or of all."""
    for tap in list(_taps.values()):
        if episode is None or tap.episode == episode:
            tap.write()


def tap_response(response: object, tap: Tap) -> None:
    """The decoded body of an httpx response."""
    _attach(response, tap, iter_bytes=_bytes, aiter_bytes=_async_bytes, close=_close, aclose=_async_close)


def tap_file(response: object, tap: Tap) -> None:
    """The body of an `http.client` response."""
    _attach(response, tap, read=_read)


def tap_iterator(stream: object, tap: Tap, around: Callable[[], AbstractContextManager[None]]) -> None:
    """The items of an object with `__next__` or `__anext__`, each of which is fetched inside `around()`."""
    _attach(
        stream,
        tap,
        __next__=functools.partial(_next, around),
        __anext__=functools.partial(_async_next, around),
        close=_close,
        aclose=_async_close,
    )


def _attach(stream: object, tap: Tap, **wrappers: Callable[[Method], Method]) -> None:
    with _patching:
        for name, wrapper in wrappers.items():
            method = getattr(type(stream), name, None)
            if method is not None and method not in _patched:
                patched = functools.wraps(method)(wrapper(method))
                _patched.add(patched)
                setattr(type(stream), name, patched)
    weakref.finalize(stream, _dropped, id(stream)).atexit = False
    _taps[id(stream)] = tap


def _dropped(key: int) -> None:
    if tap := _taps.pop(key, None):
        tap.end()


def _bytes(method: Method) -> Method:
    def tapped(tap: Tap, chunks: Any) -> Iterator[bytes]:
        try:
            with closing(chunks):
                tap.reading = True
                for chunk in chunks:
                    tap.keep(chunk)
                    tap.reading = False
                    yield chunk
                    tap.reading = True
            tap.complete = True
        except Exception as error:
            tap.end(error)
            raise
        finally:
            tap.end()

    def patched(response: Any, *args: Any, **kwargs: Any) -> Any:
        chunks, tap = method(response, *args, **kwargs), _taps.get(id(response))
        return chunks if tap is None or response.is_stream_consumed else tapped(tap, chunks)

    return patched


def _async_bytes(method: Method) -> Method:
    async def tapped(tap: Tap, chunks: Any) -> AsyncIterator[bytes]:
        try:
            tap.reading = True
            async for chunk in chunks:
                tap.keep(chunk)
                tap.reading = False
                yield chunk
                tap.reading = True
            tap.complete = True
        except Exception as error:
            tap.end(error)
            raise
        finally:
            tap.end()
            # When the event loop shuts down it closes every generator at once, and may be closing this one already.
            if not chunks.ag_running:
                await chunks.aclose()

    def patched(response: Any, *args: Any, **kwargs: Any) -> Any:
        chunks, tap = method(response, *args, **kwargs), _taps.get(id(response))
        return chunks if tap is None or response.is_stream_consumed else tapped(tap, chunks)

    return patched


def _closing(stream: object) -> None:
    # httpx closes a response just before it hands over the last of the body.
    if (tap := _taps.get(id(stream))) and not tap.reading:
        tap.end()


def _close(method: Method) -> Method:
    def patched(stream: object, *args: Any, **kwargs: Any) -> Any:
        _closing(stream)
        return method(stream, *args, **kwargs)

    return patched


def _async_close(method: Method) -> Method:
    async def patched(stream: object, *args: Any, **kwargs: Any) -> Any:
        _closing(stream)
        return await method(stream, *args, **kwargs)

    return patched


def _read(method: Method) -> Method:
    def patched(response: Any, *args: Any, **kwargs: Any) -> Any:
        data = method(response, *args, **kwargs)
        if tap := _taps.get(id(response)):
            tap.keep(data)
            tap.complete = tap.complete or response.isclosed()
        return data

    return patched


class _Fetching:
    def __init__(self, tap: Tap) -> None:
        self._tap = tap

    def __enter__(self) -> None:
        self._tap.reading = True

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._tap.reading = False
        if error is not None:
            self._tap.end(None if isinstance(error, StopIteration | StopAsyncIteration) else error)


def _next(around: Callable[[], AbstractContextManager[None]], method: Method) -> Method:
    def patched(stream: object) -> Any:
        tap = _taps.get(id(stream))
        if tap is None or tap.reading:  # a subclass's method is calling its base's
            return method(stream)
        with _Fetching(tap), around():
            item = method(stream)
        tap.pieces.append(item)
        return item

    return patched


def _async_next(around: Callable[[], AbstractContextManager[None]], method: Method) -> Method:
    async def patched(stream: object) -> Any:
        tap = _taps.get(id(stream))
        if tap is None or tap.reading:
            return await method(stream)
        with _Fetching(tap), around():
            item = await method(stream)
        tap.pieces.append(item)
        return item

    return patched
