from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.decided import gate, line, made_run
from touchstone_lang.decide.decision import decide
from touchstone_lang.report.html import plots


def scatters(outcomes, **figures):
    choice = decide(made_run(outcomes, **figures)).recommendation
    return plots.frontier_plots(choice.contenders, choice.frontier)


def test_better_is_higher_and_cheaper_is_further_left():
    outcomes = {"best": "1111", "cheap": "1100", "beaten": "1000", "unpriced": "1110"}
    (plot,) = scatters(outcomes, costs={"best": 0.004, "cheap": 0.001, "beaten": 0.002})
    assert [point.name for point in sorted(plot.points, key=lambda point: point.x)] == ["cheap", "beaten", "best"]
    assert [point.name for point in sorted(plot.points, key=lambda point: point.y)] == ["best", "cheap", "beaten"]
    assert [(one.name, other.name) for one, other in plot.edge] == [("cheap", "best")]
    assert [point.name for point in plot.points if not point.on_frontier] == ["beaten"]
    assert plot.unknown == ["unpriced"]


def test_there_is_no_plot_of_unknown_or_free():
    assert scatters({"a": "1", "b": "0"}, costs={"a": 0.0, "b": 0.0}) == []


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.just(0.0) | st.floats(1e-8, 1e3), min_size=2, max_size=6).filter(any))
def test_every_point_is_inside_its_plot_and_no_labels_collide(costs):
    names = [f"m{index}" for index in range(len(costs))]
    (plot,) = scatters(dict.fromkeys(names, "1101"), costs=dict(zip(names, costs, strict=True)))
    assert all(0 <= p.x <= 100 and 0 <= p.top <= p.y <= p.bottom <= plots.HEIGHT for p in plot.points)
    assert all(abs(a.label_y - b.label_y) > 13 for a, b in combinations(plot.points, 2) if a.x == b.x)


def test_a_failed_comparison_lies_left_of_its_limit():
    (result,) = decide(made_run({"new": "10" * 30, "old": "1" * 60}, gate(line("no_worse", 0.05)))).gates
    whisker, limit, zero = plots.claim(result.checks[0])
    assert 0 < whisker.low < whisker.at < whisker.high < limit.at < zero.at < 100
    assert limit.label == "-5"
