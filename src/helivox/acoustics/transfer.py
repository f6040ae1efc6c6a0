"""Moving a voice's spectral envelope along the frequency axis, under its own harmonics."""

import numpy as np
import scipy
from numpy.typing import NDArray

from helivox.acoustics.stft import Power, Spectra
from helivox.audio.followers import PeakFollower, log_power
from helivox.audio.samples import Seconds

type Hertz = NDArray[np.float64]

NO_POWER = np.float32(1e-18)
"""Added to every bin, so that digital silence divides and has a logarithm."""

_TILT_CORNER_HZ = 500.0
_LOUDEST_FRAME_DB = -14.0  # leaves room for the peaks inside a frame
_LIMITER_RELEASE_DB_PER_S = 10.0


def power(spectra: Spectra) -> Power:
    return spectra.real**2 + spectra.imag**2 + NO_POWER


def source_tilt(hz: Hertz) -> NDArray[np.float64]:
    """The power of the glottal source with lip radiation: -6 dB an octave. Gas does not move it."""
    return 1 / (1 + (hz / _TILT_CORNER_HZ) ** 2)


class EnvelopeReader:
    """The smoothed power spectrum, read at chosen frequencies."""

    def __init__(self, bins_hz: Hertz, read_at_hz: Hertz, width_hz: Hertz | float) -> None:
        self.bins, spacing = len(bins_hz), bins_hz[1]
        width_hz = np.reshape(width_hz, (-1, 1))
        reach = int(width_hz.max() / spacing) + 1
        centre = read_at_hz[:, None] / spacing
        columns = np.round(centre).astype(int) + np.arange(-reach, reach + 1)
        weights = np.maximum(1 - np.abs(columns - centre) * spacing / width_hz, 0)
        weights /= weights.sum(axis=1, keepdims=True)
        rows = np.repeat(np.arange(len(centre)), columns.shape[1])
        where = rows, np.clip(columns, 0, len(bins_hz) - 1).ravel()
        self._triangles = scipy.sparse.csr_array(
            (weights.ravel().astype(np.float32), where), shape=(len(centre), len(bins_hz))
        )

    def __call__(self, frames: Power) -> Power:
        return np.ascontiguousarray((self._triangles @ frames.T).T)


class Limiter:
    """Turns down the frames that would clip."""

    def __init__(self, step: Seconds) -> None:
        self._excess = PeakFollower(log_power(_LIMITER_RELEASE_DB_PER_S) * step)

    def __call__(self, spectra: Spectra) -> Spectra:
        level = np.log(power(spectra).sum(axis=1)) - np.float32(log_power(_LOUDEST_FRAME_DB))
        limited: Spectra = spectra * np.exp(-np.maximum(self._excess(level), 0) / 2)[:, None]
        return limited
