import pytest

from tests.judges.judging import fair
from tests.support.server import ModelServer


@pytest.fixture
def server():
    with ModelServer(fair) as running:
        yield running
