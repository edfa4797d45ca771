"""Adds, changes and removes grading lines, and sets pass marks."""

import re
from collections.abc import Iterator

from touchstone_lang.decide.wording import percent
from touchstone_lang.errors import UserError
from touchstone_lang.review.checks import Check
from touchstone_lang.review.declarations import blocks_in, setting_in
from touchstone_lang.review.line_words import value_words, words_for_all
from touchstone_lang.review.meanings import bound_of
from touchstone_lang.review.singling import Writer
from touchstone_lang.review.sites import Use, Written
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.writing import literal


class LineWriter(Writer):
    grader: Symbol | None = None  # the one whose lines were edited, if not the case's

    def add(self) -> str:
        check, required = self._check(), self.correction.required
        if any(inline(each.test) == check.source() for each in self.site.lines if not each.within) and not self.always:
            raise UserError("this case already has that check")
        blocks = [self.site.block]
        if self.always:
            blocks = [self.site.suite] if self.site.suite else self.site.declaration.siblings
        guard = None if self.always else self.site.guard
        keyword = "require" if required else "score"
        for block in blocks:
            self.splices.add(block, self._line(keyword, None, guard))
        for each in self.site.lines:  # what this row alone had would now count twice
            is_same = (each.line.keyword, inline(each.test)) == (keyword, check.source())
            if is_same and not each.within and self._is_own(each.line.condition):
                self.splices.delete(each.line)
        return f"{'require that' if required else 'give credit when'} the answer {check.words}."

    def remove(self) -> str:
        written = self.site.line(self.correction.line)
        # A grader cannot be left with no lines, so its call goes.
        while written.within and sum(isinstance(each, tree.Line) for each in written.block.body) == 1:
            written = written.within.by
        for each in self._alike(written):
            self._switch_off(each)
        return f"stop checking “{self._named(written)}”."

    def replace(self) -> str:
        written, check = self.site.line(self.correction.line), self._check()
        for each in self._alike(written):
            line, guard = each.line, self.guard(each)
            if guard is None:
                self.splices.replace(line.test, check.source())
                if line.label:
                    self.splices.replace(line.label, literal(check.words))
                self.mark = check.source()
            else:
                self._switch_off(each)
                weight = self.splices.of(self.site.resolved(line.weight)) if line.weight else None
                own = self.site.block if each.block is self.site.suite else each.block
                self.splices.add(own, self._line(line.keyword, weight, guard if each.within else self.site.guard))
        return f"check that the answer {check.words}, in place of “{self._named(written)}”."

    def limit(self) -> str:
        written, number = self.site.line(self.correction.line), self._number()
        for each in self._alike(written):
            test = self.site.resolved(each.line.test)
            found = [bound] if (bound := bound_of(test)) else list(self._numbers(test))
            if len(found) != 1:
                raise UserError(f"“{self._named(written)}” has no single number to change", "replace the check instead")
            old = value_words(found[0], each, self.site, self.always)
            new = _in_the_unit_of(value_words(found[0], each, self.site), number)
            self._set(found[0], new, self.guard(each), "({})")
        return f"use {new} in place of {old} in “{self._named(written)}”."

    def weight(self) -> str:
        written, new = self.site.line(self.correction.line), f"{self._number():.12g}"
        if written.line.keyword != "score":
            raise UserError(f"“{self._named(written)}” is required, so it has no weight")
        if self._number() <= 0:
            raise UserError("a weight is more than 0", "remove the check instead")
        for each in self._alike(written):
            line, guard = each.line, self.guard(each)
            if line.weight is None:
                self.mark = f"weight {new}"
                self.splices.between(line.test.end, line.test.end, f" weight {self.either(new, guard, '1')}")
            else:
                self._set(line.weight, new, guard)
        return f"give “{self._named(written)}” a weight of {new}."

    def threshold(self) -> str:
        share, site = self._number(), self.site
        if not 0 <= share <= 1:
            raise UserError("a pass mark is from 0% to 100%")
        new = f"{share * 100:.10g}%"
        if self.correction.line is not None:
            written = site.line(self.correction.line)
            self._grader_threshold(self._use_by(written), new)
            return f"let “{self._named(written)}” pass at a score of {percent(share)} or more."
        if not self.always:
            self.set("threshold", new, "100%")
        else:
            own = [setting_in(each, "threshold") for each in site.declaration.siblings]
            shared = setting_in(site.suite, "threshold") if site.suite else None
            for setting in filter(None, [shared, *own]):
                self.for_all(setting.value, new)
            bare = [] if shared else [each for each in site.declaration.siblings if not setting_in(each, "threshold")]
            for block in [site.suite] if site.suite and bare else bare:
                self.splices.add(block, f"threshold = {new}")
        return f"pass at a score of {percent(share)} or more."

    def _grader_threshold(self, use: Use, new: str) -> None:
        self.grader, self.splices = use.grader, self.of(use.grader.scope.module)
        guard = None if self.always else self.guard_in(use)
        if setting := setting_in(use.grader.node, "threshold"):
            self._set(setting.value, new, guard)
        else:
            self.splices.add(use.grader.node, f"threshold = {self.either(new, guard, '100%')}")

    def _use_by(self, written: Written) -> Use:
        uses = [each.within for each in self.site.lines if each.within and each.within.by is written]
        if len({use.grader for use in uses}) != 1:
            message = f"“{self._named(written)}” is not one of this spec's graders, so it has no pass mark of its own"
            raise UserError(message, "leave the check out to set the pass mark of the case")
        return uses[0]

    def _named(self, written: Written) -> str:
        return words_for_all(written, self.site) if self.always else written.words

    def _line(self, keyword: str, weight: str | None, guard: str | None) -> str:
        check = self._check()
        label = check.source() if check.kind == "expression" else check.words
        self.mark = f"{f'when {guard} ' if guard else ''}as {literal(label)}"
        return f"{keyword} {check.source()}{f' weight {weight}' if weight else ''} {self.mark}"

    def _switch_off(self, written: Written) -> None:
        line, guard = written.line, self.guard(written)
        if guard is None:
            self.splices.delete(line)
            return
        self.mark = f"not {guard}" if guard.isidentifier() else " != ".join(self.site.sides or ())
        if (old := line.condition) is None:
            end = (line.weight or line.test).end
            self.splices.between(end, end, f" when {self.mark}")
        else:
            is_loose = isinstance(old, tree.Conditional) or (isinstance(old, tree.Binary) and old.operator != "and")
            self.splices.replace(old, f"{('({})' if is_loose else '{}').format(self.splices.of(old))} and {self.mark}")

    def _set(self, node: tree.Expression, new: str, guard: str | None, brackets: str = "{}") -> None:
        if self.always:
            self.for_all(node, new)
        else:
            self.single_out(node, new, guard, brackets)

    def _alike(self, written: Written) -> list[Written]:
        """The line and, for the whole suite, every line in it that checks the same. They are all in one file."""
        self.grader, self.splices = written.within.grader if written.within else None, self.of(written.module)
        if not self.always or written.within:
            return [written]
        cases = self.site.declaration.siblings
        turns = [turn for case in cases for turn in blocks_in(case, "turn")]
        return [
            written._replace(line=line, block=block)
            for block in (*filter(None, [self.site.suite]), *cases, *turns)
            for line in block.body
            if isinstance(line, tree.Line)
            and (line is written.line or (line.keyword, line.test) == (written.line.keyword, written.line.test))
        ]

    def _numbers(self, node: tree.Node) -> Iterator[tree.Expression]:
        """For each number that applies to this case, the whole expression that chooses it."""
        if isinstance(node, tree.Number | tree.Group) and isinstance(self.site.resolved(node), tree.Number):
            yield node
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


def _in_the_unit_of(old: str, number: float) -> str:
    """`old` is a number, or source such as `row.limit * 1s`."""
    unit = re.search(r"(?<![\w.])(\$?)\d[\d_.]*(%|[A-Za-z]*)$", old)
    return f"{unit[1]}{number:.12g}{unit[2]}" if unit else f"{number:.12g}"
