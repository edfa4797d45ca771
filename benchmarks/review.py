"""Times the web app and the review room on runs of 2,000 and 100,000 trials. Linux only.

    python -m benchmarks.review                every run
    python -m benchmarks.review small --keep work/

Exits with 1 if a page, a search or a draft that reaches up to 2,000 trials takes the server a second of
CPU, or if the server grows past 400 MB.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.scale import CHECKS, GATE, MOST_MB, TOUCHSTONE, model_server, models, row, timed, write_rows
from benchmarks.size import is_missed, sized

# Cases, trials of each by each of two candidates, and whether the answers are recorded. One suite has 2,000 trials.
RUNS = {
    "small": ("2,000 trials", 200, 5, False),
    "trials": ("100,000 trials of 10,000 cases", 10_000, 5, False),
    "cases": ("100,000 trials of 50,000 cases", 50_000, 1, False),
    "recorded": ("100,000 recorded trials of 50,000 cases", 50_000, 1, True),
}
FEW = sized(1000, 25)  # each candidate's trials in the suite `few`
PAGES = ("/", "/runs", "/cases", "/judges", "/training", "/review")
UNBOUNDED = ("start-up", "accept", "undo", "the rest", "training data")


def write_spec(folder, cases, trials, recorded, url):
    few, text = FEW // trials, models(url)
    if recorded:
        said = "Adding to {} is only a matter of counting on, and here it gives {}."
        answers = ({"prompt": row(n)["question"], "output": said.format(n, n + 7)} for n in range(cases))
        write_rows(folder / "answers.jsonl", (each for each in answers for _ in range(trials)))
        text = "".join(f'model {name} {{ answers = load("answers.jsonl") }}\n' for name in "ab")
    for suite, numbers in (("few", range(few)), ("rest", range(few, cases))):
        if numbers:
            write_rows(folder / f"{suite}.jsonl", map(row, numbers))
            case = f'case sum for row in load("{suite}.jsonl") {{\nprompt = row.question\n{CHECKS}\n}}'
            text += f"suite {suite} {{\n{case}\n}}\n"
    (folder / "spec.tstone").write_text(f"{text}matrix m {{\nmodels = [a, b]\ntrials = {trials}\n}}\n{GATE}")


class Visit:
    """Keeps the seconds that each step took by the clock, and the server's seconds of CPU."""

    def __init__(self, process):
        self.process, self.times, self.state, self.client = process, {}, {"turn": 0}, None

    def cpu(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    @contextmanager
    def step(self, name):
        started, cpu = time.perf_counter(), self.cpu()
        yield
        self.times[name] = time.perf_counter() - started, self.cpu() - cpu

    def get(self, path, **query):
        return self.client.get(path, params=query).raise_for_status()

    def say(self, words):
        given = {"turn": self.state["turn"], "words": words}
        self.state = self.client.post("/api/room?seat=benchmark", json=given).raise_for_status().json()
        if self.state["trouble"]:
            sys.exit(f"“{words}”: {self.state['said']}")
        return self.state

    def browse(self):
        for path in PAGES:
            with self.step(f"page {path}"):
                waiting = "data-waiting" in self.get(path).text
            if path == "/training":
                with self.step("training data, worked out in the background"):
                    while waiting:
                        waiting = "data-waiting" in self.get(path).text
        with self.step("list of cases"):
            self.get("/api/cases/facets")
            listed = self.get("/api/cases/page").json()
        with self.step("last page of failures"):
            assert self.get("/api/cases/page", view="failed", offset=listed["counts"]["failed"] - 1).json()["rows"]
        with self.step("one case"):
            self.get("/api/cases/case", id=listed["rows"][0][0])
        self.search("first search")
        with self.step("search that finds every case"):
            assert self.get("/api/cases/page", words="what is").json()["counts"] == listed["counts"]

    def search(self, name):
        with self.step(name):
            assert self.get("/api/cases/page", words=f"What is {sized(123, 3)} +").json()["counts"]["all"] == 1

    def correct(self, name, suite, words, least):
        """On a trial of that suite that passed. The correction must move at least `least` trials."""
        while (trial := self.state["trial"])["suite"] != suite or trial["outcome"] != "passed":
            self.say("next")
        with self.step(f"draft for {name}"):
            assert self.say(words)["draft"]["moved"] >= least
        with self.step(f"accept, {name}"):
            assert self.say("yes")["trial"]["outcome"] == "failed"
        with self.step(f"overview after a change to {name}"):
            self.get("/")
        self.search(f"search after a change to {name}")
        with self.step(f"undo, {name}"):
            assert self.say("undo")["trial"]["outcome"] == "passed"


def measure(folder, is_large):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [TOUCHSTONE, "review", "--port", "0", "--no-open"]
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            visit = Visit(process)
            with visit.step("start-up"):
                origin, token = re.search(r"(http://[\d.:]+)/\S*token=(\S+)", process.stdout.readline()).groups()
            headers = {"authorization": f"Bearer {token}"}
            with httpx.Client(base_url=origin, headers=headers, trust_env=False, timeout=600) as visit.client:
                visit.browse()
                for name, words in (("first trial", "start"), ("next trial", "next")):
                    with visit.step(name):
                        visit.say(words)
                visit.correct("one case", "rest" if is_large else "few", "it must mention Paris", 1)
                visit.correct("2,000 trials", "few", "always, it must mention Paris", sized(1600, 40))
                if is_large:
                    visit.correct("the rest, 98,000 trials", "rest", "always, it must mention Paris", sized(78_000, 40))
            return visit.times, visit.peak_mb()
        finally:
            process.send_signal(signal.SIGINT)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="*", help=", ".join(RUNS))
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the runs, and to find them again")
    arguments = parser.parse_args()
    if unknown := set(arguments.runs) - set(RUNS):
        parser.error(f"there is no run {unknown.pop()}")
    misses = 0
    with tempfile.TemporaryDirectory() as scratch, model_server() as url:
        for name in arguments.runs or RUNS:
            title, cases, trials, recorded = RUNS[name]
            is_large = cases * trials > 1000
            if not (folder := (arguments.keep or Path(scratch)) / name).exists():
                folder.mkdir(parents=True)
                write_spec(folder, sized(cases, FEW * (1 + is_large) // trials), trials, recorded, url)
                timed(["run"], folder)
            (folder / ".touchstone" / "reviews.db").unlink(missing_ok=True)
            times, peak = measure(folder, is_large)
            misses += (missed := is_missed(peak > MOST_MB))
            print(f"\n{title}: the server peaks at {peak:.0f} MB{' (missed)' * missed}\n")
            print("| Step | Wall s | CPU s | |\n|---|---|---|---|")
            for step, (wall, cpu) in times.items():
                misses += (missed := is_missed(cpu >= 1) and not any(word in step for word in UNBOUNDED))
                print(f"| {step} | {wall:.2f} | {cpu:.2f} | {'missed' * missed} |", flush=True)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
