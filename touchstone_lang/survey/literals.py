"""The literals in Python source, under the names that the code gives them, and the source with fakes in their place."""

import ast
import io
import re
import tokenize
from collections.abc import Container, Iterable, Iterator
from itertools import accumulate

from touchstone_lang.grading.values import Value
from touchstone_lang.scrub import REDACTED
from touchstone_lang.survey import credentials, personal, prose
from touchstone_lang.survey.fakes import Fakes

_LOOKUPS = frozenset({"get", "getenv", "setdefault", "putenv", "pop", "config", "env"})
_TAKES_SECRETS = re.compile(r"(?i)(?:auth|login|authenticate|credentials?|secret(?:str)?|b64encode)$")
# Not a date, an address, a media type or a version.
_LIKE_A_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?!.*\d{4}-\d\d-\d\d|.*\d\.\d|\w+:/|[a-z]+/|/)\S{8,}")
# What is under a personal or secret name in a schema or a header, and is neither.
_PLACEHOLDER = re.compile(r"(?i)\W*(?:str|string|text|int|integer|number|boolean|bearer|basic|token|utf-?8)?\W*")


def values_in(source: str, module: ast.Module) -> list[Value]:
    """Each outermost literal under its name, and then the comments and the strings that have none."""
    seen: set[ast.AST] = set()
    named = [{name: value} for name, node in _bindings(module) if node not in seen and (value := _value(node, seen))]
    taken = {"", *(each.text for each in personal.fields_of(named))}
    strings = (_text(each) for each in ast.walk(module) if isinstance(each, ast.Constant))
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = (each.string for each in tokens if each.type == tokenize.COMMENT)
    return [*named, *(each for each in dict.fromkeys([*strings, *comments]) if each not in taken)]


def cleaned(text: str, module: ast.Module, fakes: Fakes, sent: Container[str] = ()) -> str:
    """Only literals and comments change, since a variable may share a customer's name.

    `sent` has the `variables_sent` of all the modules that are copied.
    """
    lines = io.StringIO(text).readlines()
    starts = [0, *accumulate(map(len, lines))]

    def span(node: ast.expr) -> tuple[int, int]:
        ends = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        start, end = (starts[line - 1] + len(lines[line - 1].encode()[:column].decode()) for line, column in ends)
        return start, end

    bindings = list(_bindings(module))
    keys = {each: name for name, node in bindings for each in _plain(node)}
    secrets = set(_credentials(bindings, sent))
    edits = [(*span(each), repr(REDACTED.encode() if _is_bytes(each) else REDACTED)) for each in secrets]
    formatted = {part for each in ast.walk(module) if isinstance(each, ast.JoinedStr) for part in each.values}
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and node not in secrets:
            real = _literal(node)
            if not isinstance(real, str) and not (type(real) is int and node in keys):
                continue
            if (fake := fakes.value(real, keys.get(node))) != real and node not in formatted:
                edits.append((*span(node), repr(fake.encode() if _is_bytes(node) else fake)))
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        start, end = (starts[min(line, len(starts)) - 1] + column for line, column in (token.start, token.end))
        if token.type == tokenize.COMMENT:
            edits.append((start, end, fakes.comment(token.string)))
        elif token.type == tokenize.FSTRING_MIDDLE:
            edits.append((start, end, fakes.text(text[start:end])))
    for node in (each for each in ast.walk(module) if isinstance(each, ast.JoinedStr)):
        # A plain string that is joined to a formatted one has no node of its own.
        start, end = span(node)
        source = f"({text[start:end]})"
        offsets = [0, *accumulate(map(len, io.StringIO(source).readlines()))]
        for token in _strings(source):
            first = start - 1 + offsets[token.start[0] - 1] + token.start[1]
            edits.append((first, first + len(token.string), fakes.text(token.string)))
    parts, position = [], 0
    for start, end, fake in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= position and fake != text[start:end]:
            parts += [text[position:start], fake]
            position = end
    return "".join(parts) + text[position:]


def _strings(source: str) -> list[tokenize.TokenInfo]:
    try:
        return [each for each in tokenize.generate_tokens(io.StringIO(source).readline) if each.type == tokenize.STRING]
    except tokenize.TokenError:  # a format specification, which is no expression
        return []


def _bindings(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """From the outside in, so that the nearest name comes last."""
    fields = {
        each.name: _parameters(each) for each in ast.walk(module) if isinstance(each, ast.ClassDef | ast.FunctionDef)
    }
    for node in ast.walk(module):
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                yield from zip(map(_name, targets), values, strict=False)
            case ast.Assign(targets=targets, value=value):
                yield from ((_name(target), value) for target in targets)
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target=target, value=value):
                yield _name(target), value
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[value]):
                yield from [(_name(left), value)] if re.search(r"(?i)passw|secret|api_?key", _name(left)) else []
            case ast.FunctionDef(name=name, body=[*_, ast.Return(value=ast.expr() as value)]):
                yield name, value
            case ast.Dict(keys=keys, values=values):
                yield "", node
                yield from ((_text(key), value) for key, value in zip(keys, values, strict=True))
            case ast.arguments(args=args, defaults=defaults, kwonlyargs=named, kw_defaults=given):
                pairs = [*zip(args[::-1], defaults[::-1], strict=False), *zip(named, given, strict=True)]
                yield from ((arg.arg, default) for arg, default in pairs if default)
            case ast.Call(func=function, args=args, keywords=keywords):
                yield "", node
                yield from zip(fields.get(_name(function), ()), args, strict=False)
                yield from ((each.arg or "", each.value) for each in keywords)
                if _TAKES_SECRETS.search(_name(function)):
                    yield from (("password", each) for each in args)
                elif _name(function) in (*_LOOKUPS, "add_argument", "option") and args:
                    yield from ((_text(args[0]), each) for each in _defaults(node))


