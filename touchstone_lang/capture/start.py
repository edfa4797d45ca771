"""`trace()`: turns capture on."""

import atexit
import functools
import os
from collections.abc import Callable
from types import ModuleType

from wrapt import register_post_import_hook

from touchstone_lang.capture import taps
from touchstone_lang.capture.http_hooks import patch_aiohttp, patch_httpx, patch_requests, patch_urllib
from touchstone_lang.capture.litellm_hooks import patch_litellm
from touchstone_lang.capture.recorder import Shielded, recorder
from touchstone_lang.capture.scope import follow_pools, follow_threads
from touchstone_lang.capture.sdk_hooks import patch_sdk
from touchstone_lang.store.episodes import episodes_path

_PATCHES: dict[str, Callable[[ModuleType], None]] = {
    "openai._base_client": patch_sdk,
    "anthropic._base_client": patch_sdk,
    "litellm": patch_litellm,
    "aiohttp": patch_aiohttp,
    "httpx": patch_httpx,
    "httpx2": patch_httpx,
    "requests.adapters": patch_requests,
    "urllib.request": patch_urllib,
    "threading": follow_threads,
    "concurrent.futures.thread": follow_pools,
}


def trace(path: str | os.PathLike[str] | None = None) -> None:
    """Record this process's model and tool calls from now on. No SDK is imported: each is patched once the app has.

    `path` is the store's file or folder, by default TOUCHSTONE_HOME or `.touchstone` in the current folder.
    """
    with Shielded("capture could not start"):
        recorder.start(episodes_path(path))
        _install()


@functools.cache
def _install() -> None:
    atexit.register(recorder.close)
    atexit.register(taps.write_unfinished)
    for name in _PATCHES:
        register_post_import_hook(functools.partial(_patch, name), name)


def _patch(name: str, module: ModuleType) -> None:
    with Shielded(f"calls through {name.partition('.')[0]} will not be recorded"):
        _PATCHES[name](module)
