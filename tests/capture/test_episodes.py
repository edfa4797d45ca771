import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.capture.apps import CONVERSATION, TOOLS, find_order, run_agent, said, say, user
from touchstone_lang import episode, paused, tool
from touchstone_lang.capture.recorder import recorder


def turn(client, history, text, system=()):
    history += user(text)
    history.append({"role": "assistant", "content": say(client, [*system, *history]).content})


def test_outcomes(recorded, client, caplog):
    for value in (True, "failure", 0.5, 1, "splendid"):
        with episode("job") as job:
            say(client, "hi")
        job.outcome(value)
    with pytest.raises(KeyError), episode("job"):
        say(client, "hi")
        raise KeyError("lost")
    assert [(found.outcome, found.score, found.error) for found in recorded()] == [
        ("success", None, None),
        ("failure", None, None),
        ("failure", 0.5, None),
        ("success", 1, None),
        ("unknown", None, None),
        ("failure", None, "KeyError: 'lost'"),
    ]
    assert "'splendid' is not an outcome" in caplog.text
    caplog.clear()


def test_blocks_with_one_id_are_one_episode(recorded, client):
    history = []
    for text in "ab":
        with episode("support", id="session-1"):
            turn(client, history, text)
    episode(id="session-1").outcome(True)
    [found] = recorded()
    assert (found.id, found.name, found.outcome, found.messages) == ("session-1", "support", "success", history)


def test_interleaved_conversations_come_apart_although_they_open_alike(recorded, client):
    first, second = [], []
    for one, other in [("hi", "hi"), ("a", "b"), ("yes", "yes"), ("c", "d")]:
        turn(client, first, one)
        turn(client, second, other)
    assert sorted((found.messages for found in recorded()), key=str) == [first, second]


def test_a_changing_prompt_and_a_sliding_window_break_no_chain(recorded, client):
    history, whole = [], []
    for number in range(6):
        history = history[-2:]
        turn(client, history, f"turn {number}", [{"role": "system", "content": f"It is {number} o'clock."}])
        whole += history[-2:]
    [found] = recorded()
    assert found.messages == [{"role": "system", "content": "It is 0 o'clock."}, *whole]


def test_a_reworded_reply_a_retry_and_a_branch(recorded, client):
    say(client, "hi")
    history = [*user("hi"), {"role": "assistant", "content": "Hello."}]
    for _ in range(2):
        with pytest.raises(openai.AuthenticationError):
            say(client, history + user("refuse"))
    assert [said(found) for found in recorded()] == [["hi", "Hello.", "refuse"]]
    history = []
    turn(client, history, "start")
    turn(client, list(history), "left")
    turn(client, list(history), "right")
    assert [said(found)[::2] for found in recorded()[1:]] == [["start", "left"], ["start", "right"]]


def test_guardrails_and_calls_inside_tools_are_asides(recorded, client):
    @tool("find_order")
    def asking(number):
        say(client, "summarise")
        return find_order(number)

    with episode("job"):
        say(client, "is this safe?")
        run_agent(lambda messages: say(client, messages, tools=TOOLS), asking)
    run_agent(lambda messages: say(client, messages, tools=TOOLS), asking)
    named, loose = recorded()
    assert named.messages == loose.messages == CONVERSATION
    assert [aside[0]["content"] for aside in named.asides] == ["is this safe?", "summarise"]
    assert [aside[0]["content"] for aside in loose.asides] == ["summarise"]
    assert [(run.call_id, run.nested) for run in loose.tool_runs] == [("call_1", False), (None, True)]


def test_threads_and_pools_follow_the_block_that_gave_them_the_work(recorded, client):
    with ThreadPoolExecutor(1) as pool:
        with paused():
            pool.submit(say, client, "private").result()
        for name in "ab":
            with episode(name):
                pool.submit(say, client, name).result()
        pool.submit(say, client, "loose").result()
    with episode("c"):
        thread = threading.Thread(target=say, args=(client, "c"))
        thread.start()
        thread.join()
    assert [(found.name, said(found)[0]) for found in recorded()] == [("a", "a"), ("b", "b"), ("", "loose"), ("c", "c")]


def test_equal_agents_in_many_threads_keep_their_own_tool_runs(recorded, client):
    def agent(number):
        def find(**arguments):
            return tool("find_order")(lambda **arguments: str(number))(**arguments)

        run_agent(lambda messages: say(client, messages, tools=TOOLS), find)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(agent, range(24)))
    pairs = [(said(found)[3], *(run.result for run in found.tool_runs)) for found in recorded()]
    assert sorted(pairs) == sorted((str(number), str(number)) for number in range(24))


def test_a_tool_finds_its_call_from_a_task_that_did_not_make_it(recorded, client):
    async def main():
        await asyncio.to_thread(say, client, "my order?")
        await asyncio.to_thread(find_order, number=7)

    asyncio.run(main())
    [found] = recorded()
    assert [run.call_id for run in found.tool_runs] == ["call_1"]


def test_a_long_conversation_is_stored_once(recorded, client, tmp_path):
    history = []
    for number in range(40):
        turn(client, history, f"{number} " + "word " * 1000, [{"role": "system", "content": f"Time {number}"}])
    recorder.close()
    assert (tmp_path / "episodes.db").stat().st_size < 2 * len(str(history))
    assert recorded()[0].messages[1:] == history
