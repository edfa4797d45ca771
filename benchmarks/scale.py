"""Times each command on an input and on one ten times its size. Linux only.

    python -m benchmarks.scale                 every shape
    python -m benchmarks.scale trials --keep work/

Exits with 1 if ten times the input costs over twelve times the CPU, or 100,000 trials take over 400 MB.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.size import TINY, check_pass_rates, is_missed

TOUCHSTONE = str(Path(sys.executable).with_name("touchstone"))
MOST_GROWTH = 12
MOST_MB = 400
COMMANDS = {
    "check": ["check"],
    "run": ["run"],
    "stored run": ["run"],
    "plan": ["plan"],
    "test": ["test"],
    "show": ["show", "--failed"],
    "baseline": ["baseline", "-o", "pinned.json"],
    "compare": ["compare", "pinned.json", "latest"],
    "Python API": ["-c", "import touchstone_lang as t; sum(1 for _ in t.load().run().details())"],
    "report": ["report", "-o", "report.html"],
    "compile": ["compile", "-o", "dataset"],
    "train": ["train", "-o", "data"],
}
GATE = "gate g {\ncandidate = a\nbaseline = b\nrequire no_regression()\n}\n"
CHECKS = 'require contains(output, row.answer)\nrequire not contains(output, "sorry")'

READING_GRADER = """from functools import cache
from pathlib import Path

@cache
def words(folder):
    return {file.read_text() for file in Path(folder).glob("*.txt")}

def right(text, question, banned):
    return Path(f"answers/{question}.txt").read_text() in text and words(banned).isdisjoint(text.split())
"""


def models(url):
    return "".join(f'model {name} {{\nid = "{name}"\nendpoint = "{url}"\n}}\n' for name in "ab")


def row(n):
    """One in five is wrong, so that there are failures to explain."""
    return {"question": f"What is {n} + 7?", "answer": str(n + 7) if n % 5 else "seven"}


def write_rows(path, rows):
    with path.open("w") as file:
        file.writelines(json.dumps(each) + "\n" for each in rows)


def from_rows(folder, count, lines=CHECKS):
    write_rows(folder / "rows.jsonl", map(row, range(count)))
    return f'case sum for row in load("rows.jsonl") {{\nprompt = row.question\n{lines}\n}}\n'


def by_hand(n):
    question, answer = row(n).values()
    return (
        f'case c{n} {{\nprompt = "{question}"\nrequire contains(output, "{answer}")\nscore len(output) < {n + 99}\n}}\n'
    )


def trials(folder, size, url):
    return models(url) + from_rows(folder, size // 10) + "matrix m {\nmodels = [a, b]\ntrials = 5\n}\n" + GATE


def cases(folder, size, url):
    return models(url) + from_rows(folder, size // 2) + GATE


def long_answers(folder, size, url):
    answers = (
        {"prompt": row(n)["question"], "output": f"Step {n} follows from the last. " * 3300 + f"So {n + 7}."}
        for n in range(size)
    )
    write_rows(folder / "answers.jsonl", answers)
    return 'model a { answers = load("answers.jsonl") }\n' + from_rows(folder, size)


def long_prompts(folder, size, url):
    (folder / "policy.txt").write_text("The policy says one more thing. " * 3200)
    return models(url) + from_rows(folder, size // 2).replace("row.question", 'row.question + file("policy.txt")')


def quick_python(folder, size, url):
    (folder / "checks.py").write_text("def short(text):\n    return len(text) < 500\n")
    return models(url) + from_rows(folder, size // 2, f'require python("checks.py:short", output)\n{CHECKS}')


def grader_files(folder, size, url):
    """Each case has a file of its own, and all share a folder with as many."""
    for name in ("answers", "banned"):
        (folder / name).mkdir()
    for n in range(size):
        (folder / f"answers/{row(n)['question']}.txt").write_text(row(n)["answer"])
        (folder / f"banned/{n}.txt").write_text(f"word{n}")
    (folder / "checks.py").write_text(READING_GRADER)
    return models(url) + from_rows(folder, size, 'require python("checks.py:right", output, row.question, "banned")')


def judged(folder, size, url):
    judge = f'model c {{\nid = "c"\nendpoint = "{url}"\n}}\njudge sound {{\nmodel = c\nrubric = "Is it right?"\n}}\n'
    return models(url) + judge + from_rows(folder, size // 2, f"require sound()\n{CHECKS}")


def graders(folder, size, url):
    blocks = "".join(f'grader g{n} {{\nrequire not contains(output, "word{n}")\n}}\n' for n in range(size))
    return models(url) + blocks + from_rows(folder, 100, "\n".join([CHECKS, *(f"score g{n}()" for n in range(size))]))


def written(folder, size, url):
    return models(url) + "".join(map(by_hand, range(size)))


def files(folder, size, url):
    (folder / "parts").mkdir()
    for n in range(size):
        write_rows(folder / "parts" / f"p{n}.jsonl", [row(n)])
        (folder / "parts" / f"p{n}.tstone").write_text(f'let rows = load("p{n}.jsonl")\n')
    imports = "".join(f'import "parts/p{n}.tstone" as p{n}\n' for n in range(size))
    blocks = (f"case c{n} for row in p{n}.rows {{\nprompt = row.question\n{CHECKS}\n}}\n" for n in range(size))
    return imports + models(url) + "".join(blocks)


def old_runs(folder, size, url):
    (folder / "spec.tstone").write_text(text := models(url) + from_rows(folder, 50) + GATE)
    # Not in this process, whose size would count toward the peak of every command that it starts.
    code = f"import touchstone_lang; spec = touchstone_lang.load()\nfor _ in range({size}): spec.run()"
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)
    return text


def heavy_grader(folder, size, url):
    (folder / "checks.py").write_text("def slow(text):\n    return sum(n * n for n in range(400_000)) > 0\n")
    return models(url) + from_rows(folder, size // 2, f'require python("checks.py:slow", output)\n{CHECKS}')


SHAPES = {
    "trials": (trials, 100_000, "trials of 10,000 cases"),
    "cases": (cases, 100_000, "trials of 50,000 cases"),
    "judged": (judged, 20_000, "trials with a judge"),
    "long": (long_answers, 1000, "recorded answers of 100 KB"),
    "prompts": (long_prompts, 2000, "trials of 1,000 prompts of 100 KB"),
    "python": (quick_python, 20_000, "trials with a Python grader"),
    "data": (grader_files, 5000, "cases whose Python grader reads 10,000 files"),
    "graders": (graders, 500, "graders on 200 trials"),
    "written": (written, 10_000, "cases written out"),
    "files": (files, 1000, "imports, each with a data file"),
    "old": (old_runs, 1000, "old runs"),
    "heavy": (heavy_grader, 200, "trials with a slow Python grader"),
}


@contextmanager
def model_server():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, Path(__file__).parent / "peers" / "server.py", str(port), "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            if not server.stdout.readline():
                sys.exit("the model server did not start")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def spent(arguments, folder, before=None):
    """The exit code, the output, and what `timed` gives. `before` is called in the new process."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        line = [sys.executable if arguments[0] == "-c" else TOUCHSTONE, *arguments]
        process = subprocess.Popen(line, cwd=folder, env=variables, stdout=log, stderr=log, preexec_fn=before)
        _, status, usage = os.wait4(process.pid, 0)
        figures = usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024
        log.seek(max(0, log.tell() - 100_000))
        return os.waitstatus_to_exitcode(status), log.read().decode(errors="replace"), figures


