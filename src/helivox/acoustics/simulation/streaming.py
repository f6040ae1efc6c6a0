"""One plain dive, for a stream of any length: what `helivox simulate` does."""

import numpy as np

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation.comms import Helmet
from helivox.acoustics.simulation.reshaping import reshaper
from helivox.acoustics.simulation.tract import FRAME, RATE, Tract
from helivox.acoustics.stft import Spectra, SpectralFilter
from helivox.acoustics.transfer import Limiter
from helivox.audio.samples import Chain, Filter, Resampler, Samples


def simulator(
    rate: int, shift: Shift, output_rate: int = RATE, noise_dbfs: float = -55.0, seed: int = 0
) -> Filter:
    """Air speech at `rate` in; the same words from a diver's helmet, at `output_rate`, out."""
    return Chain(
        reshaper(rate, Tract(shift)),
        _InHelmet(),
        _Hiss(noise_dbfs, seed),
        Resampler(RATE, output_rate),
    )


class _InHelmet(SpectralFilter):
    def __init__(self) -> None:
        super().__init__(RATE, FRAME)
        self._gain = np.abs(Helmet().response(self.hz)).astype(np.float32)
        self._limit = Limiter(self.step)

    def _filter(self, spectra: Spectra) -> Spectra:
        return self._limit(spectra * self._gain)


class _Hiss(Filter):
    def __init__(self, level_dbfs: float, seed: int) -> None:
        self._amplitude = np.float32(10 ** (level_dbfs / 20))
        self._random = np.random.default_rng(seed)

    def push(self, samples: Samples) -> Samples:
        return samples + self._amplitude * self._random.standard_normal(len(samples), np.float32)
