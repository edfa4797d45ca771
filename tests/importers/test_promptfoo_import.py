import json
import re

import pytest

from tests.support.needs import shared_data
from tests.support.server import ModelServer
from touchstone_lang.importers.promptfoo.stand_ins import STAND_INS

KEY = "sk-" + "Ab1" * 10
MODEL = "providers: [openai:gpt-5-mini]\n"
HEAD = MODEL + "prompts: ['Say {{x}}']\n"


def imported(workspace, config, *arguments):
    """The command's result, and the spec, which always passes `check` and `fmt --check`."""
    if isinstance(config, str):
        config = workspace.write(config, "config.yaml")
    result = workspace.touchstone("import", "promptfoo", config, "-o", "spec.tstone", *arguments)
    assert result.code in (0, 1), result.err
    for command in (["check"], ["fmt", "--check"]):
        checked = workspace.touchstone(*command, "spec.tstone")
        assert checked.code == 0, checked.out + checked.err
    text = workspace.spec.read_text()
    assert ("todo(" in text) == (result.code == 1)
    return result, text


def with_assertion(assertion):
    return HEAD + f"tests:\n  - vars: {{ x: hi }}\n    assert:\n      - {assertion}\n"


def served(server):
    return f"providers: [{{ id: 'openai:chat:local', config: {{ apiBaseUrl: '{server.url}' }} }}]\n"


@pytest.mark.parametrize(
    ("path", "lines", "code"),
    [
        ("Autonoma-Tools/promptfooconfig.yaml", 17, 0),
        ("FullFact/promptfooconfig.yaml", 1, 1),
        ("adelmuursepp/promptfooconfig.hyperparameters.yaml", 5, 0),  # both tests begin with one line, which is shared
        ("adelmuursepp/promptfooconfig.json-latency.yaml", 5, 0),
    ],
)
def test_public_configs_get_a_line_for_each_assertion(workspace, path, lines, code):
    result, text = imported(workspace, shared_data(f"promptfoo/{path}"))
    assert (result.code, len(re.findall(r"(?m)^ *(require|score) ", text))) == (code, lines)


@pytest.mark.parametrize(
    ("assertion", "line"),
    [
        ("{ type: cost, threshold: 0.00001 }", "require cost <= $0.00001"),
        ("{ type: not-latency, threshold: 1500 }", "require latency > 1500ms"),
        ("{ type: llm-rubric, value: 'Says {{x}}' }", 'require judges.meets("Says {{ x }}", model: judge_model)'),
        ("{ type: not-factuality, value: It is }", 'require not judges.factual("It is", model: judge_model)'),
        ("{ type: answer-relevance, threshold: 0.5 }", "require judges.relevance(model: judge_model).score >= 0.5"),
        ("{ type: python, value: 'json.loads(output) == 1' }", "require json(output, fenced: false) in [1, true]"),
        ("{ type: similar, value: hi }", 'require embedding_similarity(output, "hi", model: embedder) >= 0.75'),
        ("{ type: contains, value: '{{ unclosed' }", 'require contains(output, r"{{ unclosed")'),
    ],
)
def test_an_assertion_becomes_a_line(workspace, assertion, line):
    result, text = imported(workspace, with_assertion(assertion))
    assert result.code == 0
    assert line in text


