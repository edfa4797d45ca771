"""Finds installed harnesses, without importing them."""

import site
import sys
from importlib import metadata, util
from pathlib import Path

GROUP = "touchstone.harnesses"


def plugins() -> dict[str, str]:
    """Each one's `module:Class`, by name."""
    return {each.name: f"{each.module}:{each.attr}" for each in metadata.entry_points(group=GROUP)}


def locate(module: str) -> Path | None:
    """The file or folder of a top-level module."""
    found = None if module in sys.stdlib_module_names else util.find_spec(module)
    if found is None:
        return None
    places = found.submodule_search_locations or [found.origin or ""]
    return next((Path(place) for place in places if place), None)


def is_lent(path: Path) -> bool:
    """Whether a sandbox sees it among the installed packages. One installed for editing lies elsewhere."""
    return str(path.parent) in (*site.getsitepackages(), site.getusersitepackages())
