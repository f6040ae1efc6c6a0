"""Causal level tracking, vectorised over frames."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class PeakFollower:
    """y[t] = max(x[t], y[t-1] - fall), down the first axis and carried from call to call.

    Fed with log levels it follows the peaks; fed with their negatives, the floor.
    """

    def __init__(self, fall_per_frame: float, start: float = -np.inf) -> None:
        self._fall = fall_per_frame
        self._last: NDArray[np.float32] = np.array(start, np.float32)

    def __call__(self, levels: NDArray[np.float32]) -> NDArray[np.float32]:
        # Adding a ramp turns the recursion into a running maximum.
        ramp = np.arange(1, len(levels) + 1, dtype=np.float32) * np.float32(self._fall)
        ramp = ramp.reshape(-1, *[1] * (levels.ndim - 1))
        peaks = np.maximum.accumulate(levels + ramp)
        followed: NDArray[np.float32] = np.maximum(peaks, self._last) - ramp
        self._last = followed[-1]
        return followed


def log_power(db: float) -> float:
    """Decibels as the natural logarithm of a power, which is what followers are fed."""
    return db * math.log(10) / 10


class MovingAverage:
    """A weighted mean of the latest frames, newest first, carried from call to call."""

    def __init__(self, weights: Sequence[float]) -> None:
        self._weights = np.float32(1 / sum(weights)) * np.array(weights[::-1], np.float32)
        self._history: NDArray[np.float32] | None = None

    def __call__(self, frames: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._history is None:
            self._history = np.repeat(frames[:1], len(self._weights) - 1, axis=0)
        joined = np.concatenate([self._history, frames])
        self._history = joined[len(frames) :]
        mean = self._weights[0] * joined[: len(frames)]
        for lag, weight in enumerate(self._weights[1:], start=1):
            mean += weight * joined[lag : lag + len(frames)]
        return np.asarray(mean)
