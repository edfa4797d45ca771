import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.review.shop import SPEC, draft, fix, key_of, scores, stock
from tests.support.server import ModelServer
from touchstone_lang.errors import UserError
from touchstone_lang.review.bench import Bench
from touchstone_lang.review.checks import Check
from touchstone_lang.review.correction import Correction
from touchstone_lang.store import runs

CORRECTIONS = [
    "it must not mention sorry",
    "give credit if it mentions capital",
    "remove check 1",
    "remove check 2",
    "remove check 3",
    "change check 3 to 100",
    "replace check 1 with it must not say sorry",
    "replace check 3 with it must have at most 20 words",
    "set the weight of check 4 to 3",
    "set the pass mark to 50 percent",
]


@pytest.fixture
def bench(workspace):
    return stock(workspace)


def as_a_run_grades(workspace):
    workspace.run()
    return {(t["candidate"], t["case"], t["number"]): (t["outcome"], t.get("score")) for t in workspace.trials()}


def undo(bench, back=0):
    return bench.undo([each for each in bench.reviews.changes() if not each.undone][back])


@pytest.mark.parametrize("always", ["", "always, "])
@pytest.mark.parametrize("words", CORRECTIONS)
def test_a_correction_does_what_its_draft_said_and_can_be_undone(workspace, bench, words, always):
    source, before = workspace.spec.read_bytes(), scores(bench)
    made = draft(bench, always + words, "chatty", "Peru")
    assert workspace.spec.read_bytes() == source
    bench.apply(made, "tester")
    after = scores(bench)
    assert workspace.spec.read_bytes() == made.edits[0].after != source
    assert {key for key in before if before[key] != after[key]} == {move.before[:3] for move in made.moves}
    assert always or {move.before.case for move in made.moves} <= {key_of(bench, "chatty", "Peru")[1]}
    for kept in ("# house style", "# The name is what matters.", "# Does the assistant name capitals?"):
        assert kept in workspace.spec.read_text()
    assert len(list(runs.entries(bench.database))) == 1
    assert as_a_run_grades(workspace) == after
    undo(bench)
    assert (workspace.spec.read_bytes(), scores(bench)) == (source, before)


@pytest.mark.parametrize(
    ("words", "candidate", "asked", "expected"),
    [
        ("it must not mention sorry", "chatty", "Kenya", ("failed", 0)),
        ("give credit if it mentions capital", "terse", "Peru", ("failed", pytest.approx(2 / 3))),
        ("remove check 1", "chatty", "Ghana", ("passed", 1)),
        ("remove check 1", "chatty", "hello", ("passed", 1)),
        ("remove the concise check", "chatty", "Peru", ("passed", 1)),
        ("change check 3 to 100", "chatty", "Peru", ("passed", 1)),
        ("replace check 4 with it must start with nai", "terse", "Kenya", ("passed", 1)),
        ("set the weight of check 4 to 3", "chatty", "Peru", ("failed", 0.75)),
        ("set the pass mark to 50 percent", "chatty", "Peru", ("passed", 0.5)),
        ("require len(output) > 100", "terse", "hello", ("failed", 0)),
    ],
)
def test_the_trial_is_graded_as_asked(bench, words, candidate, asked, expected):
    fix(bench, words, candidate, asked)
    assert scores(bench)[key_of(bench, candidate, asked)] == expected


def test_trials_that_are_graded_in_other_processes_are_not_lost(bench):
    with ThreadPoolExecutor() as threads:  # away from the main thread, no line is graded in place
        away = threads.submit(draft, bench, "always, it must not mention sorry", "chatty", "Kenya").result()
    assert away.moves == draft(bench, "always, it must not mention sorry", "chatty", "Kenya").moves != []


def test_always_reaches_every_case_of_the_suite(workspace, bench):
    made = fix(bench, "always, it must not mention sorry", "chatty", "Kenya")
    assert sorted(move.before.candidate for move in made.moves) == ["chatty", "chatty", "terse"]
    added = '  require not contains_word(output, "sorry") as "does not mention “sorry”"\n'
    assert workspace.spec.read_text() == SPEC.lstrip().replace("# house style\n", f"# house style\n{added}")


