import pytest

from tests.support.server import ModelServer

PARSER = "def parse(text):\n    return [int(part) for part in text.split(',')]\n"
TESTS = """from parser_ import parse
def test_plain():
    assert parse('1,2') == [1, 2]
def test_trailing():
    assert parse('1,2,') == [1, 2]
"""


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def repo(workspace):
    """The fixtures that `specs.REPO` names."""
    workspace.write(PARSER, "fixtures/parser/parser_.py")
    workspace.write(TESTS, "fixtures/parser-tests/test_parser.py")
    return workspace
