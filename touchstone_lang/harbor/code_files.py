"""Chooses what travels with Python graders and tools. Datasets get published, so only what the code points at."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from hashlib import sha256
from itertools import combinations
from pathlib import Path
from typing import Any

from touchstone_lang.data.folders import files_in
from touchstone_lang.errors import UserError
from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.harbor.file_sets import zipped
from touchstone_lang.harbor.project_tree import Needs, ProjectTree, climb_of, may_travel
from touchstone_lang.harbor.verifier_code import (
    ALIAS,
    NAMES,
    SETTINGS,
    UNSET,
    hashed,
    mark_of,
)
from touchstone_lang.harnesses.fingerprints import A_FOLDER, VARIABLE, fingerprint
from touchstone_lang.harnesses.named_files import Source
from touchstone_lang.harnesses.spelled_paths import HOLE, Spelled
from touchstone_lang.plan.base import digest
from touchstone_lang.scrub import environment_secrets, is_secret_name

_LONGEST_PATH, _MOST_HOLES = 1000, 4  # past these it is a message
_MOST_LOOSE = 20  # files in a task; past that, writing each into every task is most of a compile


class CodeFiles:
    """What this misses, `verifier_code` turns into an error. Paths are from the spec's folder.

    `declared` files and folders travel whether or not the `sources` point at them.
    """

    def __init__(
        self, sources: Iterable[str], root: Path, declared: Iterable[str] = (), *, imports_from_above: bool = False
    ) -> None:
        self._root = root = root.resolve()
        self._sources = sorted({*map(os.path.normpath, sources)})
        if absolute := next(filter(os.path.isabs, self._sources), None):
            raise UserError(f"{absolute} cannot go into a Harbor task", "name it by a path relative to the spec")
        self._tree = ProjectTree(root, {".", *map(_folder_of, self._sources)})
        self._fingerprint, self._needs = cache(lambda key: fingerprint(root, key)), lru_cache(64)(self._needs_now)
        self._archived, self._many = lru_cache(64)(self._archived_now), cache(self._many_now)
        self._spelled, self._words, names = set[Spelled](), set[str](), set[str]()
        self._variables, self._passed, self._values = dict[str, str | None](), list[str](), set[str]()
        self._declared = {file for path in declared for file in self._all_in(path)}
        read = {file for file in self._declared if not file.endswith(".py")}
        unread, looks_above = {*self._sources} | (self._declared - read), imports_from_above
        while unread:  # a script that the code names can name files in its turn
            for file in sorted(unread):
                source = Source(root / file, or_settings=False)
                if spelled := source.spelled(file):
                    self._spelled |= spelled
                    self._tree.homes.add(_folder_of(file))
                names |= source.variables()
                if looks_above := looks_above or source.extends_import_path():
                    self._spelled |= self._imported_from_above(file, source)
            secrets = environment_secrets()
            self._variables = {name: os.environ.get(name) for name in sorted(names)}
            self._passed = [n for n, value in self._variables.items() if not is_secret_name(n) and value not in secrets]
            self._words = {each.path for each in self._spelled if each.is_string and HOLE not in each.path}
            self._values = {*filter(None, map(self._variables.get, self._passed))}
            read |= unread
            unread = self._needs_now(frozenset()).files - read
        self.variables_set = [name for name, value in self._variables.items() if value is not None]
        # Under another name, so that one such as PYTHONPATH reaches only the grader.
        self.env = {f"{ALIAS}{n}": f"${{{name}:-{UNSET}}}" for n, name in enumerate(self._passed)}

    def _all_in(self, path: str) -> list[str]:
        if not all(map(may_travel, path.split("/"))):
            raise UserError(f"`{path}` is never copied", "take it out of `files`, and give the server values by `env`")
        inside = files_in(self._root / path) if (self._root / path).is_dir() else ["."]
        files = (os.path.normpath(f"{path}/{each}") for each in inside)
        return [file for file in files if all(map(may_travel, file.split("/")))]

    def _imported_from_above(self, file: str, source: Source) -> set[Spelled]:
        """The project's modules, in any folder that the code may have put in `sys.path`."""
        above = (os.path.relpath(each, self._root) for each in self._tree.path(file).parents)
        folders = [*filter(self._tree.is_within, above)]
        paths = (f"{folder}/{name}" for name in source.module_files() for folder in folders)
        return {Spelled(path) for path in paths if self._tree.path(path).is_file()}

    def needs(self, arguments: Iterable[str]) -> Needs:
        given = frozenset(arguments)
        return self._needs(frozenset() if self._are_idle(given) else given)

    def parts(self, arguments: Iterable[str]) -> list[Needs]:
        """`needs`, split so that cases share all but the last: the source's, each large argument's, and the rest."""
        given, parts = frozenset(arguments), [self.needs(())]
        if self._are_idle(given):
            return [*parts, Needs()]
        parts += filter(None, map(self._many, sorted(given)))
        return [*parts, self._needs_now(given, beside=parts)]

    def _are_idle(self, words: frozenset[str]) -> bool:
        """Whether they point at nothing. Most arguments are expected answers."""
        starts = {word.partition("/")[0] for word in words}
        is_idle = self._tree.fillings.isdisjoint(words) and starts.isdisjoint(("", ".", ".."))
        return is_idle and all(self._tree.entries(home).keys().isdisjoint(starts) for home in self._tree.homes)

    def _many_now(self, word: str) -> Needs | None:
        needs = self._needs_now(frozenset([word]), beside=[self.needs(())])
        return needs if len(needs.files) > _MOST_LOOSE else None

    def record(self, needs: Needs) -> dict[str, str | None]:
        """As `Run.graded_with` has it."""
        keys = [*sorted(needs.files.difference(self._sources)), *(VARIABLE + name for name in self._passed)]
        found = {key: self._fingerprint(key) for key in keys}
        for folder, files in sorted(needs.listed.items()):
            data = sorted(files.difference(self._sources))
            found[folder] = (
                f"{A_FOLDER} {digest(data)}" if data or folder in self._tree.homes else self._fingerprint(folder)
            )
        return found

    def packed(
        self, needs: Needs, top: str = "code", beside: Iterable[str] = ()
    ) -> tuple[dict[str, Any], dict[str, bytes]]:
        """For `verifier_code`: its settings and its files. `beside` are other paths that `top` must have room for."""
        folder = stand_in(top, self._root, (*needs.entered, *beside))
        files = {os.path.normpath(f"{folder}/{file}"): self._tree.content(file) for file in sorted(needs.files)}
        if all(file.startswith("../") for file in needs.files):
            files[f"{folder}/.keep"] = b""
        files |= {f"{NAMES}/{hashed(each)}": self._tree.names(each) for each in sorted(needs.entered)}
        # What a listing that was not understood could find, it could find in any folder.
        unsure = {each.path.rpartition("/")[2] for each in self._spelled if each.is_listing and HOLE in each.path}
        whole = [
            each
            for each in sorted(needs.listed)
            if not any(
                fnmatchcase(name, pattern.replace(HOLE, "*")) and not is_folder
                for pattern in unsure
                for name, is_folder in self._tree.entries(each).items()
                if self._tree.key(each, name) not in needs.files and may_travel(name)
            )
        ]
        settings = {"folder": folder, "listed": whole, "absolute": sorted(map(hashed, needs.absolute))}
        variables = {
            name: mark_of(value if name in self._passed else value and "") for name, value in self._variables.items()
        }
        return {**settings, "passed": self._passed, "variables": variables, "read": self.record(needs)}, files

    def of_task(self, arguments: Iterable[str]) -> tuple[dict[str, Any], dict[str, bytes]]:
        """As `packed`. Many files go into archives that tasks share, and beside those go the case's own."""
        given = frozenset(arguments)
        *shared, own = parts = self.parts(given)
        # Two listings of one folder have one record.
        is_split = all(one.listed.keys().isdisjoint(other.listed.keys()) for one, other in combinations(parts, 2))
        if not is_split or all(len(each.files) <= _MOST_LOOSE for each in shared):
            if len((needs := self.needs(given)).files) <= _MOST_LOOSE:
                return self.packed(needs)
            shared, own = [needs], Needs()
        highest = max((each.highest for each in (*shared, own)), key=climb_of)
        files = dict(self._archived(each, climb_of(highest)) for each in shared)
        settings: dict[str, Any] = {"archives": [*files], "folder": stand_in("code", self._root, [highest])}
        if own.listed or own.absolute or not (own.files <= shared[0].files and own.entered <= shared[0].entered):
            settings["more"], loose = self.packed(own, beside=[highest])
            files |= loose
        return settings, files

    def _archived_now(self, needs: Needs, climb: int) -> tuple[str, bytes]:
        """As `packed`, in one file, with its name."""
        settings, files = self.packed(needs, beside=["../" * climb])
        archive = zipped({**files, SETTINGS: json.dumps(settings).encode()})
        return f"code-{sha256(archive).hexdigest()[:20]}.zip", archive

    def _spelled_with(self, handed: set[str]) -> set[Spelled]:
        given = {each for each in handed if self._tree.path(each).is_relative_to(self._tree.project)}
        # A plain string may be joined to a folder that could not be told.
        loose = {*given, *(each for each in self._words if each.strip("./") and "/" not in each)}
        joined = {Spelled(f"{home}/{word}") for word in loose for home in self._tree.homes if not word.startswith("/")}
        # A hole is filled by one name, so a folder that is further away is written in.
        folders = [word for word in given if "/" in word and os.path.isdir(self._tree.path(word))]  # noqa: PTH112
        opening = [each for each in self._spelled if each.path.startswith(f"{HOLE}/")] if folders else []
        within = {each._replace(path=each.path.replace(HOLE, folder, 1)) for each in opening for folder in folders}
        return {*self._spelled, *map(Spelled, given), *joined, *within}

    def _needs_now(self, arguments: frozenset[str], beside: Sequence[Needs] = ()) -> Needs:
        needs = Needs() if beside else Needs({*self._sources, *self._declared})
        handed = self._values | arguments
        spelled, words = self._spelled_with(handed), self._words | handed
        if beside:
            spelled -= {each for each in self._spelled_with(self._values) if HOLE not in each.path}
        for path, is_listing, _ in spelled:
            if path.startswith("/"):
                if self._tree.path(path).is_relative_to(self._tree.project) and os.path.exists(path):  # noqa: PTH110
                    needs.absolute.add(os.path.normpath(path))
            elif len(path) < _LONGEST_PATH and path.count(HOLE) <= _MOST_HOLES:
                for start in self._tree.homes if path.startswith(f"{HOLE}/") else ["."]:
                    self._tree.follow(
                        start, path.split("/"), is_listing, handed if is_listing else words, needs, beside
                    )
        # SQLite keeps its latest changes in a log beside the database.
        logs = (f"{file}-wal".rpartition("/") for file in needs.files)
        needs.files |= {"".join(log) for log in logs if log[2] in self._tree.entries(log[0] or ".")}
        for folder in {*needs.entered, *map(_folder_of, needs.files), "."}:
            top = os.path.commonpath([self._tree.path(folder), self._tree.project])
            above = (
                each for each in (self._tree.path(folder), *self._tree.path(folder).parents) if each.is_relative_to(top)
            )
            needs.entered.update(os.path.relpath(each, self._root) for each in above)
        return needs


def stand_in(top: str, root: Path, paths: Iterable[str]) -> str:
    """The folder that stands for the spec's. It is nested as deep as any path climbs above it."""
    depth = max(map(climb_of, paths), default=0)
    return "/".join((top, *(("spec",) * depth + root.resolve().parts[1:])[-depth:][:depth]))


def _folder_of(file: str) -> str:
    return file.rpartition("/")[0] or "."


def arguments_in(tree: Tree, values: list[Any], *, is_given: bool = False) -> Iterator[str]:
    """The words that are known to be handed to `python(...)`."""
    form, data, *children = tree
    if is_given and form in ("const", "slot"):
        yield from _words_in(values[data] if form == "slot" else data)
    is_call = form == "call" and data[0] == "python"
    for child in children[is_call:]:
        yield from arguments_in(child, values, is_given=is_given or is_call)


def _words_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _words_in(each)
    elif isinstance(value, str | int) and 0 < len(word := str(value)) < _LONGEST_PATH and HOLE not in word:
        yield word
