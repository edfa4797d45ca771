"""Gates from the command line, against a real server: pinning, regrading, comparing and stopping early."""

import json
import shutil

import pytest

from tests.support.needs import program, shared_data
from tests.support.server import ModelServer, Response
from touchstone_lang.cli import invoke

SPEC = """
param style = ""
model local {
  id = "%(model)s"
  endpoint = "%(url)s"
  price = { input: $1, output: $2 }
  retries = 0
}
suite echo {
  case number for row in load("rows.csv") {
    prompt = "{{ row.n }}{{ style }}"
    id = row.n
    require %(test)s
  }
}
gate release {
  candidate = local
  %(gate)s
}
"""
PINNED = 'baseline = pinned("baselines/main.json")\nrequire no_regression()'
UNTAGGED = dict.fromkeys(range(0, 80, 2), "easy")
PIN = ("baseline", "spec.tstone", "-o", "baselines/main.json")


def answer(request):
    """`wrong-N` misses one number in N, and so does any model whose prompt ends in ` N`."""
    number, _, style = request["messages"][-1]["content"].partition(" ")
    if request["model"] == "down":
        return Response("overloaded", status=400)
    every = int(style or request["model"].partition("wrong-")[2] or 0)
    return "no idea" if every and int(number) % every == 0 else f"It is {number}"


@pytest.fixture
def server():
    with ModelServer(answer) as server:
        yield server