@pytest.mark.parametrize(
    ("assertion", "reason"),
    [
        ("{ type: javascript, value: 'file://check.js' }", "scripts are not run"),
        ("{ type: javascript, value: \"require('fs').writeFileSync('ran', '')\" }", "has no translation"),
        ("{ type: python, value: \"open('ran', 'w') != 1\" }", "has no translation"),
        ("{ type: javascript, value: 'output ===' }", "not valid JavaScript"),
        ("{ type: javascript, value: JSON.parse(output).ok }", "neither a bool nor a number"),
        ("{ type: javascript, value: 'JSON.parse(output).n - 1 !== 0' }", "gives `NaN`"),
        ("{ type: javascript, value: 'return { pass: output.length > 1 }' }", "lacks one of"),
        ("{ type: javascript, value: '" + "!" * 5000 + "output' }", "nested too deeply"),
        ("{ type: contians, value: a }", "did you mean `contains`"),
        ("{ type: contains, vlaue: a }", "`vlaue` has no equivalent"),
        ("{ type: contains, value: '' }", "empty"),
        ("{ type: regex, value: '(?i)a' }", "promptfoo fails every answer"),
        ("{ type: regex, value: '(a+)+b' }", "repeats a repeat"),
        ("{ type: is-json, value: { type: objet } }", "objet"),
        ("{ type: context-faithfulness }", "needs a variable named `context`"),
        ("{ type: rouge-l, value: hi }", '`text.rouge_sequence("hi", at_least: 75%)` from std.text'),
        ("{ type: not-is-refusal }", "`not safety.refuses()` from std.safety"),
        ("{ type: 'trajectory:tool-used', value: search }", "these providers are plain models"),
        ("{ type: finish-reason, value: length }", "always fails here"),
        ("{ type: tool-call-f1, value: search }", "needs a provider with `tools`"),
        ("{ type: webhook, value: 'https://example.com' }", "no equivalent"),
    ],
    ids=lambda value: value[:50],
)
def test_what_is_not_translated_is_listed_by_line(workspace, assertion, reason):
    result, _ = imported(workspace, with_assertion(assertion), "--json")
    [gap] = result.json["todo"]
    assert (result.code, gap["line"]) == (1, 6)
    assert reason in gap["message"]
    assert not (workspace.root / "ran").exists()


def test_the_line_that_a_todo_names_compiles(workspace):
    values = {
        "is-sql": {"databaseType": "PostgreSQL", "allowedTables": ["select::null::users"]},
        "contains-sql": None,
    }
    assertions = [{"type": kind, "value": values.get(kind, "hi")} for kind in STAND_INS]
    result, _ = imported(workspace, HEAD + f"tests: [{{ assert: {json.dumps(assertions)} }}]", "--json")
    named = [re.search(r"`([^`]+)` from (std\.\w+)", gap["message"]) for gap in result.json["todo"]]
    assert len(named) == len(STAND_INS)
    assert 'code.sql_within("postgres", tables: ["users"])' in [each[1] for each in named]
    lines = [f"import {module}" for module in {each[2] for each in named}]
    lines += [f'model {name} {{ id = "openai/gpt-5-mini" }}' for name in ("judge", "embedder")]
    lines += ["case c {", 'prompt = "Hi"', *(f'let {name} = "a"' for name in ("name", "goal", "reference"))]
    lines += [*(f"require {each[1]}" for each in named), "}"]
    assert [each.message for each in workspace.diagnostics("\n".join(lines)) if each.level == "error"] == []


def test_a_script_that_may_stop_early_is_noted(workspace):
    script = "JSON.parse(output).some(item => item.name.includes('a'))"
    result, _ = imported(workspace, with_assertion(f'{{ type: javascript, value: "{script}" }}'))
    assert "reads every item" in result.out + result.err


@pytest.mark.parametrize(
    "rest",
    [
        "tests: [{ vars: { x: a } }]",
        "tests: https://docs.google.com/spreadsheets/d/1",
        "tests: [{ asserts: [{ type: is-json }] }]",
        "tests: [{ assert: [{ type: javascript, value: 'true' }] }]",
        "tests: [{ assert: [{ type: contains, value: ok, weight: 0 }] }]",
        "tests: [{ threshold: 0.1, assert: [{ type: contains, value: ok }, { type: moderation }] }]",
        "tests: [{ vars: { x: 'file://make.py' }, assert: [{ type: contains, value: ok }] }]",
        "tests: [{ providerOutput: ok, assert: [{ type: contains, value: ok }] }]",
        "extensions: ['file://hooks.js:all']\ndefaultTest: { assert: [{ type: contains, value: ok }] }",
        "defaultTests: { assert: [{ type: is-json }] }\ntests: [{ assert: [{ type: contains, value: ok }] }]",
    ],
)
def test_an_unfinished_case_never_passes(workspace, rest):
    with ModelServer("ok") as server:
        result, _ = imported(workspace, served(server) + "prompts: ['Say {{x}}']\n" + rest)
        candidate = workspace.run().candidate()
    assert (result.code, candidate["passed"], candidate["errors"]) == (1, 0, 1)


