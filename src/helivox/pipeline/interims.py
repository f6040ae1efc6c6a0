"""Guesses at an utterance that is still being spoken. They are the first thing to be given up."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from copy import replace

from helivox.audio.samples import Seconds
from helivox.errors import HelivoxError
from helivox.pipeline.decoder import Decoded, Decoder
from helivox.pipeline.events import Utterance
from helivox.pipeline.routing import Router
from helivox.recognition.types import Hypothesis, Priority, Recogniser, Request
from helivox.runtime import logs
from helivox.runtime.threads import Threads

_SHORTEST: Seconds = 0.8
_EVERY: Seconds = 1.0
_STALE: Seconds = 3.0
_REST = 3.0
"""Guesses start this many round trips apart, so they thin out as the recogniser fills."""


class Interims:
    """For one channel, one at a time. No method waits for the recogniser."""

    def __init__(
        self,
        recogniser: Recogniser,
        router: Callable[[], Router],
        languages: dict[int, str],
        model: str | None = None,
    ) -> None:
        """`languages` are those of the decoder that gives the channel its captions."""
        self._recogniser, self._router = recogniser, router
        self._decoder = Decoder(self._submit, lambda: _STALE, model=model, languages=languages)
        self._threads, self._lock = Threads(), threading.Lock()
        self._wanted: Utterance | None = None
        self._answer: Future[Hypothesis] = Future()
        self._due = 0.0

    def offer(self, utterance: Utterance, deliver: Callable[[Decoded], object]) -> None:
        if time.monotonic() >= self._due and utterance.span.duration >= _SHORTEST:
            self._wanted, self._due = utterance, time.monotonic() + _REST * _STALE
            self._threads.start("interims", lambda: self._guess(utterance, deliver))

    def withdraw(self) -> None:
        """The utterance has ended. Once this returns, no guess at it is delivered."""
        with self._lock:
            self._wanted = None
            self._answer.cancel()

    def _submit(self, request: Request) -> Future[Hypothesis]:
        if not self._wanted:
            raise CancelledError
        self._answer = self._recogniser.submit(request, time.monotonic() + _STALE)
        return self._answer

    def _guess(self, utterance: Utterance, deliver: Callable[[Decoded], object]) -> None:
        began, alone = time.monotonic(), replace(utterance, rival=None)
        with suppress(HelivoxError, CancelledError, TimeoutError):
            decoded = self._decoder.finish(
                self._decoder.start(logs.stream_id(), alone, self._router(), Priority.INTERIM)
            )
            with self._lock:
                if self._wanted is utterance and decoded.segment.text:
                    deliver(decoded)
        self._due = began + max(_EVERY, _REST * min(time.monotonic() - began, _STALE))