@pytest.fixture
def write(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)

    def write(model="right", test='output == "It is " + row.n', gate=PINNED, rows=40):
        (tmp_path / "rows.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(rows)))
        (tmp_path / "spec.tstone").write_text(SPEC % {"model": model, "url": server.url, "test": test, "gate": gate})

    return write


@pytest.fixture
def touchstone(capsys):
    def touchstone(*arguments):
        code = invoke([*arguments, "--json"])
        return code, json.loads(capsys.readouterr().out)

    return touchstone


@pytest.fixture
def pinned(write, touchstone, server):
    write()
    code, first = touchstone("run")
    assert (code, touchstone(*PIN)[0]) == (3, 0)
    server.requests.clear()
    return first["run"]


@pytest.mark.parametrize(
    ("model", "line", "code", "printed"),
    [
        ("wrong-10", "pass_rate >= 80%", 0, "Gate release: PASS"),
        ("wrong-2", "pass_rate >= 80%", 1, "Gate release: FAIL"),
        ("right", "pass_rate >= $80", 2, "unit-mismatch"),
        ("wrong-10", "pass_rate.low >= 80%", 3, "Gate release: INCONCLUSIVE"),
        ("down", "pass_rate >= 80%", 4, "Gate release: INCONCLUSIVE"),
    ],
)
def test_a_failed_gate_a_bad_spec_and_an_outage_each_have_their_own_code(write, capsys, model, line, code, printed):
    write(model, gate=f"require {line}")
    assert invoke(["run"]) == code
    assert printed in "".join(capsys.readouterr())


def test_a_prompt_that_does_worse_fails_against_the_pinned_baseline(pinned, touchstone):
    assert touchstone("run")[0] == 0
    code, document = touchstone("run", "--set", "style= 4")
    (gate,) = document["gates"]
    assert (code, gate["verdict"], gate["difference"], len(gate["worse"])) == (1, "fail", -0.25, 10)
    assert document["recommendation"]["ship"] == "local (pinned)"


def test_trying_a_new_model_pays_only_for_it_and_needs_no_store(pinned, touchstone, server):
    shutil.rmtree(".touchstone")
    code, document = touchstone("run", "--model", f"wrong-3@{server.url}")
    assert [request["model"] for request in server.requests] == ["wrong-3"] * 40
    assert (code, document["gates"][0]["candidate"], document["gates"][0]["baseline"]) == (1, "wrong-3", "local")


def test_a_stricter_grader_regrades_the_baseline_and_is_no_regression(pinned, write, touchstone, server):
    write(test="len(output) == 7")
    code, document = touchstone("run")
    assert (code, document["candidates"][0]["pass_rate"], document["gates"][0]["difference"]) == (0, 0.25, 0)
    assert touchstone("compare", "baselines/main.json", "latest")[0] == 0
    assert touchstone("compare", pinned, "latest")[0] == 0
    assert server.requests == []


def test_old_answers_are_not_held_to_a_format_that_they_were_never_asked_for(pinned, write, touchstone):
    write(test='output == "It is " + row.n\nrequire len(output) == 7')
    code, document = touchstone("run", "--set", "style= 2")
    assert (code, document["baselines"]) == (3, [])


def test_nor_to_a_response_format(pinned, write, touchstone, tmp_path):
    write("wrong-2", test="len(output) == 7")
    spec = tmp_path / "spec.tstone"
    spec.write_text(spec.read_text().replace("retries = 0", 'response_format = { type: "json_object" }'))
    assert touchstone("run")[0] == 3


def test_a_run_of_another_version_of_the_spec_is_not_pinned_as_the_latest(pinned, write, touchstone):
    write(gate="require pass_rate >= 50%")
    assert touchstone(*PIN)[0] == 0
    write("wrong-2")
    assert ("the spec has changed" in touchstone(*PIN)[1]["error"], touchstone(*PIN, "--run", pinned)[0]) == (True, 0)


def test_answers_are_not_regraded_against_rows_that_took_their_ids(pinned, write, touchstone, tmp_path):
    write("wrong-3")
    spec = tmp_path / "spec.tstone"
    spec.write_text(spec.read_text().replace("id = row.n", "id = row.id"))
    (tmp_path / "rows.csv").write_text("id,n\n" + "".join(f"{n},{(n + 1) % 40}\n" for n in range(40)))
    code, document = touchstone("run")
    assert (code, document["baselines"], touchstone("compare", pinned, "latest")[0]) == (3, [], 3)
    assert "other questions; pin it again" in document["gates"][0]["reason"]


def test_a_run_keeps_its_verdict_whatever_is_pinned_later(pinned, write, touchstone, tmp_path):
    write("wrong-2", test='output != "no idea" and row.n != "1"')
    code, document = touchstone("run")
    assert (code, document["baselines"][0]["pass_rate"], touchstone(*PIN)[0]) == (1, 0.975, 0)
    assert touchstone("show")[1] == document
    (tmp_path / "baselines/main.json").unlink()
    assert (touchstone("show")[1], touchstone("show", "--run", pinned)[1]["exit_code"]) == (document, 3)


@pytest.mark.parametrize(
    ("line", "hard", "code"),
    [("per: tag", {}, 4), ("per: tag", UNTAGGED, 1), ('tag: "hard"', UNTAGGED | {1: "hard"}, 1)],
)
def test_deleting_or_untagging_the_hard_cases_gets_nothing_through(write, touchstone, tmp_path, line, hard, code):
    def run(model, hard):
        write(model, gate=PINNED.replace("()", f"({line})"), test='output == "It is " + row.n\ntags = [row.tag]')
        tags = dict.fromkeys(range(1, 80, 2), "easy") | hard
        (tmp_path / "rows.csv").write_text("n,tag\n" + "".join(f"{n},{tag}\n" for n, tag in tags.items()))
        return touchstone("run")[0]

    run("right", dict.fromkeys(UNTAGGED, "hard"))
    touchstone(*PIN)
    assert run("wrong-2", hard) == code


def test_a_file_that_the_users_code_opens_regrades_the_baseline_too(write, touchstone, tmp_path):
    (tmp_path / "check.py").write_text("def short(text):\n    return len(text) <= int(open('longest').read())\n")
    write(test='python("check.py:short", output)')
    for longest, rate in (("7", 0.25), ("8", 1), ("7", 0.25)):
        (tmp_path / "longest").write_text(longest)
        if not (tmp_path / "baselines").exists():
            touchstone("run")
            touchstone(*PIN)
        _, document = touchstone("run")
        assert (document["baselines"][0]["pass_rate"], document["gates"][0]["difference"]) == (rate, 0)


def test_without_the_answers_a_changed_file_of_the_users_code_leaves_the_gate_open(write, touchstone, tmp_path):
    (tmp_path / "check.py").write_text("def short(text):\n    return len(text) <= int(open('longest').read())\n")
    (tmp_path / "longest").write_text("7")
    write(test='python("check.py:short", output)')
    pinned = touchstone("run")[1]["run"]
    touchstone(*PIN)
    (tmp_path / "longest").write_text("8")
    assert "has changed" in touchstone(*PIN)[1]["error"]
    touchstone("run")
    assert touchstone("compare", pinned, "latest")[1]["gates"][0]["difference"] == 0
    (tmp_path / "longest").write_text("9")
    assert "could not be regraded" in str(touchstone("compare", pinned, "latest")[1])
    for longest, difference in (("8", None), ("7", 0)):
        shutil.rmtree(".touchstone")
        (tmp_path / "longest").write_text(longest)
        (gate,) = touchstone("run")[1]["gates"]
        assert (gate["difference"], "with another longest" in str(gate)) == (difference, difference is None)


def test_a_pin_holds_in_a_clone_until_what_its_grader_reads_differs(write, touchstone, tmp_path, monkeypatch):
    code = "import glob, os\nWORDS = [open(each).read() for each in glob.glob('words*.txt')]\n"
    (tmp_path / "check.py").write_text(code + "def said(text):\n    return 'It' in text or not os.getenv('STRICT')")
    (tmp_path / "words1.txt").write_text("a\nb\n")
    monkeypatch.setenv("STRICT", "1")
    write(test='python("check.py:said", output)')
    touchstone("run", "--report", "report.html")
    assert touchstone(*PIN)[0] == 0

    def in_a_clone():
        shutil.rmtree(".touchstone")
        return str(touchstone("run")[1]["gates"]).partition("(with another ")[2].partition(")")[0]

    (tmp_path / "words1.txt").write_bytes(b"a\r\nb\r\n")
    assert in_a_clone() == ""
    monkeypatch.delenv("STRICT")
    assert in_a_clone() == "$STRICT"
    monkeypatch.setenv("STRICT", "1")
    (tmp_path / "words2.txt").write_text("c")
    assert in_a_clone() == "set of files beside the spec"


def test_a_comment_in_the_users_code_needs_no_new_baseline_and_pinning_says_what_it_replaces(
    write, touchstone, tmp_path, capsys
):
    (tmp_path / "check.py").write_text("def said(text):\n    return 'It' in text\n")
    write(test='python("check.py:said", output)')
    touchstone("run")
    touchstone(*PIN)
    shutil.rmtree(".touchstone")
    (tmp_path / "check.py").write_text("# Why.\n\ndef said(text):  # How.\n  return 'It' in text")
    assert touchstone("run", "--set", "style= 2")[0] == 1
    invoke(list(PIN))
    printed = capsys.readouterr().out
    assert "made with --set 'style= 2'," in printed and "; it was 100" in printed


def test_a_total_is_held_against_as_many_of_the_baselines_trials(write, touchstone, tmp_path):
    write(gate=PINNED.replace("no_regression()", "cost.total <= 1.2 * baseline.cost.total"))
    touchstone("run", "--trials", "3")
    touchstone(*PIN)
    assert touchstone("run")[0] == 0
    (tmp_path / "spec.tstone").write_text((tmp_path / "spec.tstone").read_text().replace("input: $1", "input: $4"))
    code, document = touchstone("run")  # at the corrected price
    assert (code, document["calls"]["made"], document["candidates"][0]["cost_usd"]) == (3, 0, pytest.approx(0.002))
    assert "another price" in document["gates"][0]["reason"] and (touchstone(*PIN)[0], touchstone("run")[0]) == (0, 0)


def test_fresh_has_a_judge_that_drifted_regrade_the_baseline(write, touchstone, tmp_path):
    write(test="tone()")
    with ModelServer('{"reason": "So it reads.", "verdict": "no"}') as judge:
        with (tmp_path / "spec.tstone").open("a") as spec:
            spec.write(f'model referee {{\nid = "j"\nendpoint = "{judge.url}"\n}}\n')
            spec.write('judge tone {\nmodel = referee\nrubric = "Polite?"\n}\n')
        touchstone("run")
        touchstone(*PIN)
        judge.reply = judge.reply.replace("no", "yes")
        documents = [touchstone("run", "--set", "style= 2", *flags)[1] for flags in (["--fresh"], [])]
    assert [(each["baselines"][0]["pass_rate"], each["calls"]["made"]) for each in documents] == [(1, 120), (1, 0)]


def test_latest_is_of_the_spec_that_is_named(pinned, touchstone, tmp_path):
    (tmp_path / "other.tstone").write_text((tmp_path / "spec.tstone").read_text().replace('"right"', '"wrong-2"'))
    assert touchstone("run", "other.tstone")[0] == 1
    assert touchstone("compare", "baselines/main.json", "latest", "--spec", "spec.tstone")[0] == 0
    for arguments in (("compare", "baselines/main.json", "latest"), ("baseline", "-o", "baselines/main.json")):
        assert "several specs" in touchstone(*arguments)[1]["error"]


def test_errors_are_pinned_only_by_force_and_then_named_as_the_baselines(write, touchstone, server):
    write()
    server.reply = lambda body: answer(body if len(body["messages"][0]["content"]) == 1 else body | {"model": "down"})
    touchstone("run")
    assert ("30 errors" in touchstone(*PIN)[1]["error"], touchstone(*PIN, "--force")[0]) == (True, 0)
    server.reply = lambda body: answer(body | {"model": "wrong-2"})
    code, document = touchstone("run")
    assert code == 4 and "the baseline has 30 ungraded trials (pin it again" in document["gates"][0]["reason"]


def test_the_users_code_regrades_the_baseline_once(pinned, write, touchstone, tmp_path):
    (tmp_path / "check.py").write_text("def short(text):\n    return len(text) == 7\n")
    write(test='python("check.py:short", output)')
    code, document = touchstone("run")
    assert (code, document["baselines"][0]["pass_rate"]) == (0, 0.25)
    (tmp_path / "check.py").unlink()
    assert touchstone("show")[1]["gates"] == document["gates"]


@program("bwrap")
def test_a_command_regrades_the_baseline(pinned, write, touchstone):
    write(test="workspace.run(\"grep -x 'It is .'\", stdin: output).ok")
    code, document = touchstone("run")
    assert (code, document["baselines"][0]["pass_rate"], document["gates"][0]["difference"]) == (0, 0.25, 0)


def test_without_its_answers_a_stale_baseline_must_be_pinned_again(pinned, write, touchstone):
    shutil.rmtree(".touchstone")
    write(test="len(output) == 7")
    code, document = touchstone("run")
    assert code == 3
    assert "pin it again" in document["gates"][0]["reason"]
    assert (touchstone(*PIN)[0], touchstone("run")[0]) == (0, 0)


def test_a_damaged_pinned_file_is_found_before_any_call(pinned, touchstone, server, tmp_path):
    (tmp_path / "baselines/main.json").write_text("<<<<<<< HEAD")
    code, document = touchstone("run", "--fresh")
    assert (code, server.requests) == (2, [])
    assert "main.json" in document["error"]


def test_only_skips_the_gate_and_such_a_run_cannot_be_pinned(pinned, touchstone):
    code, document = touchstone("run", "--only", "echo/number/1")
    assert (code, document["gates"][0]["verdict"]) == (0, "skipped")
    code, document = touchstone(*PIN)
    assert code == 2
    assert "--only" in document["error"]
    assert touchstone(*PIN, "--run", pinned)[0] == 0


def test_an_outage_cannot_be_pinned(write, touchstone, tmp_path):
    write("down")
    touchstone("run")
    assert touchstone(*PIN)[0] == 2
    assert not (tmp_path / "baselines").exists()


def test_a_baseline_s_row_has_no_figure_that_its_file_cannot_give(pinned, write, touchstone):
    (whole,) = touchstone("compare", "baselines/main.json", "latest")[1]["baselines"]
    write(rows=10)
    touchstone("run")
    (part,) = touchstone("compare", "baselines/main.json", "latest")[1]["baselines"]
    assert whole["cost_usd"] == pytest.approx(40 * whole["cost_per_trial"])
    assert (part["trials"], part["cost_usd"], part["cut_off"]) == (10, None, None)


def test_compare_regrades_by_stored_verdicts_and_asks_no_judge(write, touchstone, tmp_path):
    with ModelServer('{"reason": "It is.", "verdict": "yes"}') as bench:

        def run(test, rubric="Kind?", model="right"):
            write(model, test, "require must_pass()")
            judge = f'judge kind {{\nmodel = j\nrubric = "{rubric}"\n}}\n'
            with (tmp_path / "spec.tstone").open("a") as spec:
                spec.write(f'model j {{\nid = "j"\nendpoint = "{bench.url}"\n}}\n{judge}')
            touchstone("run")
            return len(bench.requests)

        run("kind()")
        touchstone(*PIN)
        run("kind()\nrequire len(output) < 99")
        assert touchstone("compare", "baselines/main.json", "latest")[0] == 0
        asked = run("kind()", "Warm?", "wrong-2")
        code, document = touchstone("compare", "baselines/main.json", "latest")
        assert (code, "verdicts are not here" in str(document), len(bench.requests)) == (3, True, asked)


def test_a_model_s_candidates_are_pinned_by_its_name_and_not_ranked_against_themselves(write, touchstone, tmp_path):
    write(gate="require must_pass()")
    spec = tmp_path / "spec.tstone"
    spec.write_text(spec.read_text().partition("gate release")[0] + 'matrix m { vary style in ["", " 2"] }')
    touchstone("run")
    assert touchstone(*PIN, "--candidate", "local")[0] == 0
    document = touchstone("compare", "baselines/main.json", "latest")[1]
    assert (len(document["baselines"]), document["recommendation"]["basis"]) == (2, "best")
    spec.write_text(spec.read_text().replace('" 2"', '" 3"'))
    touchstone("run")
    code, document = touchstone("compare", "baselines/main.json", "latest")
    assert (code, [gate["verdict"] for gate in document["gates"]]) == (3, ["pass", "inconclusive"])


def test_compare_takes_runs_and_pinned_files_either_way_round(pinned, touchstone):
    worse = touchstone("run", "--set", "style= 4")[1]["run"]
    touchstone("baseline", "-o", "worse.json")
    for first in (pinned, "baselines/main.json"):
        for second in (worse, "worse.json"):
            code, document = touchstone("compare", first, second)
            assert (code, document["gates"][0]["difference"], document["candidates"][0]["passed"]) == (1, -0.25, 30)
            assert touchstone("compare", second, first)[0] == 0
    assert [touchstone("compare", pinned, worse, "--margin", margin)[0] for margin in ("5%", "0.25", "50%")] == [
        1,
        3,
        0,
    ]
    assert touchstone("compare", pinned, "missing.json")[0] == 2
    assert invoke(["compare", pinned, worse, "--margin", "5"]) == 2


def test_compare_reads_harbor_job_folders(touchstone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs = str(shared_data("harbor-jobs"))
    code, document = touchstone("compare", jobs, jobs)
    assert [sum(each[key] for each in document["candidates"]) for key in ("passed", "failed", "errors")] == [5, 4, 1]
    assert code in (3, 4)
    assert {gate["verdict"] for gate in document["gates"]} == {"inconclusive"}


def test_early_stopping_saves_calls_on_a_regression(write, touchstone, server):
    write(gate=f"stop_early = true\n{PINNED}", rows=200)
    touchstone("run")
    assert (len(server.requests), touchstone(*PIN)[0]) == (200, 0)
    code, document = touchstone("run", "--set", "style= 3")
    assert (code, document["status"]) == (1, "stopped")
    assert document["calls"]["made"] == document["gates"][0]["stopped_after"] <= 50
    assert touchstone("show")[1]["gates"] == document["gates"]


def test_a_judge_that_fails_its_audit_blocks_compare_and_pinning(pinned, write, touchstone, tmp_path):
    (tmp_path / "gold.csv").write_text("prompt,output,label\nq,good,yes\nq,bad,no\n")
    with ModelServer('{"reason": "Anything goes.", "verdict": "yes"}') as judge:
        write(test="tone()")
        with (tmp_path / "spec.tstone").open("a") as spec:
            spec.write(f'model referee {{\nid = "j"\nendpoint = "{judge.url}"\n}}\n')
            audit = 'audit {\ngold = load("gold.csv")\nrequire kappa >= 0.6\n}'
            spec.write(f'judge tone {{\nmodel = referee\nrubric = "Polite?"\n{audit}\n}}\n')
        assert touchstone("run")[0] == 1
    code, document = touchstone("compare", "latest", "latest")
    assert (code, document["gates"][0]["verdict"], document["recommendation"]["ship"]) == (1, "inconclusive", None)
    code, document = touchstone(*PIN)
    assert (code, "failed its audit" in document["error"]) == (2, True)


def test_a_changed_rubric_has_the_judge_regrade_the_baseline(pinned, write, touchstone, tmp_path):
    def verdict(request):
        return json.dumps({"reason": "So it reads.", "verdict": "no" if "in verse" in str(request) else "yes"})

    with ModelServer(verdict) as judge:
        for rubric, rate in (("Is it polite?", 1), ("Is it in verse?", 0)):
            write(test="tone()")
            with (tmp_path / "spec.tstone").open("a") as spec:
                spec.write(f'model referee {{\nid = "j"\nendpoint = "{judge.url}"\n}}\n')
                spec.write(f'judge tone {{\nmodel = referee\nrubric = "{rubric}"\n}}\n')
            planned, asked = touchstone("plan")[1]["judges"][0]["calls"], len(judge.requests)
            code, document = touchstone("run")
            assert (code, document["baselines"][0]["pass_rate"], document["gates"][0]["difference"]) == (0, rate, 0)
            assert planned == 80 >= len(judge.requests) - asked  # the baseline's too, unless an answer is the same
            touchstone(*PIN)
