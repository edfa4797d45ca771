"""What the checker's tables say about a place in a spec: its keys, its functions and the type that it wants."""

from touchstone_lang.editor.analysis import Analysis
from touchstone_lang.editor.cursor import Bracket, Cursor
from touchstone_lang.semantics import parameters
from touchstone_lang.semantics.blocks.gate import PINNED
from touchstone_lang.semantics.gate_lines import CLAIMS, FIGURES
from touchstone_lang.semantics.judge_audit import FIGURES as AUDIT_FIGURES
from touchstone_lang.semantics.kinds import KINDS, Key, Kind, keys_of
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.semantics.signatures import Parameter, Signature, public_names, signature_of
from touchstone_lang.semantics.types import ANY, NUMBER, Type, word
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline

KEYWORD_DOCS = {
    "import": 'Makes the names of `std.name` or of `"file.tstone" as name` available as `name.x`.',
    "let": "Names a value.",
    "param": "Names a value that `--set`, or `vary` in a matrix, can replace.",
    "require": "Must hold. In a case or a grader, the first that fails makes the score 0.",
    "score": 'Adds to the weighted mean: `score x weight 2 as "label"`.',
    "expect": "What a test asserts.",
    "vary": "Runs every model once for each value of a `param`.",
    "reply": "What the responder answers.",
    "allow": "Lets a tool call through.",
    "deny": "Refuses a tool call.",
    "rewrite": "Changes a tool call.",
}
TOP_LEVEL_KEYWORDS = ("import", "let", "param")


def kind_at(cursor: Cursor) -> Kind | None:
    return KINDS.get(cursor.blocks[-1]) if cursor.blocks else None


def keys_at(cursor: Cursor) -> dict[str, Key]:
    kind = kind_at(cursor)
    return keys_of(kind) if kind else {}


def in_gate_line(cursor: Cursor) -> bool:
    return cursor.blocks[-1:] == ["gate"] and bool(cursor.before) and cursor.before[0].value == "require"


def functions_at(cursor: Cursor) -> dict[str, Signature]:
    """The built-ins, by their dotted names. A gate has its own."""
    if in_gate_line(cursor):
        return CLAIMS | FIGURES
    if cursor.blocks[-1:] == ["audit"] and cursor.before and cursor.before[0].value == "require":
        return {name: Signature(name, (), NUMBER, "A figure of the audit.", attribute=True) for name in AUDIT_FIGURES}
    builtins = {name: signature_of(name) for name in public_names()}
    return builtins | {PINNED.name: PINNED} if cursor.blocks[-1:] == ["gate"] else builtins


def signature_of_symbol(symbol: Symbol) -> Signature | None:
    if symbol.kind in KINDS and KINDS[symbol.kind].parameters:
        with symbol.scope.session.recovering():
            return parameters.signature(symbol, Type("grade" if KINDS[symbol.kind].call else "any"))
    return None


def signature_of_call(call: Bracket, cursor: Cursor, analysis: Analysis) -> Signature | None:
    symbol = analysis.symbol(call.target, cursor)
    if symbol and symbol.kind == "model":
        return Signature(symbol.name, _axes(analysis), Type("candidate"), "Selects one variation of this model.")
    return (symbol and signature_of_symbol(symbol)) or functions_at(cursor).get(call.target)


def parameter_at(signature: Signature, call: Bracket) -> Parameter | None:
    if call.label:
        rest = (each for each in signature.parameters if each.form == "named rest")
        return next((each for each in signature.parameters if each.name == call.label), next(rest, None))
    positional = [each for each in signature.parameters if not each.form.startswith("named")]
    if call.named or len(call.commas) >= len(positional):
        unused = (
            each for each in signature.parameters[len(call.commas) - len(call.named) :] if each.name not in call.named
        )
        return positional[-1] if positional and positional[-1].form == "rest" else next(unused, None)
    return positional[len(call.commas)]


def wanted_at(cursor: Cursor, analysis: Analysis, brackets: list[Bracket]) -> Type:
    """The type of the value that belongs within these of the cursor's brackets."""
    if not brackets:
        is_setting = len(cursor.before) > 1 and cursor.before[1].value == "="
        key = keys_at(cursor).get(cursor.before[0].value) if is_setting else None
        return key.type if key else ANY
    *outer, bracket = brackets
    if bracket.mark == "(" and bracket.target:
        signature = signature_of_call(bracket, cursor, analysis)
        parameter = signature and parameter_at(signature, bracket)
        return parameter.type if parameter else ANY
    if bracket.target:
        return ANY
    whole = wanted_at(cursor, analysis, outer)
    if bracket.mark == "(":
        return whole
    item = next((option.item for option in (whole, *whole.options) if option.item), ANY)
    return (whole.fields or {}).get(bracket.label or "", item)


def _axes(analysis: Analysis) -> tuple[Parameter, ...]:
    axes = {}
    for matrix in analysis.module.blocks.get("matrix", {}).values():
        for node in matrix.node.body:
            if isinstance(node, tree.Vary):
                entries = node.choices.entries if isinstance(node.choices, tree.Map) else []
                labels = word(*(inline(key) for key, _ in entries)) if entries else ANY
                axes[node.name.text] = Parameter(node.name.text, labels, form="named")
    return tuple(axes.values())
