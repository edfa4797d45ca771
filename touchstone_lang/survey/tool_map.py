"""What the episodes say of each tool: its schema, its function, and the services that it reaches."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from touchstone_lang.results.episode import Episode
from touchstone_lang.survey.recordings import outermost_runs


@dataclass
class Seen:
    definition: dict[str, Any] | None = None  # the latest that a model was shown
    function: str = ""
    methods: set[str] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)
    returns_text: bool | None = None
    raises: str | None = None


@dataclass
class ToolMap:
    tools: dict[str, Seen] = field(default_factory=dict)
    models: Counter[str] = field(default_factory=Counter)

    def add(self, episode: Episode) -> None:
        self.models.update([episode.model] if episode.model else [])
        for each in episode.tools:
            if "name" in (definition := each.get("function") or {}):
                self.of(definition["name"]).definition = definition
        for run in outermost_runs(episode):
            seen = self.of(run.name)
            seen.function = run.function or seen.function
            seen.methods.update(each.method for each in run.http)
            seen.hosts.update(urlsplit(each.url).netloc for each in run.http)
            if run.error is None:
                seen.returns_text = isinstance(run.result, str)
            else:
                seen.raises = run.error.partition(":")[0]

    def of(self, tool: str) -> Seen:
        return self.tools.setdefault(tool, Seen())
