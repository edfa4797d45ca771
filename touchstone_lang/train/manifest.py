"""The record of an export: where each case went and why, and what it all came from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from touchstone_lang.train.folder import CASES_BEGIN, FORMAT, MAKER, MANIFEST, Draft, to_json
from touchstone_lang.train.rewardable import NoReward
from touchstone_lang.train.selection import Tally
from touchstone_lang.train.sources import Posed, Source


class Manifest:
    """Cases are written as they come, one on each line, and the totals are put in front of them at the end."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._file = draft.file(MANIFEST)
        self._cases = draft.scratch()

    def add_case(
        self, posings: Sequence[Posed], routes: list[str], why: str, tally: Tally, no_reward: NoReward | None
    ) -> None:
        entry = {
            "id": posings[0].case.id,
            "routes": routes,
            "why": why,
            "candidates": _pass_rates(posings),
            "examples": tally.examples,
            "pairs": tally.pairs,
            "left_out": {reason.value: count for reason, count in tally.left_out.items()},
            **({"no_reward": no_reward.value} if no_reward else {}),
        }
        self._cases.write((b",\n    " if self._cases.tell() else b"    ") + to_json(entry))

    def finish(self, summary: Mapping[str, Any]) -> None:
        self._file.write(b"{\n")
        for key, value in {"format": FORMAT, "made_by": MAKER, **summary}.items():
            self._file.write(b'  "%s": %s,\n' % (key.encode(), to_json(value)))
        self._file.write(CASES_BEGIN)
        self._cases.seek(0)
        self._file.writelines(self._cases)
        self._file.write(b"\n  ]\n}\n")


def described(source: Source, trials: int) -> dict[str, Any]:
    run = source.run
    entry: dict[str, Any] = {"run": run.id, "status": run.status, "trials": trials + sum(source.lost.values())}
    if source.spec is None:
        return entry | {"jobs": [str(folder) for folder in source.jobs]}
    return entry | {
        "spec": str(source.spec),
        "matrix": run.plan.matrix,
        "options": source.flags,
        "regraded": source.regraded,
        "distrusted_judges": sorted(source.distrusted),
    }


def _pass_rates(posings: Sequence[Posed]) -> dict[str, dict[str, Any]]:
    outcomes: dict[str, list[str]] = defaultdict(list)
    for trial in (trial for posed in posings for trial in posed.trials):
        outcomes[trial.candidate].append(trial.outcome)
    rates = {}
    for candidate, seen in outcomes.items():
        passed, failed = seen.count("passed"), seen.count("failed")
        rate = round(passed / (passed + failed), 6) if passed + failed else None
        rates[candidate] = {"pass_rate": rate, "passed": passed, "failed": failed, "errors": seen.count("error")}
    return rates
