import gc
import subprocess
import sys

from benchmarks.past_limits import write, written
from touchstone_lang.cli import invoke

COUNT_COLLECTIONS = """
import gc
from touchstone_lang.cli import main
gc.callbacks.append(lambda *_: print("collected"))
gc.collect()
print("start")
main()
"""


def test_a_command_compiles_a_large_spec_without_collecting(tmp_path):
    line = [sys.executable, "-c", COUNT_COLLECTIONS]
    done = subprocess.run([*line, "check", write(tmp_path, written(2000))], capture_output=True, text=True, check=True)
    assert "collected" not in done.stdout.partition("start")[2].partition("no errors")[0]


def test_a_process_that_goes_on_can_still_free_what_a_command_made(tmp_path):
    before = gc.get_freeze_count()
    assert invoke(["check", str(write(tmp_path, written(1)))]) == 0
    assert gc.get_freeze_count() <= before
