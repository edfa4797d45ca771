"""`turn`: a scripted message from the user, and lines that grade the answer to it alone."""

from dataclasses import replace

from touchstone_lang.semantics.bindings import check_names
from touchstone_lang.semantics.body import Body
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.lines import lower_lines
from touchstone_lang.semantics.messages import PROMPT, content_of
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.terms import Term, broken, constant, term
from touchstone_lang.semantics.types import STRING


def lower_turn(body: Body, index: int, threshold: Term | None, outer: Scope) -> tuple[Term, Term]:
    """Its prompt, and its lines as a grading whose tests each see only the turn at `index`."""
    scope = body.enter(outer)
    prompt = body.term("prompt", scope) if "prompt" in body.settings else broken(body.title)
    scored = lower_lines(body.lines, threshold, scope, body.title)
    check_names(scope)
    parts = list(scored.children)
    for place in range(1, len(parts), 3):
        test, label = parts[place], parts[place + 2]
        if test.trial_reads:
            parts[place] = term("turn", index, (test.labelled(None, test.span),), test.type, test.span)
        prefix = constant(f"turn {index + 1}: ", STRING, label.span)
        parts[place + 2] = term("operator", "join", (prefix, label), STRING, label.span)
    return prompt, replace(scored, children=tuple(parts))


def joined(turns: list[Term], own: Term) -> Term:
    """One grading of the turns' lines, then the case's own."""
    every = [*turns, own]
    parts = (own.children[0], *(child for each in every for child in each.children[1:]))
    words = tuple(dict.fromkeys(word for each in every for word in each.type.words))
    kinds = [kind for each in every for kind in each.data]
    return term("scored", kinds, parts, replace(own.type, words=words), own.span)


register(
    Kind(
        "turn",
        "The user's next message. Its lines see only what the candidate did in answer to it.",
        {"prompt": Key(PROMPT, "What the user says.", required=True, convert=content_of, given=True)},
        statements=("let", "require", "score"),
        top_level=False,
        title="none",
        referable=False,
    )
)
