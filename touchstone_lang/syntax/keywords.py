"""The grammar's reserved words. Each is reserved only where it can begin or continue a statement."""

STATEMENT_KEYWORDS = (
    *("import", "let", "param", "require", "score", "expect", "vary"),
    *("reply", "allow", "deny", "rewrite"),
)
CONSTANTS = {"true": True, "false": False, "null": None}
KEYWORDS = frozenset(
    {*STATEMENT_KEYWORDS, *CONSTANTS, "as", "weight", "when", "for", "in", "if", "else", "and", "or", "not"}
)
