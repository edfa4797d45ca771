"""JavaScript's regular expressions, as Python's with the same meaning."""

import re

from touchstone_lang.importers.promptfoo.gaps import Untranslatable, excerpt

_TOKEN = re.compile(r"\\k<\w+>|\\.|\[(?:\\.|[^\]\\])*+\]|\(\?<(?![=!])|\(\?[^:=!<]|\{,|.", re.DOTALL)
_SAME_ESCAPES = "dDwWsSbBfnrtvxu"
_IN_CLASS = {r"\d": "0-9", r"\w": "A-Za-z0-9_", "[": r"\["}
_REWRITTEN = {"(?<": "(?P<", "{,": r"\{,", "[^]": r"[\s\S]", "[]": "(?!)"}


def python_pattern(pattern: str, flags: str = "") -> str:
    if unknown := set(flags) - set("gimsu"):
        raise Untranslatable(f"the regular expression flag `{min(unknown)}` has no equivalent")
    escapes = set(re.findall(r"\\(.)", pattern, re.DOTALL))
    for letter in sorted(escapes):
        if letter.isascii() and letter.isalpha() and letter not in _SAME_ESCAPES + "k":
            raise Untranslatable(f"`\\{letter}` means something else in Python's regular expressions")
    # JavaScript's \d, \w and \b are ASCII, while its \s and its letter case are not.
    narrow = bool(escapes & set("dDwWbB"))
    scoped = narrow and bool(escapes & set("sS") or ("i" in flags and not pattern.isascii()))
    modes = "".join(flag for flag in "ims" if flag in flags) + ("a" if narrow and not scoped else "")
    body = "".join(_token(token, scoped, "m" in flags) for token in _TOKEN.findall(pattern))
    return f"(?{modes}){body}" if modes else body


def _token(token: str, scoped: bool, multiline: bool) -> str:
    if token in _REWRITTEN:
        return _REWRITTEN[token]
    if token.startswith("(?"):
        raise Untranslatable(f"JavaScript has no {excerpt(token + '...)')}, so promptfoo fails every answer here")
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token == "$" and not multiline:
        return r"\Z"  # Python's `$` also matches before a final newline
    if scoped and token.startswith("[") and len(token) > 1:
        if re.search(r"\\[DW]", token):
            return f"(?a:{token})"
        return "[" + re.sub(r"\\.|\[", lambda found: _IN_CLASS.get(found[0], found[0]), token[1:])
    if scoped and re.fullmatch(r"\\[dDwWbB]", token):
        return "[0-9]" if token == r"\d" else f"(?a:{token})"
    return token
