"""Runs an experiment. Every method finishes, and every nomination is made, before any held-out case is run."""

import shutil
from collections.abc import Callable
from pathlib import Path

from touchstone_lang.decide.decision import Decision
from touchstone_lang.errors import UserError
from touchstone_lang.execute.execution import Execution
from touchstone_lang.improve import export, page
from touchstone_lang.improve.folder import Folder, open_folder
from touchstone_lang.improve.outcome import Outcome
from touchstone_lang.improve.records import Arm, Point, Step
from touchstone_lang.improve.scoring import Bench, Scorer
from touchstone_lang.improve.search import Search
from touchstone_lang.models.clients import Clients
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.experiment import CONTROL, Experiment, Method
from touchstone_lang.plan.plan import Plan
from touchstone_lang.project import Project
from touchstone_lang.results.run import Calls, Run
from touchstone_lang.spelling import suggest
from touchstone_lang.store.database import Database

_NO_OP = Method(name=CONTROL, builtin="noop", modes=("stepped",))


def find_experiment(project: Project, name: str | None) -> Experiment:
    known = project.plan.experiments
    if not known:
        hint = "add an `experiment` block, or pick with --matrix the one that has its base and its suites"
        raise UserError(f"{project.spec.name} has no experiment to run", hint)
    if name is None and len(known) > 1:
        raise UserError("this spec has several experiments", f"pick one with --experiment: {', '.join(known)}")
    if name is not None and name not in known:
        raise UserError(f"there is no experiment `{name}`", suggest(name, known, "experiments"))
    return known[name or next(iter(known))]


def improve(
    project: Project,
    experiment: Experiment,
    output: Path,
    budget: float | None = None,
    on_step: Callable[[Arm, Step], None] = lambda *_: None,
    run: Callable[[Execution], tuple[Run, Decision]] = Execution.run,
) -> Outcome:
    """Continues what `output` holds. Raises `BudgetSpent` or `KeyboardInterrupt` with every finished step kept."""
    plan, output = project.plan, output.resolve()
    _check(project, experiment, output, budget)
    with open_folder(output, _fixed(plan, experiment)) as folder:
        database = Database(output)
        try:
            bench = Bench(plan, project.spec, database, folder.trees, budget, run, Calls(), set())
            known = folder.points()
            bases = {each.name: each for each in plan.candidates}
            practice = {name: Scorer(bench, bases[name], experiment.practice) for name in experiment.bases}
            arms = []
            for name, scorer in practice.items():
                for method in (_NO_OP, *experiment.methods.values()):
                    rounds = experiment.control_rounds if method is _NO_OP else experiment.rounds
                    for mode in method.modes or experiment.modes:
                        arms.append(folder.arm(Arm(method=method.name, base=name, mode=mode)))
                        Search(arms[-1], method, rounds, scorer, bench, folder).run(on_step)
            holdout = {
                name: Scorer(bench, bases[name], experiment.holdout, practice[name].timeout) for name in practice
            }
            points = _curve(experiment, arms, holdout, known, folder)
            outcome = Outcome.of(project, experiment, output, arms, points, bench.calls, bench.distrusted)
            export.write(outcome, folder)
            folder.write(page.NAME, page.render(outcome).encode())
        finally:
            database.connection.close()
    return outcome


def _curve(
    experiment: Experiment, arms: list[Arm], scorers: dict[str, Scorer], known: list[Point], folder: Folder
) -> list[Point]:
    """The points of these arms. Those of methods that have left the spec stay in the file."""
    curve, points = {point.place: point for point in known}, []
    for arm in arms:
        nominee = None if arm.is_control else arm.nominee
        for step in arm.steps:
            earlier, figures = curve.get((arm.method, arm.base, arm.mode, step.round)), None
            if earlier and earlier.tree == step.tree and earlier.holdout and not earlier.holdout.errors:
                figures = earlier.holdout
            elif step.tree and step.practice:
                figures = scorers[arm.base].score(step.tree, step.round if arm.is_control else 0).figures
            seen, unseen = (side.difference if side else None for side in (step.practice, figures))
            point = Point(
                **dict(step),
                experiment=experiment.name,
                method=arm.method,
                base=arm.base,
                mode=arm.mode,
                nominated=step is nominee,
                score=figures.score if figures else None,
                holdout=figures,
                gap=None if seen is None or unseen is None else seen - unseen,
            )
            points.append(point)
            if point != earlier:
                curve[point.place] = point
                folder.write_curve(curve.values())
    return points


def _check(project: Project, experiment: Experiment, output: Path, budget: float | None) -> None:
    """Whatever would stop a later method, before an earlier one is paid for."""
    if shutil.which("git") is None:
        raise UserError("`touchstone improve` compares trees with git, which is not on PATH", "install it")
    bases = [each for each in project.plan.candidates if each.name in experiment.bases]
    given = [each.harness.folder for each in bases if each.harness]
    given += [skill for each in bases if each.harness for skill in each.harness.skills]
    given += [method.folder for method in experiment.methods.values()]
    given += [
        files for each in project.plan.variations.values() for e in each.environments.values() for files in e.files
    ]
    for shown in ((project.root / each.folder).resolve() for each in given if each and each.folder and not each.only):
        if output.is_relative_to(shown):
            raise UserError(f"{output} is inside {shown}, which a method gets to see", "name a folder outside it")
    for method in experiment.methods.values():
        for model in method.models:
            Clients(Calls(), budget if method.budget is None else method.budget).prepare(model)
    for base in bases:
        Clients(Calls(), budget).prepare(base.model)


def _fixed(plan: Plan, experiment: Experiment) -> dict[str, str]:
    """What must not change between one point and the next. Rounds, modes, methods and bases can be added."""
    ids = {*experiment.practice, *experiment.holdout}
    fixed = {"the cases": digest([experiment.practice, experiment.holdout]), "the number of trials": str(plan.trials)}
    for base in (each for each in plan.candidates if each.name in experiment.bases):
        variation = plan.variations[base.variation]
        cases = [case for case in variation.cases if case.id in ids]
        gradings = {case.grading: plan.gradings[case.grading] for case in cases}
        judges = [plan.judges[name] for grading in gradings.values() for name in grading.judges]
        hidden = [files.content() for each in variation.environments.values() for files in each.hidden]
        fixed[f"the base `{base.name}`"] = digest(base.identity())
        fixed[f"what `{base.name}` is asked"] = digest([plan.input_of(variation, case) for case in cases])
        fixed[f"how `{base.name}` is graded"] = digest(
            [[*gradings.values()], judges, hidden, [(case.values, case.group) for case in cases]]
        )
    return fixed | {f"the method `{name}`": digest(method.identity()) for name, method in experiment.methods.items()}
