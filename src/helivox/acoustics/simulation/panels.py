"""The unscramblers in comms panels. Each takes the shift that its operator has set by ear."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from helivox.acoustics.corrections.envelope import EnvelopeCorrector
from helivox.acoustics.gas import Shift
from helivox.audio.samples import Samples, resample, to_samples

type Random = np.random.Generator


def pitch_synchronous(sound: Samples, rate: int, factor: float, random: Random) -> Samples:
    """The start of each pitch period is stored, and played back slower (Stover, 1967)."""
    peaks = ndimage.uniform_filter1d(np.abs(sound), to_samples(0.0005, rate))
    reach = to_samples(random.uniform(0.002, 0.006), rate)
    pulses = np.flatnonzero(peaks == ndimage.maximum_filter1d(peaks, 2 * reach + 1))
    starts = np.maximum(pulses - to_samples(random.uniform(0.0002, 0.001), rate), 0)
    return _expanded(sound, rate, factor, starts, random)


def spliced(sound: Samples, rate: int, factor: float, random: Random) -> Samples:
    """The same at a fixed pace, which leaves a buzz in place of the pitch."""
    starts = np.arange(0, len(sound), to_samples(random.uniform(0.006, 0.02), rate))
    return _expanded(sound, rate, factor, starts, random)


def digital(sound: Samples, rate: int, factor: float, random: Random) -> Samples:
    """The spectral envelope is moved, and the pitch stays."""
    return EnvelopeCorrector(rate, Shift(factor, random.uniform(1, 4))).apply(sound)


PANELS: dict[str, tuple[Callable[[Samples, int, float, Random], Samples], float]] = {
    "pitch-synchronous": (pitch_synchronous, 0.55),
    "spliced": (spliced, 0.1),
    "digital": (digital, 0.35),
}
"""Each keeps the rate and the timing. Beside it, its share of the panels."""


def _expanded(
    sound: Samples, rate: int, factor: float, starts: NDArray[np.int64], random: Random
) -> Samples:
    """From each of `starts`, the sound `factor` times slower. Up to three stores play at once."""
    slow, now = resample(sound, rate, rate * factor), np.arange(len(sound))
    starts = np.unique(np.append(starts, 0))
    latest, output = np.searchsorted(starts, now, "right") - 1, np.zeros_like(sound)
    stores, held = random.integers(1, 4), rate * random.uniform(0.006, 0.02)
    for store in range(stores):
        start = starts[np.maximum(latest - store, 0)]
        age = now - start
        fade = np.clip(age / (0.0005 * rate), 0, 1) * np.clip(2 - 2 * age / held, 0, 1)
        output += slow[np.minimum((start * factor).astype(int) + age, len(slow) - 1)] * fade
    size = fft.next_fast_len(len(output), real=True)
    treble = 1 + (fft.rfftfreq(size, 1 / rate) / random.uniform(3_500, 9_000)) ** 4
    return np.asarray(fft.irfft(fft.rfft(output, size) / treble, size)[: len(output)], np.float32)