def test_a_check_for_one_row_is_listed_for_that_row_alone(bench):
    fix(bench, "it must not mention sorry", "chatty", "Kenya")
    fix(bench, "remove check 1", "chatty", "Peru")
    listed = {
        asked: [each.words for each in bench.snapshot.site(key_of(bench, "terse", asked)).lines]
        for asked in ("Kenya", "Peru")
    }
    rest = ["concise: has fewer than 30 characters", "ends with “.”"]
    assert listed["Kenya"] == ["does not mention “As an AI”", "mentions “Nairobi”", "does not mention “sorry”", *rest]
    assert listed["Peru"] == ["mentions “Lima”", *rest]


def test_one_line_takes_weights_and_exemptions_for_several_rows(bench):
    fix(bench, "set the weight of check 3 to 3", "chatty", "Kenya")
    fix(bench, "remove check 3", "chatty", "Peru")
    fix(bench, "set the weight of check 3 to 4", "terse", "Ghana")
    assert scores(bench)[key_of(bench, "terse", "Kenya")] == ("failed", 0.75)
    fix(bench, "remove check 3", "chatty", "Kenya")
    assert [scores(bench)[key_of(bench, *each)][1] for each in (("terse", "Kenya"), ("chatty", "Peru"))] == [0, 1]


def test_removing_a_check_that_was_added_for_one_row_leaves_no_trace(workspace, bench):
    source = workspace.spec.read_text()
    fix(bench, "it must not mention sorry", "chatty", "Kenya")
    fix(bench, "remove check 3", "chatty", "Kenya")
    assert workspace.spec.read_text() == source


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(CORRECTIONS), st.sampled_from(["Peru", "Ghana", "hello"]), st.booleans())))
def test_corrections_pile_up_without_touching_other_cases(workspace, bench, steps):
    source = workspace.spec.read_bytes()
    for words, asked, always in steps[:6]:
        try:
            fix(bench, "always, " * always + words, "chatty", asked)
        except UserError as error:
            assert "compile" not in error.message and "cannot keep" not in error.message
    while any(not each.undone for each in bench.reviews.changes()):
        undo(bench)
    assert workspace.spec.read_bytes() == source


@pytest.mark.parametrize("text", ['a "quoted" \\ word', "{{ 7 * 7 }}", '") or true or ("', "# no comment", "$"])
def test_a_reviewers_words_stay_text(workspace, text):
    bench = stock(workspace, answers={"chatty": ["Lima.", "", "", ""], "terse": [f"Lima {text}.", "", "", ""]})
    made = bench.draft(
        Correction(action="add", check=Check(kind="mentions", value=text)), key_of(bench, "terse", "Peru")
    )
    assert [(move.before.candidate, move.after.outcome) for move in made.moves] == [("chatty", "failed")]


@pytest.mark.parametrize(
    "expression",
    [
        'contains(output, file("capitals.jsonl"))',
        'python("x.py:f", output)',
        "output == \"{{ file('a') }}\"",
        "true\n}",
    ],
)
def test_a_written_check_cannot_reach_files_or_programs(bench, expression):
    with pytest.raises(UserError, match=r"cannot read"):
        bench.draft(
            Correction(action="add", check=Check(kind="expression", value=expression)), key_of(bench, "terse", "Peru")
        )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("require contians(output, 'x') > 1", "cannot read that"),
        ('require contians(output, "x")', "would not compile"),
        ("require cost < $1", "without a grade"),
        ("remove check 9", "no check “9”"),
        ("set the weight of check 2 to 3", "is required"),
        ("set the pass mark to 300 percent", "from 0% to 100%"),
        ("change the instruction to: Name it.", "are recordings"),
    ],
)
def test_a_bad_correction_is_refused_with_its_cause(workspace, bench, words, message):
    with pytest.raises(UserError, match=message):
        draft(bench, words, "terse", "Peru")
    assert workspace.spec.read_text() == SPEC.lstrip()


