"""How often gates are wrong, in seeded simulations.

Exits with 1 if false alarms, false passes or the calls saved miss their targets.

    python -m benchmarks.gate_errors [--runs 10000]
"""

import argparse
import sys
from collections import Counter
from functools import partial

import numpy as np

from benchmarks.size import is_missed, sized
from touchstone_lang.decide.interval import condensed
from touchstone_lang.decide.interval_lines import Rule
from touchstone_lang.decide.looks import EARLY_ERROR, SIZES, Look, final_error
from touchstone_lang.plan.gate import DEFAULT_DETECT, GateLine

CASES = (8, 12, 16, 20, 25, 35, 50, 70, 90, 125, 200)
MARGIN = 0.10
MOST_WRONG = 0.035
LEAST_SAVED = 0.55

NO_REGRESSION = GateLine(kind="no_regression", label="", limit=DEFAULT_DETECT)
NO_WORSE = GateLine(kind="no_worse", label="", limit=MARGIN)


# A world draws candidate-minus-baseline differences whose true mean is minus `drop`.
def even(rate, trials, random, shape, drop):
    return (random.binomial(trials, rate - drop, shape) - random.binomial(trials, rate, shape)) / trials


def varied(trials, random, shape, drop):
    rate = random.beta(0.7, 0.3, shape)
    return (random.binomial(trials, rate * (1 - drop / 0.7)) - random.binomial(trials, rate)) / trials


def rare_breakages(random, shape, drop):
    return random.choice([-1.0, 0.0, 1.0], shape, p=[0.01 + drop, 0.98 - drop, 0.01])


def graded(random, shape, drop):
    rate = random.uniform(0.4, 0.9, shape)
    return (random.binomial(20, rate - drop) - random.binomial(20, rate)) / 20


def few_fixed_most_slip(random, shape, drop):
    return np.where(random.random(shape) < 0.1, 1.0, -random.binomial(20, (0.1 + drop) / 0.9, shape) / 20)


def few_broken_most_gain(random, shape, drop):
    broken = 0.05 + drop
    return np.where(random.random(shape) < broken, -1.0, random.binomial(20, 0.05 / (1 - broken), shape) / 20)


WORLDS = (
    partial(even, 0.7, 1),
    partial(even, 0.9, 5),
    partial(varied, 1),
    partial(varied, 3),
    rare_breakages,
    graded,
    few_fixed_most_slip,
    few_broken_most_gain,
)


def verdict(rule, differences):
    values = condensed(Counter(differences))
    return rule.verdict(values, values)


def share(line, wanted, samples):
    rule = Rule.of(line, Look(), 1)
    return sum(verdict(rule, each) == wanted for each in samples.tolist()) / len(samples)


def fixed_suite(cases, runs):
    """The worst world's false alarms and false passes, and the mean chance of finding a 15-point drop."""
    random = np.random.default_rng([1, cases])
    shape = (runs, cases)
    return (
        max(share(NO_REGRESSION, "fail", world(random, shape, 0)) for world in WORLDS),
        max(share(NO_WORSE, "pass", world(random, shape, MARGIN)) for world in WORLDS),
        max(share(NO_REGRESSION, "pass", world(random, shape, DEFAULT_DETECT)) for world in WORLDS),
        np.mean([share(NO_REGRESSION, "fail", world(random, (runs // 5, cases), 0.15)) for world in WORLDS]),
    )


def many_suites(suites, family, runs):
    """How often a gate with a line for each of several unchanged suites fails."""
    rule = Rule.of(NO_REGRESSION, Look(), family)
    samples = varied(1, np.random.default_rng(2), (runs, suites, 100), 0).tolist()
    return sum(any(verdict(rule, suite) == "fail" for suite in run) for run in samples) / runs


def staged(line, drop, runs, cases=500):
    """The share of calls saved, and of each verdict, with early stopping."""
    looks = [(size, Rule.of(line, Look(EARLY_ERROR, frozenset()), 1)) for size in SIZES]
    looks.append((cases, Rule.of(line, Look(final_error(cases)), 1)))
    verdicts, used = Counter(), 0
    for differences in varied(1, np.random.default_rng(3), (runs, cases), drop).tolist():
        for size, rule in looks:
            reached = verdict(rule, differences[:size])
            if reached != "inconclusive":
                break
        verdicts[reached] += 1
        used += size
    return 1 - used / (runs * cases), verdicts["fail"] / runs, verdicts["pass"] / runs


def row(*cells):
    print("| " + " | ".join(f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=sized(20_000, 5), help="simulated runs in each world")
    runs = parser.parse_args().runs
    wrong = []
    row("cases", "false alarms", "false passes, no_worse", "false passes, no_regression", "finds a 15-point drop")
    for cases in CASES:
        *errors, found = fixed_suite(cases, runs)
        wrong += errors
        row(cases, *errors, found)
    print()
    wrong.append(many_suites(10, 10, runs))
    row("false alarms over 10 suites", "uncorrected", many_suites(10, 1, runs), "corrected", wrong[-1])
    print()
    row("line, 500 cases", "true drop", "calls saved", "fails", "passes")
    results = {}
    for line, drop in [(NO_REGRESSION, drop) for drop in (0, 0.15, 0.3)] + [(NO_WORSE, drop) for drop in (0, MARGIN)]:
        results[line, drop] = staged(line, drop, runs)
        row(line.kind, f"{drop:.0%}", *results[line, drop])
    wrong += [results[NO_REGRESSION, 0][1], *results[NO_WORSE, MARGIN][1:]]
    return is_missed(max(wrong) > MOST_WRONG or results[NO_REGRESSION, 0.15][0] < LEAST_SAVED)


if __name__ == "__main__":
    sys.exit(main())
