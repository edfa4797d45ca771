"""Makes the process read the user's Python modules again."""

import importlib
import os
import sys
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

_BEFORE_ANY_IMPORT = 0.02  # seconds


def were_edited_since_start(paths: Collection[Path]) -> bool:
    """Nothing records when a module was imported, so any edit in the life of this process counts."""
    if not paths:
        return False
    import psutil

    started = psutil.Process().create_time()
    if clock := getattr(time, "CLOCK_BOOTTIME", None):  # Linux gives the time of the boot in whole seconds
        started += time.time() - time.clock_gettime(clock) - psutil.boot_time() + _BEFORE_ANY_IMPORT
    return any(path.exists() and path.stat().st_mtime > started for path in paths)


def drop_doubtful_bytecode(path: Path) -> None:
    """Python trusts bytecode whose source has the same size and second, so it misses a quick edit."""
    if path.suffix == ".py":
        with suppress(OSError):
            if (compiled := Path(cache_from_source(path))).stat().st_mtime_ns <= path.stat().st_ctime_ns:
                compiled.unlink()


def forget_modules(paths: Iterable[Path]) -> None:
    """The next import of any of these files reads its source."""
    sources = {os.path.realpath(path) for path in paths if path.suffix == ".py"}
    if not sources:
        return
    names = {Path(source).name for source in sources}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.rpartition(os.sep)[2] in names and os.path.realpath(file) in sources:
            sys.modules.pop(name, None)
            # `from package import module` would find the old one here, in a package that has no file of its own.
            package, _, attribute = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(attribute, None)
    for source in sources:
        drop_doubtful_bytecode(Path(source))
    importlib.invalidate_caches()
