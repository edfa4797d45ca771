"""What a reviewer can ask for, and the plain phrases that need no model. Typed and spoken words are read alike."""

import re
from collections.abc import Callable
from typing import Any, Literal

from touchstone_lang.plan.base import Frozen
from touchstone_lang.review.alternatives import is_joined
from touchstone_lang.review.checks import Check, CheckKind
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.queue import Reason

Verb = Literal[
    "start",
    "yes",  # agree, or apply the draft, or go on: whichever was asked
    "no",
    "agree",
    "disagree",
    "should_pass",
    "should_fail",
    "next",
    "back",
    "correct",  # correction
    "apply",
    "cancel",
    "always",
    "only_here",
    "undo",  # change; the latest by default
    "offer_undo",  # the same, once it is confirmed
    "label",  # finding, verdict; "right" and "wrong" are relative to the judge's
    "focus",  # reason
    "repeat",
    "trust",
    "help",
    "quiet",
]


class Command(Frozen):
    verb: Verb
    correction: Correction | None = None
    change: int | None = None
    finding: int | None = None  # from 1, among the judges' verdicts on this trial
    verdict: str = ""
    reason: Reason | None = None


EXAMPLES = (
    "it must mention Paris",
    "it must not mention sorry",
    "it must have at most 40 words",
    "it must use the tool refund",
    "give credit if it mentions refund or exchange",
    "remove check 2",
    "change check 2 to 120",
    "replace check 1 with it must start with Dear",
    "set the weight of check 2 to 3",
    "set the pass mark to 50 percent",
    "add to the rubric: An apology is not an answer.",
    "change the instruction to: Name the capital of Peru.",
    "add to the instruction: Answer in English.",
    "add to turn 2: Keep it short.",
    "the judge is wrong",
    "always, it must not mention sorry",
)

_IT = r"(?:(?:it|that|this|this one|that one|the answer|the agent) )?"
_WHOLE: dict[Verb, str] = {
    "start": r"start|begin|let's (?:start|go|begin)",
    "yes": r"(?:y|yes|yeah|yep|ok|okay|sure|right|correct)(?: please)?",
    "no": r"n|no|nope|no thanks|no thank you",
    "agree": r"(?:yes )?(?:i agree|agreed?|(?:that's|that is|looks) (?:right|correct|fine|good))",
    "disagree": r"(?:no )?(?:i disagree|disagree|i don't agree|(?:that's|that is|it's) (?:wrong|not right)|wrong)",
    "should_pass": rf"(?:no )?{_IT}should(?: have|'ve| of)? (?:pass(?:ed)?|past)",
    "should_fail": rf"(?:no )?{_IT}should(?:(?: have|'ve| of)? fail(?:ed)?|(?: not|n't)(?: have)? pass(?:ed)?)",
    "next": r"next(?: one| trial)?|skip(?: it| this| this one)?|move on|go on|continue",
    "back": r"(?:go )?back|previous(?: one| trial)?",
    "apply": r"(?:yes )?(?:apply(?: it| that| the change)?|do it|go ahead|confirm)",
    "cancel": r"(?:no )?(?:cancel(?: it| that)?|discard(?: it)?|never ?mind|forget it|leave it|don't(?: apply it)?)",
    "always": r"(?:yes )?(?:always|everywhere|for (?:every case|all cases|the whole suite))",
    "only_here": r"(?:just|only) (?:here|this (?:case|one))|this (?:case|one) only",
    "undo": r"undo(?: it| that| the last change)?|take (?:it|that) back",
    "repeat": r"repeat(?: that)?|(?:say (?:it|that) )?again",
    "trust": r"trust|status|what(?:'s| is) the trust|how are we doing",
    "help": r"help|what can i say",
    "quiet": r"stop|wait|quiet|hold on|pause",
}
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_NUMBERS = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBERS |= {word: 10 * n for n, word in enumerate(_TENS, 2)}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}
_MISHEARD = {"won": 1, "to": 2, "too": 2, "for": 4}  # only ever after the word "check" or "turn"
_WORD = "|".join([*sorted(_NUMBERS, key=len, reverse=True), "hundred", "thousand"])
_NUMBER = rf"(?P<number>\d[\d,]*(?:\.\d+)?|(?:a )?(?:{_WORD})(?:[ -](?:and )?(?:{_WORD}))*)"
_LINE = r"(?:(?:the )?(?:check|line)(?: number)? (?P<line>\w+)|the (?:(?P<name>.+?) )?(?:check|line))"
_SET = r"(?:set|change|make|lower|raise)"
_TEXT = r"[:,]? (?P<text>.+)"
_ASKED = r"(?:instructions?|prompt|(?:(?:instructions?|prompt) (?:of|in|for) )?turn (?P<turn>\w+))"
_MUST = r"(?:must|should|has to|needs to|ought to)"
_PERCENT = r"(?P<percent> ?%| per ?cent)?"
_THE = r"(?:the (?:word|words|phrase|name)[:,]? )?"
_AT_MOST = r"(?:at most|no more than|up to|no longer than|(?P<strictly>under|less than|fewer than|shorter than))"
_AT_LEAST = r"(?:at least|no fewer than|(?P<strictly>over|more than|longer than))"
_CHECKS: tuple[tuple[str, CheckKind, CheckKind | None], ...] = (  # a phrase, its check, and its check under "not"
    (rf"(?:mention|say|contain|include|name)s?[:,]? {_THE}(?P<value>.+)", "mentions", "avoids"),
    (rf"(?:be|is|have|has|uses?) {_AT_MOST} {_NUMBER} words?(?: long)?", "most_words", None),
    (rf"(?:be|is|have|has|uses?) {_AT_LEAST} {_NUMBER} words?(?: long)?", "least_words", None),
    (rf"(?:be|is|have|has) {_AT_MOST} {_NUMBER} characters?(?: long)?", "most_characters", None),
    (rf"(?:be|is|have|has) {_AT_MOST} {_NUMBER} sentences?(?: long)?", "most_sentences", None),
    (rf"(?:start|begin)s? with {_THE}(?P<value>.+)", "starts", "never_starts"),
    (rf"ends? with {_THE}(?P<value>.+)", "ends", "never_ends"),
    (r"(?:calls?(?: the tool)?|uses? the tool) (?P<value>[\w -]+)", "calls", "never_calls"),
    (r"(?:call|use)s? the (?P<value>[\w -]+) tool", "calls", "never_calls"),
    (r"(?:be|is) (?:valid )?json", "json", None),
)
_QUOTES = "\"'“”‘’"


