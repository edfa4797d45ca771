"""Lays out the whole spec: models, judges and graders, one suite, and a matrix if it needs one."""

from pathlib import Path

from touchstone_lang.importers.promptfoo.cases import Case
from touchstone_lang.importers.promptfoo.documents import Entries
from touchstone_lang.importers.promptfoo.draft import Block, Statement, hoisted
from touchstone_lang.importers.promptfoo.expressions import constant
from touchstone_lang.importers.promptfoo.gaps import Remark, Untranslatable
from touchstone_lang.importers.promptfoo.library import Library
from touchstone_lang.importers.promptfoo.lines import grading_lines
from touchstone_lang.importers.promptfoo.prompts import read_prompts
from touchstone_lang.importers.promptfoo.providers import keys_in
from touchstone_lang.importers.promptfoo.tables import Table
from touchstone_lang.importers.promptfoo.tools import tool_block
from touchstone_lang.importers.promptfoo.variables import Names, Variables
from touchstone_lang.spelling import closest
from touchstone_lang.syntax.writing import identifier, literal

_READ = ("description", "prompts", "providers", "targets", "tests", "defaultTest", "scenarios", "evaluateOptions")
_CHANGES_VERDICTS = ("extensions", "nunjucksFilters", "redteam")
_NOT_NEEDED = {
    "env": "`env` was not copied; put its variables in a .env file",
    "derivedMetrics": "`derivedMetrics` were left out; they decide no verdict",
    "outputPath": "`outputPath` was left out; `touchstone report` writes reports",
    "commandLineOptions": "of `commandLineOptions`, only `repeat` and `maxConcurrency` are read",
    "tracing": "`tracing` was left out",
}


