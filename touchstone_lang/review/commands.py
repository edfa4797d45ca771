"""What a reviewer can ask for, and the plain phrases that need no model. Typed and spoken words are read alike."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any, Literal

from touchstone_lang.plan.base import Frozen
from touchstone_lang.review.checks import Check
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.numerals import NUMBER, number_in, numbered
from touchstone_lang.review.queue import Reason
from touchstone_lang.review.requirements import IT, MUST, check_in, matched, unquoted, without_reason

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

_WHOLE: dict[Verb, str] = {
    "start": r"start|begin|let's (?:start|go|begin)",
    "yes": r"(?:y|yes|yeah|yep|ok|okay|sure|right|correct)(?: please)?",
    "no": r"n|no|nope|no thanks|no thank you",
    "agree": r"(?:yes )?(?:i agree|agreed?|(?:that's|that is|looks) (?:right|correct|fine|good))",
    "disagree": r"(?:no )?(?:i disagree|disagree|i don't agree|(?:that's|that is|it's) (?:wrong|not right)|wrong)",
    "should_pass": rf"(?:no )?{IT}should(?:(?: have|'ve| of)? (?:pass(?:ed)?|past)|(?: not|n't)(?: have)? fail(?:ed)?)",
    "should_fail": rf"(?:no )?{IT}should(?:(?: have|'ve| of)? fail(?:ed)?|(?: not|n't)(?: have)? pass(?:ed)?)",
    "next": r"next(?: one| trial)?|skip(?: it| this| this one)?|move on|go on|continue",
    "back": r"(?:go )?back|previous(?: one| trial)?",
    "apply": r"(?:yes )?(?:apply(?: it| that| the change)?|do it|go ahead|confirm)",
    "cancel": r"(?:no )?(?:cancel(?: it| that)?|discard(?: it)?|never ?mind|forget it|leave it|don't(?: apply it)?)",
    "always": r"(?:yes (?:but )?)?(?:always|everywhere|for (?:every case|all cases|the whole suite))",
    "only_here": r"(?:yes but )?(?:just|only) (?:here|this (?:case|one))|this (?:case|one) only",
    "undo": r"undo(?: it| that| the last change)?|take (?:it|that) back",
    "repeat": r"repeat(?: that)?|(?:say (?:it|that) )?again",
    "trust": r"trust|status|what(?:'s| is) the trust|how are we doing",
    "help": r"help|what can i say",
    "quiet": r"stop|wait|quiet|hold on|pause",
}
_VERDICTS = ("yes", "no", "agree", "disagree", "should_pass", "should_fail")
_GAP = r"[.,;:!?]+ (?:because |and |so |but )?| (?:because|but|-) |(?<=^no) "
_LINE = r"(?:(?:the )?(?:check|line)(?: number)? (?P<line>\w+)|the (?:(?P<name>.+?) )?(?:check|line))"
_SET = r"(?:set|change|make|lower|raise)"
_TEXT = r"[:,]? (?P<text>.+)"
_ASKED = r"(?:instructions?|prompt|(?:(?:instructions?|prompt) (?:of|in|for) )?turn (?P<turn>\w+))"
_PERCENT = r"(?P<percent> ?%| per ?cent)?"


def read(words: str) -> list[Command] | None:
    """A verdict, a request, or a verdict and then a request. None when no plain phrase fits. It raises `Unclear`."""
    text = " ".join(words.replace("’", "'").split())
    for gap in islice(re.finditer(_GAP, text, re.IGNORECASE), 4):
        verdict = _whole(text[: gap.start()])
        rest = _command(text[gap.end() :]) if verdict in _VERDICTS else None
        if verdict and rest and rest.verb in ("correct", "label"):
            return [Command(verb=verdict), rest]
    command = _command(text)
    return [command] if command else None


def _bare(text: str) -> str:
    return " ".join(re.sub(r"[^\w' ]", " ", text.lower()).split())


def _whole(text: str) -> Verb | None:
    return next((verb for verb, pattern in _WHOLE.items() if re.fullmatch(pattern, _bare(text))), None)


def _command(text: str) -> Command | None:
    if verb := _whole(text):
        return Command(verb=verb)
    bare = _bare(text)
    if found := re.fullmatch(r"(?:the )?judge(?: (\d))? (?:is|was) (right|wrong)", bare):
        return Command(verb="label", finding=int(found[1] or 0) or None, verdict=found[2])
    if found := re.fullmatch(r"(?:the )?judge(?: (\d))? should (?:say|have said) (.+)", bare):
        return Command(verb="label", finding=int(found[1] or 0) or None, verdict=found[2])
    everywhere = r"always|everywhere|for (?:every case|all cases|the whole suite)"
    led = matched(rf"(?:{everywhere})[,:.]? (?P<rest>.+)", text)
    trailed = matched(rf"(?P<rest>.+?)[,.]? (?:{everywhere})", without_reason(text).rstrip(".!"))
    inner = matched(rf"(?P<start>{IT}{MUST}) always (?P<rest>.+)", text)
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
        if found := matched(pattern, text):
            criterion = found.groupdict().get("criterion", "")
            fields = {"action": action, "line": _line(found), "criterion": criterion, "text": unquoted(found["text"])}
            if (turn := numbered(found.groupdict().get("turn"))) is None:
                return fields
            return fields | {"turn": turn} if isinstance(turn, int) and turn > 0 else None
    short = without_reason(text).rstrip(".!? ")
    for pattern, read_ in _EDITS:
        if (found := matched(pattern, short)) and None not in (made := read_(found)).values():
            return made | {"line": _line(found)}
    return None


def _threshold(found: re.Match[str]) -> dict[str, Any]:
    number = number_in(found["number"])
    return {"action": "threshold", "number": number / 100 if found["percent"] or number > 1 else number}


def _written(found: re.Match[str]) -> dict[str, Any]:
    check = Check(kind="expression", value=found["rest"])
    return {"action": "add", "check": check, "required": found["keyword"].lower() == "require"}


_Fields = Callable[[re.Match[str]], dict[str, Any]]
_EDITS: tuple[tuple[str, _Fields], ...] = (
    (rf"(?:remove|delete|drop|ignore),? {_LINE}", lambda _: {"action": "remove"}),
    (
        rf"{_SET} the weight (?:of|on|for) {_LINE},? (?:to )?{NUMBER}",
        lambda found: {"action": "weight", "number": number_in(found["number"])},
    ),
    (
        rf"give {_LINE} (?:a )?weight (?:of )?{NUMBER}",
        lambda found: {"action": "weight", "number": number_in(found["number"])},
    ),
    (
        rf"(?:{_SET} the (?:threshold|pass ?mark)(?: (?:of|on|for) {_LINE},?)? to|pass at) {NUMBER}{_PERCENT}",
        _threshold,
    ),
    (
        rf"{_SET} (?:the (?:limit|number) (?:in|of|on) )?{_LINE},? to {NUMBER}",
        lambda found: {"action": "limit", "number": number_in(found["number"])},
    ),
    (
        rf"(?:replace|change) {_LINE},? (?:with|to)[:,]? (?P<rest>.+)",
        lambda found: {"action": "replace", "check": check_in(found["rest"])},
    ),
    (r"(?P<keyword>require|score) (?P<rest>.*(?:\(|[<>=] ).*)", _written),
    (
        r"give credit (?:if|when) (?P<rest>.+)",
        lambda found: {"action": "add", "check": check_in(found["rest"]), "required": False},
    ),
    (
        r"(?:require|check|add a check) that (?P<rest>.+)",
        lambda found: {"action": "add", "check": check_in(found["rest"])},
    ),
    (
        r"(?P<keyword>require|forbid) (?P<rest>the (?:word|words|phrase),? .+)",
        lambda found: {
            "action": "add",
            "check": check_in(f"{'not ' * (found['keyword'].lower() == 'forbid')}say {found['rest']}"),
        },
    ),
    (
        rf"(?P<rest>{IT}(?:{MUST}|mustn't|shouldn't|never) .+)",
        lambda found: {"action": "add", "check": check_in(found["rest"])},
    ),
)


def _line(found: re.Match[str]) -> int | str | None:
    return numbered(found.groupdict().get("line") or found.groupdict().get("name"))
