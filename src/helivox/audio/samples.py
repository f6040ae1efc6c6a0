"""Sample arrays, their units, and the few operations that every stage needs."""

import numpy as np
import soxr
from numpy.typing import NDArray

type Samples = NDArray[np.float32]
"""Full scale is 1. The shape is (time,) for one channel and (channel, time) for a block."""

type Seconds = float

SPEECH_RATE = 16_000
"""The sample rate of the recognisers."""


def to_samples(duration: Seconds, rate: float) -> int:
    return round(duration * rate)


def silence(*shape: int) -> Samples:
    return np.zeros(shape, np.float32)


def resample(samples: Samples, rate: float, new_rate: float) -> Samples:
    """One channel, whole, at another rate."""
    if rate == new_rate:
        return samples
    resampled: Samples = soxr.resample(samples, rate, new_rate)
    return resampled


class Filter:
    """A process on one channel that takes its input in pieces. This one changes nothing."""

    def push(self, samples: Samples) -> Samples:
        return samples

    def flush(self) -> Samples:
        """End the stream, and return the rest of the output."""
        return silence(0)

    def apply(self, samples: Samples) -> Samples:
        """Filter a whole stream."""
        return np.concatenate([self.push(samples), self.flush()])


class Resampler(Filter):
    def __init__(self, rate: float, new_rate: float) -> None:
        self._stream = soxr.ResampleStream(rate, new_rate, num_channels=1)

    def push(self, samples: Samples, last: bool = False) -> Samples:
        resampled: Samples = self._stream.resample_chunk(samples, last)
        return resampled

    def flush(self) -> Samples:
        return self.push(silence(0), last=True)


class Chain(Filter):
    def __init__(self, *filters: Filter) -> None:
        self._filters = filters

    def push(self, samples: Samples) -> Samples:
        for stage in self._filters:
            samples = stage.push(samples)
        return samples

    def flush(self) -> Samples:
        samples = silence(0)
        for stage in self._filters:
            samples = stage.apply(samples)
        return samples


LEVEL = 0.02


def levelled(samples: Samples) -> Samples:
    """Every utterance at one loudness, since a recogniser's features are not relative."""
    return samples * np.float32(LEVEL / max(float(samples.std()), 1e-6))
