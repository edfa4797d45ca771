"""The table of candidates' figures, as text."""

from collections.abc import Sequence

from touchstone_lang.decide.interval import Interval
from touchstone_lang.decide.summary import Summary
from touchstone_lang.report.wording import UNKNOWN, counted, dollars, percent, seconds


def summary_columns(summaries: Sequence[Summary]) -> dict[str, list[str]]:
    return quality_columns(summaries) | {
        "Cost per 1,000 trials": [dollars(per_thousand(each)) for each in summaries],
        "Median latency": [seconds(each.latency_p50) for each in summaries],
    }


def quality_columns(summaries: Sequence[Summary], mark: str = "") -> dict[str, list[str]]:
    """Each column by its heading, less those that would say nothing. `mark` follows each pass rate and score."""
    most = max((k for each in summaries for k in each.pass_at_k), default=1)
    columns = {
        "Pass rate": [percent(each.pass_rate) + mark for each in summaries],
        "95% interval": [span(each.pass_rate_interval) for each in summaries],
        "Passed": [f"{each.passed:,}/{each.passed + each.failed:,}" for each in summaries],
    }
    if any(each.errors for each in summaries):
        columns["Errors"] = [f"{each.errors:,}" for each in summaries]
    if any(each.cut_off for each in summaries):
        columns["Cut off"] = [UNKNOWN if each.cut_off is None else f"{each.cut_off:,}" for each in summaries]
    if any(percent(each.score) != percent(each.pass_rate) for each in summaries):
        columns["Score"] = [percent(each.score) + mark for each in summaries]
    if most > 1:
        columns[f"pass@{most}"] = [_over_its_cases(each.pass_at_k.get(most), each) for each in summaries]
        columns[f"pass^{most}"] = [_over_its_cases(each.pass_hat_k.get(most), each) for each in summaries]
    return columns


def _over_its_cases(chance: float | None, summary: Summary) -> str:
    """Where errors or a stop leave cases out, it cannot be set beside the pass rate."""
    cases = summary.cases_with_most_trials
    return percent(chance) + f" in {counted(cases, 'case')}" * (chance is not None and cases < summary.cases)


def per_thousand(summary: Summary) -> float | None:
    return None if summary.cost_per_trial is None else summary.cost_per_trial * 1000


def span(interval: Interval | None) -> str:
    return "-" if interval is None else f"{percent(interval[0]).removesuffix('%')}–{percent(interval[1])}"
