"""Agreement figures against other implementations, and audits of recorded verdicts."""

import random

import pytest

from tests.support.needs import shared_data
from touchstone_lang.decide.agreement import agreement_of
from touchstone_lang.decide.audit_bias import corrected_rate


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("ordered", [False, True])
def test_figures_match_scikit_learn_krippendorff_and_scipy(size, ordered):
    import krippendorff
    from scipy.stats import binomtest
    from sklearn import metrics

    draw, points = random.Random(size), list(range(size))
    for rows in (7, 200):
        labels = [0, 1, *draw.choices(points, range(1, size + 1), k=rows)]
        verdicts = [each if draw.random() < 0.6 else draw.choice(points) for each in labels]
        ours = agreement_of(zip(map(str, labels), map(str, verdicts), strict=True), list(map(str, points)), ordered)
        level = "ordinal" if ordered else "nominal"
        assert ours.alpha.value == pytest.approx(krippendorff.alpha([labels, verdicts], level_of_measurement=level))
        assert ours.kappa.value == pytest.approx(metrics.cohen_kappa_score(labels, verdicts))
        assert list(map(list, ours.confusion)) == metrics.confusion_matrix(labels, verdicts, labels=points).tolist()
        right = binomtest(int(metrics.accuracy_score(labels, verdicts, normalize=False)), len(labels))
        assert ours.accuracy.interval == pytest.approx(tuple(right.proportion_ci(method="wilson")))
        if ordered:
            weighted = metrics.cohen_kappa_score(labels, verdicts, labels=points, weights="quadratic")
            assert ours.weighted_kappa.value == pytest.approx(weighted)


def test_kappas_interval_is_the_textbook_one_on_many_rows():
    pairs = [("y", "y"), ("n", "n")] * 400 + [("y", "n"), ("n", "y")] * 100
    error = 1.96 * (0.8 * 0.2 / 1000) ** 0.5 / 0.5
    assert agreement_of(pairs, "ny", False).kappa.interval == pytest.approx((0.6 - error, 0.6 + error), abs=0.006)


def test_the_corrected_rate_covers_the_truth_that_a_lenient_judge_misses():
    draw, covered = random.Random(0), 0
    for _ in range(200):
        truth = [draw.random() < 0.7 for _ in range(500)]
        judged = [draw.random() < (0.97 if good else 0.43) for good in truth]
        low, high = corrected_rate(judged, list(zip(truth[:50], judged[:50], strict=True))).interval
        covered += low <= 0.7 <= high and high - low < 0.3
    assert covered >= 184


def audit(workspace, file, *more, gold="label", verdict="judge"):
    return workspace.touchstone("audit", file, "--gold", gold, "--verdict", verdict, *more)


@pytest.mark.parametrize(
    ("judge", "both_orders", "same", "kappa"), [("gpt4", 0.955, 0.95, 0.8977), ("chatgpt", 0.815, 0.71, 0.6025)]
)
def test_llmbar_gives_its_known_figures(workspace, judge, both_orders, same, kappa):
    more = ("--swapped", f"{judge}_swapped", "--answer", "output_1", "--answer", "output_2", "--json")
    (found,) = audit(workspace, shared_data("llmbar/natural.jsonl"), *more, verdict=judge).json["judges"]
    assert (found["name"], found["labels"], round(found["kappa"], 4)) == (judge, 100, kappa)
    assert (found["position"]["accuracy"], found["position"]["consistency"]) == (both_orders, same)
    assert ("it favours the answer shown first" in found["warnings"]) == (judge == "chatgpt")


def test_any_spelling_of_yes_and_no_reads_the_same(workspace):
    workspace.write("Label;Judge\nYes;TRUE\nno;0\n\nPASS;y\n N ;1.0\n", "v.csv")
    (found,) = audit(workspace, "v.csv", "--json").json["judges"]
    assert (found["confusion"], found["kappa"]) == ({"classes": ["no", "yes"], "counts": [[1, 1], [0, 2]]}, 0.5)
    assert [audit(workspace, "v.csv", "--min-kappa", bar).code for bar in (0.5, 0.6)] == [0, 1]


@pytest.mark.parametrize("row", ["maybe,yes", "yes,maybe", ",yes"])
def test_an_unknown_label_names_its_row(workspace, row):
    workspace.write(f"label,judge\nyes,yes\nno,no\n{row}\n", "v.csv")
    result = audit(workspace, "v.csv")
    assert result.code == 2 and "v.csv:4" in result.err


def test_one_class_is_undefined_with_the_reason_and_a_blank_verdict_is_counted_apart(workspace):
    workspace.write("label,judge\nyes,yes\nYES,true\nyes,\n", "v.csv")
    assert "undefined: every label and verdict is `yes`" in audit(workspace, "v.csv").out
    (found,) = audit(workspace, "v.csv", "--json").json["judges"]
    assert (found["labels"], found["unreadable"], found["kappa"]) == (2, 1, None)


def test_numbers_are_a_scale(workspace):
    workspace.rows("v.jsonl", [{"label": a, "judge": b} for a, b in ((1, 1), (2, 2.0), (10, 9), (9, 1))])
    (found,) = audit(workspace, "v.jsonl", "--json").json["judges"]
    assert found["confusion"]["classes"] == ["1", "2", "9", "10"]
    assert [each["row"] for each in found["disagreements"]] == [4, 3]


def test_a_wrong_call_says_what_to_do(workspace):
    workspace.write("label,judge\nyes,yes\n", "v.csv")
    assert "did you mean `label`" in audit(workspace, "v.csv", gold="lable").err
    assert "--gold COLUMN" in workspace.touchstone("audit", "v.csv").err
