"""Makes the attempts of harnesses that Touchstone runs itself: the user's programs, and our loop with equipment."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from touchstone_lang.errors import UserError
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.steps import Steps
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.execute.workspaces import Workspace, Workspaces, environment_of, resolved, secrets_in
from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.grading.turns import join_turns
from touchstone_lang.harbor.file_sets import read_sets
from touchstone_lang.harnesses import command, equipment
from touchstone_lang.harnesses.command_in_loop import Answer, HarnessAsModel
from touchstone_lang.harnesses.conductor import Conductor
from touchstone_lang.models.exchange import CallError
from touchstone_lang.models.providers import base_override, provider_of, split_id
from touchstone_lang.plan.base import Secret
from touchstone_lang.plan.case import Case, Message
from touchstone_lang.plan.conversation import Conversation
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.model import Model

if TYPE_CHECKING:
    from touchstone_lang.harnesses.gateway import Gateway

_NO_KEY = "this-server-needs-no-key"


class Harnessed:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop, self._workspaces, self._steps = workshop, Workspaces.of(workshop), Steps(workshop)
        self._conductors: dict[str, Conductor] = {}

    def prepare(self, job: Job) -> None:
        harness, model, workshop = _harness(job), job.candidate.model, self._workshop
        workshop.clients.prepare(model)
        resolved(harness.env, f"harness `{harness.name}`")
        if harness.direct:
            resolved(_direct_variables(model), f"model `{model.name}`")
            if workshop.settings.budget is not None:
                message = f"a budget cannot be kept, because harness `{harness.name}` calls its model directly"
                raise UserError(message, "remove `direct = true`, or the budget")
        conductor, case = self._conductor(job), self._equipped(job)
        conductor.prepare(job.candidate.variation, case)
        if (responder := conductor.responder_of(case)) and responder.model:
            workshop.clients.prepare(responder.model)

    async def attempt(self, job: Job) -> Attempt:
        harness, case, environment = _harness(job), self._equipped(job), environment_of(self._workshop, job)
        loop = partial(self._conductor(job).attempt, job.candidate.variation, case)
        if not harness.is_process and case.environment is None:
            return await loop(self._steps.asker(job), self._steps.consulter(job))
        secrets = secrets_in(
            harness.env, environment.env, _direct_variables(job.candidate.model) if harness.direct else {}
        )
        try:
            async with self._workspaces.open(environment, network=harness.direct) as workspace:
                await self._workspaces.place(workspace.box, harness.skills, equipment.SKILLS)
                if harness.is_process:
                    attempt = await self._of_process(job, case, workspace)
                else:
                    attempt = await loop(
                        self._steps.asker(job), self._steps.consulter(job), workspace.box, workspace.save
                    )
        except (CallError, OSError) as error:
            raise CallError(secrets.scrub_message(str(error))) from None
        return secrets.scrub(attempt)  # type: ignore[no-any-return]

    def _conductor(self, job: Job) -> Conductor:
        """For a plan that also has this candidate's own tools."""
        candidate, harness, plan = job.candidate, _harness(job), self._workshop.plan
        if candidate.name not in self._conductors:
            variation = plan.variations[candidate.variation]
            own = (*harness.mcp, equipment.skill_tool(equipment.SKILLS, read_sets(harness.skills, self._workshop.root)))
            variation = variation.model_copy(update={"tools": variation.tools | {tool.key: tool for tool in own}})
            plan = plan.model_copy(update={"variations": {variation.name: variation}})
            self._conductors[candidate.name] = Conductor(plan, self._workshop.root)
        return self._conductors[candidate.name]

    def _equipped(self, job: Job) -> Case:
        harness, root = _harness(job), self._workshop.root
        case = equipment.with_commands(job.case, read_sets(harness.commands, root))
        case = equipment.with_skills(case, read_sets(harness.skills, root), by_tool=not harness.is_process)
        reads_skills = [equipment.SKILLS] if harness.skills and not harness.is_process else []
        return equipment.with_tools(case, [*(tool.key for tool in harness.mcp), *reads_skills])

    async def _of_process(self, job: Job, case: Case, workspace: Workspace) -> Attempt:
        from touchstone_lang.harnesses.gateway import Gateway

        harness, model, own = _harness(job), job.candidate.model, case.conversation or Conversation()
        folder = (harness.folder,) if harness.folder else ()
        await self._workspaces.place(workspace.box, folder, command.FOLDER)
        is_served = model.id is not None and not harness.direct
        gateway = Gateway(partial(self._workshop.clients.ask, model) if is_served else None, own.limits)
        async with AsyncExitStack() as stack:
            if is_served or own.tools:
                await stack.enter_async_context(gateway.serving(workspace.box))
            settings, variables = _settings(job, gateway, workspace)
            process = command.Process(
                harness, workspace.box, read_sets(folder, self._workshop.root), settings, variables
            )
            answer = _watched(process, gateway, harness, own.limits.time)
            save = workspace.save if case.environment is not None else None
            if not own.tools and own.responder is None:
                return await _turn_by_turn(answer, case.messages, own.turns, workspace if save else None)
            stand_in = HarnessAsModel(answer, partial(gateway.complete, kinds=harness.tool_kinds))
            gateway.call_tool, attempt = stand_in.call_tool, None
            try:
                loop = partial(self._conductor(job).attempt, job.candidate.variation, case)
                attempt = await loop(stand_in.ask, self._steps.consulter(job), None, save)
            finally:
                await stand_in.end(attempt)
            return attempt


