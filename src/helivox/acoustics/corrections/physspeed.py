"""The PRL-DAS paper's corrections: PhysSpeed, and the duration-adaptive speeds (DAS) for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from helivox.acoustics.corrections.base import Corrected, Correction
from helivox.acoustics.gas import MAX_SHIFT, Shift
from helivox.audio.samples import (
    SPEECH_RATE,
    Filter,
    Resampler,
    Samples,
    Seconds,
    resample,
    to_samples,
)
from helivox.errors import BadInput

PAPER_SPEED = 1.7
_EPSILON = 0.01  # the sigmoid runs from 1% to 99% across the window (equation 10)
_FRAME: Seconds = 0.02
_VOICED_FROM = 0.25  # of the way, in decibels, from the quietest frames to the loudest


def _clip(x: float) -> float:
    return min(max(x, 0.0), 1.0)


# How far the speed has moved from short to long, at position x of the window (0 to 1 inside it).
SHAPES: dict[str, Callable[[float], float]] = {
    "binary": lambda x: float(x >= 0.5),
    "linear": _clip,
    "smoothstep": lambda x: _clip(x) ** 2 * (3 - 2 * _clip(x)),
    # Equation 8, written with tanh so that a long utterance cannot overflow it.
    "sigmoid": lambda x: (1 + math.tanh(math.log((1 - _EPSILON) / _EPSILON) * (x - 0.5))) / 2,
}


def _check_speed(speed: float) -> None:
    if not 1 <= speed <= MAX_SHIFT:
        raise BadInput(f"a speed of {speed:g} is outside 1 to {MAX_SHIFT:g}")


@dataclass(frozen=True)
class Schedule:
    """The resampling factor as a function of the utterance's duration. Defaults: the paper's."""

    shape: str = "sigmoid"
    short_speed: float = 1.8
    long_speed: float = 1.5
    start: Seconds = 2.0
    end: Seconds = 4.0
    voiced: bool = False
    """Count only the time in which there is sound, as the paper's control experiment does."""

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise BadInput(f"unknown schedule {self.shape!r}; use one of {', '.join(SHAPES)}")
        _check_speed(self.short_speed)
        _check_speed(self.long_speed)
        if not 0 <= self.start < self.end < math.inf:
            raise BadInput("a schedule's window must start at 0 s or later, and before it ends")

    def speed(self, duration: Seconds) -> float:
        progress = SHAPES[self.shape]((duration - self.start) / (self.end - self.start))
        return self.short_speed + (self.long_speed - self.short_speed) * progress

    def speed_for(self, samples: Samples, rate: int) -> float:
        return self.speed(voiced_duration(samples, rate) if self.voiced else len(samples) / rate)


def voiced_duration(samples: Samples, rate: int) -> Seconds:
    """The time in frames that stand out of the utterance's own noise."""
    size = to_samples(_FRAME, rate)
    if len(samples) < size:
        return 0.0
    level = np.log(samples[: len(samples) // size * size].reshape(-1, size).var(axis=1) + 1e-12)
    quiet, loud = np.percentile(level, [5, 95])
    return float(np.sum(level >= quiet + _VOICED_FROM * (loud - quiet)) * _FRAME)


def slow_down(samples: Samples, rate: int, speed: float) -> Samples:
    """PhysSpeed (equation 4): X'(f) = X(speed·f), at SPEECH_RATE and `speed` times as long."""
    return resample(samples, rate / speed, SPEECH_RATE)


class Resampling(Correction):
    version = "resampling/1"

    def __init__(self, shift: Shift | None, schedule: Schedule) -> None:
        self.shift = shift or Shift(schedule.short_speed)
        # As in the paper, air is left untouched, under pressure too.
        self._schedule = fixed_speed(1.0) if abs(self.shift.factor - 1) < 0.01 else schedule
        self.max_stretch = max(self._schedule.short_speed, self._schedule.long_speed)

    def correct(self, samples: Samples, rate: int) -> Corrected:
        speed = self._schedule.speed_for(samples, rate)
        return Corrected(slow_down(samples, rate, speed), shift=speed, stretch=speed)

    def for_listening(self, rate: int, duration: Seconds) -> Filter:
        return Resampler(rate / self._schedule.speed(duration), rate)


def fixed_speed(speed: float) -> Schedule:
    return Schedule(short_speed=speed, long_speed=speed)
