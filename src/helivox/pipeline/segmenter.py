"""From the detector's frames to the stretches of speech on one channel."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from helivox.acoustics.vad import STEP, Frames
from helivox.audio.samples import Seconds

type Stretch = tuple[Seconds, Seconds]

_SPEECH = 0.4  # low, because a missed command costs more than noise that the guards then reject
_VOICED, _CERTAIN = 0.7, 0.9
_CRY, _CRY_SHARE = 0.5, 0.6

# In frames of 32 ms.
_SHORTEST = 3
_PAUSE = 22
_MARGIN = 9
_QUIET = 5
_CERTAIN_FRAMES = 4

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
    """Whether the detector was sure that this is a voice."""
    voiced: tuple[Stretch, ...] = ()
    """Where there very likely is one."""
    cries: tuple[Stretch, ...] = ()
    """Where the voice screams, groans or holds a vowel."""

    @property
    def duration(self) -> Seconds:
        """Of the speech, without the margin."""
        return self.speech_end - self.speech_start

    @property
    def is_cry(self) -> bool:
        """Whether most of the voice is."""
        cried, voiced = (sum(b - a for a, b in part) for part in (self.cries, self.voiced))
        return self.certain and cried > _CRY_SHARE * voiced

    def between(self, start: Seconds, end: Seconds) -> Span:
        """The part from `start` to `end`. A pause at a new edge becomes margin."""
        first, last = max(self.speech_start, start), min(self.speech_end, end)
        if voiced := clipped(self.voiced, start, end):
            first = voiced[0][0] if start > self.speech_start else first
            last = voiced[-1][1] if end < self.speech_end else last
        return Span(start, end, first, last, self.certain, voiced, clipped(self.cries, start, end))


def clipped(stretches: Iterable[Stretch], start: Seconds, end: Seconds) -> tuple[Stretch, ...]:
    within = ((max(first, start), min(last, end)) for first, last in stretches)
    return tuple((first, last) for first, last in within if first < last)


def time_within(stretches: Iterable[Stretch], start: Seconds, end: Seconds) -> Seconds:
    return sum(b - a for a, b in clipped(stretches, start, end))


class Segmenter:
    """Ends a span at a pause, or at the quietest point before it would outgrow `longest`.

    Each span comes with its frames.
    """

    def __init__(self, longest: Seconds) -> None:
        self.longest = longest
        self._first = 0  # the index in the stream of the first frame held
        self._held = Frames()
        self._speech: list[int] = []  # indices in the stream of the held frames that are speech
        self._run = 0
        self._skipped_db: Counter[int] = Counter()
        self._speech_db: float | None = None

    @property
    def settled(self) -> Seconds:
        """No span that is still to come starts before this."""
        return self._first * STEP

    @property
    def is_idle(self) -> bool:
        return not (self._speech or self._run)

    @property
    def heard_speech(self) -> bool:
        return self._speech_db is not None

    @property
    def skipped(self) -> Seconds:
        """How much was left out that was about as loud as the speech or, without any, audible."""
        loud = _SILENT_DB if self._speech_db is None else self._speech_db - _LOUD_UNDER_SPEECH_DB
        return STEP * sum(count for db, count in self._skipped_db.items() if db > loud)

    def push(self, frames: Frames) -> list[tuple[Span, Frames]]:
        spans, now, is_speech = [], self._first + len(self._held), frames.voice >= _SPEECH
        self._held += frames
        for is_voice in is_speech.tolist() if is_speech.any() or not self.is_idle else ():
            now += 1
            self._run = self._run + 1 if is_voice else 0
            if self._run >= _SHORTEST:
                self._skip_lead(now - _SHORTEST)
                self._speech += range(now - (_SHORTEST if self._run == _SHORTEST else 1), now)
            if not self._speech:
                continue
            if now - self._speech[-1] > _PAUSE and not self._run:
                spans.append(self._cut(self._speech[-1] + 1 + _MARGIN))
            elif now - self._first >= int(self.longest / STEP):
                spans.append(self._cut(self._quietest(now)))
        self._skip_lead(self._first + len(self._held) - _SHORTEST)
        return spans

    def unfinished(self) -> tuple[Span, Frames] | None:
        """The span so far, while somebody is speaking."""
        now = self._first + len(self._held)
        if not self._speech or now - self._speech[-1] > _MARGIN:
            return None
        return _span(self._first, self._held, self._speech), self._held

    def flush(self) -> list[tuple[Span, Frames]]:
        spans = [self._cut(self._speech[-1] + 1 + _MARGIN)] if self._speech else []
        self._skip(len(self._held))
        return spans

    def _quietest(self, now: int) -> int:
        """The quietest point in the second half of what was held at `now`."""
        half = (now - self._first) // 2
        power = np.convolve(self._held[half : now - self._first].power, np.ones(_QUIET), "valid")
        return self._first + half + int(power.argmin()) + _QUIET // 2

    def _cut(self, end: int) -> tuple[Span, Frames]:
        start, frames = self._first, self._take(end - self._first)
        speech = [index for index in self._speech if index < end]
        self._speech = self._speech[len(speech) :]
        self._speech_db = 10 * math.log10(frames.power.mean())
        return _span(start, frames, speech), frames

    def _skip_lead(self, speech_start: int) -> None:
        """Before any speech, keep only what may become its margin."""
        if not self._speech:
            self._skip(speech_start - _MARGIN - self._first)

    def _skip(self, count: int) -> None:
        decibels = 10 * np.log10(self._take(max(count, 0)).power)
        self._skipped_db.update(decibels.round().tolist())

    def _take(self, count: int) -> Frames:
        taken, self._held = self._held[:count], self._held[count:]
        self._first += len(taken)
        return taken


def _span(first: int, frames: Frames, speech: list[int]) -> Span:
    def stretches(marked: NDArray[np.bool_]) -> tuple[Stretch, ...]:
        edges = (first + np.flatnonzero(np.diff(marked, prepend=False, append=False))) * STEP
        pairs = zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)
        return clipped(pairs, speech[0] * STEP, (speech[-1] + 1) * STEP)

    return Span(
        first * STEP,
        (first + len(frames)) * STEP,
        speech_start=speech[0] * STEP,
        speech_end=(speech[-1] + 1) * STEP,
        certain=int(np.sum(frames.voice >= _CERTAIN)) >= _CERTAIN_FRAMES,
        voiced=stretches(frames.voice >= _VOICED),
        cries=stretches(frames.cry >= _CRY),
    )
