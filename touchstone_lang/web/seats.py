"""The review room's requests. Each browser tab has a seat, and with it a conversation of its own."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Query
from fastapi.responses import Response
from pydantic import BaseModel, Field

from touchstone_lang.errors import UserError
from touchstone_lang.review.commands import Command
from touchstone_lang.review.conversation import Conversation
from touchstone_lang.review.narration import Document
from touchstone_lang.review.room import Room
from touchstone_lang.review.voice import Voice, check_audio, is_echo, sentences

Seat = Annotated[str, Query(min_length=8, max_length=64)]

_MOST_SEATS = 200
_PRESENT_FOR = 10  # seconds since a tab last asked


class Turn(BaseModel):
    turn: int  # the last one that the reviewer saw; an answer to an older one is dropped
    name: str = Field(default="", max_length=60)
    words: str = Field(default="", max_length=4000)
    commands: list[Command] = Field(default=[], max_length=4)


def seats(open_room: Callable[[], Room], voice: Voice | None, regraded: Callable[[str], None]) -> APIRouter:
    """`regraded` is given the id of a run whose grades a reviewer has changed."""
    router, lock = APIRouter(prefix="/api/room"), threading.Lock()
    taken: dict[str, tuple[Conversation, float]] = {}  # the latest seen comes last
    names = (f"Reviewer {number}" for number in count(1))

    def unused_name(room: Room) -> str:
        """Nobody's on record, so that a newcomer is not credited with an earlier sitting's work."""
        used = room.bench.reviews.reviewers()
        return next(name for name in names if name not in used)

    def conversation_at(seat: str) -> Conversation:
        room = open_room()
        with lock:
            found = taken.pop(seat)[0] if seat in taken else Conversation(room, seat, unused_name(room))
            taken[seat] = found, time.monotonic()
            if len(taken) > _MOST_SEATS:
                del taken[next(iter(taken))]
        return found

    def state(conversation: Conversation) -> Document:
        with lock:
            present = [each.name for each, seen in taken.values() if time.monotonic() - seen < _PRESENT_FOR]
        with conversation.lock:
            return conversation.document() | {
                "name": conversation.name,
                "present": sorted(present),
                "voice": voice and {"speaks": voice.speaker is not None, "sentences": sentences(conversation.speech)},
                "assistant": conversation.room.assistant is not None,
            }

    @contextmanager
    def turn_of(conversation: Conversation) -> Iterator[None]:
        bench = conversation.room.bench
        with conversation.lock:
            serial = bench.snapshot.graded.serial
            yield
        if bench.snapshot.graded.serial != serial:
            regraded(bench.snapshot.original.run.id)

    @router.get("")
    def look(seat: Seat) -> Document:
        return state(conversation_at(seat))

    @router.post("")
    def answer(seat: Seat, given: Turn) -> Document:
        conversation = conversation_at(seat)
        with turn_of(conversation):
            conversation.name = " ".join(given.name.split()) or conversation.name
            if given.turn == conversation.turn and given.commands:
                conversation.do(*given.commands)
            elif given.turn == conversation.turn and given.words.strip():
                conversation.say(given.words)
            return state(conversation)

    @router.post("/hear")
    def hear(
        seat: Seat, turn: int, audio: Annotated[bytes, Body(media_type="audio/wav")], over: bool = False
    ) -> Document:
        """`turn` is the one on show when the utterance began, and `over` says that the room was speaking then."""
        if voice is None:
            raise UserError("this room has no voice", "start it with --voice")
        check_audio(audio)
        conversation, words = conversation_at(seat), voice.listener.hear(audio).strip()[:4000]
        with turn_of(conversation):
            is_speech = any(map(str.isalnum, words))
            if is_speech and not (over and is_echo(words, conversation.speech)):
                conversation.hear(words, turn, over)
            return state(conversation)

    @router.get("/speech")
    def speech(seat: Seat, turn: int, part: Annotated[int, Query(ge=0)]) -> Response:
        conversation = conversation_at(seat)
        if voice is None or voice.speaker is None:
            raise HTTPException(404, "this room does not speak")
        with conversation.lock:
            parts = sentences(conversation.speech)[part : part + 1] if turn == conversation.turn else []
        if not parts:
            return Response(status_code=204)
        return Response(voice.speaker.speak(parts[0]), media_type="application/octet-stream")

    return router
