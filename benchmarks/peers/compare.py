"""Times Touchstone beside promptfoo, Inspect and pydantic-evals, and prints the table in docs/speed.md.

It runs itself in a network namespace that has only loopback, so that no tool can reach anything else. Linux only.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tools import HERE, environment, tools, write_work

sys.path.append(str(HERE.parents[1]))
from benchmarks.size import TINY, check_pass_rates, sized

PORT = 18080
URL = f"http://127.0.0.1:{PORT}/v1"


class Row(NamedTuple):
    title: str
    mode: str  # validate, run, cached or watch
    cases: int
    figure: str = "cpu"
    delay: float = 0


ROWS = {
    "validate": Row("validate 1,000 cases, CPU s", "validate", 1000),
    "1": Row("1 case, CPU s", "run", 1),
    "1000": Row("1,000 cases, CPU s", "run", 1000),
    "10000": Row("10,000 cases, CPU s", "run", 10_000),
    "memory": Row("10,000 cases, peak MB", "run", 10_000, "memory"),
    "cached": Row("1,000 cases, all stored, CPU s", "cached", 1000),
    "watch": Row("1,000 cases, a check edited while watching, CPU s", "watch", 1000),
    "latency": Row("1,000 cases at 200 ms a call, wall s", "run", 1000, "wall", 0.2),
}


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(delay):
    with running([sys.executable, HERE / "server.py", str(PORT), str(delay)]) as server:
        if not server.stdout.readline():
            sys.exit("the model server did not start")
        yield


def timed(command, **options):
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, stdin=subprocess.DEVNULL, **options)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        log.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
        if command[1] == "run":
            check_pass_rates(log.read(), 100)
    return {"cpu": usage.ru_utime + usage.ru_stime, "wall": wall, "memory": usage.ru_maxrss / 1024}


def cpu_so_far(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def watched(tool, folder, **options):
    with running(tool.watch, stderr=subprocess.STDOUT, stdin=subprocess.PIPE, **options) as process:

        def cycle():
            last = next(line for line in process.stdout if tool.cycle_ends in line)
            if TINY and "--json" in tool.watch:
                assert [each["pass_rate"] for each in json.loads(last)["candidates"]] == [1, 1], last
            time.sleep(2)
            return cpu_so_far(process)

        before, path = cycle(), folder / tool.edited
        path.write_text(path.read_text().replace("sorry", "apologies"))
        return {"cpu": cycle() - before}


def measure(tool, row, cache):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_work(folder, sized(row.cases, min(row.cases, 5)), URL)
        variables = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": cache} | environment(folder, URL)
        options = {"cwd": folder, "env": variables}
        if row.mode == "watch":
            return tool.watch and watched(tool, folder, **options)
        if row.mode == "validate":
            return tool.validate and timed(tool.validate, **options)
        if row.mode == "cached" and not (tool.caches and timed(tool.run, **options)):
            return None
        return timed(tool.run, **options)


def cell(value, ours, is_ours):
    if value is None:
        return ""
    return f"{value:.3g}" if is_ours or not ours else f"{value:.3g} ({float(f'{value / ours:.2g}'):g}×)"


def parse_isolated(parser):
    """The arguments, once this program has started again in a network namespace that has only loopback."""
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:], "--isolated"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    return arguments


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--promptfoo", help="the promptfoo command")
    parser.add_argument("--python", help="a Python that has inspect-ai, pydantic-evals, openai and aiohttp")
    parser.add_argument("--repeats", type=int, default=sized(3, 1), help="a run that takes over 5 s is made once")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--skip", nargs="*", default=[], metavar="TOOL:ROW", help="such as Inspect:10000")
    arguments = parse_isolated(parser)
    found = tools(URL, arguments.promptfoo, arguments.python)
    print(f"| | {' | '.join(found)} |\n|{'---|' * (len(found) + 1)}")
    results = {}
    with tempfile.TemporaryDirectory() as cache:
        with serving(0):
            for tool in found.values():  # warms bytecode and the disk cache
                measure(tool, ROWS["1"], cache)
        for key in arguments.rows:
            row = ROWS[key]
            with serving(row.delay):
                values = {}
                for name, tool in found.items():
                    runs = results.setdefault((name, row.mode, row.cases, row.delay), [])
                    while f"{name}:{key}" not in arguments.skip and len(runs) < arguments.repeats:
                        if runs and (runs[0] is None or runs[0].get("wall", runs[0]["cpu"]) > 5):
                            break
                        runs.append(measure(tool, row, cache))
                    values[name] = statistics.median(run[row.figure] for run in runs) if runs and runs[0] else None
            cells = (cell(value, values["touchstone"], name == "touchstone") for name, value in values.items())
            print(f"| {row.title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
