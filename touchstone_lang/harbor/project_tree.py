"""Which of a project's files a path with holes or wildcards can mean, and which of them may be copied."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache, cached_property
from pathlib import Path

from touchstone_lang.data.folders import is_taken
from touchstone_lang.errors import UserError
from touchstone_lang.harbor.file_sets import read_file
from touchstone_lang.harbor.owned_folder import LEDGER
from touchstone_lang.harbor.verifier_code import hashed, is_settings_file
from touchstone_lang.harnesses.opened_files import project_of
from touchstone_lang.harnesses.spelled_paths import HOLE
from touchstone_lang.scrub import environment_secrets


@dataclass(eq=False)
class Needs:
    """Paths are from the spec's folder."""

    files: set[str] = field(default_factory=set)
    entered: set[str] = field(default_factory=set)  # the folders that the code may look in
    listed: dict[str, set[str]] = field(default_factory=dict)  # those that it lists, with the files that it finds
    absolute: set[str] = field(default_factory=set)  # of the project, where no copy can stand
    globs: set[tuple[str, ...]] = field(default_factory=set)  # that were followed: a folder, then the pattern's parts

    @cached_property
    def highest(self) -> str:
        return max(self.entered, key=climb_of, default=".")


class ProjectTree:
    """A key is a path from `root`, the spec's folder. `homes` are the folders that hold the code."""

    def __init__(self, root: Path, homes: set[str]) -> None:
        self._root, self.homes, self.project = root, homes, project_of(root)
        top = Path(os.path.commonpath([self.path(home) for home in homes]))
        bound = self.project if (self.project / ".git").exists() else top.parent
        self.entries, self._matches = cache(self._entries_now), cache(self._matches_now)
        self.content, self.names = cache(self._content_now), cache(self._names_now)
        self.is_within, self.key = cache(lambda key: self.path(key).is_relative_to(bound)), cache(self._key_now)
        self.fillings: set[str] = set()  # every word that would fill a hole

    def follow(
        self, folder: str, parts: list[str], is_glob: bool, words: set[str], needs: Needs, beside: Sequence[Needs]
    ) -> None:
        if not parts or not (folder in self.homes or self.is_within(folder)):
            return
        part, *rest = parts
        if part in ("", ".", ".."):
            self.follow(self.key(folder, part), rest, is_glob, words, needs, beside)
            return
        needs.entered.add(folder)
        is_wild, entries = is_glob and not {*"*?["}.isdisjoint(part), self.entries(folder)
        if is_wild and {*parts} <= {"*", "**"} and (folder in self.homes or not folder.strip("./")):
            return  # all that lies beside the code, of which it can want only a part
        if is_wild and not any(HOLE in each for each in parts):
            if any((folder, *parts) in each.globs for each in beside):
                return
            needs.globs.add((folder, *parts))
        if is_wild or HOLE in part:
            by_word = self._matches(folder, part, is_wild)
            fitting = (each for word in ("", *(by_word.keys() & words)) for each in by_word.get(word, ()))
            names = [name for name, filling in fitting if filling <= words]
        else:
            names = [part] if part in entries and self._travels(folder, part) else []
        found = needs.listed.setdefault(folder, set()) if is_wild and HOLE not in part else set()
        if is_wild and part == "**":
            self.follow(folder, rest or ["*"], is_glob, words, needs, beside)
            rest = parts
        for name, key in ((name, self.key(folder, name)) for name in names):
            if not entries[name] and not rest:
                needs.files.add(key)
                found.add(key)
            elif entries[name] and not (is_wild and (self._root / key).is_symlink()):
                self.follow(key, rest or ["*"] * is_wild, is_glob, words, needs, beside)

    def _matches_now(self, folder: str, part: str, is_wild: bool) -> dict[str, list[tuple[str, set[str]]]]:
        """The names that fit, with what fills their holes, by the first of those."""
        pieces = (translate(each)[:-2] if is_wild else re.escape(each) for each in part.split(HOLE))
        pattern, found = re.compile("(.+)".join(pieces)), dict[str, list[tuple[str, set[str]]]]()
        for match in filter(None, map(pattern.fullmatch, self.entries(folder))):
            if self._travels(folder, match[0]):
                self.fillings.update(match.groups())
                found.setdefault((*match.groups(), "")[0], []).append((match[0], {*match.groups()}))
        return found

    def _travels(self, folder: str, name: str) -> bool:
        return may_travel(name) and may_travel((self._root / folder / name).resolve().name)

    def _entries_now(self, folder: str) -> dict[str, bool]:
        """Whether each is a folder. What Touchstone wrote is no part of the project."""
        paths = (each for each in self.path(folder).glob("*") if is_taken(each.name) or is_settings_file(each.name))
        found = {each: os.path.isdir(each) for each in paths if not os.path.exists(each / LEDGER)}  # noqa: PTH110, PTH112
        return {each.name: is_folder for each, is_folder in found.items() if is_folder or os.path.isfile(each)}  # noqa: PTH113

    def _names_now(self, folder: str) -> bytes:
        names = {hashed(self.key(folder, name)): may_travel(name) for name in self.entries(folder)}
        return json.dumps(names, sort_keys=True).encode()

    def path(self, key: str) -> Path:
        return Path(os.path.normpath(self._root / key))

    def _key_now(self, folder: str, name: str) -> str:
        return os.path.relpath(f"{self._root}/{folder}/{name}", self._root)

    def _content_now(self, file: str) -> bytes:
        content = read_file(self._root / file)
        if any(key in content for key in self._keys):
            raise UserError(f"{file} holds one of your keys, and would be copied", "take the key out, or move the file")
        return content

    @cached_property
    def _keys(self) -> list[bytes]:
        """A stand-in such as `not-needed` may well be in the code."""
        return [os.fsencode(each) for each in environment_secrets() if len(each) >= 16 and re.search(r"\d", each)]


def climb_of(path: str) -> int:
    return path.split("/").count("..")


def may_travel(name: str) -> bool:
    return is_taken(name) and not is_settings_file(name)
