"""Rewords what a case asks: its `prompt`, the last user message of its `messages`, or one of its turns."""

from touchstone_lang.errors import UserError
from touchstone_lang.plan.case import Case
from touchstone_lang.review.declarations import blocks_in, setting_in
from touchstone_lang.review.singling import Writer
from touchstone_lang.review.splices import Splices
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.writing import literal


class InstructionWriter(Writer):
    def instruction(self) -> str:
        site = self.site
        if self.always and (site.block.loop or len(site.declaration.siblings) > 1):
            hint = "add a sentence to the instruction instead"
            raise UserError("that would ask the same thing in every case of the suite", hint)
        self._for_this_case()
        return f"change {self._title} to “{self.text()}”"

    def extend_instruction(self) -> str:
        if not self.always:
            self._for_this_case()
            return f"add to {self._title}: “{self.text()}”"
        blocks = {inline(each.name): each for each in self.site.declaration.siblings if each.name}
        settings: dict[int, tuple[tree.Setting, list[Case]]] = {}
        for case in self._cases_of_the_suite():
            setting, _ = self._setting(blocks[case.id.split("/", 2)[1]])
            settings.setdefault(setting.start, (setting, []))[1].append(case)
        for setting, cases in settings.values():
            self.splices.replace(*self._reworded(setting, cases, None))
        return f"add to {self._title}: “{self.text()}”"

    @property
    def _turn(self) -> int:
        return self.correction.turn or 1

    @property
    def _title(self) -> str:
        return f"the instruction of turn {self._turn}" if self.site.turns else "the instruction"

    def _cases_of_the_suite(self) -> list[Case]:
        plan = self.site.declaration.compilation.plan
        assert plan is not None
        return [case for _, case in plan.all_cases() if case.suite == self.site.case.suite]

    def _for_this_case(self) -> None:
        site = self.site
        setting, is_own = self._setting(site.block)
        node, new = self._reworded(setting, [site.case], site.guard)
        if is_own:
            self.splices.replace(node, new)
        else:
            text, value = self.splices.text, setting.value
            whole = text[value.start : node.start] + new + text[node.end : value.end]
            self.splices.add(site.block, f"{setting.key.text} = {whole}")

    def _setting(self, case: tree.Block) -> tuple[tree.Setting, bool]:
        """The one that holds the turn in question, and whether it is the case's own and not its suite's."""
        blocks = filter(None, (case, self.site.suite))
        opening = [(each, block is case) for block in blocks if (each := _opening(block))][:1]
        every = opening + [(each, True) for turn in blocks_in(case, "turn") if (each := setting_in(turn, "prompt"))]
        if not 0 < self._turn <= len(every):
            whose = "this case" if case is self.site.block else f"the case {inline(case.name or case.kind)}"
            raise UserError(f"{whose} has no turn {self._turn}", f"it has {len(every)}")
        return every[self._turn - 1]

    def _reworded(self, setting: tree.Setting, cases: list[Case], guard: str | None) -> tuple[tree.Expression, str]:
        """A part of a setting that `cases` share, and what to write in its place."""
        kinds = {(_from_the_end(case), isinstance(self._content(case), list)) for case in cases}
        if len(kinds) > 1:
            raise UserError("the conversations of this suite end in different ways", "change them one at a time")
        ((back, has_parts),), node = kinds, setting.value
        if setting.key.text == "messages":
            if (written := _written_content(node, back)) is None:
                return node, self._with_message(node, back, has_parts, guard)
            node = written
        if self.correction.action == "extend_instruction":
            return node, extended(self.splices, node, self.text(), guard, has_parts)
        new = self._new_content(f"({self.splices.of(node)})", node, has_parts)
        return node, f"{new} if {guard} else {self.splices.of(node)}" if guard else new

    def _new_content(self, old: str, node: tree.Expression | None, has_parts: bool) -> str:
        """Where a prompt has images, they stay."""
        if not has_parts:
            return literal(self.text())
        if isinstance(node, tree.List):
            images = [self.splices.of(each) for each in node.items if isinstance(each, tree.Call)]
            return f"[{', '.join([literal(self.text()), *images])}]"
        is_image = 'is_type(part, "map") and part.type != "text"'
        return f"[{literal(self.text())}] + [part for part in {old} if {is_image}]"

    def _with_message(self, node: tree.Expression, back: int, has_parts: bool, guard: str | None) -> str:
        """For `messages` that are computed, such as a row's."""
        written = self.splices.of(node)
        old = written if isinstance(node, tree.Name | tree.Field | tree.Index | tree.Call) else f"({written})"
        content = f"{old}[-{back}].content"
        if self.correction.action == "extend_instruction":
            content += f" + {_addition(self.text(), has_parts)}"
        else:
            content = self._new_content(content, None, has_parts)
        new = f'{old}[:-{back}] + [{{ role: "user", content: {content} }}]' + f" + {old}[-{back - 1}:]" * (back > 1)
        return f"{new} if {guard} else {written}" if guard else new

    def _content(self, case: Case) -> object:
        if self._turn > 1 and case.conversation:
            return case.conversation.turns[self._turn - 2]
        return case.messages[-_from_the_end(case)].get("content") if case.messages else ""


def _opening(block: tree.Block) -> tree.Setting | None:
    return setting_in(block, "prompt") or setting_in(block, "messages")


def _from_the_end(case: Case) -> int:
    """Where its last user message stands, from 1."""
    return next((back for back, each in enumerate(reversed(case.messages), 1) if each["role"] == "user"), 1)


def _written_content(messages: tree.Expression, back: int) -> tree.Expression | None:
    """The `content` of a message that is written out, at the end of the list."""
    while isinstance(messages, tree.Binary) and messages.operator == "+":
        messages = messages.right
    message = messages.items[-back] if isinstance(messages, tree.List) and back <= len(messages.items) else None
    entries = message.entries if isinstance(message, tree.Map) else []
    return next((value for key, value in entries if inline(key).strip('"') == "content"), None)


def _addition(text: str, has_parts: bool) -> str:
    return f"[{literal(text)}]" if has_parts else literal(f" {text}")


def extended(
    splices: Splices, node: tree.Expression, text: str, guard: str | None = None, has_parts: bool = False
) -> str:
    """The source of `node` with a sentence after it."""
    old, more = splices.of(node), _addition(text, has_parts)
    if not guard and isinstance(node, tree.String) and all(map(_is_simple, (old, more))):
        return old[:-1] + more[1:]
    old = f"({old})" if isinstance(node, tree.Conditional) else old
    nothing = "[]" if has_parts else '""'
    return f"{old} + ({more} if {guard} else {nothing})" if guard else f"{old} + {more}"


def _is_simple(string: str) -> bool:
    return string.startswith('"') and not string.startswith('"""')
