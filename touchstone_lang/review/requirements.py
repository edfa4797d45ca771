"""Reads what an answer must do, as in "it must mention Lima and not say sorry".

A check looks for the very words that it is given, so words that may describe something are asked about, not taken.
"""

import re

from touchstone_lang.errors import UserError
from touchstone_lang.review import alternatives
from touchstone_lang.review.checks import Check, CheckKind
from touchstone_lang.review.numerals import NUMBER, number_in

IT = r"(?:(?:it|that|this|this one|that one|the answer|the agent) )?"
MUST = r"(?:must|should|has to|needs to|ought to)"
_NOT = r"(?:does )?not |never |(?:must|should|does)n't "
_VERB = r"(?:(?:mention|say|contain|include|start|begin|end|call|use)s?|be|is|have|has)\b"
_OPENING = rf"{IT}(?P<must>{MUST} )?(?:also |always )?(?P<no>{_NOT})?(?:also |ever )?"
_JOINT = rf"(?:,? (and|but|or|nor)|[,;.]) (?={IT}(?:{MUST} |{_NOT})|(?:also )?{_VERB} )"
_REASON = r"(?:,? (?:because|since|so that|otherwise|as (?:that|it|this)\b)|[.;] (?:that|this|it)(?:'s| is)\b)"
_FILLER = r",? (?:at all|in any case|anywhere|somewhere|ever|please|as well)$"
_THE = r"(?P<exact>the (?:word|words|phrase|name)[:,]? )?"
_PUNCTUATION = {
    "full stop": ".",
    "period": ".",
    "question mark": "?",
    "exclamation mark": "!",
    "exclamation point": "!",
    "comma": ",",
    "colon": ":",
    "semicolon": ";",
    "em dash": "—",
}
_NAMES = "|".join(_PUNCTUATION)
_MARK = rf"(?:an? |any )(?:{_NAMES})(?:e?s)?|(?:{_NAMES})e?s|{'|'.join(each for each in _PUNCTUATION if ' ' in each)}"
_CHECKS: tuple[tuple[str, CheckKind, CheckKind | None], ...] = (  # a phrase, its check, and its check under "not"
    (rf"(?:mention|say|contain|include|name)s?[:,]? {_THE}(?P<value>.+)", "mentions", "avoids"),
    (rf"(?:uses?|have|has) (?P<value>(?:{_MARK})(?:,? .+)?)", "mentions", "avoids"),
    (r"uses? (?P<exact>the (?:word|words|phrase)[:,]? )(?P<value>.+)", "mentions", "avoids"),
    (rf"(?:start|begin)s? with {_THE}(?P<value>.+)", "starts", "never_starts"),
    (rf"ends? (?:with|in) {_THE}(?P<value>.+)", "ends", "never_ends"),
    (r"(?:call|use)s? the (?P<value>[\w -]+) tool", "calls", "never_calls"),
    (r"(?:calls?(?: the tool)?|uses? the tool) (?P<value>[\w -]+)", "calls", "never_calls"),
    (r"(?:be|is) (?:valid )?json", "json", None),
)
_LENGTH = (
    rf"(?:be|is|have|has|uses?|contains?) (?P<no>not? )?"
    rf"(?:(?P<most>at most|up to)|(?P<least>at least)|(?P<under>under|(?:less|fewer|shorter) than)"
    rf"|over|(?:more|longer) than) {NUMBER} (?P<unit>word|character|sentence)s?(?: long)?"
)
_LENGTHS: dict[tuple[bool, str], CheckKind] = {  # by whether it is an upper bound
    (True, "word"): "most_words",
    (False, "word"): "least_words",
    (True, "character"): "most_characters",
    (True, "sentence"): "most_sentences",
}
# In lower case only: "The Hague" is a name, and "the capital" stands for one.
_DESCRIBING = re.compile(
    r"(?:an?|the|any|some|its|their|his|her|other|that|what|which|who|where|when|why|how|whether) .*"
    r"|(?:any|some|no|every)(?:thing|one|body)\b.*"
    r"|.+ (?:unless|if|when|whenever|while|except|but|instead|rather|without|before|after|only|once|twice|times"
    r"|first|last|than|too|at the (?:start|beginning|end)|in the \w+|to the \w+|[a-z]{4,}ly$)\b.*"
)
_MOST_WORDS = 5  # of an unquoted term
_QUOTES = "\"'“”‘’"
_QUOTED = re.compile(r"""["“].*?["”]|(?<!\w)['‘].+?['’](?!\w)""")