class Spec:
    def __init__(self, config: Entries, cases: list[Case | Table], folder: Path) -> None:
        self.config, self.library = config, Library(folder)
        self.remarks = self.library.remarks
        self.remarks.keys |= keys_in(config.get("env"))
        self.prompts = read_prompts(config, folder)
        labels = Names(set())
        self.labels = [
            labels.new(each.label.lower() or f"prompt_{number}") for number, each in enumerate(self.prompts, 1)
        ]
        self.tables: list[Statement] = []
        self._case_names = Names(set())
        self.gaps = self._review()
        candidates = self._candidates()
        models = list(self.library.models.blocks)  # without the judges that the cases add
        offer = self._tools()
        blocks = [self._case(each, number) for number, each in enumerate(cases, 1)]
        if self.library.models.need_logprobs:
            for model in models:
                model.body.append(Statement("logprobs =", "1", config.at("providers")))
        name = self.library.names.new(_short(str(config.get("description") or "imported"), 30))
        self.suite = Block(f"suite {name}", [*offer, *hoisted(blocks), *blocks])
        place = config.place
        self.parts: list[Statement | Block] = [
            *(Statement("import", each, place) for each in sorted(self.library.imports)),
            *([Statement("param wording =", literal(self.labels[0]), place)] if len(self.prompts) > 1 else []),
            *self.library.models.blocks,
            *self.library.blocks,
            *self.tables,
            self.suite,
            *self._matrix(candidates),
        ]

    def _review(self) -> list[Remark]:
        """The settings that every case would be wrong without."""
        gaps = []
        for key in self.config:
            if key in _CHANGES_VERDICTS and self.config[key]:
                gaps.append(Remark(self.config.at(key), f"`{key}` has no equivalent"))
            elif key in _NOT_NEEDED:
                self.remarks.note(self.config.at(key), _NOT_NEEDED[key])
            elif key not in _READ and (near := closest(key, _READ)) and near not in self.config:
                gaps.append(Remark(self.config.at(key), f"there is no setting `{key}`; did you mean `{near}`?"))
        return gaps

    def _run_option(self, key: str) -> float | None:
        return self.config.map("commandLineOptions").over(self.config.map("evaluateOptions")).number(key)

    def _candidates(self) -> list[str]:
        models = self.library.models
        given = [*self.config.each("providers"), *self.config.each("targets")]
        names = [name for each in given for name in models.candidates(*each)]
        names = names or [models.missing(self.config.place, "the config names no provider")]
        if concurrency := self._run_option("maxConcurrency"):
            for block in models.blocks:
                block.body.append(Statement("concurrency =", literal(concurrency), self.config.at("evaluateOptions")))
        return names

    def _tools(self) -> list[Statement]:
        models, names = self.library.models, []
        if (place := models.tools_place) is None:
            return []
        self.gaps += [
            Remark(odd, "this provider's `tools` differ from another's; import a config for each set of tools")
            for odd in models.odd_offers()
        ]
        self.remarks.note(place, "only the first reply is graded, but a tool call gets a result and one more reply")
        for function in models.tools:
            name, block = tool_block(function, self.library.names, place)
            self.library.blocks.append(block)
            names.append(name)
        return [Statement("tools =", f"[{', '.join(names)}]", place)]

    def _matrix(self, candidates: list[str]) -> list[Block]:
        place = self.config.at("evaluateOptions")
        body: list[Statement | Block] = [Statement("models =", f"[{', '.join(candidates)}]", place)]
        if (trials := self._run_option("repeat")) not in (None, 1):
            body.append(Statement("trials =", literal(trials), place))
        if len(self.prompts) > 1:
            wordings = literal({label: label for label in self.labels})
            body.append(Statement("vary wording in", wordings, self.config.at("prompts")))
        needed = len(body) > 1 or len(self.library.models.blocks) > len(candidates)
        return [Block(f"matrix {self.library.names.new('everything')}", body)] if needed else []

    def _case(self, given: Case | Table, number: int) -> Block:
        case = given.case if isinstance(given, Table) else given
        place, variables = case.place, Variables(case.values, self.library.names)
        body = [self._prompt(case, variables)]
        if case.tags:
            body.append(Statement("tags =", constant(case.tags).source, place))
        body += [Statement("require", self.remarks.todo(*gap), gap[0]) for gap in (*self.gaps, *case.gaps)]
        if case.assertions or not case.gaps:
            body += grading_lines(case.assertions, case.threshold, place, case.options, variables, self.library)
        names = list(dict.fromkeys(name for name in (*case.values, *variables.used) if name in variables.used))
        lets = [self._let(name, case) for name in names]
        if not isinstance(given, Table):
            name = self._case_names.new(_short(case.description or _own_text(case, names) or f"test {number}", 48))
            whole = identifier(case.description.lower()) == name or not case.description
            return Block(f"case {name}", [*lets, *body], "" if whole else case.description, place=place)
        name, rows = self._case_names.new(_short(given.name, 48)), given.rows
        if not rows.startswith("load("):
            rows = self.library.names.new(f"{name}_rows")
            self.tables.append(Statement(f"let {rows} =", given.rows, place))
        label = [Statement("id =", given.id.source, place)] if given.id else []
        return Block(f"case {name} for row in {rows}", [*label, *lets, *body], table=True, place=place)

    def _let(self, variable: str, case: Case) -> Statement:
        value = case.values.get(variable)
        if variable not in case.values:
            self.remarks.note(case.place, f"a test gives no `{variable}`, so it is empty text, as in promptfoo")
        if isinstance(value, list | dict):
            self.remarks.note(case.place, f"`{variable}` is a list or a map, which a template here shows as JSON")
        try:
            if isinstance(value, Untranslatable):
                raise value
            source = constant("" if value is None else value).source
        except Untranslatable as reason:
            source = self.remarks.todo(case.place, reason)
        return Statement(f"let {self.library.names.of(variable)} =", source, case.place)

    def _prompt(self, case: Case, variables: Variables) -> Statement:
        chat = any(isinstance(prompt.body, list) for prompt in self.prompts)
        prefix, suffix = (str(case.options.get(key) or "") for key in ("prefix", "suffix"))
        sources = []
        for prompt in self.prompts:
            try:
                sources.append(prompt.source(variables, prefix, suffix, chat))
            except Untranslatable as reason:
                sources.append(self.remarks.todo(prompt.place, reason))
        source = sources[0]
        if len(sources) > 1:
            pairs = list(zip(self.labels, sources, strict=True))
            source = f"{{ {', '.join(f'{label}: {each}' for label, each in pairs)} }}[wording]"
            if any(each.startswith("todo(") for each in sources):  # a map would leave every wording unfinished
                source = "".join(f'{each} if wording == "{label}" else ' for label, each in pairs[:-1]) + sources[-1]
        return Statement("messages =" if chat else "prompt =", source, self.prompts[0].place)


def _own_text(case: Case, names: list[str]) -> str:
    """The last text that the case reads. Those of `defaultTest` come first."""
    texts = [value for name in reversed(names) if isinstance(value := case.values.get(name), str)]
    return texts[0][:100] if texts else ""


def _short(text: str, length: int) -> str:
    """A name of whole words."""
    name = identifier(text.lower())
    return name if len(name) <= length else name[: length + 1].rpartition("_")[0] or name[:length]
