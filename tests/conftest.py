import os

import pytest

from tests.support.needs import MISSING_PROGRAM
from tests.support.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every system program, so there a skip for a missing one is a failure."""
    report = yield
    if os.environ.get("TOUCHSTONE_REQUIRE_PROGRAMS") and report.skipped and MISSING_PROGRAM in str(report.longrepr):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    return report
