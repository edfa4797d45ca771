"""Audits judges: asks them about their gold rows, and keeps what they said so that reports need no call."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from touchstone_lang.decide.audit import Trust
from touchstone_lang.decide.audit_judge import Heard, corrected_rates, judged_rows, trust_in
from touchstone_lang.errors import UserError
from touchstone_lang.execute.ballots import ballot_keys, ballots_of, verdicts_key
from touchstone_lang.execute.jobs import key_of
from touchstone_lang.execute.lookup import BATCH
from touchstone_lang.grading.judging.note import judge_notes
from touchstone_lang.grading.judging.prompt import Prompt, prompts_for
from touchstone_lang.grading.judging.question import Material, Question
from touchstone_lang.grading.judging.reading import Unreadable
from touchstone_lang.models.exchange import BudgetSpent, CallError
from touchstone_lang.models.providers import family_of
from touchstone_lang.plan.judge import GoldRow, Judge
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.selection import selection
from touchstone_lang.results.run import Run
from touchstone_lang.store import answers
from touchstone_lang.store.database import Database

if TYPE_CHECKING:
    from touchstone_lang.execute.workshop import Workshop

_NOT_ASKED: Heard = {"error": "the audit stopped before this row", "unreached": True}


def trust_of(run: Run, database: Database, then: dict[str, list[Heard]] | None = None) -> tuple[Trust, ...]:
    """How each judge that graded a stored run stands, by what it said `then` or else last. It calls nothing."""
    trusts = []
    for name in suites_by_judge(run.plan, run.only):
        judge = run.plan.judges[name]
        heard = _last_heard(judge, database) if then is None else then[name]
        trusts.append(_with_corrections(_trust(judge, heard, run.plan, run.only), heard, run))
    return tuple(trusts)


def _last_heard(judge: Judge, database: Database) -> list[Heard]:
    record = answers.find(database, [_record_key(judge)]).get(_record_key(judge)) if judge.audit else None
    return record.value() if record else [_NOT_ASKED] * len(_gold(judge))


class _Asking(NamedTuple):
    judge: Judge
    position: int
    question: Question
    prompts: list[Prompt]


class Audits:
    """The audits of the named judges. What is stored is read at once; `gather` asks for the rest."""

    def __init__(self, plan: Plan, database: Database, names: Iterable[str], fresh: bool = False) -> None:
        self._plan, self._database, self._fresh = plan, database, fresh
        self.heard = {name: [_NOT_ASKED] * len(_gold(plan.judges[name])) for name in names}
        self._waiting: list[_Asking] = []
        self._trust: dict[str, Trust] = {}
        self.cached = 0
        rows = (
            _asking(plan.judges[name], position, row)
            for name in self.heard
            for position, row in enumerate(_gold(plan.judges[name]))
        )
        for batch in batched(rows, BATCH // 8):
            self._look_up(batch)

    def _look_up(self, batch: Sequence[_Asking]) -> None:
        keys = [ballot_keys(each.judge, each.prompts) for each in batch]
        found = answers.find(self._database, [key for row in keys for own in row.values() for key in own])
        for asking, row in zip(batch, keys, strict=True):
            if not self._fresh and all(key in found for own in row.values() for key in own):
                ballots = {juror: [found[key].value() for key in own] for juror, own in row.items()}
                self.heard[asking.judge.name][asking.position] = {"ballots": ballots}
                self.cached += sum(map(len, ballots.values()))
            else:
                self._waiting.append(asking)

    @property
    def calls_needed(self) -> int:
        """At most, if every reply can be read."""
        return sum(len(each.judge.models) * len(each.prompts) for each in self._waiting)

    async def gather(self, workshop: "Workshop") -> None:
        """Sets `workshop.halt` if a key is refused or the budget runs out."""
        import asyncio

        waiting, self._waiting = self._waiting, []
        if workshop.settings.only:
            used = suites_by_judge(self._plan, workshop.settings.only)
            waiting = [each for each in waiting if each.judge.name in used]
        models = {model.name: model for each in waiting for model in each.judge.models}.values()
        for model in models:
            workshop.clients.prepare(model)
        if self._fresh and waiting:
            self._void_old_verdicts(waiting)
        queue = iter(waiting)

        async def work() -> None:
            for judge, position, question, prompts in queue:
                if workshop.halt is not None:
                    return
                heard = self.heard[judge.name]
                self._trust.pop(judge.name, None)
                try:
                    heard[position] = {"ballots": await ballots_of(workshop, judge, question, prompts)}
                except (Unreadable, CallError) as error:
                    heard[position] = {"error": str(error), "unreached": isinstance(error, CallError)}
                except (UserError, BudgetSpent) as error:
                    workshop.halt = workshop.halt or error

        async with asyncio.TaskGroup() as group:
            for _ in range(min(len(waiting), sum(map(workshop.clients.width, models)))):
                group.create_task(work())

    def _void_old_verdicts(self, waiting: list[_Asking]) -> None:
        """An audit that is cut short must not be finished with them, nor a new one vouch for a failed judge's."""
        keys = [key for each in waiting for own in ballot_keys(each.judge, each.prompts).values() for key in own]
        for judge in {each.judge.name: each.judge for each in waiting}.values():
            if trust_in(judge, judged_rows(judge, _last_heard(judge, self._database))).standing == "failed":
                keys.append(verdicts_key(judge))
        answers.void(self._database, keys)

    def standings(self, run: Run | None = None) -> tuple[Trust, ...]:
        """Of the judges that graded `run`, or else of all. What they said is kept for `trust_of`."""
        only = run.only if run else ()
        names = suites_by_judge(self._plan, only) if only else self.heard
        for name in names:
            if name not in self._trust:
                self._trust[name] = _trust(self._plan.judges[name], self.heard[name], self._plan, only)
                self._keep(self._plan.judges[name], self.heard[name])
        if run is None or run.status == "running":
            return tuple(self._trust[name] for name in names)
        return tuple(_with_corrections(self._trust[name], self.heard[name], run) for name in names)

    def _keep(self, judge: Judge, heard: list[Heard]) -> None:
        if judge.audit is not None:
            key, body = _record_key(judge), answers.encode(heard)
            kept = answers.find(self._database, [key]).get(key)
            if kept is None or kept.body != body:
                with self._database.writing():
                    answers.insert(self._database, [(key, body)])


