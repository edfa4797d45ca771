"""How well the simulator answers episodes that it has not seen."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from touchstone_lang.harnesses import CannotAnswer
from touchstone_lang.plan.base import digest
from touchstone_lang.survey.calls import Call, Logs, Profiles
from touchstone_lang.survey.history import moments_of
from touchstone_lang.survey.learning import agrees, with_rules
from touchstone_lang.survey.simulator import Simulator
from touchstone_lang.survey.trial import Trial

FOLDS = 5


@dataclass
class Tally:
    right: int = 0
    wrong: int = 0
    missed: int = 0

    @property
    def calls(self) -> int:
        return self.right + self.wrong + self.missed

    @property
    def fidelity(self) -> float | None:
        return self.right / (self.right + self.wrong) if self.right + self.wrong else None

    @property
    def miss_rate(self) -> float | None:
        return self.missed / self.calls if self.calls else None


@dataclass
class Fidelity:
    overall: Tally = field(default_factory=Tally)
    by_tool: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    not_compared: Counter[str] = field(default_factory=Counter)  # `tool.field`, for new ids and times


def held_out(logs: Logs, profiles: Profiles, groups: Mapping[str, str]) -> Fidelity:
    """Each episode is answered by a simulator whose recordings and rules come from the other folds.

    Episodes of one group are held out together. With a single group there is nothing to learn from, and no figure.
    """
    found, trial = Fidelity(), Trial({})
    names = sorted({groups.get(episode, episode) for episode in logs}, key=digest)
    folds = {name: index % FOLDS for index, name in enumerate(names)}
    for fold in range(min(FOLDS, len(names))) if len(names) > 1 else ():
        seen = {episode: log for episode, log in logs.items() if folds[groups.get(episode, episode)] != fold}
        simulator = Simulator(with_rules(seen, profiles), seen)
        for episode in (episode for episode in logs if episode not in seen):
            _replay(logs[episode], simulator, trial, found)
    return found


def _replay(log: list[Call], simulator: Simulator, trial: Trial, found: Fidelity) -> None:
    """After each call the state is set to what really happened, so one miss does not cause all the later ones."""
    trial.start({})
    for moment in moments_of(log, simulator.profiles):
        call = moment.call
        answer, verdict = None, "missed"
        with suppress(CannotAnswer):
            answer = simulator.answer(call.tool, call.args, trial)
            verdict = "right" if agrees(answer, call.result) else "wrong"
            found.not_compared.update(f"{call.tool}.{name}" for name in answer.made_up)
        for tally in (found.overall, found.by_tool[call.tool]):
            setattr(tally, verdict, getattr(tally, verdict) + 1)
        shown = simulator.profiles[call.tool].returns_record
        # An effect that only a later lookup reveals is not given away: that lookup is the test of it.
        simulator.note(call, moment.after if shown else answer.after if answer else None, trial)
        for place, record in simulator.profiles[call.tool].listed(call.value).items():
            trial.put(place, record)
        if moment.place and shown and not call.failed and moment.after is not None:
            trial.put(moment.place, moment.after)
