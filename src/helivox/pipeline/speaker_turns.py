"""Parting a stretch of speech where air and helium take turns, and giving each part its shift."""

import copy
import itertools
from collections.abc import Iterator

import numpy as np

from helivox.acoustics.shift_tracking import Estimate, Prior, ShiftTracker, turns
from helivox.acoustics.vad import STEP, Frames
from helivox.pipeline.segmenter import Span

# In frames of 32 ms.
_TURN_WITHIN = 9
_PAUSE = 3


class TurnSplitter:
    """Gives each span its shift, and parts one in which air and helium take turns."""

    def __init__(self, prior: Prior) -> None:
        self._tracker = ShiftTracker(prior)
        self._fixed = prior.shift if prior.fixed else None

    def so_far(self, span: Span, frames: Frames) -> tuple[Span, Estimate]:
        """The last voice in a span that is still growing. Nothing is learnt from it."""
        twin = copy.copy(self)
        twin._tracker = copy.copy(self._tracker)
        return list(twin.track(span, frames))[-1]

    def track(self, span: Span, frames: Frames) -> Iterator[tuple[Span, Estimate]]:
        if self._fixed:
            yield span, Estimate(self._fixed)
            return
        pauses = sorted({_pause_near(frame, frames) for frame in turns(frames)})
        times = {frame: span.start + frame * STEP for frame in pauses}
        inside = {f: t for f, t in times.items() if span.speech_start < t < span.speech_end}
        edges = [(0, span.start), *inside.items(), (len(frames), span.end)]
        for (first, start), (last, end) in itertools.pairwise(edges):
            yield span.between(start, end), self._tracker.settle(frames[first:last])


def _pause_near(frame: int, frames: Frames) -> int:
    first = max(frame - _TURN_WITHIN, 0)
    power = np.convolve(frames[first : frame + _TURN_WITHIN].power, np.ones(_PAUSE), "valid")
    return first + int(power.argmin()) + _PAUSE // 2
