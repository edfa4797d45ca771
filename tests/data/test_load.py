import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from touchstone_lang.data import files
from touchstone_lang.data.documents import parse_json, parse_json_lines
from touchstone_lang.data.load import DataError, load, read_text
from touchstone_lang.data.tables import parse_table

ROWS = [{"question": "One, two?", "answer": "3"}, {"question": "Four; five?", "answer": "6"}]
CLEAN = 'question,answer\n"One, two?",3\nFour; five?,6\n'
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", CLEAN, [2, 3]),
        ("A.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3]),
        ("a.csv", CLEAN.replace("\n", "\r"), [2, 3]),
        ("a.Csv.GZ", gzip.compress(CLEAN.encode(), mtime=0), [2, 3]),
        ("a.csv", 'question;answer\nOne, two?;3\n"Four; five?";6', [2, 3]),
        ("a.csv", 'sep=;\r\nquestion;answer\nOne, two?;3\n"Four; five?";6', [3, 4]),
        ("a.csv", "question\tanswer\nOne, two?\t3\nFour; five?\t6\n", [2, 3]),
        ("a.tsv", "question\tanswer\nOne, two?\t3\nFour; five?\t6\n", [2, 3]),
        ("a.csv", '\n,\n question , answer\n"One, two?",3\n,\n  \nFour; five?,6\n,\n', [4, 7]),
        ("a.csv", CLEAN.replace("\n", ",,\n"), [2, 3]),
        ("a.csv", ',question,answer\n0,"One, two?",3\n1,Four; five?,6\n', [2, 3]),
        ("a.csv", "Quiz for March,\n,\n" + CLEAN, [4, 5]),
        ("a.csv", "Quiz for March\n" + CLEAN, [3, 4]),
        ("a.csv", 'Quiz, March\n\nquestion;answer\nOne, two?;3\n"Four; five?";6', [4, 5]),
        ("a.csv", 'question, answer\n"One, two?", "3"\nFour; five?, 6\n', [2, 3]),
        ("a.csv", 'answer, question\n3,"One, two?"\n6, Four; five?\n', [2, 3]),
        ("a.csv", "Quiz,\n" + CLEAN, [3, 4]),
        ("a.csv", CLEAN.replace("3\n", "3\n\ufeffquestion,answer\n"), [2, 4]),
        ("a.csv", "\ufeff\ufeff" + CLEAN.replace("answer", "answer\u200b"), [2, 3]),
        ("a.jsonl", JSON_LINES, [1, 2]),
        ("a.ndjson", "\n" + JSON_LINES.replace("\n", "\r\n \r\n"), [2, 4]),
        ("a.jsonl", "\ufeff" + JSON_LINES.replace("\n", "\n\ufeff", 1), [1, 2]),
        ("a.json", json.dumps(ROWS, indent=2), None),
    ],
)
def test_files_as_people_save_them_give_the_clean_rows(saved, name, content, lines):
    assert load(saved(name, content)) == (ROWS, lines)