def _harness(job: Job) -> Harness:
    assert job.candidate.harness is not None
    return job.candidate.harness


def _watched(process: command.Process, gateway: "Gateway", harness: Harness, limit: float | None) -> Answer:
    """A model that cannot be reached ends the trial as an error, even if the harness hides that and answers anyway."""
    from touchstone_lang.harnesses.gateway import LimitReached

    spent = 0.0

    async def answer(messages: Sequence[Message], tools: Sequence[Any]) -> Attempt:
        nonlocal spent
        timeout = harness.timeout if limit is None else max(min(harness.timeout, limit - spent), 0.001)
        running = asyncio.ensure_future(process.answer(messages, tools, timeout))
        try:
            await asyncio.wait([running, gateway.trouble], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
        if not gateway.trouble.done():
            attempt = running.result()
            spent += attempt["latency"]
        elif isinstance(trouble := gateway.trouble.result(), LimitReached):
            attempt = {"output": "", "stop": trouble.stop}
        else:
            raise trouble
        return gateway.complete(attempt, harness.tool_kinds)

    return answer


async def _turn_by_turn(
    answer: Answer, opening: list[Message], turns: Sequence[Any], workspace: Workspace | None
) -> Attempt:
    messages, parts = list(opening), list[Attempt]()
    for content in (None, *turns):
        if content is not None:
            messages += [{"role": "assistant", "content": parts[-1]["output"]}, {"role": "user", "content": content}]
        parts.append(await answer(messages, ()))
        if workspace is not None:
            parts[-1]["workspace"] = await workspace.save()
        if parts[-1]["stop"] != "done":
            break
    return join_turns(parts, [*map(content_text, turns)]) if turns else parts[0]


def _settings(job: Job, gateway: "Gateway", workspace: Workspace) -> tuple[dict[str, Any], dict[str, str]]:
    """The request's fields that last through the trial, and the harness's environment variables."""
    harness, model = _harness(job), job.candidate.model
    variables = {"TOUCHSTONE_HOME": "/tmp/.touchstone", "TOUCHSTONE_GATEWAY_KEY": gateway.key}
    name = split_id(model)[1] or None
    if harness.direct:
        variables |= resolved(_direct_variables(model), f"model `{model.name}`")
    elif name:
        variables |= {"OPENAI_BASE_URL": gateway.url, "OPENAI_API_KEY": gateway.key, "TOUCHSTONE_API_KEY": gateway.key}
        variables |= {"ANTHROPIC_BASE_URL": gateway.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": gateway.key}
    endpoint = variables.get("OPENAI_BASE_URL")
    variables |= {"TOUCHSTONE_MODEL": name} if name else {}
    variables |= {"TOUCHSTONE_ENDPOINT": endpoint, "OPENAI_API_BASE": endpoint} if endpoint else {}
    settings = {
        "model": name,
        "endpoint": endpoint,
        "gateway": gateway.url or None,
        "trial": job.number,
        "workspace": workspace.box.workdir if job.case.environment is not None else None,
        "folder": command.FOLDER,
        "skills": equipment.SKILLS if harness.skills else None,
    }
    return settings, variables | resolved(harness.env, f"harness `{harness.name}`")


def _direct_variables(model: Model) -> dict[str, str | Secret]:
    """Under the names that the provider's SDK reads. An endpoint is given no key but its own."""
    provider = provider_of(model)
    names = provider.key_variables if provider else ()
    key = model.api_key or next((Secret(env=name) for name in (*filter(os.environ.get, names), *names)), _NO_KEY)
    variables = dict.fromkeys(("TOUCHSTONE_API_KEY", *names[:1]), key)
    if provider and (override := base_override(model)):
        variables |= dict.fromkeys(provider.base_variables, override)
    if base := model.endpoint or (provider and provider.base and (base_override(model) or provider.base)):
        variables |= {"OPENAI_BASE_URL": base, "OPENAI_API_KEY": key}
    return variables
