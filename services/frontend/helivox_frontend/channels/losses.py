"""The moments for which a channel's audio never came."""

from collections import deque

from helivox.audio.samples import Seconds
from helivox.live.sources.timeline import STALL
from helivox.pipeline.segmenter import Stretch, clipped

_KEPT = 4_000  # every other packet for more than two minutes
_WITHIN: Seconds = 10.0
_DROPOUTS = 3
_BREAKS_UP, _HAS_RECOVERED = 0.05, 0.02
"""Shares of the audio. They differ, or a loss near the limit would raise alarm after alarm."""


class Losses:
    """One thread adds, and any may ask."""

    def __init__(self) -> None:
        self.total: Seconds = 0.0
        self._lost: deque[Stretch] = deque(maxlen=_KEPT)
        self._breaking_up = False

    def add(self, start: Seconds, end: Seconds) -> None:
        self.total += end - start
        self._lost.append((start, end))

    def between(self, start: Seconds, end: Seconds) -> tuple[Stretch, ...]:
        return clipped(tuple(self._lost.copy()), start, end)

    def is_breaking_up(self, now: Seconds) -> bool:
        """Whether short dropouts have taken enough of late to cost words."""
        dropouts = [b - a for a, b in self.between(now - _WITHIN, now) if b - a < STALL]
        share = sum(dropouts) / _WITHIN if len(dropouts) >= _DROPOUTS else 0.0
        self._breaking_up = share >= (_HAS_RECOVERED if self._breaking_up else _BREAKS_UP)
        return self._breaking_up
