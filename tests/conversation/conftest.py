import pytest

from tests.support.server import ModelServer


class Stage:
    """A spec with one model, `m`, whose replies the test writes."""

    def __init__(self, workspace, server):
        self.workspace, self.server = workspace, server

    def write(self, text, settings=""):
        text = text.replace("URL", self.server.url)
        self.workspace.write(f'model m {{\nid = "m"\nendpoint = "{self.server.url}"\n{settings}\n}}\n{text}')

    def run(self, *arguments):
        result = self.workspace.run(*arguments)
        assert result.code in (0, 4), result.err
        self.calls = result.json["calls"]
        return self.workspace.trials()

    def play(self, text, reply, settings=""):
        """The only trial of a spec."""
        self.server.reply = reply
        self.write(text, settings)
        (trial,) = self.run()
        return trial


@pytest.fixture
def stage(workspace):
    with ModelServer() as server:
        yield Stage(workspace, server)
