import pytest

from tests.docs.pages import Page
from tests.support.needs import ROOT
from tests.support.server import ModelServer


@pytest.fixture
def page(request, tmp_path, monkeypatch):
    """The page that the test's `follows` mark names. The test fails unless it takes every example there."""
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        page = Page(ROOT / request.node.get_closest_marker("follows").args[0], tmp_path, server)
        yield page
    assert page.unused == set()
