"""Simulation by source and filter: new pulses and noise, through a tract full of helium."""

from copy import replace
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from helivox.acoustics.harmonics import over_one_harmonic
from helivox.acoustics.simulation.tract import FRAME, RATE, Formants, Tract
from helivox.acoustics.stft import Power, Spectra, SpectralFilter, Transform
from helivox.acoustics.transfer import NO_POWER, Hertz, power
from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, to_samples

_ENVELOPE_FFT, _PITCH_FFT = 512, 1024
ENVELOPE_HZ = fft.rfftfreq(_ENVELOPE_FFT, 1 / SPEECH_RATE)
HOP = to_samples(Transform(RATE, FRAME).step, SPEECH_RATE)
"""Samples at SPEECH_RATE from one frame of a Voice to the next."""
_PITCH_FRAME: Seconds = 0.044
_LAGS = np.arange(32, 256)  # samples: 500 Hz to 62 Hz
_PITCH_BAND = slice(4, 130)  # bins: 60 Hz to 2 kHz
_VOICED = 0.36
_UNVOICED_HZ = 150.0


@dataclass(frozen=True, eq=False)
class Voice:
    """A voice in air, taken apart. Each array has a row for every HOP."""

    envelopes: Power
    """Over ENVELOPE_HZ."""
    f0: Hertz
    voiced: NDArray[np.bool_]
    length: int
    """In samples at SPEECH_RATE."""


def analyse(speech: Samples) -> Voice:
    f0, voiced = track_pitch(speech, HOP)
    envelopes = _envelopes(speech, HOP, np.where(voiced, f0, _UNVOICED_HZ))
    return Voice(envelopes, f0, voiced, len(speech))


def synthesise(
    voice: Voice, tract: Tract, breathy_hz: float, random: np.random.Generator
) -> Samples:
    """At RATE. Above `breathy_hz` noise outweighs the harmonics."""
    times = np.arange(voice.length * RATE // SPEECH_RATE) * (SPEECH_RATE / RATE / HOP)
    pulses = _pulses(np.interp(times, np.arange(len(voice.f0)), voice.f0))
    return _Synthesis(voice, tract, breathy_hz, random).apply(pulses)


def resynthesise(
    speech: Samples, tract: Tract, pitch: float, breathy_hz: float, random: np.random.Generator
) -> Samples:
    """`speech` is at SPEECH_RATE. The result is at RATE, with a pitch `pitch` times as high."""
    voice = analyse(speech)
    return synthesise(replace(voice, f0=pitch * voice.f0), tract, breathy_hz, random)


def track_pitch(speech: Samples, hop: int) -> tuple[Hertz, NDArray[np.bool_]]:
    """The pitch at every `hop`th sample, bridged over its gaps, and where there is one."""
    window = np.hanning(to_samples(_PITCH_FRAME, SPEECH_RATE)).astype(np.float32)
    spectra = np.abs(fft.rfft(_frames(speech, window, hop), _PITCH_FFT)[:, : _PITCH_BAND.stop])
    spectra[:, : _PITCH_BAND.start] = 0
    correlation = fft.irfft(spectra**1.3 + NO_POWER, _PITCH_FFT)
    fading = fft.irfft(np.abs(fft.rfft(window, _PITCH_FFT)) ** 1.3)
    likeness = correlation[:, _LAGS] / correlation[:, :1] / (fading[_LAGS] / fading[0]) ** 0.6
    likeness = ndimage.uniform_filter1d(likeness, 3, axis=0)
    level = spectra.sum(axis=1)
    clear = likeness.max(axis=1) * level >= np.percentile(likeness.max(axis=1) * level, 70)
    usual = np.median(_LAGS[likeness[clear].argmax(axis=1)])
    # Among an octave's worth of equal candidates, the one near the voice's usual pitch is right.
    best = (likeness - 0.12 * np.log2(_LAGS / usual) ** 2).argmax(axis=1)
    voiced = (likeness[np.arange(len(best)), best] > _VOICED) & (level > 0.015 * level.max())
    voiced = ndimage.median_filter(voiced, 5)
    if not voiced.any():
        return np.full(len(best), _UNVOICED_HZ), voiced
    known = ndimage.median_filter(SPEECH_RATE / _LAGS[best[voiced]], 7, mode="nearest")
    f0 = np.interp(np.arange(len(best)), np.flatnonzero(voiced), known)
    return ndimage.uniform_filter1d(f0, 3), voiced


def _frames(speech: Samples, window: Samples, hop: int) -> Samples:
    """Centred on every `hop`th sample."""
    padded = np.pad(speech, (len(window) // 2, len(window) - len(window) // 2))
    return sliding_window_view(padded, len(window))[::hop] * window


def _envelopes(speech: Samples, hop: int, f0: Hertz) -> Power:
    """Spectra without harmonics: each is smoothed over its own pitch, and level below that."""
    window = np.hanning(to_samples(FRAME, SPEECH_RATE)).astype(np.float32)
    spectra = power(fft.rfft(_frames(speech, window / window.sum(), hop), _ENVELOPE_FFT))
    return over_one_harmonic(spectra, f0 * _ENVELOPE_FFT / SPEECH_RATE)


def _pulses(f0: Hertz) -> Samples:
    """With the power of white noise of variance 1. Each lies between two samples."""
    phase = np.cumsum(f0 / RATE)
    after = np.flatnonzero(np.diff(np.floor(phase))) + 1
    early = phase[after] % 1 * RATE / f0[after]
    pulses = np.zeros(len(f0), np.float32)
    pulses[after - 1] = early * np.sqrt(RATE / f0[after])
    pulses[after] = (1 - early) * np.sqrt(RATE / f0[after])
    return pulses


class _Synthesis(SpectralFilter):
    def __init__(
        self, voice: Voice, tract: Tract, breathy_hz: float, random: np.random.Generator
    ) -> None:
        super().__init__(RATE, FRAME)
        self._envelopes, self._voiced = voice.envelopes, voice.voiced
        self._formants = Formants(tract, ENVELOPE_HZ, self.hz, blur_hz=random.uniform(45, 120))
        breath = (self.hz / breathy_hz) ** 3 + 0.002
        self._harmonic = (1 / (1 + breath)).astype(np.float32)
        self._random = random
        self._next = -1  # the first frame is centred a step before the stream

    def _filter(self, spectra: Spectra) -> Spectra:
        at = np.clip(np.arange(len(spectra)) + self._next, 0, len(self._voiced) - 1)
        self._next += len(spectra)
        harmonic = self._voiced[at, None] * self._harmonic
        parts = self._random.random((*spectra.shape, 2), np.float32) - np.float32(0.5)
        # Frames of noise add up in power only, so they get four times a pulse train's.
        noise = parts.view(np.complex64)[..., 0] * np.float32(np.sqrt(4 * 6 / len(self.hz)))
        source = spectra * np.sqrt(harmonic) + noise * np.sqrt(1 - harmonic)
        sound: Spectra = source * np.sqrt(self._formants(self._envelopes[at]) * len(self.hz))
        return sound
