"""Checks an expression and lowers it to a term."""

from touchstone_lang.semantics import calls, lookalikes, names, operations, templates, types
from touchstone_lang.semantics.coercion import coerce, strictly, verdict_of
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Abandoned, Reference, too_deep
from touchstone_lang.semantics.terms import Term, broken, constant, shared, term
from touchstone_lang.semantics.types import ANY, BOOL, NULL, NUMBER, STRING, Type
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.parser import MAX_NESTING
from touchstone_lang.syntax.source import Span

MAX_TERM_SIZE = 200_000
_SHOWN = {tree.Name, tree.Field, tree.Index, tree.Slice, tree.Call, tree.Binary, tree.Comprehension, tree.Comparison}


def lower(node: tree.Expression, scope: Scope, wanted: Type | None = None) -> Term:
    """Mistakes are reported, and give a broken term about which nothing more is said.

    `wanted` only guides what a bare word means; `lower_as` also enforces it.
    """
    span, session = scope.span(node), scope.session
    session.parts += 1
    if session.is_stopped and session.skips(scope.source, node):
        return broken(span)
    try:
        result = _lower(node, scope, span, wanted)
        if result.size > MAX_TERM_SIZE:
            message = f"with its names written out, this has more than {MAX_TERM_SIZE:,} parts"
            raise Mistake("limit", message, span, "move data to a file and `load` it, or use fewer nested graders")
    except Mistake as mistake:
        scope.session.report(mistake.diagnostic)
        return broken(span)
    except Abandoned:
        return broken(span)
    except RecursionError:  # nesting and chains of definitions are each limited, but they multiply
        scope.session.report(too_deep(span).diagnostic)
        return broken(span)
    if type(node) in _SHOWN and not (result.type.kind == "word" and type(node) is tree.Name):
        return result.labelled(node, span)
    return result


def lower_as(node: tree.Expression, scope: Scope, wanted: Type, place: str) -> Term:
    found = lower(node, scope, wanted)
    try:
        return coerce(found, wanted, place)
    except Mistake as mistake:
        scope.session.report(mistake.diagnostic)
        return broken(found.span)


def _lower(node: tree.Expression, scope: Scope, span: Span, wanted: Type | None) -> Term:
    match node:
        case tree.String():
            if not node.raw:
                lookalikes.check_text(span, scope)
            elif node.written.startswith("r") and scope.source is scope.module.source:
                lookalikes.check_unrendered(node.value, span, scope, "drop the `r`")
            if node.raw or not templates.is_template(node.value):
                return constant(node.value, STRING, span)
            return templates.lower_template(node.value, span, scope)
        case tree.Name():
            return names.lower_name(node, scope, span, wanted)
        case tree.Call():
            return calls.lower_call(node, scope, span)
        case tree.Number():
            return constant(node.value, types.OF_UNIT[node.unit], span)
        case tree.Comparison():
            return _comparison(node, scope, span)
        case tree.Constant():
            return constant(node.value, NULL if node.value is None else BOOL, span)
        case tree.Group():
            return lower(node.inner, scope, wanted)
        case tree.Field():
            return names.lower_qualified(node, scope, wanted) or _field(node, scope, span)
        case tree.Index():
            return operations.index(*whole(lower(node.target, scope), lower(node.key, scope)), span)
        case tree.Slice():
            target = lower_as(node.target, scope, types.either(STRING, types.LIST), "a slice")
            ends = (node.low, node.high)
            bounds = [lower_as(end, scope, NUMBER, "a slice") if end else constant(None, NULL, span) for end in ends]
            return term("operator", "slice", (target, *bounds), target.type, span)
        case tree.List():
            items = tuple(_plain(lower(item, scope, _item_wanted(wanted))) for item in node.items)
            return term("list", None, items, types.list_of(_item_type(items)), span)
        case tree.Map():
            return _map(node, scope, span, wanted)
        case tree.Comprehension():
            return _comprehension(node, scope, span)
        case tree.Unary(operator="not"):
            return term("not", None, (lower_as(node.operand, scope, BOOL, "`not`"),), BOOL, span)
        case tree.Unary():
            (operand,) = whole(lower(node.operand, scope))
            if operand.type == BOOL:
                raise Mistake("type-mismatch", "`-` takes a number, not a bool", span, "write `not` with no `-`")
            if operand.form == "const" and operand.type.kind in types.NUMERIC:
                return constant(-operand.data, operand.type, span)
            zero = constant(0, operand.type if operand.type.kind in types.NUMERIC else NUMBER, span)
            return operations.calculate("-", zero, operand, span)
        case tree.Binary(operator="and" | "or"):
            sides = tuple(lower_as(side, scope, BOOL, f"`{node.operator}`") for side in (node.left, node.right))
            return term(node.operator, None, sides, BOOL, span)
        case tree.Binary(operator=".."):
            ends_ = tuple(lower_as(side, scope, types.WHOLE, "`..`") for side in (node.left, node.right))
            return term("list", None, ends_, Type("range"), span)
        case tree.Binary():
            return operations.calculate(node.operator, *whole(lower(node.left, scope), lower(node.right, scope)), span)
        case tree.Conditional():
            condition = strictly(lower_as(node.condition, scope, BOOL, "`if`"))
            branches = [lower(branch, scope, wanted) for branch in (node.then, node.otherwise)]
            if len({branch.type.kind == "grade" for branch in branches}) == 2:
                branches = [_plain(branch) for branch in branches]
            return term("if", None, (condition, *branches), _item_type(tuple(branches)), span)


