from touchstone_lang.plan.case import Case
from touchstone_lang.plan.holdout import held_out


def case(name, group=None):
    return Case(id=f"suite/{name}", suite="suite", messages=[], grading="g", group=group)


def held(share, count=5000):
    return {n for n in range(count) if held_out(case(n), share)}


def test_the_share_is_met_and_a_larger_one_only_adds_cases():
    assert 900 < len(held(0.2)) < 1100
    assert set() == held(0) < held(0.1) < held(0.2) < held(1) == set(range(5000))


def test_a_group_is_never_split():
    sides = [{held_out(case(n, f"group {g}"), 0.5) for n in range(10)} for g in range(20)]
    assert {frozenset(side) for side in sides} == {frozenset([True]), frozenset([False])}


def test_the_draw_never_changes_since_models_were_trained_on_its_outcome():
    assert held(0.2, 30) == {0, 10, 14, 20, 24}


def test_renaming_a_suite_or_a_declaration_moves_no_case():
    def sides(prefix):
        return [held_out(case(0).model_copy(update={"id": f"{prefix}/{n}"}), 0.5) for n in range(40)]

    assert sides("maths/p") == sides("sums/problem")
    assert len(set(sides("maths/p"))) == 2
