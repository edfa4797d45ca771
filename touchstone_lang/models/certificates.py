"""Putting off reading the system's certificates until a connection needs them."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_HANDSHAKES = ("wrap_bio", "wrap_socket")


@contextmanager
def loaded_on_use() -> Iterator[None]:
    """Importing aiohttp reads every certificate twice, a quarter of its time, even for a server on plain HTTP.

    A context made in this block reads them at its first handshake, and verifies as it would have.
    """
    load = ssl.SSLContext.set_default_verify_paths

    def defer(context: ssl.SSLContext) -> None:
        def after_loading(name: str) -> Callable[..., Any]:
            def handshake(*arguments: Any, **options: Any) -> Any:
                load(context)
                for each in _HANDSHAKES:
                    vars(context).pop(each, None)
                return getattr(context, name)(*arguments, **options)

            return handshake

        vars(context).update({name: after_loading(name) for name in _HANDSHAKES})

    ssl.SSLContext.set_default_verify_paths = defer  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        ssl.SSLContext.set_default_verify_paths = load  # type: ignore[method-assign]
