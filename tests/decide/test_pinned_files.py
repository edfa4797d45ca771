import json

import pytest

from tests.support.decided import case, made_run
from touchstone_lang.decide.comparison import compare
from touchstone_lang.decide.pinned import pin
from touchstone_lang.decide.side import sides_of
from touchstone_lang.errors import UserError
from touchstone_lang.store.pinned import read_pinned, write_pinned


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "baselines" / "main.json"
    write_pinned(pin(made_run({"old": "1" * 20})), path)
    return path


def test_a_pinned_file_reads_back_as_it_was(path):
    cases = [case(0, tags=("a",), group="g"), case('1 "é"'), case(2).model_copy(update={"suite": "other"})]
    pinned = pin(made_run({"old": ["1h", "0e", "11"]}, cases=cases, costs={"old": 0.25}, latencies={"old": 1.5}))
    write_pinned(pinned, path)
    assert read_pinned(path) == pinned


def test_one_flipped_case_changes_one_line(path):
    before = path.read_text().splitlines()
    write_pinned(pin(made_run({"old": "1" * 19 + "0"})), path)
    (changed,) = [new for old, new in zip(before, path.read_text().splitlines(), strict=True) if old != new]
    assert "main/c19" in changed


def test_a_file_resaved_by_an_editor_reads_the_same(path):
    pinned = read_pinned(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), encoding="utf-8-sig", newline="\r\n")
    assert read_pinned(path) == pinned


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "format 2"),
        ('"spec"', '<<<<<<< HEAD\n"spec"', "merge conflict"),
        ('"cases": {', '"cases": {"main/c0": {"passed": 0, "failed": 1},', "main/c0"),
        ('"passed":1', '"passed":-1', "main/c0 > passed"),
        ('"passed":1', '"passed":0', "no trial"),
        ("touchstone-baseline", "other", "not a pinned baseline"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(path, old, new, message):
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(UserError, match=message):
        read_pinned(path)


def test_pinning_never_replaces_some_other_file(tmp_path):
    spec = tmp_path / "spec.tstone"
    spec.write_text("case a {}")
    with pytest.raises(UserError, match="not a pinned baseline"):
        write_pinned(pin(made_run({"old": "1"})), spec)
    assert spec.read_text() == "case a {}"


def sides(**outcomes):
    return sides_of(made_run(outcomes))


def test_compare_pairs_by_name_or_takes_the_only_ones():
    decision = compare(sides(a="1" * 20, b="0" * 20), sides(b="0" * 20, a="0" * 20, c="1" * 20))
    assert [(gate.name, gate.verdict) for gate in decision.gates] == [("b", "pass"), ("a", "fail"), ("c", "skipped")]
    assert compare(sides(a="1" * 20), sides(b="1" * 20)).exit_code == 0
    assert compare(sides(a="1" * 20), sides(b="1" * 20), margin=0.05).exit_code == 3
    with pytest.raises(UserError, match="no candidate is on both sides"):
        compare(sides(a="1", b="1"), sides(c="1"))


def test_compare_pairs_the_shared_cases_unless_the_second_run_was_cut_short():
    before = sides(a="1" * 30)
    (finished,) = compare(before, sides(a="1" * 20)).gates
    assert (finished.verdict, len(finished.vanished)) == ("pass", 10)
    assert compare(before, sides_of(made_run({"a": "1" * 20}, status="interrupted"))).exit_code == 4