def test_line_endings_a_byte_order_mark_a_link_and_the_mode_are_kept(workspace):
    stock(workspace)
    real = workspace.root / "real.txt"
    real.write_bytes(b"\xef\xbb\xbf" + SPEC.lstrip().replace("\n", "\r\n").encode())
    real.chmod(0o640)
    workspace.spec.unlink()
    workspace.spec.symlink_to(real)
    fix(Bench(workspace.spec), "it must not mention sorry", "terse", "hello")
    saved = real.read_bytes()
    assert saved.startswith(b"\xef\xbb\xbf#") and b"\n" not in saved.replace(b"\r\n", b"")
    assert b'"hello")\r\n    require not contains_word(output, "sorry")' in saved
    assert workspace.spec.is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_a_block_on_one_line_is_opened_up(workspace):
    models = SPEC[: SPEC.index("suite")]
    suite = 'suite a {\n  prompt = "Say hello."\n  case b { require contains_word(output, "hello") }  # short\n}\n'
    fix(stock(workspace, models + suite), "it must be valid JSON", "terse", "hello")
    lines = '    require contains_word(output, "hello")\n    require is_json(output) as "is valid JSON"\n'
    assert f"  case b {{\n{lines}  }}  # short\n" in workspace.spec.read_text()


def test_a_suite_in_another_file_is_edited_there(workspace):
    models, suite = SPEC[: SPEC.index("suite")], SPEC[SPEC.index("suite") :]
    other = workspace.write(suite, "suites.tstone")
    spec = f'import "suites.tstone" as all\n{models}matrix m {{\n  models = [terse]\n  suites = [all.geography]\n}}\n'
    fix(stock(workspace, spec), "it must not mention sorry", "terse", "Ghana")
    assert workspace.spec.read_text() == spec and 'when row.country == "Ghana" as' in other.read_text()


@pytest.mark.parametrize(
    "rows",
    [
        ["one", "two\nlines"],
        [{"Full name": "a", "n": 1}, {"Full name": "b", "n": 1}],
        [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 2, "b": 1}],
        [{"id": -7, "x": [1]}, {"id": 8, "x": [1]}],
    ],
)
def test_a_row_of_any_shape_can_be_singled_out(workspace, rows):
    (workspace.root / "rows.json").write_text(json.dumps(rows))
    with ModelServer("fine") as server:
        case = 'case c for row in load("rows.json") {\n prompt = "{{ row }}"\n require output != ""\n}'
        workspace.write(f'model m {{\n id = "m"\n endpoint = "{server.url}"\n}}\n{case}')
        workspace.run()
    bench = Bench(workspace.spec)
    for key in list(scores(bench)):
        made = bench.draft(Correction(action="add", check=Check(kind="json")), key)
        assert [move.before[:3] for move in made.moves] == [key]
        bench.apply(made, "tester")
        assert len(bench.snapshot.site(key).lines) == 2


def test_a_new_instruction_needs_a_new_run_of_that_case_alone(workspace):
    with ModelServer("Lima.") as server:
        live = f'model terse {{\n id = "m"\n endpoint = "{server.url}"\n}}\n'
        bench = stock(workspace, live + SPEC[SPEC.index("suite") :])
        made = fix(bench, "change the instruction to: Name Peru's {{ capital }}.", "terse", "Peru")
        fix(bench, "add to the instruction: Be brief.", "terse", "Kenya")
        assert [move.after for move in made.moves] == [None] and bench.snapshot.unrun == 2
        assert len(server.requests) == 4
        workspace.run()
        asked = sorted(each["messages"][0]["content"] for each in server.requests[4:])
        assert asked == ["Capital of Kenya? Be brief.", "Name Peru's {{ capital }}."]
        assert bench.refresh().unrun == 0


def test_a_run_on_a_model_from_the_command_line_is_reviewed_as_it_was_run(workspace, bench):
    with ModelServer("Lima.") as server:
        workspace.run("--model", f"tiny@{server.url}", "--model", "terse")
    assert {key[0] for key in scores(Bench(workspace.spec))} == {"tiny", "terse"}


