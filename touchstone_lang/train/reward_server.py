"""Answers `touchstone_reward.py` over a pipe, one JSON object on each line. Answers come in any order."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from touchstone_lang.errors import UserError
from touchstone_lang.execute.driver import Driver
from touchstone_lang.execute.graders import Graders
from touchstone_lang.execute.ledger import Ledger
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.harbor.copied_files import CopiedFiles
from touchstone_lang.harbor.job_files import PLAN
from touchstone_lang.harbor.loop_files import LAYOUT
from touchstone_lang.harnesses.file_access import watching_threads
from touchstone_lang.models.exchange import BudgetSpent
from touchstone_lang.plan.plan import Plan
from touchstone_lang.store.database import Database
from touchstone_lang.train.folder import FORMAT
from touchstone_lang.train.reward_files import REWARD_FOLDER
from touchstone_lang.train.rewards import Rewards


def serve(folder: Path, budget: float | None) -> None:
    """Until standard input ends. `folder` is one that `touchstone train` wrote."""
    try:
        plan = Plan.from_json((folder / REWARD_FOLDER / PLAN).read_bytes())
        layout = json.loads((folder / REWARD_FOLDER / LAYOUT).read_bytes())
    except (OSError, ValueError):
        hint = "`touchstone train` writes it where a reward needs Touchstone"
        raise UserError(f"{folder} has no readable {REWARD_FOLDER}/{PLAN}", hint) from None
    top = (folder / REWARD_FOLDER).resolve()
    (root := top / layout["folder"]).mkdir(parents=True, exist_ok=True)
    requests, replies = _take_the_pipes()
    # Each process of a training has its own store, so the folder can be on a network disk.
    with TemporaryDirectory(prefix="touchstone-reward-") as home:
        database = Database(Path(home))
        ledger = Ledger(database)
        # A trainer ends no rollout before it has begun them all, so none may wait for room.
        workshop = Workshop(plan, root, database, ledger, Settings(budget=budget, width=sys.maxsize))
        if "graders" in layout:
            workshop.graders = Graders(plan.gradings, root, CopiedFiles(top, layout["graders"], "a Python grader"))
            workshop.watchdog = workshop.graders.watchdog
        tools = CopiedFiles(top, layout["tools"], "a Python tool") if "tools" in layout else None
        os.chdir(root)  # for code that opens a path from the spec's folder
        driver, rewards = Driver(workshop), Rewards(workshop, tools)
        try:
            with watching_threads(tools.note) if tools else nullcontext():  # one may start when a tool is imported
                rewards.prepare()
                driver.complete({}, [], _Server(rewards, requests, replies))
        finally:
            driver.close()
            database.close()


def _take_the_pipes() -> tuple[BinaryIO, BinaryIO]:
    """The user's graders and tools may print, or start programs that read."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return pipes


class _Server:
    def __init__(self, rewards: Rewards, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests, self._replies = requests, replies
        self._methods: dict[str, Callable[..., Awaitable[Any]]] = {
            "tools": rewards.tools,
            "call": rewards.call,
            "grade": rewards.grade,
        }

    async def gather(self, workshop: Workshop) -> None:
        """A driver awaits this on its loop, with grading's time limits in force."""
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def read() -> None:
            for line in self._requests:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

        threading.Thread(target=read, daemon=True).start()
        async with asyncio.TaskGroup() as group:
            while line := await lines.get():
                group.create_task(self._answer(line))

    async def _answer(self, line: bytes) -> None:
        """Whatever would stop a run stops the server, and so the training."""
        try:
            request = json.loads(line)
            if request["format"] != FORMAT:
                raise UserError("this folder was made by another version of Touchstone", "run `touchstone train` again")
            number, answering = request["id"], self._methods[request["method"]](**request["arguments"])
        except (ValueError, KeyError, TypeError):
            hint = "this command is for touchstone_reward.py to start"
            raise UserError("standard input holds something that is not a request", hint) from None
        try:
            result = await answering
        except BudgetSpent:
            raise UserError("the budget for rewards ran out", "raise TOUCHSTONE_BUDGET") from None
        self._replies.write(json.dumps({"id": number, "result": result}).encode() + b"\n")
        self._replies.flush()
