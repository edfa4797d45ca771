"""The deterministic assertions of public configs get the same verdicts from promptfoo and from the imported spec.

Each assertion is tried alone and with the others of its test, on answers made from what the test itself asks for.
"""

import json
import re
import shutil

import pytest
import yaml

from tests.support.needs import shared_data
from tests.support.promptfoo import needs_promptfoo, our_verdicts, their_verdicts
from touchstone_lang.importers.promptfoo.cases import read_cases
from touchstone_lang.importers.promptfoo.documents import read

# The fourth, FullFact's, has no assertion.
CONFIGS = [
    "Autonoma-Tools/promptfooconfig.yaml",
    "adelmuursepp/promptfooconfig.hyperparameters.yaml",
    "adelmuursepp/promptfooconfig.json-latency.yaml",
]
BY_A_MODEL = ("llm-rubric", "similar")
ODD_VALUES = [None, True, False, 0, 2.5, "", "other words", [], ["x"], {}, {"length": 0}]
NO_MAP = ["No idea.", "42", "null", "true", '"text"', "[]", "{}", "{'a': 1}"]


def texts_of(assertions):
    values = [each["value"] for each in assertions if "contains" in each["type"]]
    return [text for value in values for text in (value if isinstance(value, list) else [value])]


def wanted_values(assertions, texts):
    """For each key that the assertions read, the values that they name."""
    wanted = {}
    for each in assertions:
        if each["type"] == "javascript":
            code = re.sub(r"\.length === 0", " === []", each["value"])
            values = [yaml.safe_load(found) for found in re.findall(r"'[^']*'|\b\d+\b|true|false|\[\]", code)]
            for key in re.findall(r"(?:output\)|result)\.(\w+)", code):
                wanted[key] = values + wanted.get(key, [])
        elif each["type"] == "is-json":
            for key, rule in each.get("value", {}).get("properties", {}).items():
                values = [*rule.get("enum", []), *(rule[end] for end in ("minimum", "maximum") if end in rule)]
                values += [text for text in texts if re.search(rule.get("pattern", "(?!)"), text)]
                values += ["x" * rule["minLength"]] if "minLength" in rule else []
                wanted[key] = wanted.get(key, []) + (values or [True])
    return wanted or {"note": ["x"]}


def answers_for(assertions, texts):
    wanted = wanted_values(assertions, texts)
    good = {key: values[0] for key, values in wanted.items()}
    needed = texts_of([each for each in assertions if not each["type"].startswith("not-")])
    free = next((key for key, value in good.items() if str(value).startswith("x")), "note")
    if needed:
        good[free] = " ".join(needed)
    maps = [good, good | {"extra": 1}]
    for key, values in wanted.items():
        near = [each for value in values if type(value) is int for each in (value - 1, value + 1, str(value), [value])]
        near += [each for value in values if type(value) is str for each in (value.upper(), value[:-1], [value])]
        maps += [good | {key: value} for value in (*values, *near, *ODD_VALUES)]
        maps.append({other: value for other, value in good.items() if other != key})
    maps += [good | {free: each} for text in texts for each in (f"{text} 😀", text.swapcase(), text[:-1])]
    whole = json.dumps(good)
    wrapped = [f"```json\n{whole}\n```", f"Here: {whole}", f"[{whole}]", whole[:-1], f" {json.dumps(good, indent=2)} "]
    return list(dict.fromkeys([*(json.dumps(each, ensure_ascii=False) for each in maps), *wrapped, *NO_MAP]))


def variations_of(path):
    cases = read_cases(read(path, references=True), path.parent)
    texts = list(dict.fromkeys(text for case in cases for text in texts_of(case.assertions)))
    for number, case in enumerate(cases):
        assertions = [each for each in case.assertions if each["type"] not in BY_A_MODEL]
        answers = answers_for(assertions, texts)
        answers += [f"after {each['threshold'] / 1000 + 0.2}" for each in assertions if each["type"] == "latency"]
        for name, chosen in (("all", assertions), *((at, [each]) for at, each in enumerate(assertions))):
            yield {"description": f"test_{number}_{name}", "vars": {"answer": answers}, "assert": chosen}


@needs_promptfoo
@pytest.mark.parametrize("name", CONFIGS)
def test_both_give_the_same_verdicts(workspace, tmp_path_factory, name, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("ENDPOINT_API_KEY", "none")
    tests = list(variations_of(shared_data(f"promptfoo/{name}")))
    provider = {"id": "openai:chat:echo", "config": {"apiBaseUrl": "SERVER"}}
    document = {"prompts": ["Echo {{answer}}"], "providers": [provider], "tests": tests}
    config = workspace.write(json.dumps(document, indent=1), "config.json")
    theirs = their_verdicts(shutil.copy(config, tmp_path_factory.mktemp("promptfoo") / config.name))
    assert sorted(our_verdicts(workspace, config)) == sorted(theirs)
    both_ways = {(test["description"], passed) for test in tests for passed in (True, False)}
    assert {(test, passed) for test, _, passed in theirs} == both_ways
    alone, passes = sum(not test["description"].endswith("all") for test in tests), sum(each[2] for each in theirs)
    print(f"\n{name}: {alone} assertions, {len(theirs)} equal verdicts, {passes} of them passes")
