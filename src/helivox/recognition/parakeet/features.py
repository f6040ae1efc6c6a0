"""Parakeet's log-mel input. Serving and training must both use this function."""

from functools import cache

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from helivox.audio.samples import SPEECH_RATE, Samples, Seconds

_HOP, _WINDOW, _FFT = 160, 400, 512
_PRE_EMPHASIS = 0.97
_SUBSAMPLING = 8

FRAME: Seconds = _SUBSAMPLING * _HOP / SPEECH_RATE
"""Of the encoder's output."""


@cache
def _mel_filters(bands: int) -> NDArray[np.float32]:
    return np.asarray(FeatureExtractor.get_mel_filters(SPEECH_RATE, _FFT, bands), np.float32)


def log_mel(samples: Samples, bands: int) -> NDArray[np.float32]:
    """Shaped (band, frame). Each band is normalised over the utterance."""
    samples = np.pad(samples, (0, max(2 * _HOP - len(samples), 0)))  # a spread needs two frames
    emphasised = np.append(samples[:1], samples[1:] - _PRE_EMPHASIS * samples[:-1])
    frames = sliding_window_view(np.pad(emphasised, _WINDOW // 2), _WINDOW)[::_HOP]
    windowed = frames[: len(samples) // _HOP] * np.hanning(_WINDOW).astype(np.float32)
    levels = np.log(_mel_filters(bands) @ np.abs(np.fft.rfft(windowed, _FFT)).T ** 2 + 2**-24)
    levels = levels - levels.mean(axis=1, keepdims=True, dtype=np.float64)
    return np.asarray(levels / (levels.std(axis=1, ddof=1, keepdims=True) + 1e-5), np.float32)
