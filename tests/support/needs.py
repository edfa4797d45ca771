"""Skips for tests that need something which the package does not install."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MISSING_PROGRAM = "missing program"
_PACKAGES = {
    "bwrap": "bubblewrap",
    "sshd": "openssh-server",
    "node": "nodejs",
    "ip": "iproute2",
    "unshare": "util-linux",
}


def program(name):
    """A marker that skips the test where `name` is not on PATH. CI treats such a skip as a failure."""
    install = "micromamba install -c conda-forge" if name in ("code-server", "actionlint") else "apt-get install"
    reason = f"{MISSING_PROGRAM}: {name}; get it with `{install} {_PACKAGES.get(name, name)}`"
    return pytest.mark.skipif(shutil.which(name) is None, reason=reason)


def shared_data(relative):
    """A public data set that the repository does not carry."""
    path = Path(os.environ.get("TOUCHSTONE_TEST_DATA") or ROOT.parent / "shared" / "data") / relative
    if not path.exists():
        pytest.skip(f"the public data `{relative}` is absent; set TOUCHSTONE_TEST_DATA to the folder that holds it")
    return path
