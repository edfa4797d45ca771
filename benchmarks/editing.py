"""Times the language server's diagnostics after an edit to a 2,000-line spec, through a client over stdio.

python -m benchmarks.editing
"""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.scale import by_hand, models
from benchmarks.size import sized
from tests.editor.client import Editor

LINES, EDITS = 2000, sized(30, 1)


def timed_edits(editor, text, pause):
    seconds = []
    for number in range(1, EDITS + 1):
        time.sleep(pause)
        started = time.perf_counter()
        found = editor.type("spec.tstone", text.replace("What is 200 +", f"What is {{{{ {'x' * number} }}}} +"))
        seconds.append(time.perf_counter() - started)
        assert [each.code for each in found] == ["unknown-name"]
    return seconds


def main():
    text = models("http://127.0.0.1:8000/v1") + "".join(map(by_hand, range(LINES // 5)))
    with tempfile.TemporaryDirectory() as folder:
        editor = Editor(Path(folder))
        editor.type("spec.tstone", text)
        for name, pause in (("after a pause", 0.5), ("with no pause", 0)):
            seconds = timed_edits(editor, text, pause)
            print(f"{name}: median {statistics.median(seconds) * 1000:.0f} ms, slowest {max(seconds) * 1000:.0f} ms")
        editor.quit()


if __name__ == "__main__":
    main()
