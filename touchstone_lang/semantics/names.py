"""What a name, or a dotted name, refers to."""

import re

from touchstone_lang.grading.table import BUILTINS
from touchstone_lang.semantics.coercion import words_of
from touchstone_lang.semantics.scope import Module, Scope, Symbol
from touchstone_lang.semantics.session import Abandoned, Reference
from touchstone_lang.semantics.signatures import function_names, signature_of
from touchstone_lang.semantics.terms import Term, constant, term
from touchstone_lang.semantics.types import ANY, Type, word
from touchstone_lang.spelling import closest, suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

_VALUES = ("let", "param", "variable", "parameter")
_MOST_COMPARED = 300_000  # a hint looks at every name in scope
_OTHER_LANGUAGES = {"True": "true", "False": "false", "None": "null", "nil": "null", "response": "output"}
_OTHER_LANGUAGES |= {"yes": "true", "no": "false", "TRUE": "true", "FALSE": "false", "vars": "row", "str": "string"}
_OTHER_LANGUAGES |= {"icontains": "contains(..., ignore_case: true)", "regex": "matches", "equals": "output == ..."}
_OTHER_LANGUAGES |= {"contains_any": "any([contains(output, part) for part in parts])", "int": "number"}
_OTHER_LANGUAGES |= {"contains_all": "all([contains(output, part) for part in parts])", "float": "number"}
_OTHER_LANGUAGES |= {"is": "is_json(output)"}  # of `is-json`


def dotted(node: tree.Expression) -> str | None:
    if isinstance(node, tree.Name):
        return node.text
    if isinstance(node, tree.Field) and (start := dotted(node.target)):
        return f"{start}.{node.name.text}"
    return None


def members(namespace: str) -> list[str]:
    """What follows `namespace.` among the built-ins, such as `count` for `trace`."""
    return [name.removeprefix(f"{namespace}.") for name in BUILTINS if name.startswith(f"{namespace}.")]


def is_value(symbol: Symbol | None) -> bool:
    """Only these hide a built-in, so a suite may be called `latency`."""
    return symbol is not None and symbol.kind in _VALUES


def find_symbol(node: tree.Expression, scope: Scope, wanted: Type | None = None) -> Symbol | None:
    """The declaration that `name` or `module.name` refers to, if any."""
    if isinstance(node, tree.Name):
        return _pick(scope.find(node.text), scope.module, node.text, wanted)
    if not isinstance(node, tree.Field):
        return None
    outer = find_symbol(node.target, scope)
    if outer is None or outer.kind != "import" or dotted(node) in BUILTINS:
        return None
    if outer.module is None:
        raise Abandoned
    name, module = node.name.text, outer.module
    note(scope, node.target, outer)
    if symbol := _pick(module.scope.names.get(name), module, name, wanted):
        return symbol
    if module.file.skipped:
        raise Abandoned
    known = [*module.scope.names, *module.blocks.get("suite", ())]
    raise Mistake("unknown-name", f"`{outer.name}` has no `{name}`", scope.span(node.name), suggest(name, known))


def _pick(symbol: Symbol | None, module: Module, name: str, wanted: Type | None) -> Symbol | None:
    """Suites have names of their own, so that one may be called `math` beside `import std.math`."""
    suite = module.blocks.get("suite", {}).get(name)
    return suite or symbol if wanted is not None and wanted.kind == "suite" else symbol or suite


def note(scope: Scope, node: tree.Expression, symbol: Symbol | None, type_: Type = ANY) -> None:
    if scope.session.options.index:
        span = scope.span(node.name if isinstance(node, tree.Field) else node)
        scope.session.references.append(Reference(span, type_, symbol))


