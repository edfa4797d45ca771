"""Writes the reference pages from the tables that the compiler and the command line read. Run it after changing one."""

import inspect
import sys
from itertools import groupby
from pathlib import Path

import click

from touchstone_lang.bundled import STDLIB
from touchstone_lang.cli import touchstone
from touchstone_lang.grading.table import BUILTINS
from touchstone_lang.project import compile_file
from touchstone_lang.semantics import compiler  # noqa: F401  (fills the tables)
from touchstone_lang.semantics.kinds import KINDS, keys_of
from touchstone_lang.semantics.signatures import COMPILE_TIME, public_names, signature_of

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by docs/generate.py from the source. -->\n"


def cell(text):
    return " ".join(str(text).split()).replace("|", "\\|")


def table(header, rows):
    lines = [header, ["---"] * len(header), *([cell(each) for each in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def blocks():
    yield "# Blocks and their keys\n\n[language.md](language.md) explains how they fit together.\n"
    for name, kind in sorted(KINDS.items()):
        yield f"## {name}\n\n{kind.doc}\n"
        holds = [f"`{each}` lines" for each in kind.statements] + [f"`{each}` blocks" for each in kind.children]
        if holds:
            yield f"It may hold {', '.join(holds)}.\n"
        keys = keys_of(kind)
        if name == "suite":
            yield "It takes every key of a [case](#case).\n"
            keys = {key: entry for key, entry in keys.items() if key not in keys_of(KINDS["case"])}
        if keys:
            rows = [
                (f"`{key}`", f"`{each.type}`", "Required. " * each.required + each.doc) for key, each in keys.items()
            ]
            yield table(["Key", "Type", "Meaning"], rows)


def builtins():
    yield (
        "# Built-in functions\n\nWhen a value lacks what a function reads, such as a number or JSON, the whole grading "
        "line fails.\nThe same lack in the spec's own data is a compile error. `T` stands for any one type.\n"
    )
    functions = COMPILE_TIME | {name: entry.function for name, entry in BUILTINS.items()}

    def topic(name):
        return inspect.getdoc(sys.modules[functions[name].__module__]).splitlines()[0].rstrip(".")

    for title, names in groupby(sorted(public_names(), key=topic), topic):
        rows = [(f"`{signature_of(name)}`", signature_of(name).doc) for name in names]
        yield f"## {title}\n\n{table(['Function', 'Meaning'], rows)}"


def stdlib():
    yield (
        "# The standard library\n\nGraders written in Touchstone, each with its own `test` blocks. After "
        "`import std.math`, write\n`require math.final_number(row.answer)`.\n"
    )
    for path in sorted(STDLIB.glob("*.tstone")):
        module = compile_file(path).root
        symbols = [symbol for kind in ("grader", "judge") for symbol in module.blocks.get(kind, {}).values()]
        rows = [(f"`{module.source.text[each.span.start : each.node.opening].strip()}`", each.doc) for each in symbols]
        yield f"## std.{path.stem}\n\n{table(['Grader', 'Meaning'], rows)}"
        if responders := module.blocks.get("responder"):
            yield table(["Responder", "Meaning"], [(f"`{each.name}`", each.doc) for each in responders.values()])


def commands():
    yield "# Commands\n\n[running.md](running.md) has what they share: exit codes, `--json` and the store.\n"
    pending = [("touchstone", click.Context(touchstone, info_name="touchstone", terminal_width=110))]
    for title, context in pending:
        group = context.command
        for name in group.list_commands(context):
            command = group.get_command(context, name)
            inner = click.Context(command, info_name=name, parent=context, help_option_names=[])
            if isinstance(command, click.Group):
                pending.append((f"{title} {name}", inner))
            else:
                yield f"## {title} {name}\n\n```text\n{command.get_help(inner)}\n```\n"


def pages():
    return {DOCS / f"{page.__name__}.md": NOTICE + "\n".join(page()) for page in (blocks, builtins, stdlib, commands)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
