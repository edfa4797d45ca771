"""Times deciding on 100,000 stored trials beside running them against a server on loopback. Linux only.

    python -m benchmarks.deciding

Exits with 1 if deciding takes over a tenth of the run's CPU.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.scale import cases, from_rows, model_server, models, timed, trials
from benchmarks.size import is_missed, sized

SIZE = sized(100_000, 200)  # enough cases for the gate to pass
MOST = 0.1
# In a process of its own, as in a run: the garbage collector is part of the cost.
DECIDE = """
import time
from pathlib import Path
from touchstone_lang.execute.conclude import conclude
from touchstone_lang.garbage import collecting_rarely
from touchstone_lang.store import runs
from touchstone_lang.store.database import Database
database = Database(Path())
run = runs.load(database, runs.find(database, "latest"))
started = time.process_time()
with collecting_rarely():  # as the commands and the Python API do
    decision = conclude(run, Path(), database)
assert [gate.verdict for gate in decision.gates] == ["pass"], decision.gates
print(time.process_time() - started)
"""


def pinned(folder, size, url):
    gate = 'gate g {\ncandidate = a\nbaseline = pinned("main.json")\nrequire no_regression()\n}\n'
    return models(url) + from_rows(folder, size) + "matrix m { models = [a] }\n" + gate


SHAPES = {
    "10,000 cases, 5 trials, 2 models": trials,
    "50,000 cases, 2 models": cases,
    "100,000 cases against a pinned file": pinned,
}


def measure(shape, folder, url):
    (folder / "spec.tstone").write_text(shape(folder, SIZE, url))
    running = timed(["run"], folder)[0]
    if shape is pinned:
        timed(["baseline", "-o", "main.json"], folder)
        timed(["run"], folder)  # a run keeps the baseline that it had, and the first had none
    return running, float(subprocess.check_output([sys.executable, "-c", DECIDE], cwd=folder))


def main():
    shares = []
    print("| 100,000 trials | Running, CPU s | Deciding, CPU s | Share |\n|---|---|---|---|")
    with model_server() as url:
        for name, shape in SHAPES.items():
            with tempfile.TemporaryDirectory() as scratch:
                running, deciding = measure(shape, Path(scratch), url)
            shares.append(deciding / running)
            print(f"| {name} | {running:.1f} | {deciding:.2f} | 1/{running / deciding:.0f} |", flush=True)
    return is_missed(max(shares) > MOST)


if __name__ == "__main__":
    sys.exit(main())
