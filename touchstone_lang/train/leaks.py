"""Finds a secret in anything that a case's RL task or reward would be given a copy of."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from touchstone_lang.data.load import load
from touchstone_lang.errors import UserError
from touchstone_lang.harbor.code_files import CodeFiles, arguments_in
from touchstone_lang.harbor.file_sets import read_sets
from touchstone_lang.harbor.loop_files import case_paths, tool_code
from touchstone_lang.harbor.project_tree import Needs
from touchstone_lang.plan.base import Frozen, digest
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.scrub import holds_secret
from touchstone_lang.train.sources import Posed


class Leaks:
    """Each part that cases share is searched once."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._found: dict[tuple[str, ...], str | None] = {}
        self._code: dict[str, CodeFiles] = {}
        self._in_shared: dict[Needs, str | None] = {}
        self._in_tool_data: dict[str, str | None] = {}

    def place_in(self, posed: Posed, spec: Path) -> str | None:
        """The first file that holds one, or else the block. A file that cannot be read is refused when it is copied."""
        with suppress(OSError, UserError):
            return next(filter(None, self._places(posed, spec.parent)), None)
        return None

    def _places(self, posed: Posed, root: Path) -> Iterator[str | None]:
        case, variation, grading, plan = posed.case, posed.variation, posed.grading, posed.source.run.plan
        conversation = case.conversation
        paths = conversation.files(variation.tools) if conversation else set()
        if conversation and any(variation.tools[key].files or variation.tools[key].mcp for key in conversation.tools):
            if (run := posed.source.run.id) not in self._in_tool_data:  # all tools' data is chosen together
                code = tool_code(plan, root)
                self._in_tool_data[run] = code and self._in_files(code[1].files - case_paths(plan), root)
            yield self._in_tool_data[run]
        if grading.python:
            if case.grading not in self._code:
                self._code[case.grading] = CodeFiles(grading.sources, root)
            *shared, own = self._code[case.grading].parts(arguments_in(grading.tree, case.values))
            for needs in shared:
                if needs not in self._in_shared:
                    self._in_shared[needs] = self._in_files(needs.files, root)
                yield self._in_shared[needs]
            paths = paths | own.files
        yield self._in_files(paths, root)
        for part in conversation.state.loaded if conversation and conversation.state else ():
            # As data too: the file may be compressed, or a table whose column is named like a credential.
            yield self._once(("data", part.file), part.file, partial(load, root / part.file))
        blocks: list[tuple[str, Frozen]] = []
        if case.environment:
            environment = variation.environments[case.environment]
            for files in filter(None, (*environment.files, *environment.hidden, environment.context)):
                yield self._in_set(files, root)
            blocks.append((f"environment `{environment.name}`", environment))
        if conversation:
            blocks += ((f"tool `{key}`", variation.tools[key]) for key in conversation.tools)
            if conversation.responder:
                blocks.append((f"responder `{conversation.responder}`", plan.responders[conversation.responder]))
        blocks += ((f"judge `{name}`", plan.judges[name]) for name in grading.judges)
        for name, block in blocks:  # a judge's gold rows are not copied
            yield self._once(("block", variation.name, name), name, partial(block.model_dump, exclude={"audit"}))
        yield self._once(("grading", case.grading), "a grading line", lambda: grading.tree)
        if self._holds_one([variation.choices, case.model_dump(exclude_defaults=True)]):
            yield "the case itself"

    def _in_files(self, paths: set[str], root: Path) -> str | None:
        own = (path for path in sorted(paths) if "node_modules" not in path.split("/"))  # packages' samples are no keys
        places = (self._once(("file", path), path, partial(_file_text, root / path)) for path in own)
        return next(filter(None, places), None)

    def _once(self, key: tuple[str, ...], place: str, content: Callable[[], object]) -> str | None:
        if key not in self._found:
            self._found[key] = place if self._holds_one(content()) else None
        return self._found[key]

    def _in_set(self, files: FileSet, root: Path) -> str | None:
        if (key := ("set", digest(files))) not in self._found:
            found = read_sets([files.model_copy(update={"at": ""})], root)
            path = next(
                (path for path, content in found.items() if self._holds_one(content.decode(errors="replace"))), None
            )
            self._found[key] = path and str(Path(files.folder or "", path))
        return self._found[key]

    def _holds_one(self, value: object) -> bool:
        return holds_secret(value, self._secrets)


def _file_text(path: Path) -> str:
    return path.read_text("utf-8", "replace")