@pytest.mark.parametrize(
    "provider",
    [
        f"{{ id: 'openai:gpt-4o', config: {{ apiKey: {KEY} }} }}",
        "{ id: 'openai:gpt-4o', config: { apiKeyEnvar: plain-Ab1Ab1Ab1 } }",
        "{ id: 'openai:gpt-4o', config: { headers: { X-Auth: plainAb1Ab1Ab1 } } }",
        "{ id: 'openai:gpt-4o', config: { passthrough: { api_key: plainAb1Ab1Ab1 } } }",
        "{ id: 'openai:gpt-4o', config: { apiBaseUrl: 'https://me:Ab1Ab1Ab1@example.com/v1' } }",
        "{ id: 'https://example.com/chat?code=Ab1Ab1Ab1' }",
        "{ id: 'bedrock:amazon.nova-pro-v1:0', config: { secretAccessKey: Ab1Ab1Ab1, region: eu-west-1 } }",
    ],
)
def test_a_key_is_never_copied_or_shown(workspace, provider):
    config = with_assertion("{ type: is-json }").replace(MODEL, f"providers: [{provider}]\n")
    result, text = imported(workspace, config)
    assert "Ab1Ab1" not in text + result.out + result.err


def test_a_chat_prompt_and_provider_settings_reach_the_server(workspace, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", KEY)
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say {{ x }}"}]
    workspace.write(json.dumps(chat, indent="\t"), "chat.json")
    with ModelServer("ok") as server:
        settings = "config: { apiKey: '{{ env.LOCAL_KEY }}', max_tokens: 9, top_p: 0.5, "
        config = served(server).replace("config: { ", settings) + "prompts: file://chat.json\n"
        config += "evaluateOptions: { repeat: 2 }\n"
        config += "tests: [{ vars: { x: '\"{{ y }}\"' }, assert: [{ type: equals, value: ok }] }]"
        imported(workspace, config)
        assert workspace.run().candidate()["passed"] == 2
    sent = server.requests[0]
    assert sent["messages"] == [chat[0], {"role": "user", "content": 'Say "{{ y }}"'}]
    assert (sent["temperature"], sent["max_tokens"], sent["top_p"]) == (0, 9, 0.5)
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("assertion", "passed"),
    [
        ("type: llm-rubric, value: Greets, threshold: 0.6", 1),
        ("type: llm-rubric, value: Greets, threshold: 0.61", 0),
        ("type: not-llm-rubric, value: Greets, threshold: 0.61", 1),
        ("type: g-eval, value: [Greets, Is brief]", 0),
        ("type: answer-relevance", 1),
        ("type: context-faithfulness, threshold: 0.9", 0),
        ("type: context-recall, value: It opens at nine", 1),
        ("type: context-relevance, threshold: 0.7", 0),
    ],
)
def test_a_judges_threshold_is_kept(workspace, assertion, passed):
    def reply(body):
        return json.dumps({"reason": "Partly.", "verdict": 6}) if body["model"] == "judge" else "Hello"

    with ModelServer(reply) as server:
        judge = f"{{ id: 'openai:chat:judge', config: {{ apiBaseUrl: '{server.url}' }} }}"
        config = with_assertion(f"{{ {assertion}, provider: {judge} }}").replace(MODEL, served(server))
        result, _ = imported(workspace, config.replace("x: hi", "x: hi, query: When, context: From nine"))
        candidate = workspace.run().candidate()
    assert (result.code, candidate["passed"], candidate["errors"]) == (0, passed, 0)


TOOLS = "tools: [{ type: function, function: { name: search } }]"