@pytest.mark.parametrize(
    ("name", "content", "line", "words"),
    [
        ("a.csv", 'a,b\n"x\ny",1\n1,2,3\n', 4, "3 cells"),
        ("a.csv", "a,b\n1,2\n1\n", 3, "1 cell,"),
        ("a.csv", "a,b\n1,2\n1,2,\n", 3, "3 cells"),
        ("a.csv", "prompt\nHello,world\nBye,now\n", 2, "2 cells"),
        ("a.csv", 'a,b\n1,2\n"open,2\n3,4\n', 3, "never closed"),
        ("a.csv", 'a,b\n"open,2\n"x",4\n', 2, "line 3"),
        ("a.csv", "a,b, a\n1,2,3\n", 1, "two columns are named `a`"),
        ("a.csv", "a,,c\n1,2,3\n", 1, "column 2 has no name"),
        ("a.csv", "a\ncafé\n".encode("cp1252"), 2, "not UTF-8"),
        ("a.csv", "a,b\n".encode("utf-16"), 1, "not UTF-8"),
        ("a.csv", "a,b\n".encode("utf-16-le"), 1, "not readable text"),
        ("a.csv", b"\xef\xbb\xbfa\n\n\xe9", 3, "not UTF-8"),
        ("a.csv", "q;a\nx;1,5\ny;2\nTotal;3,5\n", 4, "the total of the rows"),
        ("a.csv", 'id,q,a\n,x,"$1,200"\n,y,\n,Sum:,1200\n', 4, "the total of the rows"),
        ("a.csv", "| q | a |\n|:--|---|\n| x | 2 |\n", 2, "Markdown"),
        ("a.csv", "q\n<<<<<<< HEAD\nx\n=======\ny\n>>>>>>> b\n", 2, "merge conflict"),
        ("a.jsonl", "1\n<<<<<<< HEAD\n2\n", 2, "merge conflict"),
        ("a.json", '{\n"a": 1,\n<<<<<<< HEAD\n"b": 2}', 3, "merge conflict"),
        ("a.csv", " \n", None, "empty"),
        ("a.csv", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n", None, "Git LFS"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], None, "cut short"),
        ("a.xlsx", "PK", None, "`.xlsx`"),
        ("a.jsonl", '{"a": 1}\n\n{"a": NaN}\n', 3, "`NaN`"),
        ("a.jsonl", '{"a": 1}\n{"a": 1, "a": 2}\n', 2, "`a` appears twice"),
        ("a.jsonl", '{"a": 1, "a": "\\u003a"}\n', 1, "`a` appears twice"),
        ("a.jsonl", '{"a": 1}\n{"a": "\\ud83d"}\n', 2, "half of a character"),
        ("a.jsonl", '{"a": 1}\n{"a": "cut', 2, "not valid JSON"),
        ("a.json", '[\n"1e999",\n1e999]', 3, "too large"),
        ("a.json", '[{"a": 1},\n{"a": {"a": 1},\n"a": 2}]', 3, "appears twice"),
        ("a.json", JSON_LINES, 2, "more text follows"),
        ("a.json", "[" * 101 + "]" * 101, None, "nested"),
        pytest.param("a.json", "[" * 100_000, None, "nested", id="very deep"),
        pytest.param("a.json", "9" * 5000, 1, "digits", id="very long number"),
    ],
)
def test_a_fault_names_its_cause_and_line(saved, name, content, line, words):
    with pytest.raises(DataError) as caught:
        load(saved(name, content))
    assert caught.value.line == line
    assert words in caught.value.message
    assert caught.value.message.startswith(name)


def test_a_single_column_keeps_its_semicolons(saved):
    assert load(saved("a.csv", "prompt\na;b\nc;d\n")).value == [{"prompt": "a;b"}, {"prompt": "c;d"}]


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ("q;price, eur\nx;1,5\ny;2,5\n", {"q": "y", "price, eur": "2,5"}),
        ('q,a\r\n"one\r\ntwo",1\r\n', {"q": "one\ntwo", "a": "1"}),
        ("word,letters\ncat,3\nbird,4\ntotal,5\n", {"word": "total", "letters": "5"}),
        ('q,a\n"<<<<<<< HEAD\nx",1\n', {"q": "<<<<<<< HEAD\nx", "a": "1"}),
        ("word\nword\n", {"word": "word"}),
    ],
)
def test_the_last_row_is_what_its_writer_meant(saved, content, last):
    assert load(saved("a.csv", content)).value[-1] == last


def test_a_huge_cell_loads(saved):
    assert load(saved("a.csv", f"a,b\n{'x' * 2_000_000},1\n")).value == [{"a": "x" * 2_000_000, "b": "1"}]


def test_large_integers_stay_exact(saved):
    numbers = [2**64, -(2**63) - 1, 10**40 + 1]
    assert load(saved("a.jsonl", "\n".join(map(str, numbers)))).value == numbers


def test_the_size_limit_applies_after_decompression(saved, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    for path in (saved("a.csv", "a\n" * 501), saved("a.csv.gz", gzip.compress(b"a\n" * 501))):
        with pytest.raises(DataError, match="the limit"):
            load(path)


def test_a_missing_file_suggests_its_neighbour(saved):
    folder = saved("problems.csv", CLEAN).parent
    with pytest.raises(DataError) as caught:
        load(folder / "problem.csv")
    assert "`problems.csv`" in caught.value.hint
    with pytest.raises(DataError, match="a folder"):
        read_text(folder)


cells = st.text(',;\t|"\n {}%#xy1é\u2028', max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(cells.filter(str.strip), cells), max_size=4), st.sampled_from(",;\t"))
def test_untrimmed_cells_arrive_byte_for_byte(rows, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("a", "b"), *rows])
    assert parse_table(stream.getvalue(), ",", trim=False)[0] == [{"a": a, "b": b} for a, b in rows]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.lists(st.tuples(cells.filter(str.strip), st.booleans()), min_size=2, max_size=2), max_size=4),
    st.sampled_from([",", ";", ", "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_spaces_around_a_cell_count_only_within_quotes(rows, separator, ending):
    def is_quoted(cell, by_choice):
        return by_choice or not {*',;"\n'}.isdisjoint(cell)

    def written(cell, by_choice):
        return '"' + cell.replace('"', '""') + '"' if is_quoted(cell, by_choice) else cell

    text = ending.join([f"a{separator[0]}b", *(separator.join(written(*each) for each in row) for row in rows)])
    expected = [[cell if is_quoted(cell, by_choice) else cell.strip() for cell, by_choice in row] for row in rows]
    assert [[*row.values()] for row in parse_table(f"sep={separator[0]}\n{text}", ",")[0]] == expected


@settings(derandomize=True, deadline=None)
@given(values, st.booleans())
def test_json_arrives_unchanged(value, escaped):
    text = json.dumps(value, ensure_ascii=escaped)
    assert repr(parse_json(text)) == repr(value)
    assert parse_json_lines([f"{text}\n{text}".encode()]) == ([value, value], [1, 2])
