"""How many seeded moments each test tries. `TOUCHSTONE_TEST_MOMENTS=50 pytest tests/sturdiness` is the long form."""

import os

import pytest


def moments(usually):
    return pytest.mark.parametrize("seed", range(int(os.environ.get("TOUCHSTONE_TEST_MOMENTS") or usually)))
