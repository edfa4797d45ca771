"""What a survey found, for the report and for the terminal."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from touchstone_lang.survey.calls import Profile
from touchstone_lang.survey.fidelity import Fidelity
from touchstone_lang.survey.jobs import Row
from touchstone_lang.survey.real_tools import Verdict


@dataclass
class ToolFinding:
    name: str
    profile: Profile
    calls: int
    has_schema: bool
    function: str | None
    hosts: list[str]
    verdict: Verdict  # on running its own function


@dataclass
class SuiteFinding:
    name: str
    episodes: int
    cases: int
    added: int
    unconfirmed: int


@dataclass
class Findings:
    spec: Path
    episodes: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # episodes that gave no case, by reason
    simulated: int = 0  # episodes whose calls the simulator holds
    suites: list[SuiteFinding] = field(default_factory=list)
    review: list[Row] = field(default_factory=list)
    tools: list[ToolFinding] = field(default_factory=list)
    prompts: dict[str, str | None] = field(default_factory=dict)  # where the code has each file's text
    boundaries: list[tuple[str, str]] = field(default_factory=list)
    by_episode: Fidelity = field(default_factory=Fidelity)
    by_group: Fidelity = field(default_factory=Fidelity)
    by_request: Fidelity = field(default_factory=Fidelity)  # of the simulated HTTP services
    entry: str | None = None
    reason: str = ""
    faked: int | None = None  # None when personal data was kept
    taken: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def mode(self) -> str:
        return "packaged" if self.entry else "replica"

    @property
    def cases(self) -> int:
        return sum(suite.cases for suite in self.suites)

    @property
    def added(self) -> int:
        return sum(suite.added for suite in self.suites)
