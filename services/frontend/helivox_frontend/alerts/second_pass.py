"""Listening again to a doubtful utterance, this time expecting the alert phrases.

Whisper then hears many calls that it had missed. It also leans towards them, so what it writes here
only ever raises alerts, and is never shown as a caption.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from copy import replace

from helivox.errors import HelivoxError
from helivox.live.entries import LATE, Entry, Phrase
from helivox.pipeline.decoder import Asker, shift_of
from helivox.pipeline.routing import Router
from helivox.pipeline.segmentation import Utterance
from helivox.recognition.types import PATIENCE, Priority
from helivox.recognition.whisper.guards import NOT_SPEECH
from helivox.runtime import logs
from helivox.transcript import Segment
from helivox_frontend.alerts.phrases import Alerts
from helivox_frontend.alerts.spotting import likeness, spot
from helivox_frontend.channels.buffers import surviving
from helivox_frontend.records.clock import Clock

_DOUBTFUL = 0.9
_CALL_WORDS = 8
_LEAST_LIKENESS = 0.3
_AT_ONCE = 8


class SecondLooks:
    def __init__(self, alerts: Alerts, clock: Clock) -> None:
        self._alerts, self._clock = alerts, clock
        self._slots = threading.Semaphore(_AT_ONCE)

    def take(
        self, entry: Entry, asker: Asker, utterance: Utterance, segment: Segment, router: Router
    ) -> None:
        """It waits only if `entry` is late. A channel's next fresh caption must not."""

        def look() -> None:
            with surviving("A second look"), suppress(HelivoxError, CancelledError, TimeoutError):
                again = second_look(asker, utterance, segment, router, self._alerts.phrases)
                phrases = calls_in(again, entry.text, self._alerts.phrases)
                is_late = self._clock.now() - entry.steady - entry.duration > LATE
                self._alerts.raise_for(replace(entry, late=entry.late or is_late), phrases)

        def look_aside() -> None:
            look()
            self._slots.release()

        if entry.late:
            look()
        elif self._slots.acquire(blocking=False):
            threading.Thread(target=look_aside, name="second look", daemon=True).start()


def is_worth_it(segment: Segment, asker: Asker, language: str | None) -> bool:
    """Not for Mandarin, in which Whisper would hear English phrases."""
    is_english = (language or asker.language_of(segment.channel) or "en") == "en"
    is_short = len(segment.text.split()) <= _CALL_WORDS
    return (
        is_english
        and is_short
        and segment.confidence < _DOUBTFUL
        and segment.rejection != NOT_SPEECH
    )


def second_look(
    asker: Asker, utterance: Utterance, segment: Segment, router: Router, phrases: Sequence[Phrase]
) -> str:
    shift = shift_of(segment, utterance.shift, utterance.rival)
    hints = tuple(phrase.text for phrase in phrases if phrase.text.isascii())
    heard = replace(utterance, shift=shift, rival=None)
    asked = asker.ask(logs.stream_id(), heard, router, Priority.LATE, expecting=hints)
    return asked.answer.result(PATIENCE).text


def calls_in(again: str, caption: str, phrases: Sequence[Phrase]) -> list[Phrase]:
    """None, if the second look sounds nothing like an English caption."""
    if caption and caption.isascii() and likeness(again, caption) < _LEAST_LIKENESS:
        return []
    return spot(again, phrases, only_calls=True)