def suites_by_judge(plan: Plan, only: Sequence[str] = ()) -> dict[str, list[str]]:
    """The judges that the cases use, each with the suites that it grades."""
    if not any(grading.judges for grading in plan.gradings.values()):
        return {}
    ids = selection(plan, only)[1]
    cases = (case for _, case in plan.all_cases() if ids is None or case.id in ids)
    suites: dict[str, list[str]] = {}
    for judge, suite in dict.fromkeys((judge, case.suite) for case in cases for judge in plan.judges_of(case)):
        suites.setdefault(judge, []).append(suite)
    return suites


def _gold(judge: Judge) -> tuple[GoldRow, ...]:
    return judge.audit.gold if judge.audit else ()


def _asking(judge: Judge, position: int, row: GoldRow) -> _Asking:
    question = cast(Question, {**judge.question(), **row.wording})
    return _Asking(judge, position, question, prompts_for(question, Material(row.messages, row.output, row.arguments)))


def _record_key(judge: Judge) -> bytes:
    asked: list[Any] = [[row.messages, row.output, row.arguments, row.wording] for row in _gold(judge)]
    return key_of("audit", judge.question(), [model.name for model in judge.models], asked)


def _trust(judge: Judge, heard: Sequence[Heard], plan: Plan, only: Sequence[str]) -> Trust:
    trust = trust_in(judge, judged_rows(judge, heard))
    suites = tuple(suites_by_judge(plan, only).get(judge.name, ()))
    return replace(trust, suites=suites, warnings=(*trust.warnings, *(_kinship(judge, plan) if suites else ())))


def _kinship(judge: Judge, plan: Plan) -> Iterator[str]:
    candidates = {each.model.name: each.model for each in plan.candidates}.values()
    for juror in judge.models:
        family = family_of(juror)
        for model in candidates:
            if model.id and model.id == juror.id:
                yield f"`{juror.name}` judges its own answers (`{model.name}`), and models tend to favour those"
            elif family and family == family_of(model):
                yield f"`{juror.name}` and the candidate `{model.name}` are both {family} models, which may flatter it"


def _with_corrections(trust: Trust, heard: Sequence[Heard], run: Run) -> Trust:
    judge = run.plan.judges[trust.judge]
    if judge.audit is None or not judge.audit.random_sample:
        return trust
    passes: dict[str, dict[str, list[bool]]] = {}
    for result, _, grade in run.details(trial for trial in run.trials if trial.outcome != "error"):
        for note in judge_notes(grade["lines"]):
            if note["judge"] == judge.name:
                passes.setdefault(result.candidate, {}).setdefault(result.case, []).append(note["passed"])
    return replace(trust, corrected=corrected_rates(judge, heard, passes))
