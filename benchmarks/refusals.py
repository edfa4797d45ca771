"""Times `touchstone check` on inputs past each stated limit, under a cap on memory. Linux only.

    python -m benchmarks.refusals                 every limit
    python -m benchmarks.refusals rows --forms slow --keep work/

Each limit has a `small` input. A `slow` one does the most work of its own kind before it is refused. `last` is the
small one at the end of a sound spec near the size limit. Exits with 1 if any is not refused, or takes more than 1.5
times the CPU of checking that sound spec, which is timed at the start and again beside a row that seems to miss.
"""

import argparse
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from shutil import rmtree

from benchmarks.past_limits import LIMITS, NEAR_THE_SIZE_LIMIT, after, write, written
from benchmarks.scale import spent
from benchmarks.size import is_missed, sized

FORMS = ("small", "slow", "last")
MOST_TIMES = 1.5
CAP_MB = 1000
SOUND_CASES = sized(NEAR_THE_SIZE_LIMIT, 10)
# A limit cannot shrink, so a tiny run takes two that are quick to reach in every form.
USUAL = sized(LIMITS, ("brackets", "variations"))


def make(name, form, folder):
    """Whether the limit has an input of this form."""
    limit = LIMITS[name]
    last = limit.can_come_last and (lambda: after(SOUND_CASES, limit.small()))
    made = {"small": limit.small, "slow": limit.slow, "last": last}[form]
    return bool(made and write(folder, made()))


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_MB << 20, CAP_MB << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def make_reference(folder):
    write(folder, written(SOUND_CASES))


def reference_seconds(folder):
    code, output, (cpu, _, memory) = spent(["check", "spec.tstone"], folder, cap)
    if code:
        sys.exit(f"the sound spec was refused:\n{output}")
    print(f"| (a sound spec) | | {cpu:.2f} | {memory:.0f} | |", flush=True)
    return cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("limits", nargs="*", help=", ".join(LIMITS))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the inputs, for profiling")
    arguments = parser.parse_args()
    if unknown := set(arguments.limits) - set(LIMITS):
        parser.error(f"there is no limit {unknown.pop()}")
    misses = 0
    print("| Limit | Form | CPU s | Peak MB | |\n|---|---|---|---|---|")
    # Inputs are not made in this process, whose size would count toward the peak of every command that it starts.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as maker:
        maker.submit(make_reference, sound := Path(scratch, "sound")).result()
        reference = reference_seconds(sound)
        for name in arguments.limits or USUAL:
            for form in arguments.forms:
                folder = (arguments.keep or Path(scratch)) / f"{name}-{form}".replace(" ", "-")
                if not maker.submit(make, name, form, folder).result():
                    continue
                code, output, (cpu, _, memory) = spent(["check", "spec.tstone"], folder, cap)
                is_refused = code == 2 and LIMITS[name].words in output
                # The machine may have become busier.
                is_slow = is_missed(cpu > MOST_TIMES * reference) and cpu > MOST_TIMES * reference_seconds(sound)
                misses += bool(verdict := "missed" * is_slow if is_refused else "not refused")
                print(f"| {name} | {form} | {cpu:.2f} | {memory:.0f} | {verdict} |", flush=True)
                if not arguments.keep:
                    rmtree(folder)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
