"""Stretches of hiss, hum or silence, in which the spectrum stands still. Speech never does.

The speech detector hears every line at one level, and then often takes a bare hiss for a voice.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from helivox.audio.followers import MovingAverage
from helivox.audio.samples import Samples, silence
from helivox.audio.vad import STEP

LULL = round(1 / STEP)
"""Frames with no change, after which nobody is speaking."""

LONG_LULL = round(10 / STEP)
"""After these the detector has forgotten the last voice's level, and need hear no more."""

_BANDS_HZ = np.array([90, 550, 1050, 1600, 2300, 3200, 4500, 6500, 9000, 13_000, 18_000])
_NOW, _BEFORE = 3, 24  # frames
_RISE, _FALL = 2.5, 0.25  # in power. Noise in the narrowest band gets there once in some minutes.
_INAUDIBLE = np.float32(1e-12)


class Lulls:
    """Takes one channel at its own rate, in pieces of any size."""

    def __init__(self, rate: int) -> None:
        self._hop, self._input = STEP * rate, silence(0)
        self._window = np.hanning(int(self._hop)).astype(np.float32)
        self._size = fft.next_fast_len(len(self._window), real=True)
        edges = np.minimum(_BANDS_HZ, rate / 2) * self._size / rate
        self._edges = np.unique(edges.astype(int))
        self._now = MovingAverage([1] * _NOW)
        self._before = MovingAverage([0] * _NOW + [1] * _BEFORE)
        self._count, self._changed_at = 0, 0

    def push(self, samples: Samples) -> tuple[Samples, list[int]]:
        """Whole frames, less the long lulls. For all frames, how many ago the last change was."""
        self._input = np.concatenate([self._input, samples])
        numbers = self._count + np.arange(len(self._input) // int(self._hop) + 1)
        edges = np.round(numbers * self._hop).astype(int) - round(self._count * self._hop)
        edges = edges[edges <= len(self._input)]
        if len(edges) < 2:
            return silence(0), []
        whole, self._input = np.split(self._input, edges[-1:])
        numbers, self._count = numbers[: len(edges) - 1], self._count + len(edges) - 1

        frames = sliding_window_view(whole, len(self._window))[edges[:-1]]
        spectra = fft.rfft(frames * self._window, self._size)[:, : self._edges[-1]]
        bands = np.add.reduceat(np.abs(spectra) ** 2, self._edges[:-1], axis=1) + _INAUDIBLE
        ratio = self._now(bands) / self._before(bands)
        changes = ((ratio > _RISE) | (ratio < _FALL)).any(axis=1)
        still = numbers - np.maximum.accumulate(np.where(changes, numbers, self._changed_at))
        self._changed_at = int(numbers[-1] - still[-1])
        return whole[np.repeat(still < LONG_LULL, np.diff(edges))], still.tolist()

    def flush(self) -> tuple[Samples, list[int]]:
        """The last frame, which is not whole."""
        return self._input, [min(self._count - self._changed_at, LULL)] * bool(len(self._input))
