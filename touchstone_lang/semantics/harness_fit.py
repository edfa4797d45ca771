"""Checks that each harness can give what its cases' lines read, and sees nothing that it should not."""

from collections.abc import Iterator

from touchstone_lang.plan.case import Case
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.plan.stock_agents import SCRIPTS, stock_agent
from touchstone_lang.semantics.file_sets import holds
from touchstone_lang.semantics.files import display
from touchstone_lang.semantics.scope import World
from touchstone_lang.syntax.source import Span

_APART = "give these cases and this harness matrices of their own"


def verify(plan: Plan, world: World) -> None:
    session = world.session
    spans = {symbol.qualified: symbol.span for symbol in world.blocks("harness")}
    for candidate in plan.candidates:
        if (harness := candidate.harness) is None:
            continue
        _check_exposure(harness, plan, world, spans[harness.name])
        _check_model(candidate, harness, world, spans[harness.name])
        declared = {"/".join(case.id.split("/")[:2]): case for case in plan.cases_of(candidate)}
        for name, case in declared.items():
            for lack in _lacks(harness, case, plan):
                message = f"harness `{harness.name}` {lack}"
                session.error("unsupported", message, session.places[name], _APART, (spans[harness.name], "this one"))
    for variation in plan.variations.values():
        for name, case in {"/".join(case.id.split("/")[:2]): case for case in variation.cases}.items():
            reads = plan.gradings[case.grading].reads
            is_foreign = case.environment is not None and variation.environments[case.environment].task is not None
            if "reward" in reads and not is_foreign:
                hint = "add `environment = harbor_task(...)`"
                session.error("unsupported", "only a Harbor task has a `reward`", session.places[name], hint)
            if is_foreign and ("workspace" in reads or (case.conversation and case.conversation.turns)):
                message = "a Harbor task has its own steps and verifier, and its workspace is not kept"
                session.error("unsupported", message, session.places[name], "grade its `reward`, `trace` or `output`")


def _lacks(harness: Harness, case: Case, plan: Plan) -> Iterator[str]:
    reads, own = plan.gradings[case.grading].reads, case.conversation
    has_tools = own is not None and bool(own.tools or own.responder)
    # Harbor's scripts stand for a right and a wrong answer, and lines that they cannot meet are skipped for them.
    if "trace" in reads and not harness.traces and not has_tools and harness.agent not in SCRIPTS:
        yield "gives no trace, which this case reads"
    if "entropy" in reads and (harness.agent or harness.is_process):
        yield "gives no log probabilities, which this case reads"
    if harness.agent and own and (has_tools or own.state):
        yield "brings its own tools and asks nobody, so it cannot take this case's `tools`, `state` or `responder`"
    if harness.agent and own and (own.limits.steps or own.limits.cost):
        yield "keeps to no `max_steps` or `max_cost`; the agent's `options` may have a limit like them"
    if harness.agent and any(isinstance(message.get("content"), list) for message in case.messages):
        yield "takes only text"


def _check_model(candidate: Candidate, harness: Harness, world: World, span: Span) -> None:
    if harness.agent is None:
        return
    model, agent = candidate.model, stock_agent(harness.agent)
    if model.endpoint and agent.lacks("base_url"):
        message = f"{harness.agent} cannot be pointed at the `endpoint` of `{model.name}`"
        world.session.error(
            "unsupported", message, span, "pair it with a provider's model in the matrix's `candidates`"
        )
    for key in ("temperature", "max_tokens", "response_format", "options", "headers", "credentials"):
        if getattr(model, key) not in (None, {}) and not (key in ("temperature", "max_tokens") and agent.takes(key)):
            message = f"{harness.agent} makes its own requests, without the `{key}` of `{model.name}`"
            world.session.warn("unused-setting", message, span, "set it in the harness's `options`, if it has one")


def _check_exposure(harness: Harness, plan: Plan, world: World, span: Span) -> None:
    session = world.session
    environments = (each for variation in plan.variations.values() for each in variation.environments.values())
    private = [table.path for table in session.tables.values()]
    private += [session.spec.parent / files.folder for each in environments for files in each.hidden if files.folder]
    for path in dict.fromkeys(private):
        if any(files and holds(files, path, session) for files in (harness.folder, *harness.skills)):
            message = f"this harness's files include `{display(path)}`, which may hold expected answers"
            session.error("exposed", message, span, "keep the harness in a folder of its own")
