"""Runs the LALR tables that Lark makes from the grammar.

A value climbs through every level of precedence before the token after it is taken, and two thirds of all reductions
are such steps, which build nothing. Lark's own loop makes a call for each; this one only changes state.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from touchstone_lang.syntax.tokens import Token

if TYPE_CHECKING:
    from lark.grammar import Rule
    from lark.parsers.lalr_parser_state import ParseConf

# How many values it takes, the rule that it completes, and what builds its value: None to keep the only one.
type _Reduction = tuple[int, str, Callable[[list[Any]], Any] | None]
# For each terminal or rule that may come next, the state to go to or the reduction to make.
type State = dict[str, Any]


class Unexpected(Exception):
    """The token cannot come next."""


def first_state(tables: "ParseConf[int]") -> State:
    states: dict[int, State] = {number: {} for number in tables.states}
    builders: dict[Any, Any] = tables.callbacks
    reductions: dict[int, _Reduction] = {}  # by identity, since Lark's rules are slow to compare
    for number, actions in tables.states.items():
        for symbol, (_, target) in actions.items():
            if not isinstance(target, int) and id(target) not in reductions:
                reductions[id(target)] = _reduction(target, builders[target])
            states[number][str(symbol)] = states[target] if isinstance(target, int) else reductions[id(target)]
    return states[tables.start_state]


def _reduction(rule: "Rule", build: Callable[[list[Any]], Any]) -> _Reduction:
    is_step = rule.options.expand1 and not rule.alias and [each.is_term for each in rule.expansion] == [False]
    return len(rule.expansion), str(rule.origin.name), None if is_step else build


class Automaton:
    def __init__(self, first: State) -> None:
        self.states = [first]  # the last is the current one
        self._values: list[Any] = []

    def feed(self, token: Token) -> None:
        states, values, kind = self.states, self._values, token.type
        while type(action := states[-1].get(kind)) is tuple:
            size, rule, build = action
            if build is None:
                states[-1] = states[-2][rule]
                continue
            kept = len(values) - size
            parts = values[kept:]
            del values[kept:], states[kept + 1 :]
            values.append(build(parts))
            states.append(states[-1][rule])
            if rule == "start":
                return
        if action is None:
            raise Unexpected
        states.append(action)
        values.append(token)

    def finish(self, end: int) -> Any:
        """The value of the whole text."""
        self.feed(Token("$END", "", end, end))
        return self._values[-1]

    def back_to(self, terminal: str) -> None:
        """Drops what was read since this terminal could last have come."""
        while terminal not in self.states[-1]:
            self.states.pop()
            self._values.pop()
