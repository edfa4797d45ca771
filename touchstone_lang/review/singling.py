"""Keeps an edit of shared source to one case, by putting it under a condition that holds for that case alone."""

from collections.abc import Sequence
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.review.conditions import FLAG, SUITE_FLAG, exceptions
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.declarations import setting_in
from touchstone_lang.review.sites import Site, Use, Written
from touchstone_lang.review.splices import Splices
from touchstone_lang.semantics.scope import Module
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.writing import identifier, literal


class Writer:
    """The edits of one correction. Each kind of correction adds a method for its actions, which returns their words."""

    def __init__(self, correction: Correction, site: Site) -> None:
        self.correction, self.site, self.always = correction, site, correction.always
        self.files: dict[Path, Splices] = {}
        self.splices = self.of(site.declaration.module)  # of the file that is being edited
        self.mark = ""  # the text that makes an exception of this case
        self._done: set[int] = set()  # the blocks, calls and lines that have been given a flag or a name

    def of(self, module: Module) -> Splices:
        return self.files.setdefault(module.path, Splices(module.source.text))

    def text(self) -> str:
        if not self.correction.text.strip():
            raise UserError("I need the new wording")
        return self.correction.text.strip()

    def set(self, key: str, new: str, default: str) -> None:
        """A setting, for this case alone."""
        site, own = self.site, setting_in(self.site.block, key)
        if own:
            self.single_out(own.value, new, site.guard)
        else:
            old = self.splices.of(inherited.value) if (inherited := site.setting(key)) else default
            self.mark = f"{key} = {new}"
            self.splices.add(site.block, f"{key} = {self.either(new, site.guard, old)}")

    def single_out(self, node: tree.Expression, new: str, guard: str | None, brackets: str = "{}") -> None:
        """`new` for this case, and what is written for the rest."""
        if guard is None:
            self.splices.replace(node, new)
            self.mark = f"{self.splices.text[: node.start].rsplit(None, 1)[-1]} {new}"
        elif own := next((each for each in exceptions(node) if self._is_own(each.condition)), None):
            self.splices.replace(own.then, new)
            self.either(new, inline(own.condition), "")
        else:
            old = node.inner if isinstance(node, tree.Group) else node
            self.splices.replace(node, brackets.format(self.either(new, guard, self.splices.of(old))))

    def for_all(self, node: tree.Expression, new: str) -> None:
        """`new` as the usual value. Other cases keep their exceptions, but not the one of which it was said."""
        others = (each for each in self.site.declaration.siblings if each is not self.site.block)
        is_in_suite = self.splices is self.of(self.site.declaration.module)
        is_foreign = is_in_suite and any(each.start <= node.start < each.end for each in others)
        kept = [each for each in exceptions(node) if is_foreign or not self._is_own(each.condition)]
        text = "".join(self.splices.text[each.start : each.otherwise.start] for each in kept) + new
        self.splices.replace(node, f"({text})" if kept and isinstance(node, tree.Group) else text)

    def either(self, new: str, guard: str | None, old: str) -> str:
        if guard:
            self.mark = f"{new} if {guard} else"
        return f"{self.mark} {old}" if guard else new

    def _is_own(self, condition: tree.Expression | None) -> bool:
        """Whether it holds for this case alone."""
        own = self.site.sides and " == ".join(self.site.sides), self._suite_flag, self._grader_flag
        return condition is not None and inline(condition) in own and bool(self.site.holds(condition))

    def guard(self, written: Written) -> str | None:
        """The condition that keeps an edit of this line to this case; None when it reaches no other."""
        site = self.site
        if self.always or self._is_own(written.line.condition):
            return None
        if written.within:
            return self.guard_in(written.within)
        if written.block is not site.suite or len(site.declaration.siblings) == 1:
            return site.guard
        # A suite's line sees each case's `let`, which replaces the suite's own.
        flag, splices = self._suite_flag, self.of(site.declaration.module)
        if self._is_first(written.block) and site.holds(tree.Name(0, 0, flag)) is None:
            splices.add(written.block, f"let {flag} = false")
            splices.add(site.block, f"let {flag} = {site.guard or 'true'}")
        return flag

    def guard_in(self, use: Use) -> str:
        """A grader gains a parameter, which every call of it on this case's behalf sets."""
        flag, block = self._grader_flag, use.grader.node
        if self._is_first(block) and all(each.name.text != flag for each in block.parameters or ()):
            _append(self.of(use.grader.scope.module), block.parameters, block.name.end, f"{flag}: bool = false")
        for each in (line.within for line in self.site.lines if line.within and line.within.grader is use.grader):
            if self._is_first(each.call) and each.argument(flag) is None:
                given = [value for _, value in each.call.arguments]
                argument = f"{flag}: {self.guard(each.by) or 'true'}"
                _append(self.of(each.by.module), given, each.call.function.end, argument)
                self._keep_name(each.by)
        return flag

    def _keep_name(self, written: Written) -> None:
        """Or else reports would name a line by all its conditions."""
        line = written.line
        if line.label is None and self._is_first(line):
            self.of(written.module).between(line.end, line.end, f" as {literal(inline(line.test))}")

    def _is_first(self, node: tree.Node) -> bool:
        is_first = id(node) not in self._done
        self._done.add(id(node))
        return is_first

    @property
    def _suite_flag(self) -> str:
        blocks = [*filter(None, [self.site.suite]), *self.site.declaration.siblings]
        return self._flag(SUITE_FLAG, [each for block in blocks for each in block.body])

    @property
    def _grader_flag(self) -> str:
        blocks = [each.block for each in self.site.lines if each.within]
        return self._flag(FLAG, [each for block in blocks for each in (*block.body, *(block.parameters or ()))])

    def _flag(self, start: str, nodes: Sequence[tree.Node]) -> str:
        """A name that is this case's already, or nobody's."""
        site = self.site
        bound = {each.name.text for each in nodes if isinstance(each, tree.Binding | tree.Parameter)}
        taken = {name for name in bound if not name.startswith(start) or not site.holds(tree.Name(0, 0, name))}
        return identifier(f"{start[:-1]} {site.case.id.removeprefix(f'{site.case.suite}/')}", taken)


def _append(splices: Splices, items: Sequence[tree.Node] | None, after: int, item: str) -> None:
    """To the list in parentheses that follows `after`. None stands for a header that has no parentheses."""
    if items is None:
        splices.between(after, after, f"({item})")
    else:
        at = items[-1].end if items else splices.text.index("(", after) + 1
        splices.between(at, at, f", {item}" if items else item)
