"""A vocal tract full of helium, as both methods of simulation see it."""

from dataclasses import dataclass

import numpy as np

from helivox.acoustics.gas import Shift
from helivox.acoustics.stft import Power
from helivox.acoustics.transfer import EnvelopeReader, Hertz, source_tilt
from helivox.audio.samples import Seconds

RATE = 48_000
FRAME: Seconds = 0.024
_LOW_FORMANTS_HZ = 700.0
_FRICATIVE_HZ = 2_500.0


@dataclass(frozen=True)
class Tract:
    shift: Shift
    widening_hz: float = 0.0
    """How far the lowest formants spread beyond what the shift alone does, in air's terms."""
    fricative_loss_db: float = 0.0
    tilt: float = 1.0
    """How much of the glottal source's slope stays in place. Voices differ in it."""
    flat_below_hz: float = 0.0
    """Under a voice's pitch its recording tells nothing about the tract."""


class Formants:
    """From power spectra in air to the envelopes in helium."""

    def __init__(self, tract: Tract, bins_hz: Hertz, hz: Hertz, blur_hz: float) -> None:
        """Takes spectra over `bins_hz` and gives them over `hz`."""
        air_hz = np.maximum(tract.shift.to_air(hz), tract.flat_below_hz)
        width_hz = blur_hz + tract.widening_hz * np.exp(-air_hz / _LOW_FORMANTS_HZ)
        self._read = EnvelopeReader(bins_hz, air_hz, width_hz)
        self._slope = ((source_tilt(hz) / source_tilt(air_hz)) ** tract.tilt).astype(np.float32)
        self._high = bins_hz > _FRICATIVE_HZ
        self._loss_db = np.float32(tract.fricative_loss_db)

    def __call__(self, frames: Power) -> Power:
        hiss = frames[:, self._high].sum(axis=1) / frames.sum(axis=1)
        moved: Power = self._read(frames) * self._slope
        moved *= 10 ** (-self._loss_db * hiss[:, None] / 10)
        return moved
