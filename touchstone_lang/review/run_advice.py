"""What the room says of the run on show: why that one, and how to repeat it."""

import shlex
from dataclasses import replace

from touchstone_lang.decide import wording
from touchstone_lang.review.snapshot import Snapshot


def coverage(snapshot: Snapshot) -> str:
    """What to know if the run on show is a fragment, or was preferred to a newer one."""
    run, newest = snapshot.original.run, snapshot.offered[-1]
    told = [f"The latest {snapshot.passed_over}. This is the earlier run {run.id}."] if snapshot.passed_over else []
    limits = [f"was limited by --only to {wording.listed(run.only)}"] if run.only else []
    if run.status != "finished":
        limits.append("is still going" if run.status == "running" else "was stopped early")
    if limits:
        told.append(f"This run {' and '.join(limits)}, so its figures cover only part of the spec.")
    elif newest != run.id and not told:
        told.append("This is the latest complete run.")
        told.append(f"A newer one covers only part of the spec: --run {newest} reviews it.")
    return " ".join(told)


def unrecorded(snapshot: Snapshot) -> str:
    """What to do once the room's grades are no longer those that are stored."""
    if not snapshot.graded.differs:
        return ""
    return f"Reports keep the old scores until someone runs “{run_command(snapshot)}”."


def run_command(snapshot: Snapshot) -> str:
    root, run = snapshot.compilation.root, snapshot.original.run
    options = replace(snapshot.compilation.session.options, trials=run.plan.flags.trials if run.plan.flags else None)
    words = ["touchstone", "run", root.path.name]
    if run.plan.matrix and len(root.blocks.get("matrix", {})) > 1:
        words += ["--matrix", run.plan.matrix]
    words += (word for pattern in run.only for word in ("--only", pattern))
    return f"{shlex.join(words)} {options.flags.as_typed()}".strip()