def _parameters(node: ast.ClassDef | ast.FunctionDef) -> list[str]:
    if isinstance(node, ast.FunctionDef):
        return [each.arg for each in node.args.args if each.arg != "self"]
    made = next((each for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "__init__"), None)
    return _parameters(made) if made else [_name(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]


def _name(node: ast.expr) -> str:
    if isinstance(node, ast.Subscript):
        return _text(node.slice)
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _text(node: ast.expr | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _literal(node: ast.Constant) -> Value:
    return node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value


def _is_bytes(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, bytes)


def _defaults(call: ast.Call) -> list[ast.expr]:
    given = call.args[1:] if _name(call.func) in _LOOKUPS else []
    return [*given, *(each.value for each in call.keywords if each.arg == "default")]


def _plain(node: ast.expr) -> Iterator[ast.expr]:
    """The expressions that this one may come to, or is a list of."""
    match node:
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts) | ast.BoolOp(values=parts):
            pass
        case ast.IfExp(body=first, orelse=second) | ast.BinOp(left=first, right=second):
            parts = [first, second]
        case ast.ListComp(elt=part) | ast.DictComp(value=part):
            parts = [part]
        case ast.Call(func=ast.Attribute(value=ast.Constant() | ast.JoinedStr() as part)):
            parts = [part]
        case ast.Call() if _defaults(node):
            parts = _defaults(node)
        case _:
            parts = []
            yield node
    for part in parts:
        yield from _plain(part)


def variables_sent(module: ast.Module) -> set[str]:
    """Those that go into a header or into something named like a credential."""
    return set(map(_name, _sent(_bindings(module)))) - {""}


def _sent(bindings: Iterable[tuple[str, ast.expr]]) -> list[ast.expr]:
    holders = (node for name, node in bindings if credentials.is_secret(name) or name.lower().endswith("headers"))
    return [each for node in holders for each in ast.walk(node) if isinstance(each, ast.expr)]


def _credentials(bindings: list[tuple[str, ast.expr]], sent: Container[str]) -> Iterator[ast.expr]:
    """What is named like one, and what looks like a key and is sent as one or in a header."""
    yield from (each for name, node in bindings if credentials.is_secret(name) for each in _secrets(node))
    values = [value for each in _sent(bindings) if isinstance(each, ast.Dict) for value in each.values]
    values += [node for name, node in bindings if name in sent]
    yield from (each for node in values for each in _plain(node) if _LIKE_A_KEY.fullmatch(_text(each)))


def _secrets(node: ast.expr) -> Iterator[ast.expr]:
    for each in _plain(node):
        if isinstance(each, ast.Dict) and "type" not in map(_text, each.keys):
            yield from (found for value in each.values for found in _secrets(value))
        elif isinstance(each, ast.Constant | ast.JoinedStr):
            text = "".join(map(_text, each.values if isinstance(each, ast.JoinedStr) else [each]))
            is_given = (
                each.value if isinstance(each, ast.Constant) and _is_bytes(each) else not _PLACEHOLDER.fullmatch(text)
            )
            yield from [each] if is_given else []


def _value(node: ast.expr, seen: set[ast.AST]) -> list[Value]:
    """A call counts as a record of its keywords, and what is not literal is left out."""
    seen.add(node)
    found: list[Value] = []
    for each in _plain(node):
        if isinstance(each, ast.Dict):
            found.append({_text(key): _value(item, seen) for key, item in zip(each.keys, each.values, strict=True)})
        elif isinstance(each, ast.Call):
            found.append({one.arg or "": _value(one.value, seen) for one in each.keywords})
            found += _beside_contact(each.args)
        elif isinstance(each, ast.Constant) and type(each.value) in (str, bytes, int):
            found += [] if _PLACEHOLDER.fullmatch(str(_literal(each))) else [_literal(each)]
        if isinstance(each, ast.Dict | ast.Call):
            seen.add(each)
    rows = (each for each in (node, *getattr(node, "elts", ())) if isinstance(each, ast.Tuple | ast.List))
    return found + [record for row in rows for record in _beside_contact(row.elts)]


def _beside_contact(row: list[ast.expr]) -> list[Value]:
    """A row with no field names is a person's if it has an email address or a telephone number."""
    texts = [_text(each) for each in row]
    if not any(personal.EMAIL.fullmatch(each) or prose.SHAPED.fullmatch(each) for each in texts):
        return []
    dates = [each for each in texts if re.fullmatch(r"\d{4}-\d\d-\d\d", each)]
    streets = [each for each in texts if re.match(r"\d+ [A-Z]", each)]
    return [{"person": [each for each in texts if " " in each], "dob": dates, "street": streets}]
