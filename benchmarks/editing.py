"""Times the language server's diagnostics after an edit to a 2,000-line spec, through a client over stdio.

python -m benchmarks.editing
"""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.scale import by_hand, models
from tests.editor.client import Editor

LINES, EDITS = 2000, 30


def main():
    text = models("http://127.0.0.1:8000/v1") + "".join(map(by_hand, range(LINES // 5)))
    with tempfile.TemporaryDirectory() as folder:
        editor = Editor(Path(folder))
        editor.type("spec.tstone", text)
        seconds = []
        for number in range(EDITS):
            edited = text.replace(f"What is {number * 13} +", f"What {{{{ name{number} }}}} is")
            started = time.perf_counter()
            editor.type("spec.tstone", edited)
            seconds.append(time.perf_counter() - started)
            assert [each.code for each in editor.diagnostics[editor.uri("spec.tstone")]] == ["unknown-name"]
        editor.quit()
    print(f"median {statistics.median(seconds) * 1000:.0f} ms, slowest {max(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
