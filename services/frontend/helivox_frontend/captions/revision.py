"""Replacing a quick caption with a better model's text, when the pool has room.

On a CPU, the default's best model for Mandarin is too slow for live speech. So a faster one writes
the caption, and this asks again as for a file. It is the first work to be given up: a caption whose
turn never comes stands as it is.
"""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from copy import replace
from typing import Any

from helivox.audio.samples import Seconds
from helivox.errors import HelivoxError
from helivox.live.entries import LATE, SPEECH, Entry, Kind
from helivox.pipeline.coverage import in_full
from helivox.pipeline.decoder import Decoded, Decoder
from helivox.pipeline.routing import Router
from helivox.recognition.checkpoints import SMALL, TURBO
from helivox.recognition.defaults import preferred
from helivox.recognition.starters import is_starter
from helivox.recognition.types import PATIENCE, Priority, Recogniser, Rejection
from helivox.runtime import logs
from helivox.runtime.threads import Threads, surviving
from helivox.transcript import Segment
from helivox_frontend.alerts.phrase_alerts import Alerts
from helivox_frontend.records.logbook import Logbook

_MOST_WAITING = 64
_LOOK_EVERY: Seconds = 0.2
_ASK_AGAIN: Seconds = 60.0
"""After the pool has shown that it lacks the better model."""


class Revisions:
    def __init__(
        self, logbook: Logbook, alerts: Alerts, recogniser: Recogniser, has_room: Callable[[], bool]
    ) -> None:
        self._logbook, self._alerts, self._has_room = logbook, alerts, has_room
        self._decoder = Decoder(
            lambda request: recogniser.submit(request, time.monotonic() + PATIENCE),
            lambda: PATIENCE,
        )
        self._waiting: deque[tuple[Entry, Decoded, Router]] = deque(maxlen=_MOST_WAITING)
        self._threads, self._not_before = Threads(), 0.0
        self._threads.start("revisions", self._work, restart=True)

    def offer(self, entry: Entry, first: Decoded, router: Router) -> None:
        """`entry` is in the log. What a vessel's own adapter wrote is never replaced."""
        heard = first.segment
        is_default = router.chooses_model and (not heard.adapter or is_starter(heard.adapter))
        is_quick = (
            heard.model == SMALL and preferred(heard.language, first.plan.translate)[0] == TURBO
        )
        if is_default and is_quick and heard.rejection not in (Rejection.CRY, Rejection.NOT_SPEECH):
            self._waiting.append((entry, first, router))

    def close(self) -> None:
        self._threads.stop(timeout=0)

    def _work(self) -> None:
        while not self._threads.stopping.wait(_LOOK_EVERY):
            if self._waiting and self._has_room() and time.monotonic() >= self._not_before:
                with surviving("revisions"), suppress(CancelledError, TimeoutError):
                    self._try(self._waiting.popleft())

    def _try(self, waiting: tuple[Entry, Decoded, Router]) -> None:
        try:
            self._revise(*waiting)
        except HelivoxError as error:
            if not error.retryable:
                raise
            self._waiting.append(waiting)

    def _revise(self, entry: Entry, first: Decoded, router: Router) -> None:
        utterance = replace(first.utterance, shift=first.plan.shift, rival=None)
        language = first.segment.language
        decoding = self._decoder.start(logs.stream_id(), utterance, router, Priority.BULK, language)
        better, *more = (part.segment for part in in_full(self._decoder, decoding))
        if better.model == entry.model:
            self._not_before = time.monotonic() + _ASK_AGAIN
        elif better.text and not more:  # or it has left some of the speech without words
            self._replace(entry.id, better)

    def _replace(self, number: int, better: Segment) -> None:
        with self._logbook.writing():
            if (entry := self._logbook.get(number, *SPEECH)).original is not None:
                return  # a person has corrected it
            revised = replace(entry, kind=Kind.CAPTION, topic=None, **written(better))
            self._logbook.put(revised)
            if better.text != entry.text:
                about: dict[str, Any] = {
                    "channel": entry.channel,
                    "about": number,
                    "original": entry.text,
                }
                self._logbook.add(Kind.REVISED, **written(better) | about)
                is_late = self._logbook.clock.now() - entry.steady - entry.duration > LATE
                self._alerts.raise_for(replace(revised, late=is_late), self._alerts.find(revised))


def written(segment: Segment) -> dict[str, Any]:
    """The fields of an entry that a recogniser decides."""

    def within(time: Seconds) -> Seconds:
        return round(time - segment.start, 3)

    return {
        "text": segment.text,
        "confidence": round(segment.confidence, 3),
        "language": segment.language,
        "model": segment.model,
        "adapter": segment.adapter,
        "words": tuple(replace(w, start=within(w.start), end=within(w.end)) for w in segment.words),
    }
