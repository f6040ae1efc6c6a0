"""Listening again to a doubtful utterance, this time expecting the alert phrases.

Whisper then hears many calls that it had missed. It also leans towards them, so what it writes here
only ever raises alerts, and is never shown as a caption.
"""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from copy import replace

from helivox.condition import Condition
from helivox.errors import HelivoxError
from helivox.live.entries import LATE, Entry, Phrase
from helivox.pipeline.decoder import Decoded, Decoder
from helivox.pipeline.routing import Router
from helivox.recognition.checkpoints import SMALL, is_parakeet
from helivox.recognition.types import PATIENCE, Priority, Rejection
from helivox.runtime import logs
from helivox.runtime.threads import Threads, surviving
from helivox.transcript import Segment
from helivox_frontend.alerts.phrase_alerts import Alerts
from helivox_frontend.alerts.spotting import likeness, spot
from helivox_frontend.records.clock import Clock

_DOUBTFUL = {False: 0.9, True: 0.95}
"""By whether Parakeet wrote it, which is surer of itself."""
_CALL_WORDS = 8
_LEAST_LIKENESS = 0.3
_AT_ONCE = 8


class SecondPass:
    def __init__(self, alerts: Alerts, clock: Clock) -> None:
        self._alerts, self._clock, self._threads = alerts, clock, Threads()

    def start(self, entry: Entry, decoder: Decoder, first: Decoded, router: Router) -> None:
        """It waits only if `entry` is late. A channel's next fresh caption must not."""

        def work() -> None:
            with surviving("second pass"), suppress(HelivoxError, CancelledError, TimeoutError):
                again = with_phrases(decoder, first, router, self._alerts.phrases)
                phrases = calls_in(again, entry.text, self._alerts.phrases)
                is_late = self._clock.now() - entry.steady - entry.duration > LATE
                self._alerts.raise_for(replace(entry, late=entry.late or is_late), phrases)

        if entry.late:
            work()
        elif len(self._threads) < _AT_ONCE:
            self._threads.start("second pass", work)


def is_doubtful(segment: Segment, decoder: Decoder, language: str | None) -> bool:
    """Not for Mandarin, in which Whisper would hear English phrases."""
    is_english = (language or decoder.languages.get(segment.channel, "en")) == "en"
    is_short = len(segment.text.split()) <= _CALL_WORDS
    is_speech = segment.rejection not in (Rejection.NOT_SPEECH, Rejection.CRY)
    is_unsure = segment.confidence < _DOUBTFUL[is_parakeet(segment.model)]
    return is_english and is_short and is_speech and is_unsure


def with_phrases(
    decoder: Decoder, first: Decoded, router: Router, phrases: Sequence[Phrase]
) -> str:
    hints = Condition(vocabulary=tuple(p.text for p in phrases if p.text.isascii())).hints()
    # Whisper's prompt finds far more calls than Parakeet's hints do, and it errs in other ways.
    model = SMALL if router.chooses_model and is_parakeet(first.segment.model) else None
    router = Router(Condition(), None, model) if model else router
    plan = replace(router.plan(first.plan.shift, "en"), language="en", vocabulary=hints)
    attempt = decoder.attempt(logs.stream_id(), first.utterance, plan, Priority.LATE, model=model)
    return attempt.answer.result(PATIENCE).text


def calls_in(again: str, caption: str, phrases: Sequence[Phrase]) -> list[Phrase]:
    """None, if the second pass sounds nothing like an English caption."""
    if caption and caption.isascii() and likeness(again, caption) < _LEAST_LIKENESS:
        return []
    return spot(again, phrases, only_calls=True)
