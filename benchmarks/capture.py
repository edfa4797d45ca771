"""The time that capture adds to a call, and whether processes that record at once lose anything.

Run from the repository's root: python -m benchmarks.capture
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import anthropic
import litellm
import openai

import touchstone_lang
from benchmarks.size import TINY, sized
from tests.capture.apps import TOOLS, find_order, say, user
from tests.capture.provider import Provider
from touchstone_lang.capture.recorder import recorder
from touchstone_lang.store.episodes import read_episodes

PAIRS = sized(300, 2)
TURN = sized(20, 1)  # calls
PROCESSES, TALKS, TURNS = sized((8, 25, 10), (2, 2, 2))
SENTENCE = "The parcel left the depot on Tuesday and should arrive before the weekend. "


def history(length):
    return [{"role": ("user", "assistant")[n % 2], "content": f"{n} {SENTENCE * 7}"} for n in range(length)]


def added(label, call):
    """Capture is on and off by turns, so that both meet the same load. Each call has a new last message.

    A turn is 20 calls, since LiteLLM's logging thread works on one call during the next.
    """
    wall, cpu = {True: [], False: []}, {True: [], False: []}
    for number in range(2 * PAIRS + TURN):
        recorder.on = on = bool(number // TURN % 2)
        began, used = time.perf_counter(), time.thread_time()
        call(f"{number} {SENTENCE * 2}")
        if number >= TURN:
            wall[on].append(1000 * (time.perf_counter() - began))
            cpu[on].append(1000 * (time.thread_time() - used))
    median, mean = statistics.median, statistics.mean
    print(
        f"{label:42} {median(wall[False]):7.2f} {median(wall[True]) - median(wall[False]):+7.2f}"
        f" {mean(cpu[True]) - mean(cpu[False]):+9.2f}"
    )


def talk(url, process):
    client = openai.OpenAI(base_url=url, api_key="none")
    for number in range(TALKS):
        messages = []
        for turn in range(TURNS):
            messages += user(f"{process} {number} {turn}")
            messages.append(say(client, messages))


def serve(addresses):
    addresses.put(Provider().url)
    time.sleep(3600)


def main():
    context = multiprocessing.get_context("fork")
    addresses = context.Queue()
    context.Process(target=serve, args=(addresses,), daemon=True).start()
    url = addresses.get()
    client, claude = openai.OpenAI(base_url=url, api_key="none"), anthropic.Anthropic(base_url=url, api_key="none")
    short, long = history(10), history(100)
    calls = {
        "chat, 1 message": lambda text: say(client, text),
        "chat, 11 messages (5 kB) and tools": lambda text: say(client, short + user(text), tools=TOOLS),
        "chat, 101 messages (53 kB) and tools": lambda text: say(client, long + user(text), tools=TOOLS),
        "chat, a stream of 43 chunks": lambda text: list(
            client.chat.completions.create(model="m", messages=user(text), stream=True)
        ),
        "Responses, 11 messages": lambda text: client.responses.create(model="m", input=short + user(text)),
        "Anthropic, 11 messages": lambda text: claude.messages.create(
            model="m", max_tokens=9, messages=short + user(text)
        ),
        "LiteLLM, 11 messages": lambda text: litellm.completion(
            "openai/m", short + user(text), api_base=url, api_key="none"
        ),
        "LiteLLM, a stream of 43 chunks": lambda text: list(
            litellm.completion("openai/m", user(text), api_base=url, api_key="none", stream=True)
        ),
        "@tool": find_order,
    }
    with tempfile.TemporaryDirectory() as folder:
        touchstone_lang.trace(folder)
        print(f"{'milliseconds':42} {'call':>7} {'added':>7} {'added CPU':>9}")
        for label, call in calls.items():
            added(label, call)
    with tempfile.TemporaryDirectory() as folder:
        touchstone_lang.trace(folder)
        with context.Pool(PROCESSES) as pool:
            pool.starmap(talk, [(url, process) for process in range(PROCESSES)], chunksize=1)
        episodes = list(read_episodes(folder))
        whole = sum(len(episode.messages) == 2 * TURNS for episode in episodes)
        print(f"{PROCESSES} processes: {sum(e.usage.calls for e in episodes)} of {PROCESSES * TALKS * TURNS} calls,")
        print(f"in {len(episodes)} episodes, of which {whole} are whole")
    return TINY and not whole == len(episodes) == PROCESSES * TALKS


if __name__ == "__main__":
    sys.exit(main())
