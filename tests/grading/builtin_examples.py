"""Calls of built-ins and their results. This module also imports on a verifier's Python 3.9."""

from touchstone_lang.grading import builtins  # noqa: F401
from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.table import BUILTINS, REFINEMENTS
from touchstone_lang.grading.values import equal

LACK = "(fails the line)"
FINE = "(accepted)"
CITIES = {"A": "Paris", "B": "Rome", "C": "New York", "D": "York"}
MAIL = ["spam", "not_spam"]
MOODS = ["positive", "negative", "very negative"]

# For each function or refinement: its arguments, then its result.
EXAMPLES = {
    "last_number": [
        ("42!", 42), ("(42).", 42), ("**$18**", 18), ("70,000", 70000), ("Of 100, 20%", 20), ("711", 711),
        ("33.14", 33.14), ("It is -5", -5), ("\u22125", -5), ("-$5", -5), ("$-5", -5), ("x=-5", -5), ("10-20", 20),
        ("10%-20%", 20), ("$10\u2013$20", 20), ("- 5", 5), ("COVID-19", 19), ("1,2,3", 3), ("1,2345", 1.2345),
        ("about .5", 0.5), ("wait...5", 5), ("1e-3", 0.001), ("5 eggs", 5), ("3/4", 0.75), ("1 1/2 cups", 1.5),
        ("on 12/25/2024", 2024), (r"\boxed{-\frac{3}{4}}", -0.75), (r"\$1{,}200", 1200), (r"\approx3.14", 3.14),
        ("2½", 2.5), ("25 cm^2", 25), (r"25 \text{cm}^{2}", 25), ("5 kg of CO2", 5), ("USD100", 100),
        ("答案是42。", 42), ("_7_", 7), ("12345678901234567890123.00", 12345678901234567890123), (7, 7),
        ("7 " + "word " * 1000, 7), ("none", LACK), ("1e999", LACK), ("9" * 5000, LACK),
        *((each, 1200) for each in (
            "1 200", "1'200", "1.200,00 €", "1.2 × 10^3", r"1.2 \times 10^{3}", "1.2×10³", "1.2 thousand", "1,200 [1].",
            "1200.[^2]", "1200【4:0†source】", "1200 (https://a.org/3)", "[1200]",
        )),
        *((each, 1500000) for each in ("15,00,000", "1.500.000", "1 500 000", r"1.5\text{ million}", "1,5 million")),
        *((each, 3) for each in ("It is √9.", r"\sqrt{9}", r"\sqrt9", "0.003k", "3km")),
        ("It is negative 5.", -5),
        ("3,5 Meter", 3.5), ("3{,}5", 3.5), (r"\frac72", 3.5), ("0,125", 0.125), ("1 200,50", 1200.5), ("(3,5)", 5),
        ("[3,5]", 5), ("250 000", 250000), ("101 205 310", 310), ("5 100-dollar bills", 100), ("in 2020 100", 100),
        ("2^5", 32), ("10^{-2}", 0.01), ("4²", 16), ("3^40", 3**40), ("9^999", LACK), ("0^-1", LACK), ("x = - 5", -5),
        ("\u20115", -5), ("10\u201120", 20), ("-**5**", -5), ("It is [7]", 7),
    ],
    "expected_number": [
        ("1 200", 1200), ("3 + 4 = 7", 7), ("#### 7", 7), ("7 kg", 7), (7, 7), ("1,5", LACK), ("(7)", LACK),
        ("7-", LACK), ("1.200.000", LACK), ("10-20", LACK),
    ],
    "unstyled": [("“e\u0301’s”\u202f\u22125\u200b Ａ 4² a\u2013b 1\u20132", '"é\'s" -5 A 4² a\u2013b 1-2')],
    "promptfoo.rouge_n": [('"Can\'t," he said.', "ca n't , he said", 10 / 13), ("the U.S.", "the u.s", 0.5)],
    "promptfoo.is_xml": [("<a><b/><b/></a>", ["a.b.1"], True), ("<a><b/></a>", ["b"], False), ("<x:a/>", False)],
    "promptfoo.contains_xml": [("So <a>1 & 2</a>", True), ("<a><b></a></b>", False), ('<a "' * 50_000, False)],
    "promptfoo.is_html": [("<p>One", True), ("<p>One</p> two", False), ("<b>" * 9000 + "</i>" * 9000, True)],
    "promptfoo.json_maps": [
        ("a {b: no, c: [1, 'it''s'], d} {e: *f}", [{"b": "no", "c": [1, "it's"], "d": None}]), ("{", []),
        ('{"a": 1 // b\n', [{"a": 1}]), ("{" * 300 + "a", [{"a": None}]),
    ],
    "promptfoo.contains_html": [("<x>&lt;", True), ("<x>", False), ("<x " * 50_000, False)],
    "js.get": [(42, "a", {"$undefined": True}), (None, "a", LACK), ("😀", "length", 2), ([5], "0", 5)],
    "js.compare": [("8", ">=", 7, True), ("8", "<", "10", False), ([], "==", False, True), (None, "==", 0, False)],
    "js.string": [([1.0, None, [1e-7, 1e21, 0.00001]], "1,,1e-7,1e+21,0.00001"), ({}, "[object Object]")],
    "js.matches": [("a\n", "/a$/", False), ("😀", "/^..$/", True), ("😀", "/^.$/u", True), ("-", r"/[\w-.]/", True)],
    "share_passed": [
        ("9 passed in 1s\n=== 1 failed, 2 passed, 1 skipped, 3 warnings in 0.12s ===", 0.5),
        ("Ran 4 tests in 0.001s\n\nFAILED (failures=1, errors=1, expected failures=1)", 0.5),
        ("Test Suites: 1 failed, 1 total\nTests:       1 failed, 3 passed, 4 total", 0.75),
        ("test result: ok. 3 passed; 0 failed; 0 ignored\ntest result: FAILED. 0 passed; 1 failed; 0 ignored", 0.75),
        ("Tests run: 1, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 1 s\n"
         "[ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 0", 0.75),
        ("--- PASS: TestA (0s)\n    --- PASS: TestA/b (0s)\n--- FAIL: TestC (0s)", 0.5),
        ("1..4\nok 1 - a\nnot ok 2\nok 3 # SKIP", 0.25), ("Ran 0 tests in 0.0s\n\nOK", LACK), ("All good", LACK),
    ],
    "unicode_form": [("e\u0301", "\xe9"), ("\ufb01", "NFKC", "fi")],
    "first_number": [("-3 then 4", -3), ("none", LACK)],
    "numbers": [("1,200 or 3.5, 10-20", [1200, 3.5, 10, 20]), ("", []), ("7^999 ends in 3", [3])],
    "number": [
        (" 42\n", 42), ("$1,200.50", 1200.5), ("-3/4", -0.75), ("20 %", 20), ("+7", 7), ("**5**.", 5), ("007", 7),
        (2.5, 2.5), ("1,5", LACK), ("1.234,5", LACK), ("", LACK), ("nan", LACK), ("1 or 2", LACK), (True, LACK),
        ("²", LACK), ("1/0", LACK), ("(5)", LACK), (r"\(\mathbf{5}\)", 5), ("1'200", 1200),
    ],
    "is_number": [("5", True), ("five", False)],
    "close": [(1.1, 1, 0.1, True), (1.11, 1, 0.1, False), (105, 100, 0, 0.05, True), (10**30 + 1, 10**30, False)],
    "abs": [(-2, 2), ("2", LACK)],
    "round": [(2.5, 3), (-2.5, -3), (2.675, 2, 2.68), (1250, -2, 1300), (1, 0.5, LACK)],
    "floor": [(-1.5, -2)],
    "ceil": [(1.2, 2)],
    "remainder": [(7, 3, 1), (7, 0, LACK)],
    "contains": [("Straße", "STRASSE", True, True), ("abc", "B", False)],
    "contains_date": [
        *((each, "2027-03-07", True) for each in (
            "2027-03-07T14:00", "on 7 March 2027 at 14:30", "Sunday, Mar. 7th", "the 7th of March, 10:30", "07/03/2027",
            "3/7/27", "7.3.2027", "07-Mar-27", "March 7, 2027", "on 3/7.",
            "2027\u201103\u201107", "March\u202f**7**", "2027年3月7日",
        )),
        *((each, "2027-03-07", False) for each in ("17 March", "7 March 2026", "March 2027", "2027-07-03", "3.7")),
        ("7 March", "7 March", LACK),
        *(("17 March", each, True) for each in ("17.03.2027", "3/17/2027", "17 Mar 2027", "2027-03-17 00:00:00")),
    ],
    "contains_time": [
        *((each, "14:30", True) for each in (
            "2027-03-07T14:30:00Z", "2:30", "2.30 p.m.", "**2:30PM**", "14h30", "at 14.30", "half past two", "1430 hrs",
        )),
        *((each, "14:30", False) for each in ("2:30 am", "02:30", "14:45", "£14.30", "1430", "09:14:30")),
        ("at 2pm", "14:00", True), ("two o'clock", "14:00", True), ("2 hours", "14:00", False), ("noon", "12:00", True),
        ("12:15 am", "00:15", True), ("quarter to 3", "14:45", True),
        ("14:30", "2:30 PM", True), ("**2:30** AM", "14:30", False),
    ],
    "Day": [("2027-03-07", FINE), ("17-Mar-27", LACK), ("2027-02-30", LACK), ("3/4/2027", LACK), ("20270307", LACK)],
    "Clock": [("14:30", FINE), ("25:00", LACK), ("2:30", LACK), ("1430", LACK)],
    "contains_word": [
        ("a Cat.", "cat", True), ("category", "cat", False), ("5.5", "5", False), ("Oslo's port", "oslo", True),
        ("New\nYork", "new york", True), ("北京是首都", "北京", True),
    ],
    "starts_with": [("Abc", "a", True, True), ("Abc", "a", False)],
    "ends_with": [("abc", "bc", True)],
    "count": [("aaaa", "aa", 2)],
    "lower": [("É", "é")],
    "upper": [("é", "É")],
    "trim": [(" a\n", "a"), ("*a.", "*.", "a")],
    "string": [(2.0, "2"), ([True], "[true]"), (None, LACK)],
    "normalize": [
        ("The  Cat's hat!", "the cats hat"), ("The cat", False, "cat"), ("A", False, "a"), ("-1,200.5", "-1200.5"),
        ("C++, C# or C", "c++ c# or c"), ("?!", "?!"), ("हिन्दी भाषा", "हिन्दी भाषा"),
    ],
    "words": [("Don't - well-known 3.14,", ["Don't", "well-known", "3.14"]), ("été 你好", ["été", "你", "好"])],
    "lines": [("a\r\n\r\nb", ["a", "b"])],
    "paragraphs": [("a\nb\n \nc", ["a\nb", "c"])],
    "sentences": [
        ('Dr. J. Lee paid 3.50. "Why?" He left', ["Dr. J. Lee paid 3.50.", '"Why?"', "He left"]),
        ("Do:\n1. Mix\n2. Bake", ["Do:", "1. Mix", "2. Bake"]), ("यह है। वह है।", ["यह है।", "वह है।"]),
    ],
    "split": [("a,,b", ",", ["a", "", "b"]), (" a  b", ["a", "b"])],
    "join": [(["a", 1], "-", "a-1")],
    "replace": [("aXa", "a", "b", "bXb"), ("a" * 10_000, "a", "b" * 10_000, LACK)],
    "after": [("#### 1 #### 2 ", "####", "2"), ("x", "####", LACK)],
    "before": [("a: b: c", ":", "a")],
    "between": [("<a>1</a> <a> 2 </a>", "<a>", "</a>", "2"), ("*x* *y*", "*", "*", "y"), ("<a>1", "<a>", "</a>", LACK)],
    "matches": [("an ID-7", r"ID-\d", True), ("id", "ID", True, True), ("id", "ID", False)],
    "extract": [("a1 b2", r"[a-z](\d)", "1"), ("b", "(a)|(b)", "b"), ("b", "a", LACK)],
    "extract_all": [("a1 b2", r"\w\d", ["a1", "b2"])],
    "groups": [("3x", r"(\d)(y)?(x)", ["3", "", "x"])],
    "replace_pattern": [("a1", r"\d", r"\1", r"a\1")],
    "Pattern": [
        ("(", LACK), ("", LACK), ("(a+)+$", LACK), (r"^(\w+\s?)*$", LACK), ("a++", LACK), ("[[:alpha:]]", LACK),
        ("\bword", LACK), (r"^(\w+\s)*$", FINE), (r"(\d+,)+\d", FINE), ("(a+)+", FINE), ("(a|b)*c", FINE),
    ],
    "Needle": [("", LACK), (" ", LACK), ("\n", FINE)],
    "Marker": [("", LACK), (" ", FINE)],
    "nonblank": [(" a ", "a"), ("\n", LACK)],
    "len": [("é", 1), ({"a": 1}, 1)],
    "all": [([], True), ([True, False], False)],
    "any": [([False, True], True)],
    "share": [([True, False], 0.5), ([], LACK)],
    "range": [(3, [0, 1, 2]), (1, 6.0, 2, [1, 3, 5]), (10**30, LACK), (1.5, LACK), (0, 1, 0, LACK)],
    "first": [([1, 2], 1), ([], LACK)],
    "last": [([1, 2], 2)],
    "sorted": [([2, 1.5], [1.5, 2]), ([1, "a"], LACK), ([[1]], LACK)],
    "reversed": [([1, 2], [2, 1])],
    "unique": [([1, True, 1.0, [1], [True], {"a": 1}, {"a": 1}], [1, True, [1], [True], {"a": 1}])],
    "intersection": [([1, 2, True], [1], [1])],
    "difference": [([1, 2], [1], [2])],
    "flatten": [([[1], [2, [3]]], [1, 2, [3]])],
    "zip": [([1], ["a"], [[1, "a"]]), ([1], [], LACK)],
    "sample": [([0, 1, 2, 3, 4], 2, [2, 3]), ([1], 5, [1])],
    "min": [([2, 1], 1), ([], LACK)],
    "max": [(["a", "b"], "b")],
    "sum": [([0.1] * 10, 1), ([10**30, 1], 10**30 + 1), (["1"], LACK), ([1e308, 1e308], LACK)],
    "mean": [([1, 2], 1.5), ([], LACK)],
    "get": [({"a": None}, "a", 1, None), ({}, "a", 1, 1)],
    "keys": [({"a": 1}, ["a"])],
    "values": [({"a": 1}, [1])],
    "json": [
        (' {"a": 1} ', {"a": 1}), ('Here:\n```JSON\n{"a": "```"}\n```\nDone', {"a": "```"}), ("```\n[1]\n```", [1]),
        ('```json {"a": 1}```', {"a": 1}), ("Sure: ```json\n[1]```", [1]), (r'"\ud83d"', "\ufffd"),
        (r'"\ud83d\ude00\\ud83d"', "😀\\ud83d"), ("```json\n[1]\n```", False, LACK), ("NaN", LACK), ("1e999", LACK),
        ("Sure: [1]", LACK), ("[" * 101 + "]" * 101, LACK), ("[" * 100_000, LACK),
    ],
    "is_json": [("null", True), ("{'a': 1}", False)],
    "find_json": [
        ('Use {x}, so {"a": "}"} [1].', {"a": "}"}), ("It is [1, 2].", [1, 2]), ('{"a": {"b": 1}, "c": ', LACK),
        ('{"a": oops, "b": {"c": 1}}', LACK), ("none", LACK),
    ],
    "find_all_json": [('[1 and] {"a": [2]} {} [3,]', [{"a": [2]}, {}])],
    "to_json": [({"é": "a"}, '{"é": "a"}')],
    "has": [({"a": [{"b": None}]}, "a[0].b", True), ({"a.b": 1}, "a.b", True), (1, "a.b", False)],
    "subset": [({"a": [{}]}, {"a": [{"b": 1}], "c": 2}, True), ({"a": 1}, {"a": True}, False), ([], [1], False)],
    "is_type": [(True, "number", False), (None, "null", True)],
    "conforms": [(19.99, {"multipleOf": 0.01}, True), ("2023-02-29", {"format": "date"}, False)],
    "schema_errors": [
        (
            {"items": [{"n": "1"}]},
            {"required": ["id"], "properties": {"items": {"items": {"properties": {"n": {"type": "integer"}}}}}},
            ["the key `id` is missing", 'items[0].n: expected integer, found the string "1"'],
        )
    ],
    "choice": [
        ("B", "B"), ("b.", "B"), ("**(C)**", "C"), ("The answer is B because A is too small.", "B"),
        ("A good guess is C.", "C"), ("Answer:\n\nD", "D"), ("The answer is a tricky one: B", "B"),
        (r"So \boxed{\text{C}}", "C"), ("B) Rome. Option A seems too far north.", "B"), ("It is not A, it is B.", "B"),
        ("Answer: A. Wait. Final answer: C", "C"), ("A) no\nB) yes\nThe correct option is B", "B"),
        ("The answer is B. A is wrong.", "B"), ("The answer is A because it fits.", "A"), ("答案是B", "B"),
        ('{"answer": "c"}', "C"), ("I think it's C", ["A", "C", "I"], "C"), ("A or B", LACK), ("A B C D", LACK),
        ("The answer is A or B.", LACK), ("The answer is (A), (B), (C)", LACK), ("Answer: A\nAnswer: B", LACK),
        ("A) x\nB) y\nC) z", LACK), ("Answer: A) x B) y", LACK), ("Answer:\nA) x\nB) y\nC) z", LACK),
        ("a, b, c, d", LACK), ("The answer is not A.", LACK), ("A cat sat in the U.S.A.", LACK), ("E", LACK),
        ("I cannot answer that.", LACK), ("Answer: A\nB\nC\nD", LACK), ("A/B", LACK),
        ("Ｂ", "B"), ("정답은 B입니다", "B"), ("The answer is (B), since (A) ignores it.", "B"),
        ("**Sentiment:** Positive\n**Reason:** nothing negative", MOODS, "positive"),
        ("rome", CITIES, "B"), ("C. New York", CITIES, "C"), ("B) Paris", CITIES, LACK),
        ("Very negative.", MOODS, "very negative"), ("Positive. It isn't negative.", MOODS, "positive"),
        ("positive negative", MOODS, LACK), ("non-negative", MOODS, LACK), ("It is 15.", ["5", "15", "1"], "15"),
        ("It is C++.", ["C", "C++"], "C++"), ("It is not_spam", ["spam", "not_spam"], "not_spam"),
        ("Mood: positive\nReason: a bit negative.", MOODS, "positive"), ("Mood: positive or negative", MOODS, LACK),
        ('{"why": "less negative now", "mood": "positive"}', MOODS, "positive"), ("Step: A\nSo B.", LACK),
        ("It is negative.\nRuled out: positive", MOODS, LACK), ("Mood: positive\nMood: negative", MOODS, LACK),
        ("I'm sorry, I had a negative reply.", MOODS, LACK), ("I can't tell; maybe positive", MOODS, LACK),
        ("I'm sorry to say it is negative.", MOODS, "negative"), ("I can't tell why. Answer: B", "B"),
        ("Mood: flat; no positive word", MOODS, LACK), ("A) no B) yes", LACK),
        ('{"spam": false}', MAIL, LACK), ("Spam: No", MAIL, LACK), ("It does not appear to be spam.", MAIL, LACK),
        ("It is unlikely to be spam.", MAIL, LACK), ("Not Spam", MAIL, "not_spam"), ("Spam: no doubt", MAIL, "spam"),
        ('{"priority": "low", "confidence": "high"}', ["low", "high"], "low"),
        ("<why>It looks positive.</why><label>negative</label>", MOODS, "negative"),
        ("One negative point, but overall the sentiment is positive.", MOODS, "positive"),
    ],
    "choices": [("B is out. Answer: C, A", ["A", "C"]), ("none", LACK)],
    "Options": [(["a"], LACK), (["a", "A"], LACK), (["a", " "], LACK), ("AB", LACK), (CITIES, FINE)],
    "lettered": [(["x", "y"], {"A": "x", "B": "y"})],
    "yes_no": [
        ("Yes, no problem.", True), ("No, it is not true.", False), ("FALSE", False), ("The answer is no.", False),
        ("Yes and no.", LACK), ("yes/no", LACK), ("yes no", LACK), ("no yes", LACK), ("I have no idea.", LACK),
    ],
    "edit_distance": [("kitten", "sitting", 3), ("", "ab", 2)],
    "edit_similarity": [("abcd", "abce", 0.75), ("", "", 1)],
    "token_f1": [("The red car!", "red bus", 0.5)],
    "rouge_n": [("a b c", "a b d", 2, 0.5)],
    "rouge_l": [("a b c d", "a c b d", 0.75), ("", "a", 0)],
    "rouge_s": [("a b c d", "a b d c", 10 / 12)],
    "bleu": [("a b c d", ["x", "a b c d"], 1), ("x", "a", 0), ("", "a", 0), ("a", [], LACK)],
    "gleu": [("a b", "a b c", 0.5)],
    "code": [
        ("x = 1", "x = 1"), ("```sh\nls\n```\n```py\nx\n```", "python", "x"), ("```sh\nls\n```", "python", LACK),
        ("1. Run:\n   ```\n   if a:\n     b\n   ```", "if a:\n  b"), ("````md\n```\nx\n```\n````", "```\nx\n```"),
        ("```python\r\ncut = 1", "cut = 1"), ("> ```\n> if a:\n>   b\n> ```", "if a:\n  b"), ("- ```\n  x\n  ```", "x"),
    ],
    "code_blocks": [("~~~\na\n~~~\n```c\nb\n```", ["a", "b"])],
    "is_python": [
        ("x = 1", True), ("return 1", False), ("Sorry", False), ("# no", False), ("x = '\0'", False),
        ("x = " + "1+" * 200_000 + "1", False), ("(" * 1000, False),
    ],
    "python_definitions": [("class A:\n  def b(self): pass", ["A", "b"])],
    "is_sql": [
        ("select a, f(b) from t where c = ';' -- x;y", True), ("DROP TABLE t; SELECT ?;", True),
        ("SELECT 1; oops", False),
        ("SELECT * FROM t WHERE", False), ("SELECT * FROM t a b", False), ("SELECT 'open", False), ("-- no", False),
        ("UPDATE t SET a = 1 b", False), ("DROP TABLE t please", False), ("INSERT INTO t VALUES (1) x y", False),
        ("CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END;", "CREATE TABLE t (a)", True),
        ("SELECT b FROM t", "CREATE TABLE t (a)", False), ("SELECT 1\0", False), ("QUERY PLAN SELECT 1", False),
    ],
    "Tables": [("CREATE TABEL t (a)", LACK)],
    "contains_sql": [("Try\n```\nSELECT 1\n```", True), ("Select one of them", False)],
    "is_xml": [("<a><b/></a>", True), ("<a/><b/>", False), ('<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>', False)],
    "xml_paths": [("<a><b/><b><c/></b></a>", ["a", "a.b", "a.b.c"])],
    "find_xml": [("x <y> <a><a>1</a></a> and <b/>", ["<a><a>1</a></a>", "<b/>"])],
    "is_html": [
        ("<!DOCTYPE html><html><script>a('<div>')</script><p>x<!-- <b> --></html>", True), ("<div>", False),
        ("Hi <b>x</b>", False), ("<note>x</note>", False),
    ],
    "contains_html": [("a<br>b", True), ("<kim@example.com>", False)],
    "is_url": [("http://[::1]:80/a", True), ("http://", False), ("http://a b", False), ("http://a:x", False)],
    "urls": [
        ("[a](https://a.org/x_(y)), http://b.org.", ["https://a.org/x_(y)", "http://b.org"]),
        ("“http://a.org” http://b.org。好http://c.org/x,http://d.org—see", [
            "http://a.org", "http://b.org", "http://c.org/x", "http://d.org",
        ]),
    ],
    "boxed": [(r"\boxed{1} \boxed{\{a^{2}\}}", r"\{a^{2}\}"), (r"$\boxed 5$", "5"), (r"\boxed{1", LACK), ("1", LACK)],
    "final_formula": [
        ("So the answer is **x + 1**.\nBye", "x + 1"), (" 2x ", "2x"), ("#### Final Answer\n\\[\nx\n\\]", "x"),
        ("Answer: `5`\n#### Explanation\nSo.", "5"), ("The answer is 1/2. I hope it is right.", "1/2"), ("#### 7", "7"),
    ],
}  # fmt: skip


def result(name, arguments):
    try:
        if name in REFINEMENTS:
            REFINEMENTS[name].check(*arguments)
            return FINE
        return BUILTINS[name].function(*arguments)
    except Lack:
        return LACK


def mismatches(name):
    outcomes = [(arguments, expected, result(name, arguments)) for *arguments, expected in EXAMPLES[name]]
    return [
        f"{name}{str(arguments)[:100]} gave {found!r}, not {expected!r}"
        for arguments, expected, found in outcomes
        if not equal(found, expected)
    ]
