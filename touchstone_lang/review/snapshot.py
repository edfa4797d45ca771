"""One moment of a review: the spec as it was compiled, and the run as that spec grades it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from touchstone_lang.bundled import STDLIB
from touchstone_lang.errors import UserError
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.review.edits import ChangedMeanwhile
from touchstone_lang.review.regraded import Key, Original, Regraded
from touchstone_lang.review.sites import Site, Sites
from touchstone_lang.semantics.compiler import Compilation

Stamps = dict[Path, object]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Readers hold one and need no lock."""

    compilation: Compilation
    stamps: Stamps
    graded: Regraded
    offered: tuple[str, ...]  # the runs that this one was chosen from, the newest last
    passed_over: str = ""  # why the newest has nothing to review, if so

    @classmethod
    def of(
        cls, compilation: Compilation, stamps: Stamps, graded: Regraded, offered: tuple[str, ...], passed_over: str
    ) -> "Snapshot":
        """The compilation's own cases are let go, since the regraded plan has their like."""
        return cls(replace(compilation, plan=graded.plan), stamps, graded, offered, passed_over)

    @property
    def original(self) -> Original:
        return self.graded.original

    @cached_property
    def clean(self) -> Cleaner:
        return Cleaner(self.graded.plan)

    @cached_property
    def _sites(self) -> Sites:
        return Sites(self.compilation)

    @property
    def unrun(self) -> int:
        """The stored trials that need a new run."""
        return len(self.original.run.trials) - len(self.graded.run.trials)

    def owns(self, path: Path) -> bool:
        return path in self.stamps and not path.is_relative_to(STDLIB)

    def check_own(self, path: Path) -> None:
        if not self.owns(path):
            raise UserError(f"{path.name} is not one of this spec's own files, so I will not change it")

    def check_unchanged(self, path: Path) -> None:
        self.check_own(path)
        if stamp(path) != self.stamps[path]:
            raise ChangedMeanwhile(path)

    def site(self, key: Key) -> Site:
        if key not in self.graded.results:
            raise UserError("this trial's case has changed, so it needs a new run")
        return self._sites.of(self.graded.case(key), self.graded.layout(key))


def stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def stamps_of(compilation: Compilation) -> Stamps:
    """A spec that was saved while it was being compiled gets a stamp that nothing matches."""
    stamps = {path: stamp(path) for path in compilation.session.read}
    for module in compilation.root.world.modules.values():
        if compilation.session.files.source(module.path).text != module.source.text:
            stamps[module.path] = object()
    return stamps
