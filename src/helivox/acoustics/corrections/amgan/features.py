"""The paper's features (its section 3.3): FBank, and formants by linear prediction."""

from functools import cache

import numpy as np
import scipy
from numpy.typing import NDArray

from helivox.acoustics.stft import Spectra
from helivox.acoustics.transfer import EnvelopeReader, Hertz, power
from helivox.audio.samples import SPEECH_RATE

type Array = NDArray[np.float32]

BANDS, FORMANTS = 80, 4
_PRE_EMPHASIS = 0.97
_ORDER = 14
_LOWEST_HZ, _WIDEST_HZ = 150, 900


def mel_spaced(count: int, lowest_hz: float = 50, highest_hz: float = SPEECH_RATE / 2) -> Hertz:
    """Equation 10."""
    return np.geomspace(700 + lowest_hz, 700 + highest_hz, count) - 700


def band_reader(bins_hz: Hertz, bands_hz: Hertz) -> EnvelopeReader:
    return EnvelopeReader(bins_hz, bands_hz, np.maximum(np.gradient(bands_hz), 1.1 * bins_hz[1]))


def paper_features(spectra: Spectra) -> Array:
    """Of one segment at SPEECH_RATE, shaped (frame, BANDS + 2 FORMANTS) and scaled to about 1."""
    emphasis, read = _analysis(spectra.shape[1])
    emphasised = power(spectra) * emphasis
    levels = np.log10(read(emphasised))
    levels = np.maximum(levels - levels.max(), -7) / 2 + 1.5
    hz, widths = formants(emphasised)
    return np.concatenate([levels, hz / 2000 - 1, widths / 400 - 1], axis=1, dtype=np.float32)


def formants(powers: Array) -> tuple[Hertz, Hertz]:
    """Frequencies and bandwidths from the roots of the prediction filter (equations 13 to 15).

    Those that a frame lacks are zero.
    """
    lags = scipy.fft.irfft(powers.astype(float))[:, : _ORDER + 1]
    lags /= lags[:, :1] * np.where(np.arange(_ORDER + 1), 1, 1 - 1e-6)  # which keeps it solvable
    index = scipy.linalg.toeplitz(np.arange(_ORDER))
    companion = np.zeros((len(lags), _ORDER, _ORDER)) + np.eye(_ORDER, k=-1)
    companion[:, 0] = np.linalg.solve(lags[:, index], lags[:, 1:, None])[..., 0]
    roots = np.linalg.eigvals(companion)
    hz = np.angle(roots) * SPEECH_RATE / (2 * np.pi)
    widths = -np.log(np.abs(roots) + 1e-9) * SPEECH_RATE / np.pi
    real = (hz > _LOWEST_HZ) & (hz < SPEECH_RATE / 2 - _LOWEST_HZ) & (widths < _WIDEST_HZ)
    lowest = np.argsort(np.where(real, hz, np.inf))[:, :FORMANTS]
    return np.take_along_axis(hz * real, lowest, 1), np.take_along_axis(widths * real, lowest, 1)


@cache
def _analysis(bins: int) -> tuple[Array, EnvelopeReader]:
    """Pre-emphasis (equation 12) as a gain on the power, and the filter bank."""
    hz = np.linspace(0, SPEECH_RATE / 2, bins)
    emphasis = np.abs(1 - _PRE_EMPHASIS * np.exp(-2j * np.pi * hz / SPEECH_RATE)) ** 2
    return emphasis.astype(np.float32), band_reader(hz, mel_spaced(BANDS))
