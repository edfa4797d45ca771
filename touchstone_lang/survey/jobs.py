"""Groups episodes into jobs, by the changes that they made, and chooses those that become cases."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any

from touchstone_lang.survey.calls import Logs, Place, Profiles, is_write, signature
from touchstone_lang.survey.recordings import Recording

Row = dict[str, Any]  # a line of a file of cases

SIMULATED = 4 << 20  # characters of calls that the simulator holds, beyond those of the cases
_SEVERAL = "change several"
_RARE = 3


@dataclass
class Job:
    key: str  # the same in every survey
    recordings: list[Recording] = field(default_factory=list)
    chosen: list[Recording] = field(default_factory=list)
    name: str = ""
    about: str = ""
    rubric: str = ""
    rows: list[Row] = field(default_factory=list)


def jobs_of(recordings: list[Recording], profiles: Profiles, skipped: Counter[str]) -> list[Job]:
    """The commonest first. A failure shows what the services answer, but never what the agent should do."""
    keyed = []
    for each in recordings:
        if each.outcome == "failure":
            skipped["it is a known failure"] += 1
        elif each.unfinished:
            skipped["it ended in an error or was cut short"] += 1
        else:
            keyed.append((_key(each, profiles), each))
    counts = Counter(key for key, _ in keyed)
    jobs: dict[str, Job] = {}
    for key, each in keyed:
        key = _SEVERAL if key.count(" ") > 1 and counts[key] < _RARE else key
        jobs.setdefault(key, Job(key)).recordings.append(each)
    return sorted(jobs.values(), key=lambda job: (-len(job.recordings), job.key))


def _key(recording: Recording, profiles: Profiles) -> str:
    if writers := {call.tool for call in recording.calls if is_write(call, profiles) and not call.failed}:
        return " ".join(["change", *sorted(writers)])
    # A record says more about the question than a search does, and a search more than a note or a sum.
    reads = [call for call in reversed(recording.calls) if not is_write(call, profiles)] or recording.calls
    telling = max(reads, key=lambda call: (profiles[call.tool].is_lookup, isinstance(call.value, dict | list)))
    return f"answer {telling.tool}"


def choose(job: Job, most: int, known: Collection[str], skipped: Counter[str]) -> None:
    """Episodes that are cases already keep their places, and confirmed successes come before the rest."""
    seen: set[str] = set()
    for each in sorted(job.recordings, key=lambda each: (each.id not in known, each.outcome != "success")):
        same = signature([each.turns, [[call.tool, call.args] for call in each.calls]])
        if each.id not in known and same in seen:
            skipped["it repeats another episode"] += 1
        elif each.id not in known and len(job.chosen) >= most:
            skipped[f"its job has {most:,} cases already (--per-job)"] += 1
        else:
            job.chosen.append(each)
        seen.add(same)


def title_of(job: Job, names: Mapping[str, int], taken: Collection[str]) -> tuple[str, str]:
    """A name and a sentence. `names` counts the names that the app gave to all episodes."""
    kind, *tools = job.key.split()
    if job.key == _SEVERAL:
        name, about = "several_changes", "Requests that need a rare mix of changes."
    elif kind == "change":
        shortened = tools if len("_and_".join(tools)) < 45 else [tool.partition("_")[0] for tool in tools]
        name, about = f"{'_and_'.join(shortened)}_requests", f"Requests that the agent met with {' and '.join(tools)}."
    else:
        name, about = f"{tools[0]}_questions", f"The agent used {tools[0]}, answered, and changed nothing."
    given, count = Counter(each.name for each in job.recordings).most_common(1)[0]
    is_its_own = given and len(names) > 1 and count > 1 and count >= 0.8 * max(len(job.recordings), names[given])
    example = shorten(job.chosen[0].turns[0][:400], 100, placeholder=" ...")
    return given if is_its_own and given not in taken else name, f"{about}\nFor example: {example}"


def to_simulate(recordings: list[Recording], jobs: list[Job], profiles: Profiles, held: Logs) -> list[Recording]:
    """The cases' own episodes; then, while there is room, those about the same records, and then the newest."""

    def places(recording: Recording) -> set[Place | None]:
        return {profiles[call.tool].place(call.args) for call in recording.calls} - {None}

    chosen = {each.id: each for job in jobs for each in job.chosen}
    wanted = {place for each in chosen.values() for place in places(each)}
    others = [each for each in reversed(recordings) if each.id not in chosen]
    kept = {*chosen, *held}
    room = SIMULATED - sum(each.size for each in others if each.id in held)
    for each in sorted(others, key=lambda each: wanted.isdisjoint(places(each))):
        if each.id not in kept and each.size <= room:
            kept.add(each.id)
            room -= each.size
    return [each for each in recordings if each.id in kept]
