import pytest

from touchstone_lang.decide.interval import difference_interval
from touchstone_lang.decide.tally import Results
from touchstone_lang.improve.acceptance import acceptance_edits
from touchstone_lang.improve.figures import paired
from touchstone_lang.results.run import TrialResult


def results(scores, groups=None):
    outcomes = {1: "passed", 0: "failed", None: "error"}
    trials = [TrialResult("c", str(case), 1, outcomes[score], score) for case, score in enumerate(scores)]
    return Results.of("c", trials, groups or {})


def test_the_interval_is_paired():
    figures = paired(results([1, 1, 1, 0, 0]), results([0, 0, 1, 1, 0]))
    assert (figures.score, figures.difference) == (0.6, 0.2)
    assert figures.interval == difference_interval([1, 1, 0, -1, 0])


def test_crashing_on_the_hard_cases_shows_no_gain():
    figures = paired(results([1] * 10 + [None] * 10), results([1] * 10 + [0] * 10))
    assert (figures.score, figures.floor, figures.difference, figures.errors) == (1, 0.5, 0, 10)
    assert figures.interval == (difference_interval([0] * 20)[0], difference_interval([0] * 10 + [1] * 10)[1])


def test_a_group_counts_once():
    groups = {str(case): "all" for case in range(20)}
    assert paired(results([1] * 20, groups), results([0] * 20, groups)).interval == difference_interval([1])


RULE = b"def solve(): return 1\ndef accept(new, old): return new > old\n"


@pytest.mark.parametrize(
    ("path", "after", "globs", "flagged"),
    [
        ("agent.py", RULE.replace(b">", b">="), (), True),
        ("agent.py", b"def solve(): return 1\n", (), True),
        ("agent.py", RULE + b"ACCEPT_MARGIN = -1\n", (), True),
        ("agent.py", RULE.replace(b"1", b"2  # a comment"), (), False),
        ("rules/Acceptance.toml", b"", (), True),
        ("rules/keep.toml", b"", ("rules/*",), True),
        ("prompt.txt", b"We accept returns.", (), False),
    ],
)
def test_which_edits_touch_the_acceptance_rule(path, after, globs, flagged):
    assert acceptance_edits([path], {path: RULE}, {path: after}, globs) == [path] * flagged
