"""JSON Schema"""

from __future__ import annotations

from ..table import builtin, refinement
from ..values import Value

Schema = dict[str, Value]


@refinement("Schema", "dict")
def _check_schema(schema: Schema) -> None:
    from ..json_schema.check import check

    check(schema)


@builtin()
def conforms(value: Value, schema: Schema) -> bool:
    """Whether a value fits a JSON Schema, as in `conforms(json(output), load("order.schema.json"))`.

    Drafts 7 and 2020-12 are read, with `$ref` within the schema, and `format` is enforced. A keyword that is misspelt
    or not supported is a compile error.
    """
    from ..json_schema.validate import errors

    return not errors(value, schema, limit=1)


@builtin()
def schema_errors(value: Value, schema: Schema) -> list[str]:
    """Where and how a value breaks a JSON Schema, up to 20 places. `schema_errors(...) == []` shows them on failure."""
    from ..json_schema.validate import errors

    return errors(value, schema)
