"""Our form: a gain on the `envelope` correction, in its own frames, from the past alone."""

import numpy as np

from helivox.acoustics.corrections.amgan.features import Array, band_reader, mel_spaced
from helivox.acoustics.corrections.amgan.weights import Generator
from helivox.acoustics.corrections.envelope import EnvelopeCorrector
from helivox.acoustics.gas import Shift
from helivox.acoustics.stft import Spectra
from helivox.acoustics.transfer import NO_POWER, Hertz, power
from helivox.audio.followers import PeakFollower, log_power
from helivox.audio.samples import Seconds

BANDS_HZ = mel_spaced(64)
INPUTS = 3 * len(BANDS_HZ) + 2
DILATIONS, TAPS = (1, 2, 4, 8, 16, 32), 3
MOST_GAIN = log_power(20) / 2
"""Up or down, as the logarithm of an amplitude."""

_RANGE, _SCALE = np.float32(log_power(70)), np.float32(log_power(20))
_PEAK_FALL_DB_PER_S = 3.0
_MEMORY: Seconds = 3.0


def spread(bins_hz: Hertz) -> Array:
    """From the bands' gains to the bins', shaped (band, bin)."""
    return np.array([np.interp(bins_hz, BANDS_HZ, row) for row in np.eye(len(BANDS_HZ))], "f4")


class InputExtractor(EnvelopeCorrector):
    """The correction, and what the generator is shown of it. Training uses this too."""

    def move(self, shift: Shift) -> None:
        super().move(shift)
        moved_hz = shift.to_heliox(BANDS_HZ)
        self._lost = moved_hz > self.rate / 2
        self._own, self._raw = band_reader(self.hz, BANDS_HZ), band_reader(self.hz, moved_hz)
        self._gas = np.array([shift.factor - 2, np.log(shift.density) - 1], np.float32)
        self._peaks = PeakFollower(log_power(_PEAK_FALL_DB_PER_S) * self.step)
        self._sums = np.zeros(len(BANDS_HZ) + 1)

    def inputs(self, raw: Spectra, corrected: Spectra) -> Array:
        """The corrected bands, the same less their mean, the raw bands they came from, the gas."""
        own = power(np.pad(corrected, ((0, 0), (0, raw.shape[1] - corrected.shape[1]))))
        bands = np.stack([self._own(own), np.where(self._lost, NO_POWER, self._raw(power(raw)))], 1)
        levels = np.log(bands)
        peaks = self._peaks(levels.max(axis=2))
        levels = np.maximum(levels - peaks[..., None], -_RANGE) / _SCALE + np.float32(2)
        # A mean over the louder frames holds the helmet's colour and the speaker's.
        weights = np.maximum(levels[:, 0].max(axis=1, keepdims=True), 0.1) ** 4
        sums = np.concatenate([levels[:, 0] * weights, weights], axis=1, dtype=np.float64)
        kept = np.exp(-self.step / _MEMORY)
        for row in sums:  # Importing scipy.signal for this would slow every command by 0.5 s.
            row += kept * self._sums
            self._sums = row
        gas = np.broadcast_to(self._gas, (len(raw), 2))
        parts = levels[:, 0], levels[:, 0] - sums[:, :-1] / sums[:, -1:], levels[:, 1], gas
        return np.concatenate(parts, axis=1, dtype=np.float32)


class CausalCorrector(InputExtractor):
    """It adds nothing to the correction's delay."""

    def __init__(self, rate: int, shift: Shift, generator: Generator) -> None:
        self._generator = generator
        super().__init__(rate, shift)

    def move(self, shift: Shift) -> None:
        super().move(shift)
        self._spread = spread(self.hz[: self._bins])
        width = len(self._generator.layers["first.bias"])
        self._pasts = [np.zeros(((TAPS - 1) * step, width), np.float32) for step in DILATIONS]

    def _shape(self, raw: Spectra, corrected: Spectra) -> Spectra:
        hidden = np.maximum(self._generator.dense("first", self.inputs(raw, corrected)), 0)
        for index, step in enumerate(DILATIONS):
            known = np.concatenate([self._pasts[index], hidden])
            self._pasts[index] = known[len(hidden) :]
            taps = np.concatenate([known[tap * step :][: len(hidden)] for tap in range(TAPS)], 1)
            hidden = hidden + np.maximum(self._generator.dense(f"blocks.{index}", taps), 0)
        gains = np.float32(MOST_GAIN) * (2 * self._generator.mask(hidden) - 1)
        return np.asarray(corrected * np.exp(gains @ self._spread))
