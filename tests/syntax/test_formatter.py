from random import Random
from typing import get_args

import pytest

from tests.support.needs import ROOT
from tests.syntax.sources import parsed, random_source, walk
from touchstone_lang.bundled import STDLIB
from touchstone_lang.errors import UserError
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.formatter import format_source
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.source import Source

LONG = "x" * 50


def formatted(text):
    return format_source(Source("spec.tstone", text))


def quotations(file):
    return [inline(node) for node in walk(file.statements) if isinstance(node, get_args(tree.Expression.__value__))]


@pytest.mark.parametrize("seed", range(4))
def test_formatting_keeps_the_tree_and_the_comments_and_is_idempotent(seed):
    random = Random(seed)
    for _ in range(60):
        _, text, comments = random_source(random)
        once = formatted(text)
        before, after = parsed(text), parsed(once)
        assert after.statements == before.statements, text
        assert quotations(after) == quotations(before), text
        assert sorted(comment.text for comment in after.comments) == sorted(comments), text
        assert formatted(once) == once, text


STYLE = {
    "spacing": (
        'score  len( output )<200 and-x in[1,2]weight 2  as"a"\nscale=1 .. 5\nprice={input:$1,output:x [ 1 : ]}',
        'score len(output) < 200 and -x in [1, 2] weight 2 as "a"\nscale = 1..5\n'
        "price = { input: $1, output: x[1:] }\n",
    ),
    "nothing": ("\n\n  \n", ""),
    "blank lines": (
        "\n\nlet a = 1\n\n\n\nlet b = 2\n# about s\nsuite s {\n\n\tx = 1\ncase c {\ny = 2\n\n}\nz = 3}\nlet c = 3",
        "let a = 1\n\nlet b = 2\n\n"
        "# about s\nsuite s {\n  x = 1\n  case c {\n    y = 2\n  }\n\n  z = 3\n}\n\nlet c = 3\n",
    ),
    "one-line blocks": ("harness a {agent=1}\nharness b{\n}\n", "harness a { agent = 1 }\nharness b {}\n"),
    "a one-line block that is too long": (
        f"case {LONG} {{ {LONG} = {LONG} }}",
        f"case {LONG} {{\n  {LONG} = {LONG}\n}}\n",
    ),
    "a long list": (
        f"a = [{{ k: {LONG} }}, f({LONG}), [1, 2], 3]",
        f"a = [\n  {{ k: {LONG} }},\n  f({LONG}),\n  [1, 2],\n  3,\n]\n",
    ),
    "a short list": ("a = [\n1,\n2\n]", "a = [1, 2]\n"),
    "a trailing comma": ("a = f(1, b: 2,)", "a = f(\n  1,\n  b: 2,\n)\n"),
    "a lone map argument": ("a = f({k: 1,})", "a = f({\n  k: 1,\n})\n"),
    "a long condition": (
        f"require ({LONG} == 1 and {LONG} or {LONG})",
        f"require (\n  {LONG} == 1 and {LONG}\n  or {LONG}\n)\n",
    ),
    "a long comprehension": (
        f"a = [{LONG} for x in {LONG} if {LONG}]",
        f"a = [\n  {LONG}\n  for x in {LONG}\n  if {LONG}\n]\n",
    ),
    "trailing comments": (
        "m a { # one\nid = 1 # two\nlonger = 2      # three\nb = 3\nc = 4# four\n}",
        "m a {         # one\n  id = 1      # two\n  longer = 2  # three\n  b = 3\n  c = 4  # four\n}\n",
    ),
    "comments in brackets": (
        "a = [ # first\n# own\n1, # one\n(x and # why\ny)\n# last\n]",
        "a = [  # first\n  # own\n  1,  # one\n  (\n    x  # why\n    and y\n  ),\n  # last\n]\n",
    ),
    "long text": (
        'case c {\nprompt = """\n        a\n\n          b\n        """\n}',
        'case c {\n  prompt = """\n    a\n\n      b\n  """\n}\n',
    ),
}


@pytest.mark.parametrize("name", STYLE)
def test_style(name):
    text, expected = STYLE[name]
    assert formatted(text) == expected
    assert formatted(expected) == expected


def test_a_line_of_exactly_the_width_stays_whole():
    line = f'a = ["{"x" * 112}"]\n'
    assert len(line) == 121
    assert formatted(line) == line
    assert formatted("a" + line).count("\n") == 3


def test_a_source_that_does_not_parse_is_refused():
    with pytest.raises(UserError, match=r"spec\.tstone:2:5"):
        formatted("let a = 1\nb = [1, 2\n")


def test_the_deepest_and_the_longest_values_are_formatted():
    deep = "a = " + "{ k: " * 63 + "1" + " }" * 63 + "\n"
    assert parsed(formatted(deep)).statements == parsed(deep).statements
    assert formatted(f"a = [{'[1], ' * 10_000}]").count("\n") == 10_002


def test_the_manual_and_the_standard_library_are_in_the_style():
    example = (ROOT / "docs" / "editor.md").read_text().split("```tstone\n")[1].partition("```")[0]
    for text in (example, *(path.read_text() for path in STDLIB.glob("*.tstone"))):
        assert formatted(text) == text
