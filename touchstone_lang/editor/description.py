"""Short descriptions of names, for hovers and completion lists."""

import json
from itertools import islice
from typing import NamedTuple

from touchstone_lang.editor.vocabulary import signature_of_symbol
from touchstone_lang.semantics.kinds import KINDS, Key, Kind, keys_of
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.semantics.signatures import Signature
from touchstone_lang.semantics.types import ANY, Type
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline

_MOST_KEYS = 20
_LONGEST_VALUE = 80


class Description(NamedTuple):
    title: str  # in the language's own notation
    text: str = ""  # Markdown


def of_signature(signature: Signature) -> Description:
    return Description(str(signature), signature.doc)


def of_key(name: str, key: Key) -> Description:
    return Description(f"{name}: {shown(key.type)}", key.doc + (" Required." if key.required else ""))


def of_kind(kind: Kind) -> Description:
    keys = ", ".join(f"`{name}`" for name in keys_of(kind))
    return Description(kind.name, f"{kind.doc}\n\nKeys: {keys}." if keys else kind.doc)


def of_symbol(symbol: Symbol) -> Description:
    if signature := signature_of_symbol(symbol):
        return Description(f"{symbol.kind} {signature}", symbol.doc)
    if symbol.kind == "import":
        return Description(f"import {symbol.name}", symbol.doc)
    if symbol.kind in KINDS:
        return Description(f"{symbol.kind} {symbol.name}", symbol.doc or KINDS[symbol.kind].doc)
    title = f"{symbol.name}: {shown(symbol.resolved.type if symbol.resolved else ANY)}"
    if not isinstance(symbol.node, tree.Binding):
        return Description(title)
    value = inline(symbol.node.value)
    return Description(f"{symbol.kind} {title}" + (f" = {value}" if len(value) <= _LONGEST_VALUE else ""), symbol.doc)


def shown(type_: Type, depth: int = 2) -> str:
    """As the checker writes it, but with the keys of a row."""
    if type_.kind == "list" and type_.item and type_.item.fields:
        return f"list[{shown(type_.item, depth)}]"
    if not type_.fields or depth == 0:
        return str(type_)
    fields = islice(type_.fields.items(), _MOST_KEYS)
    entries = [f"{key if key.isidentifier() else json.dumps(key)}: {shown(each, depth - 1)}" for key, each in fields]
    return f"{{ {', '.join(entries)}{', ...' if len(type_.fields) > _MOST_KEYS else ''} }}"
