"""From the detector's frames to the stretches of speech on one channel."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from helivox.audio.samples import Seconds
from helivox.audio.vad import STEP, Frame

_SPEECH = 0.35  # low, because a missed command costs more than noise that the guards then reject
_CERTAIN = 0.7

# In frames of 32 ms.
_SHORTEST = 3
_PAUSE = 22
_MARGIN = 9
_QUIET = 5

_SILENT_DB = -70
_LOUD_UNDER_SPEECH_DB = 10


@dataclass(frozen=True)
class Span:
    start: Seconds
    end: Seconds
    """With a margin around the speech. Spans never overlap."""
    speech_start: Seconds
    speech_end: Seconds
    certain: bool
    """Whether the detector was sure that this is speech."""

    @property
    def duration(self) -> Seconds:
        """Of the speech, without the margin."""
        return self.speech_end - self.speech_start


class Segmenter:
    """Ends a span at a pause, or at the quietest point before it would outgrow `longest`."""

    def __init__(self, longest: Seconds) -> None:
        self.longest = longest
        self._first = 0  # the index in the stream of the first frame held
        self._held: list[Frame] = []
        self._speech: list[int] = []  # indices in the stream of the held frames that are speech
        self._run = 0
        self._skipped_db: Counter[int] = Counter()
        self._speech_db: int | None = None

    @property
    def settled(self) -> Seconds:
        """No span that is still to come starts before this."""
        return self._first * STEP

    @property
    def heard_speech(self) -> bool:
        return self._speech_db is not None

    @property
    def skipped(self) -> Seconds:
        """How much was left out that was about as loud as the speech or, without any, audible."""
        loud = _SILENT_DB if self._speech_db is None else self._speech_db - _LOUD_UNDER_SPEECH_DB
        return STEP * sum(count for db, count in self._skipped_db.items() if db > loud)

    def push(self, frames: list[Frame]) -> list[Span]:
        spans = []
        for frame in frames:
            self._held.append(frame)
            now = self._first + len(self._held)
            self._run = self._run + 1 if frame.speech >= _SPEECH else 0
            if self._run >= _SHORTEST:
                self._skip_lead(1)
                self._speech += range(now - (_SHORTEST if self._run == _SHORTEST else 1), now)
            if not self._speech:
                continue
            if now - self._speech[-1] > _PAUSE and not self._run:
                spans.append(self._cut(self._speech[-1] + 1 + _MARGIN))
            elif len(self._held) >= int(self.longest / STEP):
                spans.append(self._cut(self._quietest()))
        self._skip_lead(0)
        return spans

    def unfinished(self) -> Span | None:
        """The span so far, while somebody is speaking."""
        now = self._first + len(self._held)
        if not self._speech or now - self._speech[-1] > _MARGIN:
            return None
        return _span(self._first, self._held, self._speech)

    def flush(self) -> list[Span]:
        spans = [self._cut(self._speech[-1] + 1 + _MARGIN)] if self._speech else []
        self._skip(len(self._held))
        return spans

    def _quietest(self) -> int:
        """The quietest point in the second half of what is held."""
        half = len(self._held) // 2
        power = np.convolve([frame.power for frame in self._held[half:]], np.ones(_QUIET), "valid")
        return self._first + half + int(power.argmin()) + _QUIET // 2

    def _cut(self, end: int) -> Span:
        start, frames = self._first, self._take(end - self._first)
        speech = [index for index in self._speech if index < end]
        self._speech = self._speech[len(speech) :]
        self._speech_db = _decibels(float(np.mean([frame.power for frame in frames])))
        return _span(start, frames, speech)

    def _skip_lead(self, more: int) -> None:
        """Before any speech, keep only what may become its margin."""
        if not self._speech:
            self._skip(len(self._held) - _MARGIN - _SHORTEST - more)

    def _skip(self, count: int) -> None:
        for frame in self._take(max(count, 0)):
            self._skipped_db[_decibels(frame.power)] += 1

    def _take(self, count: int) -> list[Frame]:
        taken, self._held = self._held[:count], self._held[count:]
        self._first += len(taken)
        return taken


def _span(first: int, frames: list[Frame], speech: list[int]) -> Span:
    return Span(
        first * STEP,
        (first + len(frames)) * STEP,
        speech_start=speech[0] * STEP,
        speech_end=(speech[-1] + 1) * STEP,
        certain=max(frame.speech for frame in frames) >= _CERTAIN,
    )


def _decibels(power: float) -> int:
    return round(10 * math.log10(power + 1e-20))
