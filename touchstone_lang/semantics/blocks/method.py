"""`method`: a program that proposes changes to a harness, and what it is granted."""

from typing import Any, get_args

from touchstone_lang.grading.faults import Lack
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.plan.experiment import Builtin, Method, Mode
from touchstone_lang.plan.model import Model
from touchstone_lang.semantics import harness_code, types
from touchstone_lang.semantics.blocks.model import refuse_secrets_in_maps
from touchstone_lang.semantics.body import Body, read_body
from touchstone_lang.semantics.bounds import COUNT, TEXT, TIME_LIMIT
from touchstone_lang.semantics.file_sets import FOLDER
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.types import MAP, MONEY, STRING, Type
from touchstone_lang.spelling import suggest
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

COMMAND = types.either(TEXT, types.list_of(STRING))
MODES = types.list_of(types.word(*get_args(Mode)))
_BUILTIN_OPTIONS: dict[str, dict[str, type]] = {
    "search": {"file": str, "space": dict},
    "rewrite": {"file": str, "failures": int},
}
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".rb", ".pl")


def each_once(values: list[Any]) -> tuple[Any, ...]:
    if not values or any(value in values[:index] for index, value in enumerate(values)):
        raise Lack("list at least one, and each once")
    return tuple(values)


def _live(models: list[Model]) -> tuple[Model, ...]:
    for model in models:
        if model.id is None:
            raise Lack(f"`{model.name}` has recorded answers, so it cannot be asked")
    return each_once(models)


def program(written: str | list[str], folder: FileSet | None, span: Span, scope: Scope) -> dict[str, Any]:
    """A method's `command`, and the `folder` of files that it is given."""
    found = harness_code.command_harness(written, folder, span, scope)
    for word in found["command"][:2] if folder is None else ():
        if word.endswith(_SCRIPTS) and not word.startswith(("/", "{")) and " " not in word:
            scope.session.open(scope.path(word), span, scope.session.files.source)
            if not scope.path(word).is_relative_to(scope.path(".")):
                hint = 'declare a `method` block with `folder = dir("...")`, and name the file within that'
                raise Mistake("bad-value", f"`{word}` is outside this file's folder", span, hint)
    return found


def _lower(symbol: Symbol) -> Method:
    scope = symbol.scope
    body = read_body(symbol.node, scope)
    values = body.values(scope)
    refuse_secrets_in_maps(body, values, "options")
    if "builtin" in values:
        _check_builtin(values, body)
    elif "command" in values:
        values |= program(values["command"], values.get("folder"), body.span("command"), scope)
    else:
        hint = 'add `command = ["python", "method.py"]`, `builtin = search` or `builtin = rewrite`'
        raise Mistake("missing-key", "this method does not say what runs", body.title, hint)
    for key in ("budget", "max_calls"):
        if key in values and "models" not in values:
            message = f"`{key}` has no effect on a method with no `models`"
            raise Mistake("conflicting-keys", message, body.span(key), "remove it, or add `models = [...]`")
    return Method(name=symbol.qualified, **values)


def _check_builtin(values: dict[str, Any], body: Body) -> None:
    name, options = values["builtin"], values.get("options", {})
    for key in values.keys() & {"command", "folder"}:
        raise Mistake("conflicting-keys", f"a method has `builtin` or `{key}`, not both", body.span(key), "remove one")
    if name == "rewrite" and "models" not in values:
        raise Mistake("missing-key", "`rewrite` needs a model to write with", body.title, "add `models = [NAME]`")
    known = _BUILTIN_OPTIONS[name]
    for key, value in options.items():
        if key not in known:
            hint = suggest(key, known, "options")
            raise Mistake("unknown-key", f"`{name}` has no option `{key}`", body.span("options"), hint)
        lists = value.values() if isinstance(value, dict) else ()
        if not isinstance(value, known[key]) or not all(isinstance(each, list) and each for each in lists):
            hint = "`file` is a path in the harness, `failures` a count, and `space` a map of lists of values"
            raise Mistake("bad-value", f"the option `{key}` is of the wrong kind", body.span("options"), hint)


register(
    Kind(
        "method",
        "A program that proposes changes to a harness, for an `experiment` to measure.",
        keys={
            "command": Key(COMMAND, "A program. `{harness}/PATH` is a file of the harness that it is improving."),
            "builtin": Key(
                types.word(*get_args(Builtin)), "`search` tries settings; `rewrite` has a model rewrite a prompt."
            ),
            "folder": Key(FOLDER, "The method's own files. By default, the code that it names and imports."),
            "options": Key(MAP, "Settings for the method."),
            "models": Key(
                types.list_of(Type("model")),
                "The models that it may ask. By default none.",
                convert=_live,
                assists=True,
            ),
            "modes": Key(MODES, "In place of the experiment's `modes`.", convert=each_once),
            "acceptance": Key(
                types.list_of(TEXT), "Globs of further harness files that hold its acceptance rule.", convert=tuple
            ),
            "budget": Key(types.refined(MONEY, "Positive"), "What its model calls may cost, on one base in one mode."),
            "max_calls": Key(COUNT, "The most model calls, on one base in one mode. 200 by default.", convert=int),
            "max_scorings": Key(
                COUNT, "How often it may ask for a practice score, on one base in one mode. 50 by default.", convert=int
            ),
            "timeout": Key(TIME_LIMIT, "How long one call may take, not counting its scorings. 10m by default."),
        },
        lower=_lower,
    )
)
