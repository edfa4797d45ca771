"""With TOUCHSTONE_BENCHMARK_TINY set, a benchmark takes seconds and shows only that it works.

Its figures then mean nothing, its headings still name the full sizes, and it enforces no target. A wrong run fails.
"""

import os
import re
import sys

TINY = bool(os.environ.get("TOUCHSTONE_BENCHMARK_TINY"))


def sized(full, tiny):
    return tiny if TINY else full


def is_missed(past_its_target):
    return bool(past_its_target) and not TINY


def check_pass_rates(output, *percents):
    """Of what `touchstone run` printed. Without a gate it exits with 0, however many trials fail."""
    if {*map(float, re.findall(r"([\d.]+)%\*? +[\d.]+–[\d.]+%", output))} != {*percents}:
        sys.exit(f"the pass rates should be {percents}:\n{output[-3000:]}")
