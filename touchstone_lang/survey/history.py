"""Follows the records through one episode: what each call found, and what it left."""

from dataclasses import dataclass

from touchstone_lang.survey.calls import Arguments, Call, Place, Profiles, Record, signature

Actions = dict[str, list[Arguments]]  # the writes that succeeded, by tool


@dataclass
class Moment:
    call: Call
    place: Place | None
    before: Record | None  # None when the episode does not show it
    after: Record | None
    earlier: Actions
    wrote: bool


def moments_of(log: list[Call], profiles: Profiles) -> list[Moment]:
    moments: list[Moment] = []
    known: dict[Place, Record] = {}
    unseen: dict[Place, Moment] = {}  # writes whose effect the next lookup will show
    actions: Actions = {}
    for call in log:
        profile = profiles[call.tool]
        place, wrote = profile.place(call.args, call.value), profile.writes_with(call.args) and not call.failed
        shown = call.value if profile.returns_record and not call.failed and isinstance(call.value, dict) else None
        before = known.get(place) if place else None
        moment = Moment(call, place, before, shown if shown is not None or wrote else before, actions, wrote)
        moments.append(moment)
        if place and shown is not None:
            known[place] = shown
            if (waiting := unseen.pop(place, None)) and not wrote:
                waiting.after = shown
        elif place and wrote:
            known.pop(place, None)
            unseen[place] = moment
        known |= profile.listed(call.value)
        if wrote:
            actions = with_action(actions, call.tool, profile.essential(call.args))
    return moments


def with_action(actions: Actions, tool: str, args: Arguments) -> Actions:
    """Sorted, so that the order of independent writes makes no difference."""
    return {**actions, tool: sorted([*actions.get(tool, ()), args], key=signature)}


def first_versions(moments: list[Moment], profiles: Profiles) -> dict[Place, Record]:
    """The records that the episode looked up before it wrote to them."""
    found: dict[Place, Record] = {}
    written: set[Place] = set()
    for moment in moments:
        for place, record in profiles[moment.call.tool].listed(moment.call.value).items():
            if place not in written:
                found.setdefault(place, record)
        if moment.place and moment.wrote:
            written.add(moment.place)
        elif moment.place and moment.place not in written and moment.after and profiles[moment.call.tool].is_lookup:
            found.setdefault(moment.place, moment.after)
    return found
