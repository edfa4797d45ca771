"""Fuzzes the parser, formatter, checker and data readers with atheris (`pip install atheris`).

    python -m benchmarks.fuzz syntax --seconds 120
    python -m benchmarks.fuzz check --findings found/

It goes on after a fault, keeps the shortest input for each distinct one, and exits with 1 if there were any.
"""

import argparse
import hashlib
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]
LONGEST = 3000
PATIENCE = 5  # seconds of CPU for one input
TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|\w+|\s+|.', re.DOTALL)
ODD_VALUES = [
    '""',
    "0",
    "-1",
    "1e308",
    "0.5",
    "true",
    "null",
    "[]",
    "{}",
    "[[]]",
    "$0",
    "0s",
    "200%",
    "output",
    '"\\u0000"',
    '"\\{\\{"',
    '"{{ output }}"',
    '"{% for x in [1] %}{{ x | upper }}{% endfor %}"',
    '"""\n  a\n\n \tb \n  """',
    'r"""\n  \\"""',
    'todo("later")',
    'env("KEY")',
    "[x for x in [1, 2] if x > 1]",
    "1..2",
    "9" * 299,
]
DATA = {
    ".csv": b'Title\n\nq;a\n"x\ny";1\n',
    ".tsv": b"q\ta\nx\t1\n",
    ".json": b'[{"q": "x", "a": [1, 2.5e3, null]}]',
    ".jsonl": b'{"q": "x"}\n\n{"q": "\\ud83d"}\n',
}


class Hang(BaseException):
    pass


def syntax(data, folder):
    """Any text parses or gets diagnostics. Formatting keeps it valid, keeps its comments, and settles at once."""
    from touchstone_lang.report.diagnostics import render
    from touchstone_lang.syntax.formatter import format_file
    from touchstone_lang.syntax.parser import parse
    from touchstone_lang.syntax.source import Source

    text = data.decode(errors="ignore").replace("\r", "")
    file, diagnostics = parse(Source("spec.tstone", text))
    render(diagnostics)
    if not diagnostics:
        once = format_file(file, text)
        again, diagnostics = parse(Source("spec.tstone", once))
        assert not diagnostics, "the formatted text does not parse"
        assert again.statements == file.statements, "formatting changes the tree"
        assert sorted(each.text for each in again.comments) == sorted(each.text for each in file.comments), "comments"
        assert format_file(again, once) == once, "formatting again changes it"


def check(data, folder):
    """Any text compiles or gets an error, and a plan survives being stored and its spec being formatted."""
    from touchstone_lang.plan.plan import Plan
    from touchstone_lang.project import compile_file
    from touchstone_lang.report.diagnostics import render
    from touchstone_lang.semantics.session import Options
    from touchstone_lang.syntax.formatter import format_file

    (spec := folder / "spec.tstone").write_text(data.decode(errors="ignore"))
    compilation = compile_file(spec, Options(every_matrix=True))
    render(compilation.diagnostics)
    assert all(each.hint for each in compilation.diagnostics), "a diagnostic has no hint"
    if compilation.plan is None:
        assert any(each.level == "error" for each in compilation.diagnostics), "no plan and no error"
    else:
        stored = compilation.plan.to_json()
        assert Plan.from_json(stored).to_json() == stored, "the plan changes when it is stored"
        spec.write_text(format_file(compilation.root.file, compilation.root.source.text))
        formatted = compile_file(spec, Options(every_matrix=True)).plan
        assert formatted and formatted.to_json() == stored, "formatting changes the plan"


def data(content, folder):
    from touchstone_lang.data.load import load

    (path := folder / f"rows{list(DATA)[sum(content[:1]) % len(DATA)]}").write_bytes(content[1:])
    load(path)


TARGETS = {target.__name__: target for target in (syntax, check, data)}


def seeds(target):
    if target == "data":
        return [bytes([number]) + content for number, content in enumerate(DATA.values())]
    texts = [path.read_text() for top in ("examples", "stdlib", "tests") for path in (ROOT / top).rglob("*.tstone")]
    texts = [re.sub(r"(?m)^#.*\n", "", text) for text in texts] + texts[:5]
    for page in (ROOT / "docs").glob("*.md"):
        texts += re.findall(r"(?s)```tstone\n(.*?)```", page.read_text())
    return [text.encode() for text in texts if len(text) < LONGEST]


