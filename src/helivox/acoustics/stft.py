"""Filtering a stream frame by frame in the frequency domain."""

from abc import ABC, abstractmethod

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from helivox.audio.samples import Filter, Samples, Seconds, silence

type Spectra = NDArray[np.complex64]
"""Shaped (frame, bin)."""

type Power = NDArray[np.float32]
"""Shaped (frame, bin)."""

_OVERLAP = 4
_FRAMES_AT_ONCE = 128  # few enough for the working arrays to stay in the CPU's cache


class Transform:
    """Overlapping frames, and the way back from them."""

    def __init__(self, rate: int, frame: Seconds, overlap: int = _OVERLAP) -> None:
        self.rate = rate
        self.hop: int = scipy.fft.next_fast_len(round(frame * rate / overlap), real=True)
        self.size = self.hop * overlap
        self.hz: NDArray[np.float64] = scipy.fft.rfftfreq(self.size, 1 / rate)
        self.step: Seconds = self.hop / rate

        window = np.hanning(self.size + 1)[:-1] ** (
            1 if overlap > 2 else 0.5
        )  # squares must add up
        # Scaled so that a frame's power sums, over its bins, to the signal's mean square.
        analysis = window * np.sqrt(2 / (self.size * np.sum(window**2)))
        self.analysis = analysis.astype(np.float32)
        self.synthesis = (window * self.hop / np.sum(analysis * window)).astype(np.float32)

    def spectra(self, samples: Samples) -> Spectra:
        """Of a whole recording. The first frame ends one hop into it."""
        padded = np.pad(samples, (self.size - self.hop, self.size))
        return np.asarray(
            scipy.fft.rfft(sliding_window_view(padded, self.size)[:: self.hop] * self.analysis)
        )

    def samples(self, spectra: Spectra) -> Samples:
        """The inverse of `spectra`, with some silence after it."""
        return self._added(spectra).reshape(-1)[self.size - self.hop :]

    def _added(self, spectra: Spectra) -> Samples:
        """Shaped (hop, sample)."""
        overlap = self.size // self.hop
        hops = (scipy.fft.irfft(spectra, self.size) * self.synthesis).reshape(-1, overlap, self.hop)
        total = silence(len(hops) + overlap - 1, self.hop)
        for part in range(overlap):
            total[part : part + len(hops)] += hops[:, part]
        return total


class SpectralFilter(Transform, Filter, ABC):
    """Causal overlap-add on one channel.

    Output sample n belongs to input sample n, and comes out at most `delay` after it went in.
    How the input is chunked changes the output only by rounding.
    """

    def __init__(self, rate: int, frame: Seconds) -> None:
        super().__init__(rate, frame)
        self.delay: Seconds = self.size / rate
        self._lead = self.size - self.hop
        self._input = silence(self._lead)
        self._overlap = silence(_OVERLAP - 1, self.hop)
        self._owed = 0

    @abstractmethod
    def _filter(self, spectra: Spectra) -> Spectra:
        """The output for the next frames. It may use those before, never those after."""

    def push(self, samples: Samples) -> Samples:
        self._owed += len(samples)
        self._input = np.concatenate([self._input, samples])
        if len(self._input) < self.size:
            return silence(0)
        frames = sliding_window_view(self._input, self.size)[:: self.hop]
        self._input = self._input[len(frames) * self.hop :]
        starts = range(0, len(frames), _FRAMES_AT_ONCE)
        output = np.concatenate([self._run(frames[i : i + _FRAMES_AT_ONCE]) for i in starts])
        output, self._lead = output[self._lead :], max(self._lead - len(output), 0)
        self._owed -= len(output)
        return output

    def flush(self) -> Samples:
        owed = self._owed
        return self.push(silence(self.size))[:owed]

    def _run(self, frames: Samples) -> Samples:
        total = self._added(self._filter(scipy.fft.rfft(frames * self.analysis)))
        total[: _OVERLAP - 1] += self._overlap
        self._overlap = total[len(frames) :]
        return total[: len(frames)].reshape(-1)
