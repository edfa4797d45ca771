"""Programs, Python and plug-ins as harnesses, and what they are given."""

import json
import site

import pytest

from tests.agents.specs import case, model, outcomes, ran, shell
from tests.support.needs import program
from tests.support.server import Response
from tests.support.workspace import FEW_COLLECTIONS

pytestmark = program("bwrap")
PRICE = "price = { input: $100000, output: $0 }"  # a dollar a call
ASKS = "def run(prompt, ask):\n    return ask(prompt)['content']\n"
OURS = 'harness ours { python = "agent.py:run" }\n'
SDK_AGENT = """
import openai
from shop.words import SYSTEM

def run(question, model):
    client, messages = openai.OpenAI(), [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    reply = client.chat.completions.create(model=model, messages=messages).choices[0].message
    messages += [reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "17"}]
    chunks = client.chat.completions.create(model=model, messages=messages, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
"""


def test_an_sdk_reaches_the_model_through_the_gateway_which_gives_the_trace_and_the_cost(
    workspace, server, monkeypatch
):
    monkeypatch.setenv("REAL_KEY", "real-key-0123456789")
    server.reply = lambda body: "Stock: 17" if len(body["messages"]) > 2 else Response(tool_calls=[("db_stock", {})])
    workspace.write(FEW_COLLECTIONS + SDK_AGENT, "shop/agent.py")
    workspace.write("SYSTEM = 'Be brief.'", "shop/words.py")
    spec = model(server, "local", PRICE, 'api_key = env("REAL_KEY")')
    spec += 'harness ours {\npython = "shop.agent:run"\ntool_kinds = { "db_*": read }\n}\n'
    spec += case('require output == "Stock: 17" and trace.count(kind: read) == 1 and cost == $2')
    assert outcomes(ran(workspace, spec)) == {"local(harness: ours)": "passed"}
    assert [body["model"] for body in server.requests] == ["local-id"] * 2
    assert server.headers[0]["authorization"] == "Bearer real-key-0123456789"


OTHER_APIS = """
import anthropic, openai

def run(prompt, model):
    asked, schema = [{"role": "user", "content": prompt}], {"type": "object"}
    messages, tools = anthropic.Anthropic().messages, [{"name": "stock", "input_schema": schema}]
    reply = messages.create(model=model, max_tokens=9, system="Be brief.", messages=asked, tools=tools)
    result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": str(reply.content[0].input["n"])}
    history = [*asked, {"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    with messages.stream(model=model, max_tokens=9, system="Be brief.", messages=history, tools=tools) as stream:
        first = stream.get_final_text()
    responses, tools = openai.OpenAI().responses, [{"type": "function", "name": "stock", "parameters": schema}]
    (call,) = responses.create(model=model, instructions="Be brief.", input=prompt, tools=tools).output
    history = [*asked, call, {"type": "function_call_output", "call_id": call.call_id, "output": "17"}]
    with responses.stream(model=model, instructions="Be brief.", input=history, tools=tools) as stream:
        return f"{first} {stream.get_final_response().output_text}"
"""


def test_the_messages_and_responses_apis_reach_the_same_model_as_equal_requests(workspace, server):
    calls = Response(tool_calls=[("stock", '{"n":17}')])
    server.reply = lambda body: body["messages"][-1]["content"] if body["messages"][2:] else calls
    workspace.write(FEW_COLLECTIONS + OTHER_APIS, "agent.py")
    (trial,) = ran(workspace, model(server) + OURS + case('require output == "17 17"')).values()
    assert trial["grade"]["outcome"] == "passed", trial
    assert server.requests[:2] == server.requests[2:]


def test_a_harness_sees_no_answer_no_key_and_no_network(workspace, server, monkeypatch):
    monkeypatch.setenv("REAL_KEY", "real-key-0123456789")
    workspace.rows("rows.jsonl", [{"question": "Go.", "answer": "EXPECTED"}])
    port = server.url.split(":")[2].removesuffix("/v1")
    script = f"env; cat $TOUCHSTONE_REQUEST; ls {workspace.root} 2>&1; (: </dev/tcp/127.0.0.1/{port}) 2>&1; true"
    spec = model(server, "local", 'api_key = env("REAL_KEY")') + shell("looks", script)
    spec += 'case c for row in load("rows.jsonl") {\nprompt = row.question\nrequire output == row.answer\n}\n'
    seen = ran(workspace, spec)["local(harness: looks)"]["attempt"]["output"]
    assert "TOUCHSTONE_MODEL=local-id" in seen and "No such file" in seen and "refused" in seen
    assert "EXPECTED" not in seen and "real-key" not in seen and "[REDACTED]" not in seen