def vocabulary():
    """Every word of the language: keywords, marks, kinds of block, their keys, and functions."""
    from touchstone_lang.semantics.kinds import KINDS, keys_of
    from touchstone_lang.semantics.signatures import function_names
    from touchstone_lang.syntax.keywords import KEYWORDS

    keys = [key for kind in KINDS.values() for key in keys_of(kind)]
    marks = ["{{ ", " }}", "{% ", " %}", '"""', 'r"', "\\u", "..", " # note\n", " not in ", "ms", "KB", "\u00a0"]
    return sorted({*KEYWORDS, *KINDS, *keys, *function_names(), *marks})


def token_mutator(corpus, atheris):
    """Most changes of bytes are syntax errors, which never reach the checker."""
    texts = [each.decode() for each in corpus]
    lines = sorted({line for text in texts for line in text.splitlines(keepends=True)})
    words = sorted({token for text in texts for token in TOKEN.findall(text) if token[0].isalnum() or token[0] == '"'})
    known = vocabulary()

    def mutate(content, most, seed):
        chance, tokens = random.Random(seed), TOKEN.findall(content.decode(errors="ignore"))
        places = [at for at, token in enumerate(tokens) if token[0].isalnum() or token[0] == '"']
        breaks = [at for at, token in enumerate(tokens) if "\n" in token]
        kind = chance.random()
        if kind < 0.2 or not places or not breaks:
            return atheris.Mutate(content, most)
        if kind < 0.4:
            tokens[chance.choice(breaks)] += chance.choice(lines)
        elif kind < 0.5:
            tokens[chance.randrange(len(tokens))] += chance.choice([" # note\n", "\n", "[0]", ".x", "()", " + 1"])
        elif kind < 0.55:
            at = chance.choice(places)
            tokens[at] = f"{chance.choice(known)}({tokens[at]}{chance.choice(['', ', ' + chance.choice(ODD_VALUES)])})"
        elif kind < 0.6:
            tokens[chance.choice(breaks)] += f"{chance.choice(known)} = {chance.choice(ODD_VALUES + words[::20])}\n"
        else:
            tokens[chance.choice(places)] = chance.choice(chance.choice([words, known, ODD_VALUES, tokens]))
        return "".join(tokens).encode()[:most]

    return mutate


def fuzz(arguments, folder):
    import atheris

    shutil.copytree(ROOT / "tests" / "semantics" / "mistakes" / "data", folder / "data")  # which seeds name
    with atheris.instrument_imports(include=["touchstone_lang"], enable_loader_override=False):
        import touchstone_lang.semantics.compiler  # noqa: F401  (it fills the tables that `vocabulary` reads)
        from touchstone_lang.errors import UserError

        target, corpus = TARGETS[arguments.target], seeds(arguments.target)
        for seed in corpus:  # modules are imported on first use
            with suppress(Exception):
                target(seed, folder)
    (folder / "corpus").mkdir()
    for number, seed in enumerate(corpus):
        (folder / "corpus" / str(number)).write_bytes(seed)

    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in vocabulary())
    (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))

    def hang(*_):
        raise Hang

    def attempt(content):
        signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
        try:
            target(content, folder)
        except UserError:
            return
        except (Exception, Hang) as error:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            frames = [each for each in traceback.extract_tb(error.__traceback__) if str(ROOT) in each.filename]
            place = hashlib.sha256(f"{frames[-1].filename}:{frames[-1].lineno}".encode()).hexdigest()[:6]
            path = arguments.findings / f"{arguments.target}-{type(error).__name__}-{place}.input"
            if not path.exists() or len(content) < path.stat().st_size:
                path.write_bytes(content)
                path.with_suffix(".txt").write_text(traceback.format_exc(-12))
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    signal.signal(signal.SIGVTALRM, hang)
    flags = [f"-max_total_time={arguments.seconds}", f"-max_len={LONGEST}", f"-seed={arguments.seed}", "-timeout=120"]
    flags += [f"-artifact_prefix={arguments.findings}/", "-verbosity=0", "-print_final_stats=1", "-dict=words"]
    extra = {} if arguments.target == "data" else {"custom_mutator": token_mutator(corpus, atheris)}
    os.chdir(folder)
    atheris.Setup([sys.argv[0], *flags, "corpus"], attempt, **extra)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--findings", type=lambda text: Path(text).resolve(), default="fuzz-findings")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        return fuzz(arguments, arguments.inside)
    arguments.findings.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:  # libFuzzer ends its process without cleaning up
        done = subprocess.run([sys.executable, *sys.argv, "--inside", folder], check=False)
    found = sorted(arguments.findings.glob(f"{arguments.target}-*.input"))
    print(*found, "the fuzzer itself stopped" if done.returncode else f"{len(found)} faults", sep="\n")
    return bool(found or done.returncode)


if __name__ == "__main__":
    sys.exit(main())
