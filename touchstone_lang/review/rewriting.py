"""Turns a correction into edits of the source, and into the sentence that is read back. It touches no file."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.decide.wording import percent
from touchstone_lang.errors import UserError
from touchstone_lang.review.checks import Check
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.sites import Site, Written, blocks_in, setting_in
from touchstone_lang.review.splices import Splices
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.writing import identifier, literal

NO_WEIGHT = "0"


class Rewrite(NamedTuple):
    path: Path
    splices: Splices
    words: str


class NeedsAlways(UserError):
    """The change cannot be kept to one case."""


def rewrite(correction: Correction, site: Site) -> Rewrite:
    if correction.action in ("rubric", "extend_rubric"):
        return _rubric(correction, site)
    writer = _Writer(correction, site)
    what = getattr(writer, correction.action)()
    scope = f"every case in {site.case.suite}" if correction.always else "this case only"
    return Rewrite(site.declaration.path, writer.splices, f"For {scope}, {what}")


def subject(correction: Correction, site: Site) -> Written | None:
    """The check that a correction is about, if it is about one."""
    if correction.action in ("rubric", "extend_rubric") and correction.line is None:
        judged = [each for each in site.lines if any(site.judges(each.test))]
        return judged[0] if len({judge for each in judged for judge in site.judges(each.test)}) == 1 else None
    is_about_one = correction.action in ("replace", "remove", "limit", "weight", "rubric", "extend_rubric")
    return site.line(correction.line) if is_about_one else None


class _Writer:
    """A method for each action, which makes its edits and returns its words."""

    def __init__(self, correction: Correction, site: Site) -> None:
        self.correction, self.site, self.always = correction, site, correction.always
        self.splices = Splices(site.declaration.text)
        self._flagged = False

    def add(self) -> str:
        check, required = self._check(), self.correction.required
        if any(inline(each.test) == check.source() for each in self.site.lines) and not self.always:
            raise UserError("this case already has that check")
        blocks = [self.site.block]
        if self.always:
            blocks = [self.site.suite] if self.site.suite else self.site.declaration.siblings
        guard = None if self.always else self.site.guard
        for block in blocks:
            self.splices.add(block, _line("require" if required else "score", check, None, guard))
        return f"{'require that' if required else 'give credit when'} the answer {check.words}."

    def remove(self) -> str:
        written = self.site.line(self.correction.line)
        for line, block in self._alike(written):
            self._switch_off(line, block)
        return f"stop checking “{self._named(written)}”."

    def replace(self) -> str:
        written, check = self.site.line(self.correction.line), self._check()
        for line, block in self._alike(written):
            if self._guard(line, block) is None:
                self.splices.replace(line.test if self.always else self.site.resolved(line.test), check.source())
                if self.always and line.weight:  # its exceptions go with those of the test
                    self.splices.replace(line.weight, self.splices.of(self._usual(line.weight)))
                if line.label:
                    self.splices.replace(line.label, literal(check.words))
            else:
                self._switch_off(line, block)
                weight = self.splices.of(self.site.resolved(line.weight)) if line.weight else None
                own = self.site.block if block is self.site.suite else block
                self.splices.add(own, _line(line.keyword, check, weight, self.site.guard))
        return f"check that the answer {check.words}, in place of “{self._named(written)}”."

    def limit(self) -> str:
        written, number = self.site.line(self.correction.line), self._number()
        for line, block in self._alike(written):
            found = list(self._numbers(self.site.resolved(line.test)))
            if len(found) != 1:
                raise UserError(f"“{self._named(written)}” has no single number to change", "replace the check instead")
            whole, old = found[0]
            unit = old.written.lstrip("$0123456789_.")
            new = f"{'$' * old.written.startswith('$')}{number:.12g}{unit}"
            if guard := self._guard(line, block):
                self._single_out(whole, new, guard, "({})")
            else:
                self.splices.replace(whole, new)
        return f"use {new} in place of {old.written} in “{self._named(written)}”."

    def weight(self) -> str:
        written, new = self.site.line(self.correction.line), f"{self._number():.12g}"
        if written.line.keyword != "score":
            raise UserError(f"“{self._named(written)}” is required, so it has no weight")
        if self._number() <= 0:
            raise UserError("a weight is more than 0", "remove the check instead")
        for line, block in self._alike(written):
            guard = self._guard(line, block)
            if line.weight is None:
                self.splices.between(line.test.end, line.test.end, f" weight {_either(new, guard, '1')}")
            elif guard:
                self._single_out(_after_exemption(line.weight), new, guard)
            else:
                self.splices.replace(self._usual(line.weight) if self.always else self.site.resolved(line.weight), new)
        return f"give “{self._named(written)}” a weight of {new}."

    def threshold(self) -> str:
        share, site = self._number(), self.site
        if not 0 <= share <= 1:
            raise UserError("a pass mark is from 0% to 100%")
        new = f"{share * 100:.10g}%"
        if not self.always:
            self._set("threshold", new, "100%")
        for block in [*filter(None, [site.suite]), *site.declaration.siblings] if self.always else ():
            if setting := setting_in(block, "threshold"):
                self.splices.replace(setting.value, new)
            elif site.suite is None or block is site.suite:
                self.splices.add(block, f"threshold = {new}")
        return f"pass at a score of {percent(share)} or more."

    def instruction(self) -> str:
        site, text = self.site, _text(self.correction)
        if self.always and (site.block.loop or len(site.declaration.siblings) > 1):
            hint = "add a sentence to the instruction instead"
            raise UserError("that would ask the same thing in every case of the suite", hint)
        self._set("prompt", literal(text), self.splices.of(self._prompt().value))
        return f"change the instruction to “{text}”"

    def extend_instruction(self) -> str:
        site, text, prompt = self.site, _text(self.correction), self._prompt()
        if self.always:
            blocks = [*filter(None, [site.suite]), *site.declaration.siblings]
            shared = site.suite and setting_in(site.suite, "prompt")
            for case in site.declaration.siblings:
                if setting_in(case, "messages") or not (shared or setting_in(case, "prompt")):
                    raise UserError("a case in this suite is a conversation, not one instruction", "use an editor")
            for setting in filter(None, (setting_in(block, "prompt") for block in blocks)):
                self.splices.replace(setting.value, _extended(self.splices, setting.value, text))
        else:
            new = _extended(self.splices, prompt.value, text, site.guard)
            if prompt is setting_in(site.block, "prompt"):
                self.splices.replace(prompt.value, new)
            else:
                self.splices.add(site.block, f"prompt = {new}")
        return f"add to the instruction: “{text}”"

    def _named(self, written: Written) -> str:
        return self.site.words_for_all(written) if self.always else written.words

    def _prompt(self) -> tree.Setting:
        prompt = self.site.setting("prompt")
        if prompt is None or setting_in(self.site.block, "messages"):
            raise UserError("this case is a conversation, not one instruction", "reword it in an editor")
        return prompt

    def _set(self, key: str, new: str, default: str) -> None:
        """For this case alone."""
        site, own = self.site, setting_in(self.site.block, key)
        if own and site.guard:
            self._single_out(own.value, new, site.guard)
        elif own:
            self.splices.replace(own.value, new)
        else:
            old = self.splices.of(inherited.value) if (inherited := site.setting(key)) else default
            self.splices.add(site.block, f"{key} = {_either(new, site.guard, old)}")

    def _single_out(self, node: tree.Expression, new: str, guard: str, brackets: str = "{}") -> None:
        """`new` for this case, and what is written for the rest."""
        if (own := self._own_part(node)) is not None:
            self.splices.replace(own, new)
        else:
            old = node.inner if isinstance(node, tree.Group) else node
            self.splices.replace(node, brackets.format(_either(new, guard, self.splices.of(old))))

    def _own_part(self, node: tree.Expression) -> tree.Expression | None:
        """What an earlier correction wrote for this case alone."""
        if isinstance(node, tree.Group):
            return self._own_part(node.inner)
        if not isinstance(node, tree.Conditional) or (holds := self.site.holds(node.condition)) is None:
            return None
        alone = inline(node.condition) in (self.site.guard, self._flag)
        return (node.then if alone else None) if holds else self._own_part(node.otherwise)

    def _usual(self, node: tree.Expression) -> tree.Expression:
        """What applies to the cases that no correction singled out."""
        while isinstance(node, tree.Conditional) and self.site.holds(node.condition) is not None:
            if inline(node.otherwise) in ("true", NO_WEIGHT):
                return node.then
            node = node.otherwise
        return node

    def _switch_off(self, line: tree.Line, block: tree.Block) -> None:
        guard = self._guard(line, block)
        if guard is None:
            self.splices.delete(line)
            return
        self._single_out(line.test, "true", guard)
        if line.weight:
            self.splices.replace(line.weight, _either(NO_WEIGHT, guard, self.splices.of(line.weight)))
        elif line.keyword == "score":
            self.splices.between(line.test.end, line.test.end, f" weight {_either(NO_WEIGHT, guard, '1')}")
        if line.label is None:  # or else reports would name it by all its conditions
            self.splices.between(line.end, line.end, f" as {literal(inline(line.test))}")

    def _guard(self, line: tree.Line, block: tree.Block) -> str | None:
        """The condition that keeps an edit of this line to this case; None when it reaches no other."""
        site = self.site
        is_exception = isinstance(line.test, tree.Conditional) and inline(line.test.otherwise) == "true"
        if self.always or (is_exception and self._own_part(line.test)):
            return None
        if block is not site.suite or len(site.declaration.siblings) == 1:
            return site.guard
        # A suite's line sees each case's `let`, which replaces the suite's own.
        if not self._flagged and site.holds(tree.Name(0, 0, self._flag)) is None:
            self.splices.add(block, f"let {self._flag} = false")
            self.splices.add(site.block, f"let {self._flag} = {site.guard or 'true'}")
            self._flagged = True
        return self._flag

    @property
    def _flag(self) -> str:
        """A name that is this case's already, or nobody's."""
        site = self.site
        blocks = [*filter(None, [site.suite]), *site.declaration.siblings]
        bound = {each.name.text for block in blocks for each in block.body if isinstance(each, tree.Binding)}
        taken = {name for name in bound if not name.startswith("is_") or not site.holds(tree.Name(0, 0, name))}
        return identifier(f"is {site.case.id.removeprefix(f'{site.case.suite}/')}", taken)

    def _alike(self, written: Written) -> list[tuple[tree.Line, tree.Block]]:
        """The line and, for the whole suite, every line in it that checks the same."""
        if not self.always:
            return [(written.line, written.block)]
        cases = self.site.declaration.siblings
        turns = [turn for case in cases for turn in blocks_in(case, "turn")]
        return [
            (line, block)
            for block in (*filter(None, [self.site.suite]), *cases, *turns)
            for line in block.body
            if isinstance(line, tree.Line)
            and (line is written.line or (line.keyword, line.test) == (written.line.keyword, written.line.test))
        ]

    def _numbers(self, node: tree.Node) -> Iterator[tuple[tree.Expression, tree.Number]]:
        """Each number that applies to this case, with the whole expression that chooses it."""
        if isinstance(node, tree.Number | tree.Group) and isinstance(own := self.site.resolved(node), tree.Number):
            yield node, own
        else:
            yield from (each for child in tree.children(node) for each in self._numbers(child))

    def _check(self) -> Check:
        if self.correction.check is None:
            raise UserError("I need to know what to check")
        return self.correction.check

    def _number(self) -> float:
        if self.correction.number is None:
            raise UserError("I need a number for that")
        return self.correction.number


def _rubric(correction: Correction, site: Site) -> Rewrite:
    lines = site.lines if correction.line is None else [site.line(correction.line)]
    judges = list(dict.fromkeys(judge for each in lines for judge in site.judges(each.test)))
    if len(judges) != 1:
        raise UserError("several judges grade this case" if judges else "no judge grades that", "name a check")
    judge, text = judges[0], _text(correction)
    if setting_in(judge.node, "extends"):
        raise UserError(f"the judge {judge.name} takes its rubric from another", "give it its own in an editor")
    wording, title = _wording(judge.node, correction.criterion)
    if not correction.always:
        message = f"the judge {judge.name} has one rubric for all the cases that it grades"
        raise NeedsAlways(message, "say “always” to change it for them all")
    splices = Splices(judge.scope.module.source.text)
    extend = correction.action == "extend_rubric"
    splices.replace(wording, _extended(splices, wording, text) if extend else literal(text))
    what = f"add to its {title}:" if extend else f"change its {title} to"
    return Rewrite(judge.scope.module.path, splices, f"For every case judged by {judge.name}, {what} “{text}”")


def _wording(judge: tree.Block, criterion: str) -> tuple[tree.Expression, str]:
    rubric, criteria = setting_in(judge, "rubric"), setting_in(judge, "criteria")
    entries = criteria.value.entries if criteria and isinstance(criteria.value, tree.Map) else []
    named = {key.value if isinstance(key, tree.String) else inline(key): value for key, value in entries}
    for name, value in named.items():
        if name.replace("_", " ").casefold() == criterion.replace("_", " ").casefold():
            return value, f"criterion “{name}”"
    if rubric is None or criterion:
        raise UserError("I cannot tell which criterion you mean", f"it has: {', '.join(named) or 'none'}")
    return rubric.value, "rubric"


def _text(correction: Correction) -> str:
    if not correction.text.strip():
        raise UserError("I need the new wording")
    return correction.text.strip()


def _line(keyword: str, check: Check, weight: str | None, guard: str | None) -> str:
    test = check.source()
    if guard:
        test = f"{f'({test})' if check.kind == 'expression' else test} if {guard} else true"
        weight = _either(weight or "1", guard, NO_WEIGHT) if keyword == "score" else None
    label = check.source() if check.kind == "expression" else check.words
    return f"{keyword} {test}{f' weight {weight}' if weight else ''} as {literal(label)}"


def _after_exemption(weight: tree.Expression) -> tree.Expression:
    """The compiler takes a weight of 0 only from an expression that opens with one."""
    return weight.otherwise if isinstance(weight, tree.Conditional) and inline(weight.then) == NO_WEIGHT else weight


def _either(new: str, guard: str | None, old: str) -> str:
    return f"{new} if {guard} else {old}" if guard else new


def _extended(splices: Splices, node: tree.Expression, text: str, guard: str | None = None) -> str:
    old, more = splices.of(node), literal(f" {text}")
    if not guard and isinstance(node, tree.String) and all(map(_is_simple, (old, more))):
        return old[:-1] + more[1:]
    old = f"({old})" if isinstance(node, tree.Conditional) else old
    return f'{old} + ({more} if {guard} else "")' if guard else f"{old} + {more}"


def _is_simple(string: str) -> bool:
    return string.startswith('"') and not string.startswith('"""')
