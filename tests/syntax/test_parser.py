import os
import subprocess
import sys
from random import Random

import pytest

from tests.syntax.sources import damaged, parsed, random_source, walk
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.grammar import compile_grammar
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.parser import MAX_NESTING, MAX_SYNTAX_ERRORS, parse
from touchstone_lang.syntax.source import Source


def attempt(text):
    return parse(Source("spec.tstone", text))


def value(text):
    return parsed(f"x = {text}").statements[0].value


def test_the_grammar_has_no_conflicts_and_its_keywords_are_listed():
    terminals = compile_grammar(strict=True).terminals
    assert {terminal.pattern.value for terminal in terminals if terminal.pattern.value.isalpha()} == KEYWORDS


@pytest.mark.parametrize("seed", range(3))
def test_random_trees_parse_back_equal(seed):
    random = Random(seed)
    for _ in range(100):
        statements, text, comments = random_source(random)
        file = parsed(text)
        assert file.statements == statements, text
        assert [comment.text for comment in file.comments] == comments
        for node in walk(file.statements):
            assert all(node.start <= child.start < child.end <= node.end for child in tree.children(node))
            if isinstance(node, tree.Name):
                assert text[node.start : node.end] == node.text
            elif isinstance(node, tree.Setting) and '"""' not in text[node.start : node.end]:
                assert value(inline(node.value)) == node.value


@pytest.mark.parametrize("seed", range(3))
def test_damaged_text_gets_diagnostics_with_a_place_and_a_hint(seed):
    random = Random(seed)
    refused = 0
    for _ in range(100):
        original = random_source(random)[1]
        for _ in range(8):
            text = damaged(random, original)
            file, diagnostics = attempt(text)
            refused += bool(diagnostics)
            assert bool(diagnostics) == bool(file.skipped), text
            for diagnostic in diagnostics:
                assert 0 <= diagnostic.span.start <= diagnostic.span.end <= len(text), text
                assert diagnostic.message and diagnostic.hint
            for node in (*walk(file.statements), *file.skipped):
                assert 0 <= node.start <= node.end <= len(text), text
    assert refused > 400


def test_keywords_are_names_where_they_cannot_be_keywords():
    assert inline(value("row.weight + f(score: when).in")) == "row.weight + f(score: when).in"
    assert attempt("x = a andb")[1]


@pytest.mark.parametrize(
    ("written", "text", "is_template"),
    [
        (r'"a\n\t\"\\ \u00e9 \ud83d\ude00"', 'a\n\t"\\ é 😀', True),
        ('"""\n    a\n      b\n  """', "a\n  b\n", True),
        ('"""a\n  b \\\n  c"""', "a\nb c", True),
        (r'r"\d{{"', r"\d{{", False),
        (r'"\{{ x }} {\%"'.replace("\\%", "\\u0025"), "{{ x }} {%", False),
        (r'"\{{ x }} {{ y }}"', "{{ '{' }}{ x }} {{ y }}", True),
    ],
)
def test_strings(written, text, is_template):
    assert (value(written).value, not value(written).raw) == (text, is_template)


def test_numbers_are_read_in_base_units():
    numbers = [value(written) for written in ("1_000", "7%", "250ms", "2m", "1KB", "$0.10", "1e300")]
    assert [number.value for number in numbers] == [1000, 0.07, 0.25, 120, 1024, 0.1, 1e300]


@pytest.mark.parametrize(
    "text",
    [
        "x = " + "[" * 1_000_000,
        "a {\n" * 200_000,
        "x = " + "-" * 10_000 + "1",
        "x = 1" + " + 1" * 10_000,
        "x = a" + ".b" * 10_000,
        "g f(a: " + "list[" * 100_000,
    ],
    ids=["brackets", "blocks", "signs", "sums", "fields", "types"],
)
def test_deep_nesting_is_refused(text):
    assert [diagnostic.code for diagnostic in attempt(text)[1]] == ["limit"]


def test_nesting_below_the_limit_parses():
    depth = MAX_NESTING - 1
    assert inline(value("[" * depth + "]" * depth)) == "[" * depth + "]" * depth


# At these sizes a quadratic scan would not finish.
SIZE = 250_000


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ('x = "' + 'ab\\"' * SIZE + '"', []),
        ('x = """' + '  a "b" \\n\n' * SIZE + '"""', []),
        ('x = "' + '\\"' * SIZE, ["unclosed-string"]),
        ('x = """' + '\\"""\n' * SIZE, ["unclosed-string"]),
        ('x = r"""' + '""a\n' * SIZE, ["unclosed-string"]),
        ("x = 1" + " " * 10 * SIZE, []),
        ("x = [?" + "\n" * SIZE, ["syntax"]),
        ("x = [?" + "\n#" * SIZE, ["syntax"]),
        ("x = ?" + "(" * (SIZE // 3) + "]" * (SIZE // 3), ["syntax"]),
        ("x = " + "9" * SIZE, ["bad-number"]),
        ("x = $1" + ",000" * SIZE, ["bad-number"]),
        ("a" * SIZE + " " * SIZE + "?", ["syntax"]),
        ("?\n" * SIZE, ["syntax"] * MAX_SYNTAX_ERRORS),
    ],
    ids=lambda value: repr(value[:9]) if isinstance(value, str) else "",
)
def test_huge_input_is_read_in_one_pass(text, codes):
    assert [diagnostic.code for diagnostic in attempt(text)[1]] == codes


def test_the_cached_grammar_needs_no_lark_and_a_bad_cache_does_no_harm(tmp_path):
    script = (
        "import sys; from touchstone_lang.syntax.parser import Source, parse;"
        "print(parse(Source('a', 'x = 7'))[0].statements[0].value.value, 'lark' in sys.modules)"
    )

    def run(cache):
        environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
        return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()

    assert run(tmp_path) == ["7", "True"]
    assert run(tmp_path) == ["7", "False"]
    (cached,) = (tmp_path / "touchstone").iterdir()
    cached.write_bytes(cached.read_bytes()[:1000])
    assert run(tmp_path) == ["7", "True"]
    assert run(cached) == ["7", "True"]
