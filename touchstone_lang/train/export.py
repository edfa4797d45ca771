"""Turns runs into a folder of training files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.plan.secrets import secret_names
from touchstone_lang.plan.training import Training
from touchstone_lang.report.wording import counted
from touchstone_lang.results.run import TrialResult
from touchstone_lang.results.scratch import needing_room
from touchstone_lang.scrub import environment_secrets
from touchstone_lang.train.folder import MANIFEST, drafting
from touchstone_lang.train.holdout import withheld_cases
from touchstone_lang.train.manifest import Manifest, described
from touchstone_lang.train.reasons import WORDS, LeftOut
from touchstone_lang.train.rewardable import CAUSES, NoReward
from touchstone_lang.train.rl import PROMPTS, RL_TASKS, RlFiles, Routing
from touchstone_lang.train.roles import Roles, assign_roles
from touchstone_lang.train.selection import PREFERENCES, SFT, Selection, Tally
from touchstone_lang.train.sources import Cases, Posed, Source, Texts
from touchstone_lang.train.trainers import TRIAL_BASE, base_model, draft_trainers

_PLACES_NAMED = 5
_REMEDIES = {
    LeftOut.OUTDATED: "run the spec as it is now, or keep an old run as it was with `--run ID`",
    LeftOut.NOT_REGRADED: "`touchstone run` pays for those calls, and so does `--budget`",
    LeftOut.HELD_OUT: "lower the hold-out, as with `--holdout 0%`, or add cases",
    LeftOut.ERROR: "run again, which retries the trials that ended in an error",
    LeftOut.DISTRUSTED_JUDGE: "improve the judge until `touchstone audit` passes; with jobs, name their spec too",
    LeftOut.CUT_OFF: "raise the limit that cut the answers off",
    LeftOut.EMPTY: "see why with `touchstone show`; a model that only thinks may need more `max_tokens`",
    LeftOut.BELOW_THRESHOLD: "lower `--threshold`, or run a stronger model as the teacher",
    LeftOut.BROKE_REQUIRE: "run a stronger model as the teacher",
}


@dataclass(frozen=True, slots=True)
class Export:
    out: Path
    rows: dict[str, int]  # of each data file that was written
    trials: int
    cases: int
    held_out: int
    tally: Tally
    no_reward: Counter[NoReward]  # the RL tasks that have no prompt
    secret_tasks: int  # the RL tasks that were not made, as they would hold a secret
    commands: dict[str, str]  # by trainer, to run in `out`
    notes: list[str]


@needing_room()
def export(sources: Sequence[Source], training: Training, out: Path) -> Export:
    """At most one source is a spec's run. Only one case's text is in memory at a time."""
    roles = assign_roles(sources, training)
    cases = Cases(sources)
    withheld = withheld_cases(cases, training.holdout)
    named = (name for source in sources for name in (*secret_names(source.run.plan), *source.secret_names))
    secrets = environment_secrets(named)
    with drafting(out) as draft:
        manifest = Manifest(draft)
        selection, routing = Selection(training, roles, secrets, draft), Routing(roles.students, secrets)
        rl, total = RlFiles(draft, secrets), Tally()
        for source in sources:
            total.left_out.update(source.lost)
        trials = sum(cases.trials.values()) + total.left_out.total()
        for case_id, posings in cases.items():
            no_reward = None
            if why := withheld.get(case_id):
                tally = Tally(left_out=Counter({LeftOut.HELD_OUT: sum(len(posed.trials) for posed in posings)}))
                routes = ["holdout"]
            else:
                tally = selection.select(posings, _texts(posings, selection))
                choices, why = routing.route(posings)
                reasons = [rl.add(choice) for choice in choices]
                no_reward = next(filter(None, reasons), None)
                taken = {"distill": tally.examples, "sft": tally.examples, "preferences": tally.pairs}
                routes = [route for route, count in (taken | {"rl": len(choices)}).items() if count]
            manifest.add_case(posings, routes, why, tally, no_reward)
            total.add(tally)
        if not draft.rows:
            raise _nothing_qualifies(total, sources)

        rows = dict(draft.rows)
        base = base_model(training, sources)
        launched = selection.structured | ({PROMPTS} if PROMPTS in rows else set())
        commands = draft_trainers(draft, base or TRIAL_BASE, launched, rl.needs_touchstone)
        notes = [*_shortfalls(sources), *_notes(sources, training, roles, rows, routing), *_reward_notes(rl)]
        if commands and base is None:
            notes.append(f"The configs train {TRIAL_BASE}; name your own weights with `--base`")
        unmade = routing.secret_places.total()
        result = Export(out, rows, trials, len(cases), len(withheld), total, rl.no_reward, unmade, commands, notes)
        files = {name: rows.get(name) for name in draft.names if name != MANIFEST}
        manifest.finish(
            {
                "sources": [described(source, count) for source, count in cases.trials.items()],
                "training": training.model_dump() | {"base": base or TRIAL_BASE},
                "teachers": sorted(roles.teachers),
                "students": sorted(roles.students),
                **figures(result),
                "commands": commands,
                "files": files,
            }
        )
        notes += (f"In the RL tasks: {note}" for note in rl.compile(sources, routing.chosen))
        draft.publish()
    return result


def _texts(posings: Sequence[Posed], selection: Selection) -> Texts:
    wanted: dict[Source, list[TrialResult]] = {}
    for posed in posings:
        wanted.setdefault(posed.source, []).extend(t for t in posed.trials if not selection.unusable(posed, t))
    return Texts(wanted)


def figures(result: Export) -> dict[str, Any]:
    tally = result.tally
    counts = {
        "cases": result.cases,
        "held_out_cases": result.held_out,
        "trials": result.trials,
        "examples": tally.examples,
        "pairs": tally.pairs,
        "rl_tasks": result.rows.get(RL_TASKS, 0),
        "rl_tasks_with_secrets": result.secret_tasks,
        "rl_prompts": result.rows.get(PROMPTS, 0),
        "copied_steps": tally.copied_steps,
        "scrubbed_examples": tally.scrubbed,
    }
    left_out = {reason.value: tally.left_out[reason] for reason in LeftOut}
    no_reward = {reason.value: result.no_reward[reason] for reason in NoReward}
    return {"counts": counts, "left_out": left_out, "no_reward": no_reward}


def _nothing_qualifies(total: Tally, sources: Sequence[Source]) -> UserError:
    causes = (+total.left_out).most_common()
    shortfalls = "".join(f". {note}" for note in _shortfalls(sources))
    if not causes:
        hint = "run `touchstone run` first, or name a `--teacher`"
        return UserError(f"there are no trials to train on{shortfalls}", hint)
    listed = ", ".join(f"{count:,} {WORDS[reason]}" for reason, count in causes)
    # The hold-out is the cause only when it took everything.
    main = next((reason for reason, _ in causes if reason != LeftOut.HELD_OUT), LeftOut.HELD_OUT)
    return UserError(f"no trial qualifies, so nothing was written: {listed}{shortfalls}", _REMEDIES.get(main, ""))


def _shortfalls(sources: Sequence[Source]) -> Iterator[str]:
    for source in sources:
        yield from source.notes
        if source.run.status != "finished":
            yield f"Run {source.run.id} is {source.run.status}, so some trials are missing"


def _notes(
    sources: Sequence[Source], training: Training, roles: Roles, rows: Mapping[str, int], routing: Routing
) -> Iterator[str]:
    for source in sources:
        for name, gate in source.run.plan.gates.items():
            if (gate.holdout or 0) > training.holdout:
                yield f"Gate `{name}` holds out {gate.holdout:.0%}, so it reads cases that these files train on"
    if SFT not in rows:
        yield f"No {SFT}: no trial of a teacher's qualified"
    if PREFERENCES not in rows:
        yield f"No {PREFERENCES}: no case has a good answer and one that scores at least {training.gap:g} lower"
    if places := routing.secret_places:
        named = ", ".join(f"{place} ({count:,})" for place, count in places.most_common(_PLACES_NAMED))
        more = f" and {len(places) - _PLACES_NAMED:,} more" if len(places) > _PLACES_NAMED else ""
        yield f"Not used for RL, as the task would hold a secret: {counted(places.total(), 'case')}. See {named}{more}"
    if RL_TASKS not in rows and not places:
        yield f"No {RL_TASKS}: no usable case has both a pass and a failure by the student; more `trials` give more"
    elif RL_TASKS in rows and training.student is None and len(roles.students) > 1:
        yield f"No student is named, so the RL tasks go by the pooled pass rate of {', '.join(sorted(roles.students))}"


def _reward_notes(rl: RlFiles) -> Iterator[str]:
    for reason, count in rl.no_reward.most_common():
        yield f"Not in {PROMPTS}, as {CAUSES[reason]}: {count:,} of the RL tasks"
    if rl.needs_touchstone:
        yield "The GRPO reward needs Touchstone on the same machine, in any environment; TOUCHSTONE names its command"
    if rl.judges:
        judges = ", ".join(sorted(rl.judges))
        yield f"Training pays for judges ({judges}) on every new completion; TOUCHSTONE_BUDGET sets a limit in dollars"
