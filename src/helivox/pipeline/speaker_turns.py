"""Parting a stretch of speech where air and helium take turns, and giving each part its shift."""

import copy
import itertools
from collections.abc import Iterator
from copy import replace

import numpy as np

from helivox.acoustics import estimator
from helivox.acoustics.shift_tracking import Estimate, Prior, ShiftTracker, turns
from helivox.audio.samples import Samples, Seconds, to_samples
from helivox.audio.segmenter import Span

_TURN_WITHIN: Seconds = 0.3
_PAUSE_FRAMES = 5


class TurnSplitter:
    """Gives each span its shift, and parts one in which air and helium take turns."""

    def __init__(self, rate: int, prior: Prior) -> None:
        self._rate, self._tracker = rate, ShiftTracker(prior)
        self._fixed = prior.shift if prior.fixed else None

    def so_far(self, span: Span, raw: Samples) -> tuple[Span, Estimate]:
        """The last voice in a span that is still growing. Nothing is learnt from it."""
        twin = copy.copy(self)
        twin._tracker = copy.copy(self._tracker)
        return list(twin.track(span, raw))[-1]

    def track(self, span: Span, raw: Samples) -> Iterator[tuple[Span, Estimate]]:
        if self._fixed:
            yield span, Estimate(self._fixed)
            return
        evidence = estimator.listen(raw, self._rate)
        frames = {self._pause_near(frame, raw) for frame in turns(evidence)}
        times = {frame: span.start + frame * estimator.STEP for frame in sorted(frames)}
        inside = {f: t for f, t in times.items() if span.speech_start < t < span.speech_end}
        edges = [(0, span.start), *inside.items(), (len(evidence.weights), span.end)]
        for (first, start), (last, end) in itertools.pairwise(edges):
            part = replace(span, start=start, speech_start=max(span.speech_start, start))
            part = replace(part, end=end, speech_end=min(span.speech_end, end))
            yield part, self._tracker.settle(evidence[first:last])

    def _pause_near(self, frame: int, raw: Samples) -> int:
        hop = to_samples(estimator.STEP, self._rate)
        reach = round(_TURN_WITHIN / estimator.STEP)
        first = max(frame - reach, 0)
        near = raw[first * hop : (frame + reach) * hop]
        power = near[: len(near) // hop * hop].reshape(-1, hop).var(axis=1)
        quietest = np.convolve(power, np.ones(_PAUSE_FRAMES), "valid").argmin()
        return first + int(quietest) + _PAUSE_FRAMES // 2
