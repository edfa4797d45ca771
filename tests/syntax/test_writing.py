import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.syntax.sources import parsed
from touchstone_lang.errors import UserError
from touchstone_lang.project import load_project
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.formatter import format_source
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.source import Source
from touchstone_lang.syntax.writing import comment, identifier, literal

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
PIECES = [
    '"',
    '"""',
    "\\",
    "\n",
    "\n",
    "\n  ",
    " ",
    "\t",
    "\r",
    "{",
    "{{x}}",
    "{% if %}",
    "}",
    "#",
    "\0",
    "\u2028",
    "\ufeff",
]
texts = st.text() | st.lists(st.sampled_from([*PIECES, "é😀", "word " * 7, "a" * 40]), max_size=12).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=6)


def value_of(node):
    match node:
        case tree.List():
            return [value_of(item) for item in node.items]
        case tree.Map():
            return {value_of(key): value_of(item) for key, item in node.entries}
        case tree.Name():
            return node.text
        case tree.Unary():
            return -value_of(node.operand)
        case tree.String():
            assert node.raw or not ("{{" in node.value or "{%" in node.value), "it would be rendered"
    return node.value


def check_round_trip(value):
    text = f"case c {{\n{textwrap.indent(f'x = {literal(value)}', '     ')}\n}}\n"
    stripped = "\n".join(line.rstrip() for line in text.splitlines())
    for version in (text, stripped, format_source(Source("spec.tstone", text))):
        assert repr(value_of(parsed(version).statements[0].body[0].value)) == repr(value)


@settings(seeded, max_examples=600)
@given(texts)
def test_any_text_comes_back_exactly(text):
    check_round_trip(text)


@seeded
@given(values)
def test_any_json_value_comes_back_exactly(value):
    check_round_trip(value)


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("plain é", '"plain é"'),
        ("a\nb", '"a\\nb"'),
        ("{{ x }}", 'r"{{ x }}"'),
        ("\\d+", 'r"\\d+"'),
        ('say "hi" now', '"""say "hi" now"""'),
        ('"{{x}}"', '"\\"\\{{x}}\\""'),
        ("\x1b[31m\u202e", '"\\u001b[31m\\u202e"'),
        ("\ud83d", '"\ufffd"'),
        (f"{'a' * 60}\n  b\n", f'"""\n  {"a" * 60}\n    b\n"""'),
        ({"a": [1, -2.5, None], "b c": True, "if": {}}, '{ a: [1, -2.5, null], "b c": true, "if": {} }'),
    ],
)
def test_literals_look_natural(value, written):
    assert literal(value) == written


def test_written_text_reaches_the_plan_unrendered(tmp_path):
    prompts = ['"{{ x }}"\r\n{% raw %}{# a #}\\', "{{ x }}\n" * 10, '{{{ "\t' * 12 + "\n end "]
    cases = [f'case c{n} {{\nprompt = {literal(text)}\nrequire output == "a"\n}}' for n, text in enumerate(prompts)]
    mixed = 'case mixed {\nprompt = "\\{{ x }} is {{ 1 + 1 }}"\nrequire output == "a"\n}'
    (spec := tmp_path / "spec.tstone").write_text("\n".join([*cases, mixed]))
    planned = [case.messages[0]["content"] for _, case in load_project(spec).plan.all_cases()]
    assert planned == [*prompts, "{{ x }} is 2"]


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 10**400])
def test_numbers_that_the_language_lacks_are_refused(value):
    with pytest.raises(UserError):
        literal(value)


@seeded
@given(texts | st.sampled_from(sorted(KEYWORDS)))
def test_an_identifier_is_a_name_everywhere(text):
    name = identifier(text)
    setting, block = parsed(f"{name} = {name}\ncase {name} {{}}").statements
    assert setting.key.text == setting.value.text == block.name.text == name


def test_identifiers_resemble_their_text_and_avoid_taken_names():
    texts = ["openai:GPT-4.1 mini", "myVar", "2 + 2?", "score", "!!"]
    assert [identifier(text) for text in texts] == ["openai_gpt_4_1_mini", "myVar", "n2_2", "score_", "unnamed"]
    assert identifier("a", taken={"a", "a_2"}) == "a_3"


@seeded
@given(texts)
def test_a_comment_never_becomes_code(text):
    written = comment(text)
    assert parsed(written).statements == []
    assert all(line.startswith("#") for line in written.splitlines())
