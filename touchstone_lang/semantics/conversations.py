"""The settings that make a case a conversation, and their form in the plan."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from touchstone_lang.grading.faults import Fault, Lack
from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value, as_text
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.conversation import WORKSPACE_TOOLS, Conversation, Limits, Loaded, Responder, State, Tool
from touchstone_lang.plan.plan import Plan
from touchstone_lang.semantics import types
from touchstone_lang.semantics.bounds import COUNT, TIME_LIMIT
from touchstone_lang.semantics.files import Table
from touchstone_lang.semantics.kinds import Key
from touchstone_lang.semantics.scope import World
from touchstone_lang.semantics.state_paths import StatePaths
from touchstone_lang.semantics.terms import Term
from touchstone_lang.semantics.tool_effects import check_kinds, line_on_kinds
from touchstone_lang.semantics.tool_names import (
    TOOL,
    Offer,
    check_call,
    check_mention,
    declared_tools,
    mentions,
    tools_in,
)
from touchstone_lang.semantics.types import MAP, MONEY, STRING, Type
from touchstone_lang.semantics.written_steps import solution_steps
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Mistake

_LINKED_DEPTH = 2
_DIGESTS: WeakKeyDictionary[Table, str] = WeakKeyDictionary()


def _distinct(tools: list[Tool]) -> list[Tool]:
    names = [tool.name for tool in tools]
    if len(set(names)) < len(names):
        raise Lack(f"two of these tools are called `{max(names, key=names.count)}`")
    return tools


KEYS = {
    "tools": Key(types.list_of(TOOL), "The tools that the candidate can call.", convert=_distinct, given=True),
    "responder": Key(Type("responder"), "Who answers the candidate's questions and rules on its calls.", given=True),
    "state": Key(MAP, "What the tools work on. Each trial starts from its own copy.", given=True),
    "facts": Key(types.either(STRING, MAP), "What the responder knows and the candidate does not.", given=True),
    "max_steps": Key(COUNT, "The most replies in a trial, after which it fails. 30 a turn by default.", convert=int),
    "max_time": Key(TIME_LIMIT, "The most time that the model and the tools may take before the trial fails."),
    "max_cost": Key(types.refined(MONEY, "Positive"), "The most that a trial may cost before it fails."),
    "workspace_tools": Key(
        types.list_of(types.word(*WORKSPACE_TOOLS)),
        "The built-in tools that a case with an environment offers. All of them by default.",
        convert=lambda kinds: tuple(dict.fromkeys(kinds)),
    ),
}
TURNS = "turn"  # the setting that stands for a case's `turn` blocks
_OURS = (*KEYS, TURNS)


class Conversations:
    """Makes the conversation of each case of one declaration."""

    def __init__(self, settings: dict[str, Term], scored: Term, world: World) -> None:
        self._settings, self._world = settings, world
        self._session = session = world.session
        is_sound = "tools" not in settings or not settings["tools"].is_broken
        reads_calls = "trace" in scored.reads
        found = mentions(scored, tools_in) if is_sound and reads_calls else ()
        self._mentions = [(each, session.prepare(each.pairs)) for each in found]
        self._on_kinds = line_on_kinds(scored) if reads_calls else None
        self._paths = None
        if is_sound and "state" in settings and "changes" in scored.reads:
            self._paths = StatePaths(scored, settings["state"].is_constant, session)
        self._checked: dict[tuple[str, ...], bool] = {}

    def take(self, fields: dict[str, Any], frame: Frame) -> Conversation | None:
        """Removes its settings from `fields`."""
        own = {key: fields.pop(key) for key in _OURS if key in fields}
        tools, responder = own.get("tools", []), own.get("responder")
        if self._mentions and "todo" not in fields:
            self._check_names(tools, "environment" in fields, frame)
        if self._paths and "state" in own and "todo" not in fields:
            self._paths.check(own["state"], tools, frame)
        if tools:
            check_kinds(tools, responder, self._on_kinds, self._settings["tools"].span)
        # Facts that hold a mistake or a `todo` are missing here, and that has been reported.
        if responder is not None and ("facts" in own) == ("facts" in self._settings):
            self._check_facts(responder, own.get("facts"))
        if "solution" in fields:
            self._read_solution(fields, tools, can_act=bool(own) or "environment" in fields)
        if not own:
            return None
        return Conversation(
            tools=tuple(tool.key for tool in tools),
            responder=responder and responder.name,
            turns=tuple(own.get(TURNS, ())),
            state=self._state(own["state"]) if "state" in own else None,
            facts=own.get("facts") if responder else None,
            limits=Limits(steps=own.get("max_steps"), time=own.get("max_time"), cost=own.get("max_cost")),
            workspace_tools=own.get("workspace_tools"),
        )

    def _read_solution(self, fields: dict[str, Any], tools: list[Tool], can_act: bool) -> None:
        written, span = fields["solution"], self._settings["solution"].span
        if not (can_act and type(written) is list and written and all(type(each) is dict for each in written)):
            fields["solution"] = as_text(written)
            return
        try:
            steps = fields["solution_steps"] = solution_steps(written)
        except Lack as lack:
            lack.place = span
            raise
        fields["solution"] = next((step.agent for step in reversed(steps) if step.agent.strip()), None)
        offer = self._offer(tools, "environment" in fields)
        for step in (step for step in steps if step.call is not None and not step.failed):
            try:
                check_call(step.call or "", step.args, span, offer, self._session)
            except Mistake as mistake:  # no run depends on a solution, so it stops none
                self._session.report(replace(mistake.diagnostic, level="warning"))

    @cached_property
    def _spec_offer(self) -> Offer:
        """Worked out on use, since it looks through every file. A tool with a mistake leaves it open to others."""
        declared, world = declared_tools(self._world), self._world
        return Offer([], declared, len(declared) < len([*world.blocks("tool")]), any(world.blocks("harness")))

    def _offer(self, tools: list[Tool], has_workspace: bool) -> Offer:
        is_open = has_workspace or not tools or any(tool.parameters is None for tool in tools)
        return self._spec_offer._replace(tools=tools, has_others=is_open or self._spec_offer.has_others)

    def _check_names(self, tools: list[Tool], has_workspace: bool, frame: Frame) -> None:
        offer = self._offer(tools, has_workspace)
        keys = tuple(tool.key for tool in tools)
        for mention, evaluate in self._mentions:
            if keys not in self._checked or not mention.pairs.is_constant:
                # A line that this case never reaches may lack its data; any other lack is reported with the values.
                with suppress(Fault):
                    check_mention(mention, evaluate(frame), offer, self._session)
        self._checked[keys] = True

    def _check_facts(self, responder: Responder, own: Value) -> None:
        shared = {} if type(own) is str else responder.facts
        known = [key for facts in (shared, own) if type(facts) is dict for key in facts]
        for name in responder.needs:
            if name not in known:
                message = f"responder `{responder.name}` reads `facts.{name}`, which this case does not give"
                hint = suggest(name, known, "facts") if known else f"add `facts = {{ {name}: ... }}`"
                raise Mistake(
                    "unknown-key", message, self._settings.get("facts", self._settings["responder"]).span, hint
                )

    def _state(self, value: dict[str, Value]) -> State:
        """What came whole from a data file is named in the plan and not copied into it."""
        loaded: list[Loaded] = []

        def inline(part: Value, at: tuple[str, ...]) -> Value:
            if type(part) in (dict, list) and id(part) in self._session.origins:
                table, key = self._session.origins[id(part)]
                loaded.append(Loaded(at=at, file=self._session.relative(table.path), digest=_digest(table), key=key))
                return None
            if type(part) is dict and len(at) < _LINKED_DEPTH:
                return {key: inline(item, (*at, key)) for key, item in part.items()}
            return part

        return State(value=inline(value, ()), loaded=tuple(loaded))


def verify(plan: Plan, world: World) -> None:
    """A recorded answer is one message, so a line on what it did with tools or in later turns would mean nothing."""
    for candidate in (each for each in plan.candidates if each.recordings is not None):
        for case in plan.cases_of(candidate):
            if (own := case.conversation) and (own.tools or own.responder or own.turns or own.state):
                message = f"`{candidate.name}` has recorded answers, and cannot take part in this conversation"
                place = world.session.places["/".join(case.id.split("/")[:2])]
                raise Mistake("bad-recording", message, place, "run this case on live models, in a matrix of its own")


def _digest(table: Table) -> str:
    if table not in _DIGESTS:
        _DIGESTS[table] = digest(table.value)
    return _DIGESTS[table]
