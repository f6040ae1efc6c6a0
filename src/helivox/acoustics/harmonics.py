"""Taking the ripple of a voice's harmonics out of its spectrum, to leave the envelope."""

import numpy as np
import scipy
from numpy.typing import NDArray

from helivox.acoustics.stft import Power
from helivox.acoustics.transfer import NO_POWER, Hertz

_HIGH_PITCHES_HZ = np.geomspace(200, 640, 72)
_HARMONICS_HZ = 150, 3_000
_WHITENED_OVER_HZ = 700
_LIKENESS = 0.4, 0.6
"""Between these correlations with a comb, a frame goes over from having no high pitch to one."""


def over_one_harmonic(spectra: Power, pitch_bins: NDArray[np.float64]) -> Power:
    """Each spectrum's mean over a band as wide as its own pitch, and level below that pitch."""
    pitch_bins = pitch_bins[:, None]
    centres = np.maximum(np.arange(spectra.shape[1]), pitch_bins)
    # Summed from the top, where the power is least, so that no difference drowns in rounding.
    above = np.cumsum(spectra[:, ::-1], axis=1, dtype=np.float64)[:, ::-1]

    def power_above(edge: Hertz) -> NDArray[np.float64]:
        edge = np.minimum(edge + 0.5, spectra.shape[1] - 1)
        whole = edge.astype(int)
        part = (edge - whole) * np.take_along_axis(spectra, whole, 1)
        return np.asarray(np.take_along_axis(above, whole, 1) - part)

    within = power_above(centres - pitch_bins / 2) - power_above(centres + pitch_bins / 2)
    return np.asarray(np.maximum(within / pitch_bins, NO_POWER), np.float32)


class HighPitchSmoother:
    """Smooths the frames whose harmonics lie too far apart for a fixed width to bridge them."""

    def __init__(self, hz: Hertz) -> None:
        self._band = slice(*np.searchsorted(hz, _HARMONICS_HZ))
        self._bin_hz, self._width = hz[1], round(_WHITENED_OVER_HZ / hz[1])
        combs = np.cos(2 * np.pi * hz[self._band, None] / _HIGH_PITCHES_HZ)
        self._combs = (combs / np.linalg.norm(combs, axis=0)).astype(np.float32)

    def __call__(self, frames: Power) -> Power:
        ripple = frames[:, self._band] ** 0.25
        ripple = ripple / scipy.ndimage.uniform_filter1d(ripple, self._width) - 1
        likeness = ripple @ self._combs / (np.linalg.norm(ripple, axis=1, keepdims=True) + 1e-6)
        share = np.interp(likeness.max(axis=1), _LIKENESS, (0, 1)).astype(np.float32)
        if not len(high := np.flatnonzero(share)):
            return frames
        pitch_bins = _HIGH_PITCHES_HZ[likeness[high].argmax(axis=1)] / self._bin_hz
        smooth, mixed = over_one_harmonic(frames[high], pitch_bins), frames.copy()
        mixed[high] = share[high, None] * smooth + (1 - share[high, None]) * frames[high]
        return mixed