def read(words: str) -> list[Command] | None:
    """A verdict, a request, or a verdict and then a correction. None when no plain phrase fits."""
    text = " ".join(words.replace("’", "'").split())
    if command := _command(text):
        return [command]
    for gap in list(re.finditer(r"[.,;:!?]+ (?:because |and |so )?| because | - ", text, re.IGNORECASE))[:4]:
        verdict, rest = _command(text[: gap.start()]), _command(text[gap.end() :])
        if verdict and rest and verdict.verb in ("no", "disagree", "should_pass", "should_fail"):
            return [verdict, rest] if rest.verb in ("correct", "label") else None
    return None


def _command(text: str) -> Command | None:
    bare = " ".join(re.sub(r"[^\w' ]", " ", text.lower()).split())
    for verb, pattern in _WHOLE.items():
        if re.fullmatch(pattern, bare):
            return Command(verb=verb)
    if found := re.fullmatch(r"(?:the )?judge(?: (\d))? (?:is|was) (right|wrong)", bare):
        return Command(verb="label", finding=int(found[1] or 0) or None, verdict=found[2])
    if found := re.fullmatch(r"(?:the )?judge(?: (\d))? should (?:say|have said) (.+)", bare):
        return Command(verb="label", finding=int(found[1] or 0) or None, verdict=found[2])
    everywhere = r"always|everywhere|for (?:every case|all cases|the whole suite)"
    led = _match(rf"(?:{everywhere})[,:.]? (?P<rest>.+)", text)
    trailed = _match(rf"(?P<rest>.+?)[,.]? (?:{everywhere})", text.rstrip(".!"))
    inner = _match(rf"(?P<start>{_IT}{_MUST}) always (?P<rest>.+)", text)
    for each in filter(None, (led, trailed, inner)):
        fields = _correction(f"{each.groupdict().get('start', '')} {each['rest']}".strip())
        if fields and (each is not trailed or "text" not in fields):  # a rubric may well end in "always"
            return Command(verb="correct", correction=Correction(**fields, always=True))
    fields = _correction(text)
    return Command(verb="correct", correction=Correction(**fields)) if fields else None


def _correction(text: str) -> dict[str, Any] | None:
    for pattern, action in (
        (rf"add to (?:the )?rubric(?: of {_LINE})?{_TEXT}", "extend_rubric"),
        (rf"add to (?:the )?criterion (?P<criterion>\w+){_TEXT}", "extend_rubric"),
        (rf"(?:{_SET}|reword) (?:the )?rubric(?: of {_LINE})? to{_TEXT}", "rubric"),
        (rf"(?:{_SET}|reword) (?:the )?criterion (?P<criterion>\w+) to{_TEXT}", "rubric"),
        (rf"add to (?:the )?{_ASKED}{_TEXT}", "extend_instruction"),
        (rf"(?:{_SET}|reword) (?:the )?{_ASKED},? to{_TEXT}", "instruction"),
    ):
        if found := _match(pattern, text):
            criterion = found.groupdict().get("criterion", "")
            fields = {"action": action, "line": _line(found), "criterion": criterion, "text": _unquoted(found["text"])}
            if (turn := _numbered(found.groupdict().get("turn"))) is None:
                return fields
            return fields | {"turn": turn} if isinstance(turn, int) and turn > 0 else None
    short = text.rstrip(".!? ")
    for pattern, read_ in _EDITS:
        if (found := _match(pattern, short)) and None not in (made := read_(found)).values():
            return made | {"line": _line(found)}
    return None


