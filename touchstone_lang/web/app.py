"""Puts the app together, and serves it on loopback."""

import gc
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, Response

from touchstone_lang.errors import UserError
from touchstone_lang.review.assistant import Assistant
from touchstone_lang.review.bench import Bench
from touchstone_lang.review.regraded import Regraded
from touchstone_lang.review.room import Room, sentence
from touchstone_lang.review.threads import Turns
from touchstone_lang.review.voice import Voice
from touchstone_lang.scrub import scrub_secrets
from touchstone_lang.semantics.session import Options
from touchstone_lang.store.reviews import Reviews
from touchstone_lang.web.guard import Guard
from touchstone_lang.web.pages import pages, render
from touchstone_lang.web.seats import seats
from touchstone_lang.web.shelf import Shelf

USUAL_PORT = 7410


@dataclass
class App:
    spec: Path
    options: Options = field(default_factory=Options)
    run: str | None = None  # the run to review; by default the latest
    budget: float | None = None
    assistant: str | None = None
    voice: Voice | None = None
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    turns: Turns = field(default_factory=Turns)
    room: Room | None = None

    @cached_property
    def shelf(self) -> Shelf:
        return Shelf(self.spec, self._reviewed)

    def open_room(self) -> Room:
        """On first use, since the pages need no run and no spec that compiles."""

        def opened() -> Room:
            if self.room is None:
                bench = Bench(self.spec, self.options, self.run, self.budget, self.turns)
                name = self.assistant
                self.room = Room(bench, Assistant(name, bench.snapshot.compilation, bench.purse) if name else None)
            return self.room

        return self.room or self.turns.take(opened)

    def resume(self) -> None:
        """Open the room if corrections were made in it, so that the pages show them."""
        if Reviews.exist(self.spec):
            try:
                self.open_room()
            except UserError:
                return  # the room says why when someone enters

    def prepare(self) -> None:
        """Read the latest run now, so that no page and no search waits for it."""
        with suppress(UserError):  # its page says why
            if self.room:
                self.room.document()
            if (shown := self.shelf.shown()) and shown.run.status != "running":
                shown.listing().read_texts()
                render(self.spec, "overview", shown, view=shown.view)

    def application(self) -> FastAPI:
        app = FastAPI(openapi_url=None)
        app.include_router(pages(self.shelf))
        app.include_router(seats(self.open_room, self.voice, self.shelf.prepare))
        app.add_middleware(Guard, token=self.token)

        @app.exception_handler(UserError)
        def explain(request: Request, error: UserError) -> Response:
            words = scrub_secrets(sentence(error.message, error.hint))
            if request.url.path.startswith("/api/"):
                return JSONResponse({"detail": words}, 409)
            return render(self.spec, "empty", status=404, page="", problem=words)

        @app.exception_handler(404)
        def lost(request: Request, error: HTTPException) -> Response:
            if request.url.path.startswith(("/api/", "/static/")):
                return JSONResponse({"detail": error.detail}, 404)
            return explain(request, UserError("there is no such page", "choose one above"))

        return app

    def serve(self, port: int | None, started: Callable[[str], None]) -> None:
        """Until Ctrl-C. `started` is given the address, without its token, once requests can be made."""
        with _listening(port) as listener:
            self.prepare()
            config = uvicorn.Config(
                self.application(), log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=2
            )
            server = uvicorn.Server(config)
            # A compilation is full of cycles, and the thresholds are set for commands that end.
            gc.set_threshold(10_000, 10, 10)
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)

            def begin() -> None:
                thread.start()
                started(f"http://127.0.0.1:{listener.getsockname()[1]}")

            try:
                self.turns.serve(begin, thread.is_alive)
            finally:
                server.should_exit = True
                if thread.is_alive():
                    thread.join(5)

    def _reviewed(self, run: str) -> Regraded | None:
        """A page shows a run as it is stored unless corrections have changed its grades."""
        snapshot = self.room and self.room.bench.snapshot
        if not snapshot or snapshot.original.run.id != run or not snapshot.graded.run.trials:
            return None
        return snapshot.graded if snapshot.graded.differs else snapshot.original.graded


def _listening(port: int | None) -> socket.socket:
    """With no port, the usual one or else any that is free."""
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port), backlog=256)
    except OSError as error:
        if port is None:
            return _listening(0)
        cause = str(error.strerror).partition(" (")[0].lower()
        raise UserError(f"cannot listen on port {port}: {cause}", "choose another with --port, or 0 for any") from None
