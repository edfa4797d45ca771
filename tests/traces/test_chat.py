import gzip
import json

from tests.support.needs import shared_data
from touchstone_lang.grading.chat import to_messages, to_steps
from touchstone_lang.grading.trace import own_calls


def calling(*ids):
    calls = [{"id": i, "type": "function", "function": {"name": "find", "arguments": '{"q": "é"}'}} for i in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def answering(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def test_every_call_in_real_conversations_is_paired_with_its_result():
    lines = gzip.decompress(shared_data("tau-bench/airline.jsonl.gz").read_bytes()).splitlines()
    assert len(lines) == 100
    for line in lines:
        messages = json.loads(line)["messages"]
        steps = to_steps(messages)
        results = [(message["name"], message["content"]) for message in messages if message["role"] == "tool"]
        assert [(call["name"], call["result"]) for call in own_calls(steps)] == results
        assert to_steps(to_messages(steps)) == steps


def test_repeated_ids_pair_in_order_and_messages_come_back_unchanged():
    messages = [calling("a", "a"), answering("a", "1"), answering("a", "2"), calling("a"), answering("a", "3")]
    assert [call["result"] for call in own_calls(to_steps(messages))] == ["1", "2", "3"]
    assert to_messages(to_steps(messages)) == messages


def test_results_may_arrive_in_another_order():
    steps = to_steps([calling("a", "b"), answering("b", "2"), answering("a", "1")])
    assert [call["result"] for call in own_calls(steps)] == ["1", "2"]


def test_a_result_without_a_call_is_kept():
    assert to_messages(to_steps([answering("z", "late")])) == [{"role": "user", "content": "late"}]


def test_an_unanswered_call_gets_an_empty_result_unless_it_is_last():
    messages = to_messages(to_steps([calling("a"), calling("b")]))
    assert messages == [calling("a"), answering("a", ""), calling("b")]


def test_the_older_function_call_form_is_read():
    asked = {"role": "assistant", "function_call": {"name": "grep", "arguments": "{}"}}
    (call,) = own_calls(to_steps([asked, {"role": "function", "name": "grep", "content": "x"}]))
    assert (call["kind"], call["result"]) == ("search", "x")
