"""Which grades can be relied on: not those of a judge that failed its audit, nor of lines that have changed."""

import json
from functools import cache, partial
from pathlib import Path
from typing import Any

from touchstone_lang.decide.grading_hash import grading_hashes
from touchstone_lang.harbor.code_files import CodeFiles, arguments_in
from touchstone_lang.harbor.job_tasks import JobTask
from touchstone_lang.harbor.trial_folder import Origin, read_object
from touchstone_lang.harbor.verifier import CASE_FILE, is_handed_replies
from touchstone_lang.harnesses.fingerprints import fingerprint
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run
from touchstone_lang.store.database import Database
from touchstone_lang.train.reasons import LeftOut


def distrusted_judges(plan: Plan, root: Path) -> frozenset[str]:
    """By the plan's gold rows and all that the store has heard of them, in a run or an audit. It calls nothing."""
    audited = [name for name, judge in plan.judges.items() if judge.audit]
    if not audited or not Database.exists(root):
        return frozenset(audited)
    from touchstone_lang.execute.audits import Audits, trust_of

    database = Database(root)
    recorded = trust_of(Run("", 0.0, "finished", plan, [], lambda _: iter(())), database)
    distrusted = set()
    for trust in recorded:
        # No audit is on record for gold rows of which some were removed, though every verdict is stored.
        if trust.standing == "incomplete" and not (audits := Audits(plan, database, [trust.judge])).calls_needed:
            (trust,) = audits.standings()
        if trust.blocks:
            distrusted.add(trust.judge)
    return frozenset(distrusted)


def _compiled(task: JobTask) -> dict[str, Any]:
    folder = task.source.get("path", "")
    compiled = read_object(f"{folder}/tests/{CASE_FILE}") if folder.startswith("/") else {}
    return compiled if compiled.get("id") == task.case.id else {}  # anyone's task may have a file of that name


def grades_only_its_run(task: JobTask) -> bool:
    return is_handed_replies(_compiled(task))


class CurrentGrading:
    """Held against what each trial's verifier recorded, since its task may have been compiled again."""

    def __init__(self, spec: Plan, root: Path) -> None:
        self._gradings = spec.gradings
        self._cases = {(each.name, case.id): case for each, case in spec.all_cases()}
        self._hashes = {name: grading_hashes(spec, each.cases) for name, each in spec.variations.items()}
        self._code = cache(lambda key: CodeFiles(spec.gradings[key].sources, root))
        self._fingerprint = cache(partial(fingerprint, root))

    def differs_from(self, origin: Origin) -> bool:
        if origin.grading is None or (case := self._cases.get((origin.variation, origin.case))) is None:
            return False
        if origin.grading != self._hashes[origin.variation].get(case.id):
            return True
        if not (grading := self._gradings[case.grading]).python:
            return False
        code = self._code(case.grading)
        now = code.record(code.needs(arguments_in(grading.tree, case.values)))
        return any(now.get(key, self._fingerprint(key)) != then for key, then in origin.graded_with.items())


class TaskChecker:
    """A job's trials were graded by their task's verifier, as it was compiled then, which audits no judge."""

    def __init__(self, spec: Plan | None, distrusted: frozenset[str]) -> None:
        self._gradings = spec.gradings if spec else {}
        self._cases = {(each.name, case.id): case for each, case in spec.all_cases()} if spec else {}
        self._distrusted = distrusted

    def objection(self, task: JobTask) -> LeftOut | None:
        compiled = _compiled(task)
        if (case := self._cases.get((task.variation, task.case.id))) is None:
            judges = compiled.get("judging", {}).get("judges", {})
            return LeftOut.DISTRUSTED_JUDGE if any(judge["audited"] for judge in judges.values()) else None
        grading = self._gradings[case.grading]
        now: dict[str, Any] = {"messages": case.messages, "values": case.values, "tree": grading.tree}
        if compiled and any(json.dumps(compiled.get(key)) != json.dumps(value) for key, value in now.items()):
            return LeftOut.OUTDATED
        return (
            None if self._distrusted.isdisjoint({*grading.judges} - {*case.idle_judges}) else LeftOut.DISTRUSTED_JUDGE
        )
