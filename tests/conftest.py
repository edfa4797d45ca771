import gc
import os
import sys

import pytest

from tests.support.needs import MISSING_PROGRAM, ROOT
from tests.support.pages import Page
from tests.support.server import ModelServer
from tests.support.workspace import Workspace

# Many container images set this. In a fresh clone, hundreds of processes would then each compile all that they import.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# The command's own thresholds, since most tests run it in this process.
gc.set_threshold(100_000, 20, 100)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """With every SDK imported a full collection takes over a second, so what outlives a module is set aside."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def page(request, tmp_path, monkeypatch):
    """The page that the test's `follows` mark names. The test fails unless it takes every example there."""
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        page = Page(ROOT / request.node.get_closest_marker("follows").args[0], tmp_path, server)
        yield page
    assert page.unused == set()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every system program, so there a skip for a missing one is a failure."""
    report = yield
    if os.environ.get("TOUCHSTONE_REQUIRE_PROGRAMS") and report.skipped and MISSING_PROGRAM in str(report.longrepr):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    return report