class Unclear(UserError):
    """The words can be taken in more than one way. Its message asks which."""


def check_in(text: str) -> Check | None:
    """None when no plain phrase fits."""
    joints = [] if re.search(r"(?i)\bneither ", text) else list(re.finditer(_JOINT, _masked(text), re.IGNORECASE))
    starts, ends = [0, *(each.end() for each in joints)], [*(each.start() for each in joints), len(text)]
    words = ["but", *((each[1] or "and").lower() for each in joints)]
    checks: list[Check] = []
    forbids, verb = False, ""
    for word, start, end in zip(words, starts, ends, strict=True):
        if not (clause := matched(f"{_OPENING}(?P<rest>.+)", re.sub(_FILLER, "", text[start:end]))):
            return None
        rest, is_bare = clause["rest"], not (clause["must"] or clause["no"])
        if word in ("or", "nor") and not (forbids and is_bare):
            raise Unclear("do you mean that either one will do?", "I can only require both, or one of several words")
        if word == "and" and forbids and is_bare:
            raise Unclear(f"must it {rest}, or must it not?", "say “and it must” or “and it must not”")
        forbids = bool(clause["no"]) or word in ("or", "nor")
        if verb and clause["no"] and not clause["must"] and re.match(r"[A-Z\d\"“']", rest):
            rest = f"{verb} {rest}"  # "mention Tokyo but not Kyoto"
        if (check := _length(rest, forbids) or _clause(rest, forbids)) is None:
            if checks:
                raise Unclear(f"what should I check for “{text[start:end]}”?", "give me one check at a time")
            return None
        verb = re.split(r" (?!with\b)", rest)[0]
        checks.append(check)
    return checks[0].model_copy(update={"also": tuple(checks[1:])})


def without_reason(text: str) -> str:
    found = re.search(_REASON, _masked(text), re.IGNORECASE)
    return text[: found.start()] if found else text


def _length(text: str, forbids: bool) -> Check | None:
    if not (found := matched(_LENGTH, text)):
        return None
    is_upper, is_strict = bool(found["most"] or found["under"]), not (found["most"] or found["least"])
    if forbids != bool(found["no"]):
        is_upper, is_strict = not is_upper, not is_strict
    kind = _LENGTHS.get((is_upper, found["unit"].lower()))
    number = number_in(found["number"]) + is_strict * (-1 if is_upper else 1)
    return Check(kind=kind, value=f"{number:.12g}") if kind else None


def _clause(text: str, forbids: bool) -> Check | None:
    if matched(_LENGTH, text):
        return None
    for pattern, kind, opposite in _CHECKS:
        if (part := matched(pattern, text)) and (chosen := opposite if forbids else kind):
            value = part.groupdict().get("value", "")
            if opposite and (neither := matched(r"neither (.+ nor .+)", value)):
                chosen, value = opposite, neither[1]
            if not part.groupdict().get("exact"):
                value = _literal(value)
            if alternatives.is_joined(value):  # its quotes say where a phrase ends
                return Check(kind=chosen, value=value)
            return Check(kind=chosen, value=value.replace(" ", "_") if kind == "calls" else unquoted(value))
    return None


def _literal(value: str) -> str:
    """With the punctuation that it names written out."""
    for found in reversed(list(re.finditer(rf"\b(?:{_MARK})\b", _masked(value), re.IGNORECASE))):
        mark = next(_PUNCTUATION[name] for name in _PUNCTUATION if re.search(rf"\b{name}", found[0].lower()))
        value = f'{value[: found.start()]}"{mark}"{value[found.end() :]}'
    for term in alternatives.split(_masked(value))[0]:
        is_mixed = "\0" in term and term.strip("\0")
        if is_mixed or _DESCRIBING.fullmatch(term) or len(term.split()) > _MOST_WORDS:
            hint = "if so, put them in quotes; if not, name the words to look for, or add it to a judge's rubric"
            raise Unclear(f"do you mean the very words “{value}”?", hint)
    return value


def _masked(text: str) -> str:
    """Of the same length, with nothing left of what is quoted."""
    return _QUOTED.sub(lambda found: "\0" * len(found[0]), text)


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] in _QUOTES and text[-1] in _QUOTES else text


def matched(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.IGNORECASE)
