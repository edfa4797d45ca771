"""Rewords a judge's rubric where it is written. One from the standard library is copied into the spec first."""

from touchstone_lang.bundled import STDLIB
from touchstone_lang.errors import UserError
from touchstone_lang.review.declarations import setting_in
from touchstone_lang.review.instructions import extended
from touchstone_lang.review.reach import named
from touchstone_lang.review.singling import Writer
from touchstone_lang.review.sites import Site, Written
from touchstone_lang.review.splices import Splices
from touchstone_lang.semantics.judge_verdicts import PASS_KEYS
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.writing import literal


def judged_line(site: Site, wanted: int | str | None) -> Written:
    """The first line that calls the one judge in question."""
    lines = site.lines if wanted is None else site.inside(site.line(wanted))
    judges = {judge for each in lines for judge in site.judges(each)}
    if len(judges) != 1:
        raise UserError("several judges grade this case" if judges else "no judge grades that", "name a check")
    return next(each for each in lines if site.judges(each))


class RubricWriter(Writer):
    def reword(self) -> tuple[Symbol, str, list[str]]:
        """The judge that was edited, the words for what was done, and what to add to them."""
        (called,) = self.site.judges(judged_line(self.site, self.correction.line))
        chain = [called]
        while (setting := setting_in(chain[-1].node, "extends")) and (base := named(setting.value, chain[-1].scope)):
            chain.append(base)
        own, source = [each for each in chain if not each.scope.module.path.is_relative_to(STDLIB)], chain[-1]
        if not own:
            hint = "declare one in the spec that `extends` it, so that it can have a rubric of its own"
            raise UserError(f"{called.qualified} is a ready-made judge", hint)
        wording, title = _wording(source.node, self.correction.criterion)
        adds, text = self.correction.action == "extend_rubric", self.text()
        new = extended(Splices(source.scope.module.source.text), wording, text) if adds else literal(text)
        if source is own[-1]:
            self.of(source.scope.module).replace(wording, new)
            notes = [] if source is called else [f"The judge {called.name} takes its rubric from {source.name}."]
        else:
            self._copy(source, own[-1], wording, new)
            notes = [f"The judge {own[-1].name} gets its own copy of the ready-made rubric of {source.qualified}."]
        return own[-1], f"{f'add to its {title}:' if adds else f'change its {title} to'} “{text}”", notes

    def _copy(self, ready: Symbol, judge: Symbol, wording: tree.Expression, new: str) -> None:
        """In place of `extends`, all that it brought."""
        splices, text = self.of(judge.scope.module), ready.scope.module.source.text
        shown = [each for each in ready.node.parameters or () if "model" not in _type_names(each.type)]
        if shown:
            end = (
                judge.node.name.end
                if judge.node.parameters is None
                else splices.text.index(")", judge.node.name.end) + 1
            )
            splices.between(judge.node.name.end, end, f"({', '.join(text[each.start : each.end] for each in shown)})")
        has_mark = any(setting_in(judge.node, key) for key in PASS_KEYS)
        skipped = ("model", "jury", *(PASS_KEYS if has_mark else ()))
        copied = [
            text[each.start : wording.start] + new + text[wording.end : each.end]
            if each.start <= wording.start < each.end
            else text[each.start : each.end]
            for each in ready.node.body
            if isinstance(each, tree.Setting) and each.key.text not in skipped
        ]
        extends = setting_in(judge.node, "extends")
        assert extends is not None
        splices.replace(extends, f"\n{splices.indent(extends.start)}".join(copied))


def _type_names(written: tree.TypeName) -> list[str]:
    return [written.name.text, *(_type_names(written.item) if written.item else ())]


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
