"""How a survey's time grows with its episodes: python -m benchmarks.survey [COUNT ...]"""

import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.size import sized
from tests.support.workspace import Workspace
from tests.survey.logs import complaint, extension, question, record


def measure(count: int) -> tuple[float, int]:
    with TemporaryDirectory() as folder, chdir(folder):
        workspace = Workspace(Path(folder))
        record(workspace, ((extension, question, complaint)[number % 3](number) for number in range(count)))
        started = time.process_time()
        result = workspace.touchstone("survey", "--json")
        assert result.code == 0, result.err
        return time.process_time() - started, result.json["cases"]


if __name__ == "__main__":
    measure(10)  # imports
    print("| Episodes | Cases | CPU seconds |\n|---|---|---|")
    for count in map(int, sys.argv[1:] or sized((1000, 2500, 5000, 10_000, 20_000), (30,))):
        seconds, cases = measure(count)
        print(f"| {count:,} | {cases} | {seconds:.1f} |", flush=True)
