import math

import pytest

from tests.conversation.agents import outcome, reason, script
from tests.support.server import Response


def token(*probabilities):
    others = [{"token": str(n), "logprob": math.log(each)} for n, each in enumerate(probabilities)]
    return {**others[0], "top_logprobs": others}


def test_entropy_is_over_the_renormalised_alternatives(stage):
    first = Response(tool_calls=[("look", {})], logprobs=[token(0.1, 0.1, 0.1, 0.1)])
    second = Response("Done.", logprobs=[token(0.25, 0.25), token(0.6, 0.2), token(0.9)])
    spec = 'tool look() { returns = 1 }\ncase c {\nprompt = "Go."\ntools = [look]\n'
    spec += "require entropy.after_tool < entropy.max\n}"
    trial = stage.play(spec, script(first, second), "logprobs = 4")
    low, middle, high = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25)), math.log(2), math.log(4)
    expected = {"tokens": 3, "mean": (low + middle + high) / 3, "max": high, "median": middle}
    expected |= {"p90": middle + 0.8 * (high - middle), "after_tool": (low + middle) / 2}
    assert trial["attempt"]["entropy"] == pytest.approx(expected, abs=1e-6)
    assert trial["attempt"]["steps"][1]["logprobs"] == second.logprobs
    assert (outcome(trial), stage.server.requests[0]["top_logprobs"]) == ("passed", 4)


@pytest.mark.parametrize(
    ("logprobs", "expected"), [(None, "error"), ([token(0.9)], "error"), ([token(0.9, 0.1)], "passed")]
)
def test_absent_logprobs_are_not_zero(stage, logprobs, expected):
    spec = 'case c {\nprompt = "Go."\nrequire entropy.mean < 0.5\n}'
    trial = stage.play(spec, Response("Done.", logprobs=logprobs), "logprobs = 2")
    assert (outcome(trial), "entropy" in trial["attempt"]) == (expected, expected == "passed")
    assert expected == "passed" or "entropy is unknown" in reason(trial)
