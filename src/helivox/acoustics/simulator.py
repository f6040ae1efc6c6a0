"""Simulated heliox speech from air speech, for demonstrations and tests."""

import numpy as np

from helivox.acoustics.gas import Shift
from helivox.acoustics.stft import Spectra, SpectralFilter
from helivox.acoustics.transfer import EnvelopeReader, Limiter, power, source_tilt
from helivox.audio.samples import Chain, Filter, Resampler, Samples, Seconds

_FRAME: Seconds = 0.024
_HELMET_RESONANCES_HZ = (900.0, 2600.0)
_HELMET_CUTOFF_HZ = 120.0
_SYNTHESIS_RATE = 48_000


def simulator(
    rate: int, shift: Shift, output_rate: int = 48_000, noise_dbfs: float = -55.0, seed: int = 0
) -> Filter:
    """Air speech at `rate` in; the same words from a diver's helmet, at `output_rate`, out."""
    return Chain(
        Resampler(rate, _SYNTHESIS_RATE),
        _Overtones(),
        _Helium(shift),
        _Hiss(noise_dbfs, seed),
        Resampler(_SYNTHESIS_RATE, output_rate),
    )


class _Overtones(Filter):
    """Faint harmonics beyond the recording's band, for the raised formants to shape."""

    def push(self, samples: Samples) -> Samples:
        return np.asarray(samples + 0.01 * np.abs(samples), np.float32)


class _Helium(SpectralFilter):
    def __init__(self, shift: Shift) -> None:
        super().__init__(_SYNTHESIS_RATE, _FRAME)
        air_hz = shift.to_air(self.hz)
        self._present = EnvelopeReader(self.hz, self.hz, width_hz=250)
        # Wide enough to blur the harmonics, which would otherwise rise with the formants.
        self._moved = EnvelopeReader(self.hz, air_hz, width_hz=180)
        helmet = self.hz**4 / (self.hz**4 + _HELMET_CUTOFF_HZ**4)
        for hz in _HELMET_RESONANCES_HZ:
            helmet *= 1 + 2 / (1 + (8 * (self.hz - hz) / hz) ** 2)
        self._weight = (source_tilt(self.hz) / source_tilt(air_hz) * helmet).astype(np.float32)
        self._limit = Limiter(self.step)

    def _filter(self, spectra: Spectra) -> Spectra:
        frames = power(spectra)
        gain = np.sqrt(self._moved(frames) * self._weight / self._present(frames))
        return self._limit(spectra * gain)


class _Hiss(Filter):
    def __init__(self, level_dbfs: float, seed: int) -> None:
        self._amplitude = np.float32(10 ** (level_dbfs / 20))
        self._random = np.random.default_rng(seed)

    def push(self, samples: Samples) -> Samples:
        return samples + self._amplitude * self._random.standard_normal(len(samples), np.float32)
