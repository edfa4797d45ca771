"""Our sandbox against a container, our verifier against rewardkit, and a run against a bare Harbor job.

Run from the repository's root: python -m benchmarks.sandboxes [containers] [overhead] [--rewardkit PROGRAM]
`containers` needs podman and runc. PROGRAM is the `rewardkit` of a virtual environment with harbor-rewardkit.
With no arguments it times our verifier alone.
"""

import argparse
import json
import os
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.size import check_pass_rates, sized
from tests.support.containers import IMAGE, podman
from touchstone_lang.harbor.sites import SANDBOX
from touchstone_lang.harbor.trial_folder import read_trial

SPEC = """
environment box {
  image = "IMAGE"
  files = { "a.txt": "old" }
}
harness reference { agent = "oracle" }
case edit for n in ROWS {
  environment = box
  prompt = "Write {{ n }} to a.txt."
  solution = "echo new > a.txt"
  require workspace.exists("a.txt")
  require contains(workspace.read("a.txt"), "new")
}
"""
CRITERIA = 'import rewardkit as rk\nrk.file_exists("a.txt")\nrk.file_contains("a.txt", "new")\n'
QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHONDONTWRITEBYTECODE": ""}


class Timing(NamedTuple):
    wall: float
    cpu: float


def timed(line: Sequence[object], folder: Path, variables: Mapping[str, str] | None = None) -> Timing:
    """The processor time is that of the program and of the children that it waited for."""
    words = [str(word) for word in line]
    words[0] = shutil.which(words[0], path=str(Path(sys.executable).parent)) or words[0]
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(words, cwd=folder, env={**os.environ, **QUIET, **(variables or {})}, capture_output=True)
    if done.returncode:
        sys.exit(f"`{shlex.join(words)}` exited with {done.returncode}:\n{done.stdout.decode()}{done.stderr.decode()}")
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if line[:2] == ["touchstone", "run"]:
        check_pass_rates(done.stdout.decode(), 100)
    return Timing(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def median(timings: Sequence[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def compiled(folder: Path, cases: int) -> Path:
    (folder / "spec.tstone").write_text(SPEC.replace("IMAGE", IMAGE).replace("ROWS", str(list(range(cases)))))
    timed(["touchstone", "compile", "spec.tstone", "-o", "out"], folder)
    return folder / "out"


def bare_job(dataset: Path, place: str, width: int, variables: Mapping[str, str] | None = None) -> tuple[Timing, float]:
    """With the median seconds of one trial, as Harbor timed it."""
    shutil.rmtree(dataset / "jobs", ignore_errors=True)
    line = ["harbor", "run", "-c", "job.oracle.json", "-e", place, "--no-delete", "-n", width, "-o", "jobs", "-y", "-q"]
    timing, files = timed(line, dataset, variables), list(dataset.glob("jobs/*/*/result.json"))
    trials, tasks = [read_trial(file.parent) for file in files], len([*dataset.glob("tasks/*")])
    if (wrong := [f"{each.task}: {each.grade()}" for each in trials if each.rewards != {"reward": 1}]) or len(
        trials
    ) != tasks:
        sys.exit("\n".join([f"{len(trials) - len(wrong)} of {tasks} trials passed under Harbor", *wrong]))
    results = [json.loads(file.read_bytes()) for file in files]
    spans = [
        datetime.fromisoformat(each["finished_at"]) - datetime.fromisoformat(each["started_at"]) for each in results
    ]
    return timing, statistics.median(span.total_seconds() for span in spans)


def containers(folder: Path) -> None:
    dataset = compiled(folder, sized(3, 1))
    with podman(folder, sized("SIGTERM", "SIGKILL")) as variables:
        contained = bare_job(dataset, "podman", 1, variables)[1]
    sandboxed = bare_job(dataset, SANDBOX, 1)[1]
    print(
        f"one trial: {sandboxed:.2f} s in the sandbox, {contained:.1f} s on Podman ({contained / sandboxed:.0f} times)"
    )


def overhead(folder: Path, rounds: int = sized(3, 1)) -> None:
    dataset, bare, ours = compiled(folder, sized(200, 2)), [], []
    for _ in range(rounds):
        bare.append(bare_job(dataset, SANDBOX, 4)[0])
        shutil.rmtree(folder / ".touchstone", ignore_errors=True)
        ours.append(timed(["touchstone", "run", "spec.tstone", "--on", "sandbox", "--width", 4], folder))
    for name, theirs, own in zip(Timing._fields, median(bare), median(ours), strict=True):
        print(f"200 trials, {name}: {theirs:.1f} s bare, {own:.1f} s under touchstone run ({own / theirs - 1:+.1%})")


def verifiers(folder: Path, rewardkit: str | None, rounds: int = sized(7, 1)) -> None:
    """Two checks on one file."""
    (tests,) = compiled(folder, 1).glob("tasks/*/tests")
    for name in ("work", "theirs", "logs/verifier", "logs/artifacts"):
        (folder / name).mkdir(parents=True)
    (folder / "work/a.txt").write_text("new")
    (folder / "theirs/checks.py").write_text(CRITERIA)
    case = json.loads((tests / "case.json").read_bytes()) | {"workdir": str(folder / "work")}
    (tests / "case.json").write_text(json.dumps(case))

    def cpu(line: Sequence[object], reward: str) -> float:
        timing = median([timed(line, folder, {"TMPDIR": str(folder)}) for _ in range(rounds)])
        assert json.loads((folder / reward).read_bytes()) == {"reward": 1}
        return timing.cpu

    own = cpu([sys.executable, "-BES", tests / "verifier.zip", tests, folder / "logs"], "logs/verifier/reward.json")
    figures = f"{own:.3f} s ours"
    if rewardkit:
        theirs = cpu([rewardkit, "theirs", "--workspace", "work", "--output", "theirs.json"], "theirs.json")
        figures += f", {theirs:.2f} s rewardkit (1/{theirs / own:.0f})"
    print(f"one verifier, cpu: {figures}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="containers, overhead")
    parser.add_argument("--rewardkit", metavar="PROGRAM")
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            {"containers": containers, "overhead": overhead}[part](Path(scratch))
    if arguments.rewardkit or not arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            verifiers(Path(scratch), arguments.rewardkit)
