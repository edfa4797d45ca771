"""A harness's own files, from the spec's folder or from a compiled dataset."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from touchstone_lang.harbor.file_sets import read_folder, read_sets, under
from touchstone_lang.harbor.names import file_word
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.plan import Candidate


class Kit(NamedTuple):
    folder: Mapping[str, bytes]
    skills: Mapping[str, bytes]
    commands: Mapping[str, bytes]

    @classmethod
    def of(cls, candidate: Candidate, root: Path) -> Self:
        own = candidate.harness or Harness(name="")
        return cls(*(read_sets(filter(None, sets), root) for sets in ([own.folder], own.skills, own.commands)))

    @classmethod
    def compiled(cls, candidate: Candidate, dataset: Path) -> Self:
        return cls(*(read_folder(dataset / kit_folder(candidate) / part) for part in cls._fields))

    def files(self, candidate: Candidate) -> dict[str, bytes]:
        """By their path in a dataset. They stay outside every task."""
        parts = (under(f"{kit_folder(candidate)}/{part}", files) for part, files in self._asdict().items())
        return {path: content for files in parts for path, content in files.items()}


def kit_folder(candidate: Candidate) -> str:
    return f"harnesses/{file_word(candidate.name)}"