@pytest.mark.parametrize(
    ("providers", "assertion", "reason"),
    [
        (f"{{ id: 'openai:a', config: {{ {TOOLS} }} }}, openai:b", "is-json", "differ from another's"),
        (f"{{ id: 'openai:a', config: {{ {TOOLS}, tool_choice: required }} }}", "is-json", "would also bind"),
        (f"{{ id: 'openai:a', config: {{ {TOOLS} }} }}", "cost, threshold: 1", "the reply that follows"),
        (f"{{ id: 'anthropic:a', config: {{ {TOOLS} }} }}", "is-json", "a form of its own"),
    ],
)
def test_tools_that_would_change_a_verdict_leave_a_todo(workspace, providers, assertion, reason):
    config = with_assertion(f"{{ type: {assertion} }}").replace(MODEL, f"providers: [{providers}]\n")
    [gap] = imported(workspace, config, "--json")[0].json["todo"]
    assert reason in gap["message"]


def test_a_variable_keeps_the_spaces_that_promptfoo_sends(workspace):
    workspace.write("x,__expected\na ,contains: a\nb,contains: b\n", "tests.csv")
    _, text = imported(workspace, HEAD + "tests: file://tests.csv")
    assert 'load("tests.csv", trim: false)' in text
    plan = workspace.plan()
    assert [case.messages[0]["content"] for case in plan.cases_of(plan.candidates[0])] == ["Say a ", "Say b"]


def test_a_sheet_stays_the_source_of_its_rows(workspace):
    sheet = workspace.write("x,__expected\na,contains: a\nb,contains: b\n", "tests.csv")
    _, text = imported(workspace, HEAD + "tests: file://tests.csv")
    assert 'for row in load("tests.csv")' in text
    sheet.write_text(sheet.read_text() + "c,contains: c\n")
    assert "3 cases" in workspace.touchstone("check", "spec.tstone").out
    sheet.write_text(sheet.read_text() + "d,regex: d\n")
    assert workspace.touchstone("check", "spec.tstone").code == 2


@pytest.mark.parametrize(
    ("rows", "added"),
    [
        ("a,icontains: a,\nb,icontains: b,\n", "c,not-icontains: c,"),
        ("a,a,\nb,b,\n", "c,contains: c,"),
        ("a,a,\nb,b,\n", "c,{{x}},"),
        ("a,a,\nb,b,\n", "c,c,is-json"),
        ("a,regex: a,\nb,regex: a,\n", "c,regex: c,"),
    ],
)
def test_a_later_row_that_asks_for_another_check_does_not_compile(workspace, rows, added):
    sheet = workspace.write("x,__expected,__expected2\n" + rows, "tests.csv")
    imported(workspace, HEAD + "tests: file://tests.csv")
    sheet.write_text(f"{sheet.read_text()}{added}\n")
    result = workspace.touchstone("check", "spec.tstone")
    assert result.code == 2
    assert "import the config again" in result.out + result.err


def test_a_value_that_names_no_variable_is_noted(workspace):
    result, _ = imported(workspace, with_assertion("{ type: is-json }").replace("x: hi", "x: 'Hi {{nope}}'"))
    assert "names no variable" in result.out + result.err


def test_one_bad_row_costs_only_its_own_case(workspace):
    workspace.write("x,__expected\na,b\n,b\nc,b\n", "tests.csv")
    result, text = imported(workspace, MODEL + "prompts: ['{{x}}']\ntests: tests.csv", "--json")
    assert [(gap["file"][-9:], gap["line"]) for gap in result.json["todo"]] == [("tests.csv", 3)]
    assert text.count("todo(") == 1


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("x,_expected\na,b\n", "`_expected` would check nothing"),
        ("x,__expected,__Threshold\na,b,0.5\n", "name it `__threshold`"),
        ("x;__expected;__threshold\na;b;0,5\n", "`0,5`, which is not a number"),
    ],
)
def test_a_sheet_that_would_be_misread_is_refused(workspace, sheet, message):
    workspace.write(sheet, "tests.csv")
    result = workspace.touchstone("import", "promptfoo", workspace.write(HEAD + "tests: tests.csv", "config.yaml"))
    assert (result.code, message in result.err) == (2, True)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("x,__expected\na,Contains: a\n", "write exactly `contains:`"),
        ("x,Expected\na,b\n", "if `Expected` holds one, rename it"),
    ],
)
def test_a_sheet_that_promptfoo_misreads_too_is_explained(workspace, sheet, message):
    workspace.write(sheet, "tests.csv")
    result, _ = imported(workspace, HEAD + "tests: tests.csv", "--json")
    assert message in result.out


