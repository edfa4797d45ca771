import pytest

from touchstone_lang.syntax import tree
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

BODY = " {\n    a = 1\n  }"
# A mistake, the text that its diagnostic points at, and words from the hint.
MISTAKES = [
    ('prompt: "x"', ":", "`prompt = value`"),
    ("prompt = 'x'", "'", "double quotes"),
    ('prompt = "abc', '"', "on the same line"),
    ("prompt = What is it", "is", "text goes in double quotes"),
    ('prompt = f"{a}"', '"{a}"', "drop the `f`"),
    ('prompt = "a "b" c"', "b", "quote inside a string"),
    ("prompt = {{ a }}", "{", "only inside a string"),
    ("requre x == 1", "requre", "`require`"),
    ("assert f(x)", "assert", "`require`"),
    ("len(output) == 1", "==", "starts with `require`"),
    ("require x = 1", "=", "`==`"),
    ("require a && b", "&", "`and`"),
    ("require f(a=1)", "=", "`name: value`"),
    ('require f(output, "abc)', '"', "close it"),
    ("require a\n    and b(x)", "and", "parentheses"),
    ("require a and\n    b", "\n", "parentheses"),
    ("score = 1", "score", "with no `=`"),
    ("x = [1, 2", "[", "add `]`"),
    ("x = f(1]", "(", "add `)`"),
    ("x = 1)", ")", "nothing is open"),
    ("x = [1\n    2]", "2", "`,` or `]`"),
    ("x = {\n    a = 1\n    b = 2\n  }", "=", "`key: value`"),
    ("x = a if b", "\n", "else"),
    ('prompt = "abc”', "”", "curly"),
    ("x = –5", "–", "minus"),
    ("require a ≤ 5", "≤", "`<=`"),
    ("prompt = |\n    Hello", "|", '"""'),
    ("tags =\n    - a", "\n", "`[a, b]`"),
    ("providers:\n    - a", ":", "import promptfoo"),
    ('require a in ("x", "y")', ",", "`[a, b]`"),
    ("require any(f(x) for x in xs)", "for", "square brackets"),
    ("require a % 2 == 0", "%", "remainder"),
    ("require a // 2 == 0", "/", "floor"),
    ("x = 2 ** 3", "*", "power"),
    ("require matches(a, /b/i)", "/", "raw string"),
    ("score a weight: 2", ":", "weight 2"),
    ("x = [1,000]", "000", "`1_000`"),
    ("x = 2024-11-15", "2024-11-15", '"2024-11-15"'),
    ("x = a.", "\n", "a name"),
    ("x = 1,", ",", "no comma"),
    ("x = 1 // why", "/", "`#`"),
    ("x = \u200b1", "\u200b", "remove it"),
    ("x = 5 s", "s", "no space"),
    ("x = 5sec", "sec", "ms, s, m, h"),
    ("x = $1,200", "$1,200", "`$1_200`"),
    ('x = "\\\\d \\d"', "\\d", "raw string"),
    ("max-tokens = 1", "-", "letters, digits"),
    ("import std/math", "/", "`import std.name`"),
    ("case my-case" + BODY, "-", "letters, digits"),
    ("case 1st" + BODY, "1st", "digit"),
    ("case c\n " + BODY, "\n", "same line"),
    ("case c\n    a = 1\n  }", "\n", "kind name { ... }"),
    ("case c:\n    a = 1", ":", "`case c { ... }`"),
    ("model m =" + BODY, "=", "`model m { ... }`"),
    ("grader g(x)" + BODY, ")", "needs a type"),
    ("grader g(x: string" + BODY, "(", "add `)`"),
    ('test "it' + BODY, '"', "close it"),
    ("for row in rows" + BODY, "for", "case name for row in rows"),
    ('case c { a = "x }', '"', "close it"),
    ("case c { a = }", "}", "a value"),
    ("case c { a = 1 } b", "b", "new line"),
]


def keys(statements):
    return [statement.key.text for statement in statements if isinstance(statement, tree.Setting)]


@pytest.mark.parametrize(("mistake", "marked", "hint"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_one_mistake_gets_one_diagnostic_and_its_neighbours_survive(mistake, marked, hint):
    text = f"suite s {{\n  before = 1\n  {mistake}\n  after = 2  # kept\n}}\nlast = 3"
    file, (diagnostic,) = parse(Source("spec.tstone", text))
    assert diagnostic.span.text == marked
    assert hint in diagnostic.hint
    assert keys(file.statements[0].body) == ["before", "after"]
    assert keys(file.statements) == ["last"]
    assert [comment.text for comment in file.comments] == ["# kept"]


def test_every_mistake_is_reported_in_one_pass():
    file, diagnostics = parse(Source("spec.tstone", "a = 1\nb = \nc = 3\nlet d = (\ne = 5 }\nf = 6\ng = ["))
    assert [diagnostic.span.source.position(diagnostic.span.start)[0] for diagnostic in diagnostics] == [2, 4, 5, 7]
    assert keys(file.statements) == ["a", "c", "f"]
    assert file.skipped[1].words == ["let", "d"]


def test_a_block_with_a_broken_header_keeps_its_body():
    file, _ = parse(Source("spec.tstone", "case my-case {\n  a = 1\n}"))
    assert keys(file.statements[0].body) == ["a"]


def test_the_block_that_lacks_its_brace_is_found_by_indentation():
    _, (diagnostic,) = parse(Source("spec.tstone", "suite s {\n  case a {\n    x = 1\n  case b {\n  }\n}\n"))
    assert (diagnostic.code, str(diagnostic.span)) == ("unclosed-bracket", "spec.tstone:2:10")


def test_an_endless_string_keeps_what_stands_before_it():
    file, (diagnostic,) = parse(Source("spec.tstone", 'case c {\n  a = 1\n  b = """text\n}\n'))
    assert diagnostic.code == "unclosed-string"
    assert keys(file.statements[0].body) == ["a"]
