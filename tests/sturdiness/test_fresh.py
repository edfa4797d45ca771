"""A fresh run that does not finish leaves no old answer to stand in for a new one."""

import pytest

from tests.execute.specs import right, sums
from tests.support.server import ModelServer, Response

GATE = "gate good {\ncandidate = m\nrequire pass_rate >= 90%\n}"
TOOL = 'tool look() {\ndescription = "Look."\nreturns = "nothing"\n}'
CHECK = "require last_number(output) == row.answer"


@pytest.mark.parametrize("lines", [CHECK, f"tools = [look]\n{CHECK}"], ids=["one reply", "steps"])
@pytest.mark.parametrize("status", [400, 401], ids=["errors", "stopped"])
def test_the_next_run_asks_what_the_fresh_one_could_not(workspace, lines, status):
    with ModelServer(right) as server:
        sums(workspace, server.url, 3, extra=f"{GATE}\n{TOOL}", lines=lines)
        first = workspace.run()
        server.reply = Response("no", status=status)
        assert workspace.run("--fresh").code in (2, 4)
        server.reply = "It is worse now."
        after = workspace.run()
    assert (first.code, after.code, after.json["calls"]["made"]) == (0, 1, 3), first.err
    assert [trial["outcome"] for trial in workspace.trials("--run", first.json["run"])] == ["passed"] * 3


def test_one_that_cannot_start_or_is_limited_spares_the_other_answers(workspace, monkeypatch):
    monkeypatch.setenv("A_KEY", "a-key-for-the-test")
    with ModelServer(right) as server:
        sums(workspace, server.url, 3, model='api_key = env("A_KEY")')
        workspace.run()
        workspace.run("--fresh", "--only", workspace.trials()[0]["case"])
        monkeypatch.delenv("A_KEY")
        assert workspace.run("--fresh").code == 2
        assert (workspace.run().json["calls"]["cached"], len(server.requests)) == (3, 4)


def test_a_judge_is_asked_again_about_an_equal_answer(workspace):
    with ModelServer(right) as server, ModelServer('{"reason": "fine", "verdict": "yes"}') as judging:
        judge = f'model j {{\nid = "j"\nendpoint = "{judging.url}"\n}}\njudge fine {{\nmodel = j\nrubric = "Fine?"\n}}'
        sums(workspace, server.url, extra=judge, lines="require fine()")
        assert [workspace.run(*flags).json["calls"]["made"] for flags in ([], ["--fresh"], [])] == [2, 2, 0]
