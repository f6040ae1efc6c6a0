"""Filtering a stream frame by frame in the frequency domain."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from helivox.audio.samples import Filter, Samples, Seconds, silence

Spectra: TypeAlias = NDArray[np.complex64]
"""Shaped (frame, bin)."""

Power: TypeAlias = NDArray[np.float32]
"""Shaped (frame, bin)."""

_OVERLAP = 4
_FRAMES_AT_ONCE = 128  # few enough for the working arrays to stay in the CPU's cache


class SpectralFilter(Filter, ABC):
    """Causal overlap-add on one channel.

    Output sample n belongs to input sample n, and comes out at most `delay` after it went in.
    How the input is chunked changes the output only by rounding.
    """

    def __init__(self, rate: int, frame: Seconds) -> None:
        self.rate = rate
        self._hop: int = fft.next_fast_len(round(frame * rate / _OVERLAP), real=True)
        self._size = self._hop * _OVERLAP
        self.hz: NDArray[np.float64] = fft.rfftfreq(self._size, 1 / rate)
        self.step: Seconds = self._hop / rate
        self.delay: Seconds = self._size / rate

        window = np.hanning(self._size + 1)[:-1]
        # Scaled so that a frame's power sums, over its bins, to the signal's mean square.
        analysis = window * np.sqrt(2 / (self._size * np.sum(window**2)))
        self._analysis = analysis.astype(np.float32)
        self._synthesis = (window * self._hop / np.sum(analysis * window)).astype(np.float32)

        self._lead = self._size - self._hop
        self._input = silence(self._lead)
        self._overlap = silence(_OVERLAP - 1, self._hop)
        self._owed = 0

    @abstractmethod
    def _filter(self, spectra: Spectra) -> Spectra:
        """The output for the next frames. It may use those before, never those after."""

    def push(self, samples: Samples) -> Samples:
        self._owed += len(samples)
        self._input = np.concatenate([self._input, samples])
        if len(self._input) < self._size:
            return silence(0)
        frames = sliding_window_view(self._input, self._size)[:: self._hop]
        self._input = self._input[len(frames) * self._hop :]
        starts = range(0, len(frames), _FRAMES_AT_ONCE)
        output = np.concatenate([self._run(frames[i : i + _FRAMES_AT_ONCE]) for i in starts])
        output, self._lead = output[self._lead :], max(self._lead - len(output), 0)
        self._owed -= len(output)
        return output

    def flush(self) -> Samples:
        owed = self._owed
        return self.push(silence(self._size))[:owed]

    def _run(self, frames: Samples) -> Samples:
        spectra = self._filter(fft.rfft(frames * self._analysis))
        hops = (fft.irfft(spectra, self._size) * self._synthesis).reshape(-1, _OVERLAP, self._hop)
        total = np.concatenate([self._overlap, silence(len(frames), self._hop)])
        for part in range(_OVERLAP):
            total[part : part + len(frames)] += hops[:, part]
        self._overlap = total[len(frames) :]
        return total[: len(frames)].reshape(-1)
