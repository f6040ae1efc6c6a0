"""A channel's level, and whether it clips or has gone flat."""

import math
from collections import deque

import numpy as np

from helivox.audio.samples import Seconds
from helivox.live.sources.timeline import Block

_FLAT = 10 ** (-70 / 20)
_FULL_SCALE = 0.98  # the most that G.711 can hold
_CLIPPED_SHARE = 0.005
_CLIPPED_BLOCKS = 3
_CLIPPING_WITHIN: Seconds = 30.0


class SignalHealth:
    def __init__(self, now: Seconds) -> None:
        self.last_sound = now
        self._peaks: deque[float] = deque(maxlen=10)
        self._clipped: deque[Seconds] = deque([-math.inf] * _CLIPPED_BLOCKS, _CLIPPED_BLOCKS)

    @property
    def level_dbfs(self) -> float:
        return round(20 * math.log10(max([1e-6, *self._peaks.copy()])), 1)

    def is_clipping(self, now: Seconds) -> bool:
        return now - self._clipped[0] < _CLIPPING_WITHIN

    def push(self, block: Block) -> None:
        levels = np.abs(block.samples)
        self._peaks.append(peak := float(levels.max()))
        if np.ptp(block.samples) > 2 * _FLAT:
            self.last_sound = block.end
        if peak >= _FULL_SCALE and np.mean(levels >= _FULL_SCALE) > _CLIPPED_SHARE:
            self._clipped.append(block.end)
