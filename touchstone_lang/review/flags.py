"""Takes out the parameters and `let` names that singled a case out, once a correction leaves nothing to read them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from touchstone_lang.review.conditions import FLAG, SUITE_FLAG
from touchstone_lang.review.splices import Splices
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

Flag = tuple[Path, str, str]  # its file, its grader or suite, and its name

_DECLARED = re.compile(rf"\b{FLAG}\w+: bool = false|let {SUITE_FLAG}\w+ = false".encode())


def without_idle_flags(before: Mapping[Path, bytes], after: Mapping[Path, bytes]) -> dict[Path, bytes]:
    """Both have all the spec's own files. A name that nothing read before is the author's, and stays."""
    files, authors = dict(after), None
    while idle := {flag for path, saved in files.items() for flag in _idle(path, saved)}:
        authors = authors or {flag for path, saved in before.items() for flag in _idle(path, saved)}
        if not idle - authors:
            break
        flag = min(idle - authors)
        files = {path: _without(flag, path, saved) for path, saved in files.items()}
    return files


def _read(saved: bytes) -> tuple[str, list[tree.Statement]]:
    text = saved.decode("utf-8-sig").replace("\r\n", "\n")
    return text, parse(Source("spec", text))[0].statements


def _within(nodes: Sequence[tree.Node]) -> Iterator[tree.Node]:
    for node in nodes:
        yield node
        yield from _within(list(tree.children(node)))


def _idle(path: Path, saved: bytes) -> Iterator[Flag]:
    if not _DECLARED.search(saved):
        return
    for block in (each for each in _read(saved)[1] if isinstance(each, tree.Block) and each.name):
        nodes = list(_within(block.body))
        naming = {id(each.name) for each in nodes if isinstance(each, tree.Binding)}
        naming |= {id(name) for each in nodes if isinstance(each, tree.Call) for name, _ in each.arguments}
        read = {each.text for each in nodes if isinstance(each, tree.Name) and id(each) not in naming}
        read |= {word for each in nodes if isinstance(each, tree.String) for word in re.findall(r"\w+", each.value)}
        names = [each.name.text for each in block.parameters or () if each.name.text.startswith(FLAG)]
        lets = (each.name.text for each in block.body if isinstance(each, tree.Binding))
        names += [name for name in lets if name.startswith(SUITE_FLAG)]
        yield from ((path, inline(block.name or block.kind), name) for name in names if name not in read)


def _without(flag: Flag, path: Path, saved: bytes) -> bytes:
    home, owner, name = flag
    if name.encode() not in saved:
        return saved
    text, statements = _read(saved)
    splices = Splices(text)
    for block in (each for each in statements if isinstance(each, tree.Block)):
        if path == home and block.name and inline(block.name) == owner:
            _drop(splices, [(each.name, each) for each in block.parameters or ()], name)
            for let in _within(block.body):
                if isinstance(let, tree.Binding) and let.name.text == name:
                    splices.delete(let)
    for call in _within(statements):
        if isinstance(call, tree.Call) and inline(call.function).rpartition(".")[2] == owner:
            _drop(splices, call.arguments, name)
    return splices.applied_to(saved)


def _drop(splices: Splices, items: Sequence[tuple[tree.Name | None, tree.Node]], name: str) -> None:
    """From a list in parentheses, with one of the commas beside it."""
    for at, (said, item) in enumerate(items):
        if said and said.text == name:
            following = (items[1][0] or items[1][1]).start if len(items) > 1 else splices.text.index(")", item.end)
            splices.between(*((items[at - 1][1].end, item.end) if at else (said.start, following)), "")