def whole[*Terms](*parts: *Terms) -> tuple[*Terms]:
    """The same terms, unless one is broken."""
    for part in parts:
        if isinstance(part, Term) and part.is_broken:
            raise Abandoned
    return parts


def _plain(item: Term) -> Term:
    return verdict_of(item) if item.type.kind == "grade" else item


def _item_wanted(wanted: Type | None) -> Type | None:
    return wanted and next((option.item for option in (wanted, *wanted.options) if option.item), None)


def _item_type(items: tuple[Term, ...]) -> Type:
    """Secrets and blocks must not hide among other values, where the checker would lose sight of them."""
    known = [item for item in items if not item.is_broken and item.form != "todo"]
    result = types.common(item.type for item in known)
    for item in known if types.is_data(result) else ():
        if not types.is_data(item.type):
            other = next(each for each in known if each.type != item.type)
            message = f"{item.type.described} cannot be mixed with {other.type.described}"
            raise Mistake("type-mismatch", message, other.span, "write values of one kind")
    return result


def _field(node: tree.Field, scope: Scope, span: Span) -> Term:
    (target,) = whole(lower(node.target, scope))
    result = operations.member(target, node.name.text, scope.span(node.name), span)
    if scope.session.options.index:
        scope.session.references.append(Reference(scope.span(node.name), result.type, None))
    return result


def _map(node: tree.Map, scope: Scope, span: Span, wanted: Type | None) -> Term:
    parts: list[Term] = []
    fields: dict[str, Type] = {}
    for written, value in node.entries:
        if isinstance(written, tree.String):
            key = lower(written, scope)
        else:
            key = constant(inline(written), STRING, scope.span(written))
        wanted_value = (wanted.fields or {}).get(key.data) if wanted and key.form == "const" else None
        lowered = _plain(lower(value, scope, wanted_value or _item_wanted(wanted)))
        if wanted_value:
            lowered = coerce(lowered, wanted_value, f"`{key.data}`")
        parts += [key, lowered]
        if key.form == "const":
            if key.data in fields:
                scope.session.error("duplicate-key", f"`{key.data}` is given twice", key.span, "remove one")
            fields[key.data] = lowered.type
    known = len(fields) == len(node.entries)
    type_ = Type("map", fields=fields) if known else types.map_of(_item_type(tuple(parts[1::2])))
    return term("map", None, tuple(parts), type_, span)


def _comprehension(node: tree.Comprehension, scope: Scope, span: Span) -> Term:
    loop, name = node.loop, f"@{next(scope.session.counter)}"
    items = loop_items(loop, scope)
    inner = scope.child(node)
    variable = term("name", name, (), types.item_of(items.type), scope.span(loop.variable), name)
    inner.bind(loop.variable, "variable", broken(span) if items.is_broken else variable)
    condition = lower_as(loop.condition, inner, BOOL, "`if`") if loop.condition else constant(True, BOOL, span)
    body = _plain(lower(node.body, inner))
    result = term("for", name, (items, condition, body), types.list_of(body.type), span)
    result.reads -= {name}
    return result


def loop_items(loop: tree.Loop, scope: Scope) -> Term:
    items = lower(loop.items, scope)
    if items.type.kind == "list":
        return items
    if items.type.kind == "range":
        scope.session.error("type-mismatch", "`for` takes a list, not a range", items.span, "write `range(from, to)`")
        return broken(items.span)
    if items.type == STRING:
        written = items.span.text[:40]
        hint = (
            f"write `load({written})` for a file's rows" if items.form == "const" else f'write `split({written}, ",")`'
        )
        scope.session.error("type-mismatch", "`for` takes a list, not a string", items.span, hint)
        return broken(items.span)
    try:
        return coerce(items, types.LIST, "`for`")
    except Mistake as mistake:
        scope.session.report(mistake.diagnostic)
        return broken(items.span)


def _comparison(node: tree.Comparison, scope: Scope, span: Span) -> Term:
    if len(node.operators) > MAX_NESTING:
        raise Mistake("limit", f"this chains more than {MAX_NESTING} comparisons", span, "use `all([...])`")
    operands: list[Term] = []
    for operand in node.operands:
        # What a word is compared with says which bare words there are, as in `call.kind == write`.
        beside = operands[-1].type if operands else ANY
        is_list = type(operand) is tree.List
        operands.append(lower(operand, scope, types.list_of(beside) if is_list else beside))
    whole(*operands)
    if len(operands) == 2:
        return operations.compare(node.operators[0], operands[0], operands[1], span)
    operands[1:-1] = [
        shared(middle, next(scope.session.counter)).labelled(middle.label, middle.span) for middle in operands[1:-1]
    ]
    pairs = zip(node.operators, operands, operands[1:], strict=False)
    result, *rest = (operations.compare(operator, left, right, span) for operator, left, right in pairs)
    for each in rest:
        result = term("and", None, (result, each), BOOL, span)
    return result
