"""Simulation by envelope transfer: the recording's own harmonics, under raised formants."""

import numpy as np

from helivox.acoustics.simulation.tract import FRAME, RATE, Formants, Tract
from helivox.acoustics.stft import Spectra, SpectralFilter
from helivox.acoustics.transfer import EnvelopeReader, power
from helivox.audio.samples import Chain, Filter, Resampler, Samples


def reshaper(rate: int, tract: Tract) -> Filter:
    """A stream at `rate` in, and one at RATE out."""
    return Chain(Resampler(rate, RATE), _Overtones(), _Transfer(tract))


class _Overtones(Filter):
    """Faint harmonics beyond the recording's band, for the raised formants to shape."""

    def push(self, samples: Samples) -> Samples:
        return np.asarray(samples + 0.01 * np.abs(samples), np.float32)


class _Transfer(SpectralFilter):
    def __init__(self, tract: Tract) -> None:
        super().__init__(RATE, FRAME)
        self._present = EnvelopeReader(self.hz, self.hz, width_hz=250)
        # Wide enough to blur the harmonics, which would otherwise rise with the formants.
        self._moved = Formants(tract, self.hz, self.hz, blur_hz=180)

    def _filter(self, spectra: Spectra) -> Spectra:
        frames = power(spectra)
        moved: Spectra = spectra * np.sqrt(self._moved(frames) / self._present(frames))
        return moved
