"""Whisper's log-mel input. Serving and training must both use these functions."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from numpy.typing import NDArray

from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, to_samples
from helivox.recognition.types import MAX_UTTERANCE

FRAMES_PER_SECOND = 100
_TAIL = 400  # one analysis frame, so that the last samples are seen whole
_SILENCE: Seconds = 0.5
LEVEL = 0.02


@cache
def _extractor(bands: int) -> FeatureExtractor:
    return FeatureExtractor(feature_size=bands, sampling_rate=SPEECH_RATE)


def window_for(duration: Seconds, windows: Sequence[int]) -> int:
    """The shortest of `windows` that leaves silence after the speech, or else the longest."""
    return next((window for window in windows if window >= duration + _SILENCE), windows[-1])


def levelled(samples: Samples) -> Samples:
    """Every utterance at one loudness, since Whisper's features are not relative."""
    return samples * np.float32(LEVEL / max(float(samples.std()), 1e-6))


def log_mel(samples: Samples, bands: int, window: Seconds = MAX_UTTERANCE) -> NDArray[np.float32]:
    """Features shaped (band, frame), equal to those of `samples` padded with silence."""
    frames = to_samples(window, FRAMES_PER_SECOND)
    heard = _extractor(bands)(samples, padding=_TAIL)[:, :frames]
    # Silence is not zero here: it lies 80 dB under the peak, and 40 dB is one unit.
    features = np.full((bands, frames), max(heard.max() - 2, -1.5), np.float32)
    features[:, : heard.shape[1]] = heard
    return features
