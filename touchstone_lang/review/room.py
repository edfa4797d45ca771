"""What all the reviewers of one spec share."""

import re
import threading
from typing import TYPE_CHECKING, NamedTuple

from touchstone_lang.review.bench import Bench
from touchstone_lang.review.narration import Document
from touchstone_lang.review.queue import TITLES, Queue
from touchstone_lang.review.run_advice import coverage, unrecorded
from touchstone_lang.review.snapshot import Snapshot
from touchstone_lang.review.verdicts import Share, Verdicts
from touchstone_lang.store.reviews import Change

if TYPE_CHECKING:
    from touchstone_lang.review.assistant import Assistant

_MOST_CHANGES = 50
_NAME = re.compile(r"\S*[./]\w")  # of a file, whose letter case matters


class Table(NamedTuple):
    """The run as it is graded now, with what has been said of it."""

    snapshot: Snapshot
    verdicts: Verdicts
    queue: Queue


class Room:
    def __init__(self, bench: Bench, assistant: "Assistant | None" = None) -> None:
        self.bench, self.assistant = bench, assistant
        self.lock = threading.RLock()  # over the verdicts and the queue; never held while grading
        self._table: Table | None = None

    def table(self) -> Table:
        self.bench.refresh()
        with self.lock:
            snapshot, table = self.bench.snapshot, self._table
            if table is None or table.snapshot.original is not snapshot.original:
                verdicts = Verdicts(self.bench.reviews, snapshot.original)
                table = Table(snapshot, verdicts, Queue(snapshot.graded, verdicts))
            elif snapshot.unrun < table.snapshot.unrun:
                table = Table(snapshot, table.verdicts, Queue(snapshot.graded, table.verdicts))
            self._table = table._replace(snapshot=snapshot)
            return self._table

    def document(self) -> Document:
        snapshot, verdicts, queue = self.table()
        clean, problem = snapshot.clean, self.bench.problem
        with self.lock:
            trust, waiting = verdicts.trust(snapshot.graded), queue.waiting()
        judges = snapshot.graded.decision.judges if snapshot.graded.plan.judges else ()
        return {
            "trust": {name: _share(share) for name, share in trust._asdict().items()},
            "waiting": [{"reason": each, "title": title, "count": waiting[each]} for each, title in TITLES.items()],
            "judges": [
                {
                    "name": clean(each.judge),
                    "labels": each.rows,
                    "kappa": each.agreement and each.agreement.kappa.value,
                    "interval": each.agreement and each.agreement.kappa.interval,
                }
                for each in judges
            ],
            "changes": [
                {"id": each.id, "words": clean(each.words), "by": clean(each.reviewer), "fate": _fate(each)}
                for each in self.bench.reviews.changes()[:_MOST_CHANGES]
            ],
            "coverage": clean(coverage(snapshot)),
            "unrun": snapshot.unrun,
            "unrecorded": clean(unrecorded(snapshot)),
            "problem": problem and clean(sentence(problem.message, problem.hint)),
        }


def sentence(*parts: str) -> str:
    """An error's message and hint, as they are said to a reviewer."""
    ended = (part if part.endswith((".", "?", "!")) else f"{part}." for part in parts if part)
    return " ".join(part if _NAME.match(part) else part[0].upper() + part[1:] for part in ended)


def _fate(change: Change) -> str | None:
    return "Undone" if change.undone else "Replaced" if change.is_replaced else None


def _share(share: Share) -> Document:
    return {**share._asdict(), "rate": share.rate}