def test_a_spec_is_replaced_only_with_force(workspace):
    workspace.write("# mine")
    config = workspace.write(with_assertion("{ type: is-json }"), "config.yaml")
    result = workspace.touchstone("import", "promptfoo", config, "-o", "spec.tstone")
    assert (result.code, workspace.spec.read_text()) == (2, "# mine")
    assert "is_json" in imported(workspace, config, "--force")[1]


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
LISTS = ", ".join(f"v{number}: [a, b, c, d]" for number in range(30))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (HEAD + ALIASES, "expand this file too far"),
        (HEAD + "tests: &self [*self]", "holds itself"),
        (HEAD + "tests: { $ref: '#/tests' }", "holds itself"),
        (HEAD + f"tests: [{{ vars: {{ {LISTS} }} }}]", "config.yaml:3: this makes more than 50,000 cases"),
        (HEAD + "tests: " + "[" * 5000, "nested"),
        (HEAD + f"tests: [\napiKey: {KEY}: :", "not valid YAML"),
        (HEAD + "tests: [1]", "config.yaml:3: a test is not a map"),
        (HEAD + "tests: [{ threshold: high }]", "`threshold` is not a number"),
        (HEAD + "prompts: []", "given twice"),
        (MODEL + "prompts:\n  - {{x}}", "put a template in quotes"),
        (f"```yaml\n{HEAD}```", "Markdown fence"),
        (HEAD + "tests:\n\t- vars: {}", "not tabs"),
        ("description:\xa0Hours\n" + HEAD, "no-break space"),
        (HEAD + "defaultTest:\n\xa0\xa0assert: []", "no-break space"),
        ("", "not a promptfoo config"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_config_is_refused_and_nothing_is_written(workspace, config, message):
    result = workspace.touchstone("import", "promptfoo", workspace.write(config, "config.yaml"), "-o", "spec.tstone")
    assert (result.code, workspace.spec.exists()) == (2, False)
    assert message in result.err
    assert KEY not in result.err


def test_another_servers_key_gets_a_variable_of_its_own(workspace):
    provider = f"providers: [{{ id: 'openai:x', config: {{ apiBaseUrl: 'http://127.0.0.1:1/v1', apiKey: {KEY} }} }}]\n"
    _, text = imported(workspace, provider + "prompts: [hi]\ntests: [{assert: [{type: contains, value: x}]}]")
    assert 'api_key = env("ENDPOINT_API_KEY")' in text


def test_a_question_mark_inside_braces_is_text(workspace):
    imported(workspace, HEAD + "tests: [{vars: {x: What is 2+2? Be brief}, assert: [{type: contains, value: four}]}]")
    assert workspace.plan().variations[""].cases[0].messages[-1]["content"] == "Say What is 2+2? Be brief"


def test_an_assertion_column_that_is_added_later_is_not_ignored(workspace):
    workspace.write("x,__expected\na,one\nb,two\n", "rows.csv")
    imported(workspace, HEAD + "tests: file://rows.csv")
    workspace.write("x,__expected,__expected2\na,one,contains: z\nb,two,\n", "rows.csv")
    assert ["__expected2" in each.message for each in workspace.diagnostics()] == [True]


@pytest.mark.parametrize("arguments", [["run"], ["run", "promptfooconfig.yaml"]])
def test_running_a_config_points_to_the_import(workspace, arguments):
    workspace.write(HEAD, "promptfooconfig.yaml")
    assert "touchstone import promptfoo promptfooconfig.yaml" in workspace.touchstone(*arguments).err