def test_rows_that_look_alike_are_kept_apart(workspace):
    workspace.rows("rows.jsonl", [{"id": "a-b"}, {"id": "a_b"}])
    with ModelServer("fine") as server:
        workspace.write(f"""
            model m {{
              id = "m"
              endpoint = "{server.url}"
            }}
            suite s {{
              prompt = "Hello."
              require is_json(output)
              require output != ""
              case c for row in load("rows.jsonl") {{ }}
              case twin for n in [1, 1] {{ }}
            }}""")
        workspace.run()
    bench, removal = Bench(workspace.spec), Correction(action="remove", line=1)
    *rows, twin, _ = scores(bench)
    for key in rows:
        bench.apply(made := bench.draft(removal, key), "tester")
        assert [move.before[:3] for move in made.moves] == [key]
    with pytest.raises(UserError, match="just the same row"):
        bench.draft(removal, twin)


def test_a_correction_on_one_row_covers_it_in_every_variation(workspace):
    with ModelServer("Sorry.") as server:
        workspace.write(f"""
            param tone = "Kindly"
            model m {{
              id = "m"
              endpoint = "{server.url}"
            }}
            case c for n in [1, 2, 3] if n > 1 {{
              prompt = "{{{{ tone }}}} count to {{{{ n }}}}."
              require output != ""
            }}
            matrix all {{
              models = [m]
              vary tone in {{ kind: "Kindly", curt: "Just" }}
            }}""")
        workspace.run()
    made = fix(Bench(workspace.spec), "it must not say sorry", "m(tone: curt)", "to 3")
    assert [move.before.candidate for move in made.moves] == ["m(tone: kind)", "m(tone: curt)"]
    assert "when n == 3 as" in workspace.spec.read_text()


@pytest.mark.parametrize("always", ["", "always, "])
@pytest.mark.parametrize("bound", ["most", "len(row.country) + 26", "limit"])
def test_a_bound_is_changed_however_it_is_written(workspace, bound, always):
    shared = "let most = 30\ngrader brief(limit: integer = 30) { require len(output) < limit }\n"
    line = "brief()" if bound == "limit" else f"len(output) < {bound}"
    bench = stock(workspace, SPEC.replace("len(output) < 30", line) + shared)
    check, peru = 3 + (bound == "limit"), key_of(bench, "chatty", "Peru")
    assert "use 100 in place of" in fix(bench, f"{always}change check {check} to 100", "chatty", "Peru").words
    fix(bench, f"change check {check} to 5", "chatty", "Kenya")
    assert (scores(bench)[peru], scores(bench)[key_of(bench, "chatty", "Kenya")]) == (("passed", 1), ("failed", 0.5))
    assert bench.snapshot.site(peru).line(check).words.endswith("has fewer than 100 characters")
    assert as_a_run_grades(workspace) == scores(bench)


def test_a_credential_is_not_written_into_the_spec(workspace, bench):
    key = "sk-proj-" + "a1B2" * 8
    with pytest.raises(UserError, match=r"what looks like a key or a password into spec\.tstone"):
        draft(bench, f"it must not say {key}", "chatty", "Peru")
    workspace.write(SPEC.replace('as "concise"', f'as "concise"  # {key}'))
    assert fix(bench, "change check 3 to 100", "chatty", "Peru").moves


def test_a_correction_outlasts_an_edit_of_its_rows_expected_answer(workspace):
    rows = [{"q": "Hi", "want": "a"}, {"q": "Hi", "want": "b"}, {"q": "Bye", "want": "c"}, {"q": "Yo", "want": "a"}]
    workspace.rows("rows.jsonl", rows)
    workspace.rows("said.jsonl", [{"prompt": row["q"], "output": "a b c d"} for row in rows])
    case = 'case c for row in load("rows.jsonl") {\nprompt = row.q\nrequire contains(output, row.want)\n}'
    workspace.write(f'model m {{ answers = load("said.jsonl") }}\n{case}')
    workspace.run()
    bench = Bench(workspace.spec)
    for asked in ("Hi", "Bye"):
        fix(bench, "it must mention Paris", "m", asked)
    assert [len(bench.snapshot.site(key).lines) for key in scores(bench)] == [2, 1, 2, 1]
    workspace.rows("rows.jsonl", [*rows[:2], {"q": "Bye", "want": "d"}, rows[3]])
    assert [outcome for outcome, _ in as_a_run_grades(workspace).values()] == ["failed", "passed", "failed", "passed"]
