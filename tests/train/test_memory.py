"""Python's peak memory during an export, which does not depend on the machine or its load."""

import gc
import tracemalloc
from contextlib import nullcontext
from itertools import count

import pytest

from tests.support.harbor_jobs import agent, trajectory, user, write_trial
from tests.support.server import ModelServer
from tests.support.training import manifest
from touchstone_lang.cli import invoke
from touchstone_lang.plan.training import Training
from touchstone_lang.project import load_project
from touchstone_lang.semantics.session import Options
from touchstone_lang.train.export import export
from touchstone_lang.train.run_options import latest_run
from touchstone_lang.train.sources import job_source
from touchstone_lang.train.spec_source import SpecTrials

TRAINING = Training(name="t")


def from_a_run(folder, cases, trials):
    numbers, spec = count(), folder / "spec.tstone"
    with ModelServer(lambda request: f"Hello {next(numbers)}") as server:
        spec.write_text(
            f'model m {{\n id = "m"\n endpoint = "{server.url}"\n}}\n'
            f'case c for n in {list(range(cases))} {{\n prompt = "Greet {{{{ n }}}}."\n'
            ' require contains(output, "Hello")\n}\n'
        )
        assert invoke(["run", str(spec), "--trials", str(trials)]) == 0
    latest = latest_run(spec, Options())
    found = SpecTrials(spec, load_project(spec, latest.options).plan, latest.options, latest, None)
    return lambda: found.source(TRAINING, None)


def from_a_job(folder, cases, trials):
    for n in range(cases * trials):
        trace = trajectory(user(f"Greet {n // trials}."), agent(f"Hello {n}"))
        write_trial(folder / f"job{n % 4}", f"t{n // trials}", n % 2, trace=trace)
    return lambda: nullcontext(job_source([folder]))


def peak(source, out):
    gc.collect()
    tracemalloc.start()
    try:
        with source() as opened:
            export([opened], TRAINING, out)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("make", [from_a_run, from_a_job])
def test_more_cases_with_more_trials_take_no_more_memory(tmp_path, make):
    peaks = []  # the first fills the caches
    for cases, trials in ((4, 2), (20, 2), (70, 5)):
        (folder := tmp_path / str(cases)).mkdir()
        peaks.append(peak(make(folder, cases, trials), tmp_path / "out"))
        assert manifest(tmp_path / "out")["counts"]["trials"] == cases * trials
    assert peaks[2] - peaks[1] < 28_000  # caches fill by up to 20,000 bytes; a list of the added trials takes 37,000