@pytest.mark.parametrize("block", ["harness", "environment"])
def test_a_new_value_behind_env_makes_new_attempts_and_a_new_key_does_not(workspace, monkeypatch, block):
    env = {block: 'env = { MODE: env("SHOP_MODE"), SHOP_TOKEN: env("SHOP") }\n'}
    spec = f'harness h {{\ncommand = ["sh", "-c", "echo $MODE"]\n{env.get("harness", "")}}}\n'
    spec += f"environment e {{\n{env.get('environment', '')}}}\n"
    spec += 'case c {\nprompt = "Go."\nenvironment = e\nrequire output == "new"\n}'
    workspace.write(spec)
    for mode, key, passed, cached in (("old", "key-one", 0, 0), ("old", "key-two", 0, 1), ("new", "key-two", 1, 0)):
        monkeypatch.setenv("SHOP_MODE", mode)
        monkeypatch.setenv("SHOP", key)
        result = workspace.run().json
        assert (result["candidates"][0]["passed"], result["calls"]["cached"]) == (passed, cached)


def test_a_harness_that_lacks_a_file_is_told_how_to_get_it(workspace):
    workspace.write("def run(prompt):\n    return open(__file__.replace('agent.py', 'system.md')).read()", "agent.py")
    workspace.write(OURS + case('require output != ""'))
    printed = " ".join(workspace.touchstone("run").out.split())
    assert "FileNotFoundError" in printed and "folder = dir(" in printed


def test_a_direct_harness_gets_the_real_address_and_its_key_is_never_stored(workspace, server, monkeypatch):
    monkeypatch.setenv("REAL_KEY", "real-key-0123456789")
    workspace.write("def run(prompt, ask, api_key):\n    return ask(prompt)['content'] + api_key\n", "agent.py")
    spec = model(server, "local", PRICE, 'api_key = env("REAL_KEY")') + OURS.replace(" }", "\ndirect = true\n}")
    trial = ran(workspace, spec + case('require output != ""'))["local(harness: ours)"]
    assert (trial["attempt"]["output"], len(server.requests)) == ("ok[REDACTED]", 1)
    assert workspace.run("--fresh", "--budget", 5).code == 2


def test_a_prompt_stays_text_on_a_command_line(workspace):
    prompt = "$(touch x); `id` 'a' \"b\" {model}"
    workspace.write("import sys\nprint(sys.argv[1].removeprefix('--ask='))", "bin/cli.py")
    spec = 'harness cli { command = "python3 bin/cli.py --ask={prompt}" }\n' + case(
        'require output != ""', prompt=prompt
    )
    assert ran(workspace, spec)["cli"]["attempt"]["output"] == prompt


def test_only_a_limit_is_a_failure_and_the_rest_are_errors(workspace):
    results = {"garbled": "nope", "misspelt": '{"ouput": "x"}', "declines": '{"error": "no service"}'}
    spec = "".join(shell(name, f"echo '{text}' > $TOUCHSTONE_RESULT") for name, text in results.items())
    spec += shell("crashes", "echo oops >&2; exit 3") + shell("hangs", "sleep 60", "timeout = 200ms")
    spec += shell("floods", "yes", "timeout = 200ms") + shell("silent", "echo done")
    trials = ran(workspace, spec + case("require trace.count() == 0"))
    assert [name for name, outcome in outcomes(trials).items() if outcome != "error"] == ["hangs", "floods"]
    said = {
        "garbled": "JSON",
        "misspelt": "ouput",
        "declines": "no service",
        "crashes": "3: oops",
        "silent": "no trace",
    }
    assert [name for name, words in said.items() if words not in trials[name]["grade"]["reason"]] == []


def test_a_dead_model_is_an_error_even_when_the_harness_hides_it(workspace, server):
    server.reply = Response(status=500)
    workspace.write(
        "def run(ask):\n    try:\n        ask('hi')\n    except OSError:\n        return 'sorry'\n", "agent.py"
    )
    trials = ran(workspace, model(server) + OURS + case('require output == "ok"'))
    assert list(outcomes(trials).values()) == ["error"]


def test_a_loop_that_never_ends_keeps_to_the_step_limit_and_the_budget(workspace, server):
    workspace.write("def run(ask):\n    while True:\n        ask('again')\n", "agent.py")
    spec = model(server, "local", PRICE) + OURS
    (trial,) = ran(workspace, spec + case("max_steps = 3", 'require output == "ok"')).values()
    assert (trial["attempt"]["stop"], trial["attempt"]["cost"], len(server.requests)) == ("step_limit", 3, 3)
    workspace.write(spec + case('require output == "ok"'))
    assert (workspace.run("--budget", 2).code, len(server.requests)) == (4, 5)


