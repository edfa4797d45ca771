"""Which RL cases a trainer's completion can be graded on, and what that takes."""

from enum import StrEnum

from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.conversation import Conversation
from touchstone_lang.plan.environment import FOREIGN
from touchstone_lang.plan.harness import Harness
from touchstone_lang.train.examples import is_text
from touchstone_lang.train.sources import Posed

_PACKED = frozenset({"output", "python", "trace"})  # what the evaluator in a task can be given without Touchstone


class NoReward(StrEnum):
    """The names are keys in the manifest."""

    HARBOR_TASK = "harbor_task"
    NOT_TEXT = "not_text"
    NEEDS_USER = "needs_user"
    NEEDS_HARNESS = "needs_harness"
    COST_OR_LATENCY = "cost_or_latency"
    LOGPROBS = "logprobs"


CAUSES = {
    NoReward.HARBOR_TASK: "only Harbor can run the verifier",
    NoReward.NOT_TEXT: "the prompt has an image, audio or a file",
    NoReward.NEEDS_USER: "a user answers, and TRL's tool loop has none",
    NoReward.NEEDS_HARNESS: "the student had a harness, and TRL's tool loop has only the case's own tools",
    NoReward.COST_OR_LATENCY: "a line reads cost or latency, which a completion does not have",
    NoReward.LOGPROBS: "a line reads entropy or perplexity, and TRL gives a reward function no logprobs",
}


def why_no_reward(posed: Posed, students: frozenset[str]) -> NoReward | None:
    case, conversation = posed.case, posed.case.conversation or Conversation()
    if posed.task or (case.environment or "").startswith(FOREIGN):
        return NoReward.HARBOR_TASK
    if not is_text(case.messages):
        return NoReward.NOT_TEXT
    user = posed.source.run.plan.responders[conversation.responder] if conversation.responder else None
    if conversation.turns or (user and (user.model or user.person or any(r.action == "reply" for r in user.rules))):
        return NoReward.NEEDS_USER
    tried = students.intersection(trial.candidate for trial in posed.trials)
    if tried and all(_adds_to(case, each.harness) for each in posed.source.run.plan.candidates if each.name in tried):
        return NoReward.NEEDS_HARNESS
    if {"cost", "latency"}.intersection(posed.grading.reads):
        return NoReward.COST_OR_LATENCY
    return NoReward.LOGPROBS if _reads_logprobs(posed.grading.tree) else None


def _adds_to(case: Case, harness: Harness | None) -> bool:
    """In an environment, the built-in tools stand in for an agent's own."""
    if harness is None:
        return False
    is_a_program = harness.agent or harness.command or harness.python
    return bool(harness.mcp or harness.skills or harness.commands or (is_a_program and case.environment is None))


def needs_touchstone(case: Case, grading: Grading) -> bool:
    return runs_in_the_loop(case) or bool(grading.packages) or not _PACKED.issuperset(grading.reads)


def runs_in_the_loop(case: Case) -> bool:
    return case.conversation is not None or case.environment is not None


def toolset(posed: Posed) -> str | None:
    """A name that the cases which offer the same tools share. To TRL, each is an environment."""
    conversation = posed.case.conversation or Conversation()
    own = [posed.variation.tools[key].identity for key in conversation.tools]
    built_in = conversation.workspace_tools if posed.case.environment else ()
    return digest([own, built_in], 12) if own or built_in != () else None


def _reads_logprobs(tree: Tree) -> bool:
    form, data, *children = tree
    return (form == "call" and data[0].startswith(("entropy.", "perplexity"))) or any(map(_reads_logprobs, children))
