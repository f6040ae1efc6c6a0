"""Whisper's log-mel input. Serving and training must both use these functions."""

from functools import cache

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from numpy.typing import NDArray

from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, to_samples
from helivox.recognition.whisper.windows import WINDOW

FRAMES_PER_SECOND = 100
_TAIL = 400  # one analysis frame, so that the last samples are seen whole


@cache
def _extractor(bands: int) -> FeatureExtractor:
    return FeatureExtractor(feature_size=bands, sampling_rate=SPEECH_RATE)


def frames_in(samples: Samples) -> int:
    return len(samples) * FRAMES_PER_SECOND // SPEECH_RATE


def log_mel(samples: Samples, bands: int, window: Seconds = WINDOW) -> NDArray[np.float32]:
    """Features shaped (band, frame), equal to those of `samples` padded with silence."""
    frames = to_samples(window, FRAMES_PER_SECOND)
    heard = _extractor(bands)(samples, padding=_TAIL)[:, :frames]
    # Silence is not zero here: it lies 80 dB under the peak, and 40 dB is one unit.
    features = np.full((bands, frames), max(heard.max() - 2, -1.5), np.float32)
    features[:, : heard.shape[1]] = heard
    return features
