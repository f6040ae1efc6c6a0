"""Whether a recording is wide enough to hold the voice at its depth."""

import numpy as np
import scipy

from helivox.acoustics.gas import Shift
from helivox.audio.samples import Samples
from helivox.messages import Code, Message

_TELEPHONE_HZ = 3400.0
_BAND_HZ = 100
_EMPTY_DB = 45.0


def occupied_hz(samples: Samples, rate: int) -> float:
    """The top of the band in use. It is under half the rate if the audio was once narrower."""
    size = rate // _BAND_HZ * 4
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = np.sum(np.abs(scipy.fft.rfft(frames * np.blackman(size))) ** 2, axis=0)
    hz = scipy.fft.rfftfreq(size, 1 / rate)
    in_use = hz[power > np.median(power[hz <= _TELEPHONE_HZ]) * 10 ** (-_EMPTY_DB / 10)]
    return float(in_use[-1]) if len(in_use) else rate / 2


def narrowness(top_hz: float, shift: Shift) -> Message | None:
    """A notice, if a band that ends at `top_hz` keeps less of the voice than a telephone does."""
    kept_hz = float(shift.to_air(np.array(top_hz)))
    if kept_hz >= _TELEPHONE_HZ:
        return None
    return Code.NARROW(band_khz=top_hz / 1000, kept_khz=kept_hz / 1000)
