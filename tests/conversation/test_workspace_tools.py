from tests.conversation.agents import call, calls, outcome, script
from tests.support.needs import program

pytestmark = program("bwrap")
SPEC = 'environment e { files = dir("files") }\ncase c {\nprompt = "Fix it."\nenvironment = e\n%s\n}'


def test_the_built_in_tools_work_inside_the_sandbox(stage):
    stage.workspace.write("one\ntwo\nthree\n", "files/a.txt")
    replies = [
        call("read_file", path="a.txt", offset=2, limit=1),
        call("write_file", path="new/b.txt", content="it's two"),
        call("search_files", pattern="it's|tw[o]"),
        call("shell", command="cat new/b.txt; exit 3"),
        call("read_file", path=str(stage.workspace.spec)),
        call("shell", command="yes | head -c 100000"),
        "Done.",
    ]
    trial = stage.play(
        SPEC % 'require workspace.run("test -f new/b.txt").ok and trace.count(kind: execute) == 2', script(*replies)
    )
    read, _, found, ran, outside, long = calls(trial)
    assert read["result"] == "two\n\n[1 more lines; read on with offset 3]"
    assert found["result"] == "./a.txt:2:two\n./new/b.txt:1:it's two"
    assert ran["result"] == "it's two\n[exit code 3]"
    assert outside["failed"] and len(long["result"]) < 31_000
    assert outcome(trial) == "passed", trial["grade"]
    assert not (stage.workspace.root / "files/new").exists()


def test_a_case_can_offer_only_some_of_them(stage):
    stage.workspace.write("one\n", "files/a.txt")
    reply = script(call("shell", command="true"), "Done.")
    trial = stage.play(SPEC % 'workspace_tools = [read, search]\nrequire trace.succeeded("shell")', reply)
    assert [each["function"]["name"] for each in stage.server.requests[0]["tools"]] == ["read_file", "search_files"]
    assert outcome(trial) == "failed"
