"""The HTTP services behind the agent's real tools: a simulator whose tools are their endpoints."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from touchstone_lang.harnesses import CannotAnswer
from touchstone_lang.harnesses.backends import Caller
from touchstone_lang.survey.calls import Arguments, Call, Logs, Place, Request, signature, written
from touchstone_lang.survey.endpoints import Endpoints
from touchstone_lang.survey.exchanges import described, request_of, segments
from touchstone_lang.survey.learning import with_rules
from touchstone_lang.survey.profiles import with_tables
from touchstone_lang.survey.rules import Answer
from touchstone_lang.survey.simulator import Simulator
from touchstone_lang.survey.trial import UNGRADED, Trial

UNEXPECTED = "unexpected_requests"  # a key of the state that no case allows to change
_MOST_REQUESTS = 1000  # in one run of a tool


class Service:
    def __init__(self, tools: Simulator) -> None:
        self._tools, self._endpoints = tools, Endpoints(tools.logs, tools.profiles)
        logs: Logs = {episode: [] for episode in tools.logs}
        for episode, log in tools.logs.items():
            for call in log:
                is_replaced_write = call.tool not in tools.real and tools.profiles[call.tool].writes_with(call.args)
                logs[episode] += [call] if is_replaced_write else self._requests_of(call)
        profiles = with_tables(logs, self._endpoints.profiles)
        for name, each in profiles.items():
            lists = {field: [UNGRADED + table, key] for field, (table, key) in each.lists.items()}
            profiles[name] = replace(each, table=each.table and UNGRADED + each.table, lists=lists)
        # Where a tool hands a service's record on unchanged, the case's record is the service's too.
        seen: dict[str, set[str | None]] = {}
        for call in (call for log in tools.logs.values() for call in log if call.http and not call.failed):
            if tools.profiles[call.tool].is_lookup and (place := tools.profiles[call.tool].place(call.args)):
                last = self._requests_of(call)[-1]
                theirs = profiles[last.tool].place(last.args)
                is_same = theirs and theirs[1] == place[1] and last.value == call.value
                seen.setdefault(place[0], set()).add(theirs[0] if theirs and is_same else None)
        self._mirrors = {table: other for table, others in seen.items() if len(others) == 1 and (other := others.pop())}
        for tool, each in tools.profiles.items():
            if each.writes and tool not in tools.real:
                profiles[tool] = replace(each, table=self._mirrors.get(each.table or ""))
        self.simulator = Simulator(with_rules(logs, profiles), logs)

    def answer(self, tool: str, args: Arguments, trial: Trial, caller: Caller) -> Answer:
        """Has the agent run its own function for the tool, if that is a real one. Raises `CannotAnswer`."""
        profile = self._tools.profiles[tool]
        if not trial.times_before(UNGRADED):
            for place in trial.sql("SELECT tbl, key FROM records"):
                self._mirror(place, trial.get(place), trial)
        if tool not in self._tools.real:
            answer = self._tools.answer(tool, args, trial)
            call = Call(tool, args, answer.result)
            if profile.writes and not call.failed and (place := profile.place(args, call.value)):
                self._mirror(place, answer.after, trial)
            return answer
        call, sent = self._run(tool, args, trial, caller)
        recorded = [self._writes(self._requests_of(each)) for each in self._tools.own_calls(tool, args, trial)]
        if recorded and (writes := self._writes(sent)) not in recorded:
            difference = {"tool": tool, "sent": writes, "recorded": recorded[0]}
            trial.state.setdefault(UNEXPECTED, []).append(difference)
        if call.failed or not (profile.writes and profile.table):
            return Answer(call.result)
        if profile.returns_record:
            return Answer(call.result, call.value if isinstance(call.value, dict) else None)
        return Answer(call.result, self._tools.answer(tool, args, trial).after)

    def same_requests(self, sent: list[list[Any]], call: Call) -> str | None:
        """How the requests that a tool's function sent differ from those of the recorded call, if they do."""
        calls = []
        for request in map(self.request, sent):
            try:
                endpoint = self._endpoints.of(request)
                calls.append(Call(endpoint.name, endpoint.args(request), ""))
            except CannotAnswer as reason:
                return f"it sent {described(request)}, and {reason}"
        recorded = [replace(each, result="") for each in self._requests_of(call)]
        writes, expected = self._writes(calls), self._writes(recorded)
        return None if writes == expected else f"it sent {_told(writes)} in place of {_told(expected)}"

    def request(self, sent: list[Any]) -> Request:
        """As it was addressed in the recordings."""
        request = request_of(*sent)
        with suppress(KeyError):
            host, _, path = self._tools.bases[address_of(sent[1])].partition("/")
            request |= {"host": host, "path": segments(path) + request["path"]}
        return request

    def _run(self, tool: str, args: Arguments, trial: Trial, caller: Caller) -> tuple[Call, list[Call]]:
        step, sent = caller.step({"run": args}), list[Call]()
        while "request" in step:
            request = self.request(step["request"])
            try:
                if len(sent) >= _MOST_REQUESTS:
                    raise CannotAnswer(f"one call may make {_MOST_REQUESTS:,} requests")
                endpoint = self._endpoints.of(request)
                given = endpoint.args(request)
                answer = self.simulator.answer(endpoint.name, given, trial)
            except CannotAnswer as reason:
                raise CannotAnswer(f"it sent {described(request)}, and {reason}") from None
            sent.append(Call(endpoint.name, given, answer.result))
            self.simulator.note(sent[-1], answer.after, trial)
            step = caller.step({"reply": endpoint.reply(answer.result)})
        if "stray" in step:
            raise CannotAnswer(f"it tried to reach {step['stray']} in a way that is not simulated")
        return Call(tool, args, f"Error: {step['error']}" if "error" in step else written(step["result"])), sent

    def _requests_of(self, call: Call) -> list[Call]:
        return [self._endpoints.of(each.request).call(each) for each in call.http or ()]

    def _writes(self, requests: list[Call]) -> list[list[Any]]:
        profiles = self._endpoints.profiles
        made = [each for each in requests if profiles[each.tool].writes_with(each.args) and not each.failed]
        listed = [[each.tool.removeprefix(UNGRADED), profiles[each.tool].essential(each.args)] for each in made]
        return sorted(listed, key=signature)

    def _mirror(self, place: Place, record: dict[str, Any] | None, trial: Trial) -> None:
        if place[0] in self._mirrors:
            trial.put((self._mirrors[place[0]], place[1]), record)


def _told(writes: list[list[Any]]) -> str:
    return " and ".join(f"{endpoint} {written(args)}" for endpoint, args in writes) or "no write"


def address_of(url: str) -> str:
    return url.partition("//")[2].partition("/")[0].partition("?")[0]