def test_a_trial_that_the_budget_cut_pays_only_for_the_rest_and_takes_a_corrected_price(workspace, server):
    workspace.write("def run(ask):\n    return [ask('again') for _ in range(3)][-1]['content']\n", "agent.py")
    workspace.write(model(server, "local", PRICE) + OURS + case("require cost < $4"))
    assert ([workspace.run("--budget", 2).code for _ in range(2)], len(server.requests)) == ([4, 0], 3)
    assert (workspace.trials()[0]["cost"], workspace.trials()[0]["outcome"]) == (3, "passed")
    workspace.write(workspace.spec.read_text().replace("$100000", "$200000"))
    for flags in ((), ("--via", "harbor")):
        assert (workspace.run(*flags).candidate()["failed"], len(server.requests)) == (1, 3)


def test_a_reply_that_crashed_a_program_is_not_replayed(workspace, server):
    workspace.write("def run(ask):\n    return str(int(ask('Count.')['content']))\n", "agent.py")
    workspace.write(model(server) + OURS + case('require output == "7"'))
    assert workspace.run().code == 4
    server.reply = "7"
    assert workspace.run().candidate()["passed"] == 1


def test_a_key_that_set_up_prints_is_neither_shown_nor_stored(workspace, monkeypatch):
    monkeypatch.setenv("OF_SHOP", "planted-for-the-shop")
    spec = 'environment box {\nenv = { SHOP: env("OF_SHOP") }\nsetup = "echo with $SHOP; false"\n}\n' + shell(
        "ours", "true"
    )
    workspace.write(spec + case("environment = box", 'solution = "true"', 'require workspace.run("true").ok'))
    printed = ["".join(workspace.touchstone(command)[1:]) for command in ("run", "test")]
    assert all("with [REDACTED]" in each for each in printed), printed
    assert not any(b"planted" in file.read_bytes() for file in workspace.root.glob(".touchstone/store*"))


def test_a_grader_has_its_data_file_under_harbor_too(workspace):
    workspace.write("import os\ndef clean(text):\n    return not os.path.exists('lists/banned.txt')\n", "checks.py")
    workspace.write("", "lists/banned.txt")
    workspace.write(shell("ours", "echo hi") + case('require python("checks.py:clean", output)'))
    assert workspace.run("--via", "harbor").candidate()["failed"] == workspace.run().candidate()["failed"] == 1


def test_a_rule_over_tool_calls_zeroes_a_trial_and_keeps_it_out_of_training(workspace, server):
    def reply(body):
        command = "git log --all -p" if "peek" in body["messages"][0]["content"] else "ls"
        return "42" if body["messages"][1:] else Response(tool_calls=[("shell", {"command": command})])

    server.reply = reply
    lines = ["environment = box", 'require output == "42"']
    lines.append('require [call for call in trace.calls if contains(call.args.command, "git log")] == []')
    cases = [case(*lines, name=name, prompt=f"Now {name}.") for name in ("work", "peek")]
    ran(workspace, model(server) + "environment box {\n}\ntrain t { holdout = 0% }\n" + "".join(cases))
    assert [trial["grade"]["score"] for trial in workspace.trials()] == [1, 0]
    assert workspace.touchstone("train", "spec.tstone", "-o", "data").code == 0
    examples = (workspace.root / "data/sft.jsonl").read_text()
    assert "Now work." in examples and "git log" not in examples


def test_editing_a_file_that_the_harness_imports_asks_again_and_another_file_does_not(workspace, server):
    workspace.write("import words\n" + ASKS, "agent.py")
    workspace.write("", "words.py")
    ran(workspace, model(server) + OURS + case('require output == "ok"'))
    workspace.write("", "unrelated.py")
    ran(workspace)
    assert len(server.requests) == 1
    workspace.write("A = 1", "words.py")
    ran(workspace)
    assert len(server.requests) == 2


def test_a_case_s_tools_state_and_responder_serve_a_harness(workspace):
    workspace.write("def refund(state, amount):\n    state['paid'] += amount\n    return 'paid'\n", "shop.py")
    agent = """
    def run(prompt, call):
        if "1182" not in prompt:
            return "Which order?"
        return call("refund", amount=500) + call("refund", amount=20)
    """
    workspace.write(agent, "agent.py")
    spec = """
    tool refund(amount: number) {
      description = "Refund an order."
      python = "shop.py:refund"
    }
    responder customer {
      reply "Order 1182." when contains(message, "Which order")
      deny when call.args.amount > 100
    }
    """
    lines = ["tools = [refund]", "responder = customer", "state = { paid: 0 }", "require state.paid == 20"]
    lines += ['require trace.asked(before: refund) and starts_with(output, "Permission denied")']
    assert outcomes(ran(workspace, spec + OURS + case(*lines))) == {"ours": "passed"}


