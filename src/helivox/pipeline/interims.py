"""Guesses at an utterance that is still being spoken. They are the first thing to be given up."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from copy import replace

from helivox.audio.samples import Seconds
from helivox.errors import HelivoxError
from helivox.pipeline.decoder import Asked, Asker, segment_of
from helivox.pipeline.routing import Router
from helivox.pipeline.segmentation import Utterance
from helivox.recognition.types import Priority, Recogniser
from helivox.runtime import logs
from helivox.transcript import Segment

_SHORTEST: Seconds = 0.8
_EVERY: Seconds = 1.0
_STALE: Seconds = 3.0
_REST = 3.0
"""Guesses start this many round trips apart, so they thin out as the recogniser fills."""


class Interims:
    """For one channel, one at a time. No method waits for the recogniser."""

    def __init__(self, recogniser: Recogniser, router: Callable[[], Router]) -> None:
        self._router = router
        self._asker = Asker(lambda r: recogniser.submit(r, time.monotonic() + _STALE), lambda: None)
        self._lock = threading.Lock()
        self._wanted: Utterance | None = None
        self._asked: Asked | None = None
        self._due = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def offer(self, utterance: Utterance, deliver: Callable[[Segment], object]) -> None:
        span = utterance.span
        if self.due and span.speech_end - span.speech_start >= _SHORTEST:
            self._wanted, self._due = utterance, time.monotonic() + _REST * _STALE
            work = utterance, deliver
            threading.Thread(target=self._guess, args=work, name="interim", daemon=True).start()

    def withdraw(self) -> None:
        """The utterance has ended. Once this returns, no guess at it is delivered."""
        with self._lock:
            self._wanted = None
            if self._asked:
                self._asked.answer.cancel()

    def _guess(self, utterance: Utterance, deliver: Callable[[Segment], object]) -> None:
        began = time.monotonic()
        with suppress(HelivoxError, CancelledError, TimeoutError):
            alone = replace(utterance, rival=None)
            asked = self._asker.ask(logs.stream_id(), alone, self._router(), Priority.INTERIM)
            self._asked = asked
            segment = segment_of(asked, asked.answer.result(_STALE))
            with self._lock:
                if self._wanted is utterance and segment.text:
                    deliver(segment)
        self._due = began + max(_EVERY, _REST * min(time.monotonic() - began, _STALE))
