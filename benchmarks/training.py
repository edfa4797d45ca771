"""Measures `touchstone train` on 10,000 trials and on 100,000. Linux only.

    python -m benchmarks.training                  every shape
    python -m benchmarks.training jobs --keep work/

Every answer is different, so none is dropped as a duplicate. `check` shows what the compiled spec takes by itself.
Exits with 1 if ten times the trials cost over twelve times the CPU, or add more memory than 5 MB and 1.3 times what
the larger spec adds. Its JSON and an index of its case ids account for the 0.3. Compiled tasks are only measured.
"""

import argparse
import asyncio
import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from benchmarks.scale import MOST_GROWTH, timed, write_rows
from benchmarks.size import is_missed, sized

SIZES = sized((10_000, 100_000), (20, 40))
FIXED_CASES = sized(1000, 10)
MOST_MORE_MB = 5
WORKING = "First I read the question, and then I add the two numbers. " * 8


async def serve():
    """The model `a` is always right, and `b` on even questions."""
    numbers = count()

    async def answer(reader, writer):
        while head := await reader.read(1):
            head += await reader.readuntil(b"\r\n\r\n")
            request = json.loads(await reader.readexactly(int(re.search(rb"(?i)content-length: *(\d+)", head)[1])))
            n = int(request["messages"][0]["content"].split()[2])
            text = f"Try {next(numbers)}. {WORKING}It is {n + 7 + (request['model'] == 'b' and n % 2)}."
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
            body = json.dumps({"choices": [choice]}).encode()
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n")
            writer.write(b"content-length: %d\r\n\r\n%s" % (len(body), body))

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextmanager
def model_server():
    with subprocess.Popen([sys.executable, "-m", "benchmarks.training", "--serve"], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.kill()


def make_run(folder, cases, trials):
    write_rows(folder / "rows.jsonl", ({"question": f"What is {n} + 7?", "answer": n + 7} for n in range(cases)))
    with model_server() as url:
        (folder / "spec.tstone").write_text(
            "".join(f'model {name} {{\nid = "{name}"\nendpoint = "{url}"\n}}\n' for name in "ab")
            + 'case sum for row in load("rows.jsonl") {\nprompt = row.question\n'
            + "require last_number(output) == row.answer\n}\n"
            + f"matrix m {{\nmodels = [a, b]\ntrials = {trials}\n}}\n"
        )
        timed(["run"], folder, pass_rates=(100, 50))


def make_jobs(folder, cases, trials):
    for number in range(2 * cases * trials):
        n, model = number // 2 % cases, "ab"[number % 2]
        is_right = model == "a" or n % 2 == 0
        config = {"task": {"path": f"tasks/t{n}"}, "agent": {"name": "demo", "model_name": model}}
        said = {"user": f"What is {n} + 7?", "agent": f"Try {number}. {WORKING}It is {n + 8 - is_right}."}
        steps = [{"step_id": at, "source": who, "message": said[who]} for at, who in enumerate(said, 1)]
        result = {"task_name": f"t{n}", "config": config, "verifier_result": {"rewards": {"reward": int(is_right)}}}
        trajectory = {"schema_version": "ATIF-v1.7", "agent": {"name": "demo", "version": "1"}, "steps": steps}
        (trial := folder / "job" / f"t{n}__{number:07}").joinpath("agent").mkdir(parents=True)
        for name, value in {"config": config, "result": result, "agent/trajectory": trajectory}.items():
            (trial / f"{name}.json").write_text(json.dumps(value))


# With `b` as the student no case goes to RL. Pooled with `a`, half of them do, and a spec's are compiled to tasks.
SHAPES = {
    "runs": (make_run, {"a run": ["--student", "b"], "a run, with RL tasks": []}),
    "jobs": (make_jobs, {"a Harbor job, with RL tasks": ["job"]}),
}


def measure(shape, size, is_fixed, top):
    """For each export: seconds of CPU, peak MB, the peak MB of `check`, and the RL tasks compiled."""
    make, exports = SHAPES[shape]
    cases = FIXED_CASES if is_fixed else size // 2
    if not (folder := top / f"{shape}-{cases}-{size}").exists():
        folder.mkdir(parents=True)
        make(folder, cases, size // 2 // cases)
    spec_mb = timed(["check"], folder)[2] if shape == "runs" else 0
    figures = {}
    for name, arguments in exports.items():
        cpu, _, memory = timed(["train", *arguments, "-o", "data"], folder)
        figures[name] = cpu, memory, spec_mb, sum(1 for _ in (folder / "data").glob("rl/tasks/*"))
        shutil.rmtree(folder / "data")
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the inputs, for the next time")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return asyncio.run(serve())
    if unknown := set(arguments.shapes) - set(SHAPES):
        parser.error(f"there is no shape {unknown.pop()}")
    misses = 0
    print("| Source | Cases | CPU s | Peak MB | Peak MB of `check` | Tasks compiled | |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for shape in arguments.shapes or SHAPES:
            for is_fixed in (True, False):
                small, large = (measure(shape, size, is_fixed, arguments.keep or Path(scratch)) for size in SIZES)
                for name in small:
                    cpu, memory, spec, tasks = both = list(zip(small[name], large[name], strict=True))
                    more = memory[1] - memory[0] - 1.3 * (spec[1] - spec[0])
                    is_over = cpu[1] > MOST_GROWTH * cpu[0] or (more > MOST_MORE_MB and tasks[0] == tasks[1])
                    misses += (missed := is_missed(is_over))
                    cases = f"{FIXED_CASES:,}" if is_fixed else " → ".join(f"{size // 2:,}" for size in SIZES)
                    cells = (
                        f"{one:,.{one is cpu[0]:d}f} → {ten:,.{one is cpu[0]:d}f}" if ten else "" for one, ten in both
                    )
                    print(f"| {name} | {cases} | {' | '.join(cells)} | {'missed' * missed} |", flush=True)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