def _threshold(found: re.Match[str]) -> dict[str, Any]:
    number = _number(found["number"])
    return {"action": "threshold", "number": number / 100 if found["percent"] or number > 1 else number}


def _written(found: re.Match[str]) -> dict[str, Any]:
    check = Check(kind="expression", value=found["rest"])
    return {"action": "add", "check": check, "required": found["keyword"].lower() == "require"}


_Fields = Callable[[re.Match[str]], dict[str, Any]]
_EDITS: tuple[tuple[str, _Fields], ...] = (
    (rf"(?:remove|delete|drop|ignore),? {_LINE}", lambda _: {"action": "remove"}),
    (
        rf"{_SET} the weight (?:of|on|for) {_LINE},? (?:to )?{_NUMBER}",
        lambda found: {"action": "weight", "number": _number(found["number"])},
    ),
    (
        rf"give {_LINE} (?:a )?weight (?:of )?{_NUMBER}",
        lambda found: {"action": "weight", "number": _number(found["number"])},
    ),
    (
        rf"(?:{_SET} the (?:threshold|pass ?mark)(?: (?:of|on|for) {_LINE},?)? to|pass at) {_NUMBER}{_PERCENT}",
        _threshold,
    ),
    (
        rf"{_SET} (?:the (?:limit|number) (?:in|of|on) )?{_LINE},? to {_NUMBER}",
        lambda found: {"action": "limit", "number": _number(found["number"])},
    ),
    (
        rf"(?:replace|change) {_LINE},? (?:with|to)[:,]? (?P<rest>.+)",
        lambda found: {"action": "replace", "check": _check(found["rest"])},
    ),
    (r"(?P<keyword>require|score) (?P<rest>.*(?:\(|[<>=] ).*)", _written),
    (
        r"give credit (?:if|when) (?P<rest>.+)",
        lambda found: {"action": "add", "check": _check(found["rest"]), "required": False},
    ),
    (
        r"(?:require|check|add a check) that (?P<rest>.+)",
        lambda found: {"action": "add", "check": _check(found["rest"])},
    ),
    (
        r"(?P<keyword>require|forbid) (?P<rest>the (?:word|words|phrase),? .+)",
        lambda found: {
            "action": "add",
            "check": _check(f"{'not ' * (found['keyword'].lower() == 'forbid')}say {found['rest']}"),
        },
    ),
    (
        rf"(?P<rest>{_IT}(?:{_MUST}|mustn't|shouldn't|never) .+)",
        lambda found: {"action": "add", "check": _check(found["rest"])},
    ),
)


def _check(text: str) -> Check | None:
    found = _match(rf"{_IT}(?:{_MUST} )?(?P<no>(?:does )?not |never |(?:must|should|does)n't )?(?P<rest>.+)", text)
    for pattern, kind, opposite in _CHECKS if found else ():
        assert found is not None
        if (part := _match(pattern, found["rest"])) and (chosen := opposite if found["no"] else kind):
            groups = part.groupdict()
            if "number" not in groups:
                value = groups.get("value", "")
                if opposite and (neither := _match(r"neither (.+ nor .+)", value)):
                    chosen, value = opposite, neither[1]
                if is_joined(value):  # its quotes say where a phrase ends
                    return Check(kind=chosen, value=value)
                return Check(kind=chosen, value=value.replace(" ", "_") if kind == "calls" else _unquoted(value))
            step = (1 if kind == "least_words" else -1) if groups["strictly"] else 0
            return Check(kind=chosen, value=f"{_number(groups['number']) + step:.12g}")
    return None


def _line(found: re.Match[str]) -> int | str | None:
    return _numbered(found.groupdict().get("line") or found.groupdict().get("name"))


def _numbered(word: str | None) -> int | str | None:
    if word is None:
        return None
    return (
        int(word) if re.fullmatch(r"[0-9]{1,6}", word) else (_NUMBERS | _ORDINALS | _MISHEARD).get(word.lower(), word)
    )


def _number(text: str) -> float:
    if text[0].isdigit():
        return min(float(text.replace(",", "")), 1e12)
    total = part = 0
    for word in re.split(r"[ -]", text.lower()):
        if word == "thousand":
            total, part = total + (part or 1) * 1000, 0
        else:
            part = min((part or 1) * 100, 10**9) if word == "hundred" else part + _NUMBERS.get(word, 0)
    return total + part


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] in _QUOTES and text[-1] in _QUOTES else text


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.IGNORECASE)
