"""An expression on one line, spelt the same however it was laid out. Plans quote source in this form."""

import json

from touchstone_lang.syntax import tree


def inline(node: tree.Expression) -> str:
    match node:
        case tree.Name():
            return node.text
        case tree.Number():
            return node.written
        case tree.String():
            return json.dumps(node.value, ensure_ascii=False) if "\n" in node.written else node.written
        case tree.Call():
            arguments = [f"{name.text}: {inline(value)}" if name else inline(value) for name, value in node.arguments]
            return f"{inline(node.function)}({', '.join(arguments)})"
        case tree.Comparison():
            text = inline(node.operands[0])
            for place, operator in enumerate(node.operators, 1):
                text += f" {operator} {inline(node.operands[place])}"
            return text
        case tree.Field():
            return f"{inline(node.target)}.{node.name.text}"
        case tree.Constant():
            return json.dumps(node.value)
        case tree.Group():
            return f"({inline(node.inner)})"
        case tree.List():
            return f"[{', '.join(map(inline, node.items))}]"
        case tree.Map():
            entries = ", ".join(f"{inline(key)}: {inline(value)}" for key, value in node.entries)
            return f"{{ {entries} }}" if entries else "{}"
        case tree.Comprehension():
            return f"[{inline(node.body)} {inline_loop(node.loop)}]"
        case tree.Index():
            return f"{inline(node.target)}[{inline(node.key)}]"
        case tree.Slice():
            low, high = (inline(bound) if bound else "" for bound in (node.low, node.high))
            return f"{inline(node.target)}[{low}:{high}]"
        case tree.Unary():
            return f"{'not ' if node.operator == 'not' else node.operator}{inline(node.operand)}"
        case tree.Binary():
            operator = node.operator if node.operator == ".." else f" {node.operator} "
            return f"{inline(node.left)}{operator}{inline(node.right)}"
        case tree.Conditional():
            return f"{inline(node.then)} if {inline(node.condition)} else {inline(node.otherwise)}"


def inline_loop(loop: tree.Loop) -> str:
    condition = f" if {inline(loop.condition)}" if loop.condition else ""
    return f"for {loop.variable.text} in {inline(loop.items)}{condition}"
