"""A harness's skills and slash commands, as they reach a model."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from touchstone_lang.plan.case import Case
from touchstone_lang.plan.conversation import Conversation, Tool

SKILLS = "/tmp/skills"
SKILL_TOOL = "read_skill"


def with_commands(case: Case, commands: Mapping[str, bytes]) -> Case:
    """`/NAME rest` becomes the text of NAME.md, with `rest` for `$ARGUMENTS` or else after it."""

    def expanded(content: Any) -> Any:
        called = re.match(r"/([\w:-]+)(?:\s+|$)", content) if isinstance(content, str) else None
        file = called and commands.get(f"{called[1].replace(':', '/')}.md")
        if not called or not file:
            return content
        text, rest = _parts(file)[1], content[called.end() :]
        return text.replace("$ARGUMENTS", rest) if "$ARGUMENTS" in text else f"{text}\n\n{rest}".strip()

    if not commands:
        return case
    messages = [
        {**each, "content": expanded(each["content"])} if each["role"] == "user" else each for each in case.messages
    ]
    own = case.conversation and case.conversation.model_copy(
        update={"turns": (*map(expanded, case.conversation.turns),)}
    )
    return case.model_copy(update={"messages": messages, "conversation": own})


def with_skills(case: Case, skills: Mapping[str, bytes], *, by_tool: bool) -> Case:
    """A skill that the model is not told of is never used, so the system prompt lists each."""
    if not skills:
        return case
    system = "\n\n".join(filter(None, (case.system, announcement(skills, by_tool=by_tool))))
    rest = case.messages[case.system is not None :]
    return case.model_copy(update={"messages": [{"role": "system", "content": system}, *rest]})


def announcement(skills: Mapping[str, bytes], *, by_tool: bool) -> str:
    names = [path.partition("/")[0] for path in skills if path.partition("/")[2] == "SKILL.md"]
    how = f"in NAME/SKILL.md, with the tool `{SKILL_TOOL}`" if by_tool else f"in {SKILLS}/NAME/SKILL.md"
    lines = [f"You have these skills. When one fits the task, first read its instructions {how}."]
    lines += (f"- {name}: {_description(skills[f'{name}/SKILL.md'])}" for name in names)
    return "\n".join(lines)


def skill_texts(skills: Mapping[str, bytes]) -> tuple[dict[str, str], str]:
    """What the skill tool answers for each path, and for any other."""
    texts = {path: content.decode(errors="replace") for path, content in skills.items()}
    return texts, f"Error: there is no such file. There are: {', '.join(texts)}"


def skill_tool(key: str, skills: Mapping[str, bytes]) -> Tool:
    texts, lacking = skill_texts(skills)
    asked = ["operator", "index", ["slot", 0], ["const", "path"]]
    return Tool(
        name=SKILL_TOOL,
        key=key,
        description="Read a skill's instructions at NAME/SKILL.md, or another of its files.",
        kind="read",
        parameters={"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
        returns=["call", ["get"], ["const", texts], asked, ["const", lacking]],
    )


def with_tools(case: Case, keys: Sequence[str]) -> Case:
    own = case.conversation or Conversation()
    more = own.model_copy(update={"tools": tuple(dict.fromkeys((*own.tools, *keys)))})
    return case.model_copy(update={"conversation": more}) if keys else case


def _parts(file: bytes) -> tuple[str, str]:
    """A Markdown file's front matter and its body."""
    text = file.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    front = re.match(r"---\n(.*?)\n---\s*\n", text, re.DOTALL)
    return (front[1], text[front.end() :].strip()) if front else ("", text.strip())


def _description(file: bytes) -> str:
    front, body = _parts(file)
    try:
        stated = yaml.safe_load(front)["description"]
    except (yaml.YAMLError, TypeError, KeyError):
        stated = body.partition("\n")[0].lstrip("# ")
    return " ".join(str(stated).split())