def timed(arguments, folder, pass_rates=(80,)):
    """Seconds of CPU, seconds by the clock, and peak MB."""
    code, output, figures = spent(arguments, folder)
    if code not in (0, 3):  # a gate may be inconclusive
        sys.exit(f"touchstone {' '.join(arguments)} exited with {code}:\n{output[-3000:]}")
    if arguments == ["run"]:
        check_pass_rates(output, *pass_rates)
    return figures


def measure(shape, size, url, top, commands):
    (folder := top / f"{shape.__name__}-{size}").mkdir(parents=True)
    (folder / "spec.tstone").write_text(shape(folder, size, url))
    return {name: timed(COMMANDS[name], folder) for name in commands}


def measure_tiny(name, url, top, commands):
    """Once. Starting a command is now its whole cost, so only the first shape takes them all."""
    commands = commands if name == "trials" else [each for each in commands if each in ("run", "compile")]
    return measure(SHAPES[name][0], 50 if name == "trials" else 10, url, top, commands)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the inputs, for profiling")
    arguments = parser.parse_args()
    if unknown := set(arguments.shapes) - set(SHAPES):
        parser.error(f"there is no shape {unknown.pop()}")
    misses = 0
    print("| Input | Command | CPU s | Wall s | Peak MB | CPU against a tenth of it | |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, model_server() as url:
        for name in arguments.shapes or SHAPES:
            shape, size, noun = SHAPES[name]
            top = arguments.keep or Path(scratch)
            if TINY:
                small = large = measure_tiny(name, url, top, arguments.commands)
            else:
                small, large = (measure(shape, each, url, top, arguments.commands) for each in (size // 10, size))
            for command, (cpu, wall, memory) in large.items():
                growth = cpu / small[command][0]
                misses += (missed := is_missed(growth > MOST_GROWTH or (size == 100_000 and memory > MOST_MB)))
                figures = f"{cpu:.2f} | {wall:.2f} | {memory:.0f} | {growth:.1f}× | {'missed' * missed}"
                print(f"| {size:,} {noun} | {command} | {figures} |", flush=True)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