def test_a_plug_in_is_found_by_its_entry_point_and_can_give_its_own_trace(workspace, tmp_path_factory, monkeypatch):
    packages = tmp_path_factory.mktemp("packages")
    (packages / "planner-1.0.dist-info").mkdir()
    (packages / "planner-1.0.dist-info/METADATA").write_text("Name: planner\nVersion: 1.0\n")
    (packages / "planner-1.0.dist-info/entry_points.txt").write_text(
        "[touchstone.harnesses]\nplanner = planning:Planner\n"
    )
    (packages / "planning.py").write_text(
        """
class Planner:
    def setup(self, options):
        self.word = options["word"]
    async def solve(self, task):
        call = {"id": "1", "function": {"name": "bash", "arguments": "{}"}}
        own = [{"role": "assistant", "tool_calls": [call]}, {"role": "assistant", "content": self.word}]
        return task.messages + own
    def teardown(self):
        open("closed", "w").close()
"""
    )
    monkeypatch.syspath_prepend(packages)
    spec = 'environment box {\n}\nharness ours {\nplugin = "planner"\noptions = { word: "done" }\n}\n'
    line = 'require output == "done" and trace.count(kind: execute) == 1 and workspace.exists("closed")'
    assert outcomes(ran(workspace, spec + case("environment = box", line))) == {"ours": "passed"}
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(packages)])
    assert workspace.plan().candidates[0].harness.folder is None
    assert "`planner`" in workspace.diagnostics(spec.replace('"planner"', '"planer"'))[0].hint


def test_skills_are_announced_and_read_and_commands_expand_and_both_can_be_varied(workspace, server):
    for folder, advice in (("short", "Say little."), ("long", "Say much.")):
        workspace.write(f"---\ndescription: How to review.\n---\n{advice}", f"{folder}/review/SKILL.md")
    workspace.write("---\ndescription: x\n---\nReview $ARGUMENTS closely.", "commands/review.md")

    def reply(body):
        last = body["messages"][-1]
        return (
            last["content"]
            if last["role"] == "tool"
            else Response(tool_calls=[("read_skill", {"path": "review/SKILL.md"})])
        )

    server.reply = reply
    spec = (
        model(server) + 'param pack = "short"\nharness skilled {\nskills = dir(pack)\ncommands = dir("commands")\n}\n'
    )
    spec += 'matrix m {\nvary pack in ["short", "long"]\n}\n' + case(
        'require contains(output, "little")', prompt="/review a.py"
    )
    assert outcomes(ran(workspace, spec)) == {
        "local(harness: skilled, pack: short)": "passed",
        "local(harness: skilled, pack: long)": "failed",
    }
    system, user = server.requests[0]["messages"]
    assert "- review: How to review." in system["content"] and user["content"] == "Review a.py closely."


@pytest.mark.parametrize("opening", ["[]", '[{"role": "system", "content": system}]'])
def test_the_model_behind_a_program_is_told_of_skills_once_and_keeps_what_it_read(workspace, server, opening):
    agent = f"""
    def run(prompt, system, ask):
        messages = {opening} + [{{"role": "user", "content": prompt}}]
        return ask([*messages, ask(messages), {{"role": "user", "content": "Again."}}])["content"]
    """
    workspace.write(agent, "agent.py")

    def reply(body):
        read = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        return read[0] if read else Response(tool_calls=[("read_skill", {"path": "tidy/SKILL.md"})])

    server.reply = reply
    spec = (
        model(server) + 'harness ours {\npython = "agent.py:run"\nskills = { "tidy/SKILL.md": "# Tidy\\nFold." }\n}\n'
    )
    lines = ['require contains(output, "Fold.") and trace.count(kind: read) == 1']
    assert outcomes(ran(workspace, spec + case(*lines))) == {"local(harness: ours)": "passed"}
    assert [json.dumps(body["messages"]).count("- tidy: Tidy") for body in server.requests] == [1, 1, 1]


@pytest.mark.parametrize("arguments", [(), ("--via", "harbor")])
def test_a_program_is_graded_alike_in_process_and_by_a_verifier(workspace, arguments):
    result = json.dumps({"output": "42", "cost": 0.5})
    spec = shell("reports", f"echo '{result}' > $TOUCHSTONE_RESULT") + case('require output == "42" and cost == $0.5')
    assert outcomes(ran(workspace, spec, *arguments)) == {"reports": "passed"}
