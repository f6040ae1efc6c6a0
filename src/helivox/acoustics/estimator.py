"""What a voice itself says about its shift: a small convolutional network."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from helivox.acoustics.transfer import NO_POWER, EnvelopeReader, power
from helivox.audio.samples import Samples, Seconds, to_samples
from helivox.weights import ESTIMATOR

type Array = NDArray[np.float32]

STEP: Seconds = 0.02
BANDS_HZ = np.geomspace(600 + 80, 600 + 14_000, 80) - 600
"""Evenly spaced where they resolve the pitch, and in equal ratios where the formants move."""

FACTORS = np.concatenate([[1.0], np.geomspace(1.15, 3.3, 28)])
"""What the network tells apart. The first is air, and so is speech that was unscrambled."""

DOUBT_FRAMES = 4.0
"""Frames that favour nothing are added to every stretch, so that a short one proves little."""

_FRAME: Seconds = 0.032
_RANGE_DB = 60.0
_AROUND = 61  # frames. Levels are relative to those nearby, since the next voice may be louder.


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for every STEP."""

    weights: Array
    """How much of a voice there is, from 0 to 1."""
    scores: Array
    """Shaped (frame, factor)."""
    log_densities: Array

    def __getitem__(self, frames: slice) -> Evidence:
        return Evidence(self.weights[frames], self.scores[frames], self.log_densities[frames])

    def likelihood(self) -> Array:
        """Of each of FACTORS, if all frames are one voice."""
        logits = self.weights @ self.scores / (self.weights.sum() + DOUBT_FRAMES)
        return np.asarray(scipy.special.softmax(logits))

    def log_density(self) -> float:
        """Of the gas over air's, if the voice is in helium."""
        return float(self.weights @ self.log_densities / (self.weights.sum() + 1e-6))


def listen(samples: Samples, rate: int) -> Evidence:
    ((output,),) = _session().run(None, {"features": features(band_levels(samples, rate))[None]})
    return Evidence(scipy.special.expit(output[:, 0]), output[:, 2:], output[:, 1])


def band_levels(samples: Samples, rate: int) -> Array:
    """Decibels, shaped (frame, band). Frame n is centred on n·STEP."""
    window, read = _analysis(rate)
    padded = np.pad(samples, (len(window) // 2, len(window)))
    starts = np.arange(0, len(samples) + 1, STEP * rate).astype(int)
    levels = read(power(scipy.fft.rfft(sliding_window_view(padded, len(window))[starts] * window)))
    levels[:, rate / 2 < BANDS_HZ] = NO_POWER
    return np.asarray(10 * np.log10(levels))


def features(levels: Array) -> Array:
    """The spectrum, and beside it the same less its local mean, which no microphone colours."""
    peak = scipy.ndimage.maximum_filter1d(levels.max(axis=-1), _AROUND, axis=-1)
    relative = np.maximum(levels - peak[..., None], -_RANGE_DB) / 20 + np.float32(1.5)
    mean = scipy.ndimage.uniform_filter1d(relative, _AROUND, axis=-2)
    return np.concatenate([relative, 2 * (relative - mean)], axis=-1)


@lru_cache(8)
def _analysis(rate: int) -> tuple[Samples, EnvelopeReader]:
    size = scipy.fft.next_fast_len(to_samples(_FRAME, rate), real=True)
    width_hz = np.maximum(np.gradient(BANDS_HZ), 1.1 * rate / size)
    reader = EnvelopeReader(scipy.fft.rfftfreq(size, 1 / rate), BANDS_HZ, width_hz)
    return np.hanning(size).astype(np.float32), reader


@cache
def _session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # or it would keep what the longest utterance needed
    return onnxruntime.InferenceSession(ESTIMATOR, options, ["CPUExecutionProvider"])