def lower_name(node: tree.Name, scope: Scope, span: Span, wanted: Type | None) -> Term:
    name = node.text
    symbol = find_symbol(node, scope, wanted)
    if not is_value(symbol):
        if name in words_of(wanted):
            return constant(name, word(*words_of(wanted)), span)
        is_wanted = symbol and wanted and wanted.kind == symbol.kind
        if not is_wanted and (attribute := _attribute(name, node, scope, span)):
            return attribute
    if symbol is not None:
        return _use(symbol, node, scope)
    if name in function_names():
        raise Mistake("not-a-value", f"`{name}` is a function", span, f"call it: `{signature_of(name)}`")
    if inside := members(name):
        raise Mistake("not-a-value", f"`{name}` is not a value", span, f"read a part of it, like `{name}.{inside[0]}`")
    if scope.session.is_stopped:
        raise Abandoned
    if scope.session.names_compared > _MOST_COMPARED:
        raise Mistake("unknown-name", f"there is no name `{name}`", span, "check its spelling, or declare it")
    attributes = [key.partition(".")[0] for key, entry in BUILTINS.items() if entry.attribute or "." in key]
    suites = scope.module.blocks.get("suite", {})
    raise unknown(name, span, scope, [*attributes, *suites, *words_of(wanted), *scope.visible()], "name")


def lower_qualified(node: tree.Field, scope: Scope, wanted: Type | None) -> Term | None:
    """`module.name` and `trace.calls`; None for the key of a value."""
    if symbol := find_symbol(node, scope, wanted):
        return _use(symbol, node, scope)
    if not isinstance(node.target, tree.Name) or is_value(scope.find(node.target.text)):
        return None
    namespace, name = node.target.text, f"{node.target.text}.{node.name.text}"
    if attribute := _attribute(name, node, scope, scope.span(node)):
        return attribute
    if name in BUILTINS:
        raise Mistake("not-a-value", f"`{name}` is a function", scope.span(node), f"call it: `{signature_of(name)}`")
    if inside := members(namespace):
        message = f"`{namespace}` has no `{node.name.text}`"
        raise Mistake("unknown-name", message, scope.span(node.name), suggest(node.name.text, inside))
    return None


def _attribute(name: str, node: tree.Expression, scope: Scope, span: Span) -> Term | None:
    if name not in BUILTINS or not BUILTINS[name].attribute:
        return None
    signature = signature_of(name)
    note(scope, node, None, signature.returns)
    return term("call", [name], (), signature.returns, span, *signature.reads)


def _use(symbol: Symbol, node: tree.Expression, scope: Scope) -> Term:
    span = scope.span(node)
    if symbol.kind == "import":
        note(scope, node, symbol)
        raise Mistake("not-a-value", f"`{symbol.name}` is an imported file", span, f"write `{symbol.name}.NAME`")
    if symbol.kind in ("grader", "judge"):
        from touchstone_lang.semantics.calls import lower_call

        return lower_call(tree.Call(node.start, node.end, node, []), scope, span)
    result = symbol.term()
    note(scope, node, symbol, result.type)
    return result


def unknown(name: str, span: Span, scope: Scope, known: list[str], noun: str) -> Exception:
    if any(name in gap.words[1:] or gap.words[:1] == ["import"] or not gap.words for gap in scope.module.file.skipped):
        return Abandoned()
    scope.session.names_compared += len(known)
    hint = _elsewhere(name, scope, noun)
    if near := _OTHER_LANGUAGES.get(name) or (not hint and closest(name, known)):
        hint = f"did you mean `{near}`?"
    elif not hint and noun == "name":
        hint = f'declare it with `let {name} = ...`, or write "{name}" if it is text'
    hint = hint or "docs/builtins.md lists the built-in functions; declare your own with `grader`"
    return Mistake(f"unknown-{noun}", f"there is no {noun} `{name}`", span, hint)


def _elsewhere(name: str, scope: Scope, noun: str) -> str | None:
    """Where the name is, spelt just so."""
    from touchstone_lang.bundled import STDLIB

    for symbol in scope.visible().values():
        if symbol.module and name in symbol.module.scope.names:
            return f"did you mean `{symbol.name}.{name}`?"
        if symbol.kind == "variable" and symbol.resolved and name in (symbol.resolved.type.fields or ()):
            return f"did you mean `{symbol.name}.{name}`?"
    for path in sorted(STDLIB.glob("*.tstone")):
        if noun == "name" and name == path.stem:
            return f"add `import std.{name}`"
        if noun == "function" and re.search(rf"(?m)^(?:grader|judge) {name}\b", path.read_text(encoding="utf-8")):
            return f"add `import std.{path.stem}`, and write `{path.stem}.{name}`"
    return None
