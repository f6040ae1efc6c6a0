"""How likely each frame of a stream is to be speech.

The Silero model inside faster-whisper decides, but it misses many lone syllables of corrected
Mandarin. Helium leaves pitch alone, so a pitch that stands out of the noise is weak evidence.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from faster_whisper.vad import get_vad_model
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from helivox.audio.followers import PeakFollower, log_power
from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, silence

_HOP, _CONTEXT = 512, 64  # fixed by the model
STEP: Seconds = _HOP / SPEECH_RATE

_TARGET_DB = -20.0
_QUIETEST_DB = -65.0
_FOLLOW_DB_PER_S = 3.0

VOICED = 0.4
"""The probability of speech that a clear pitch gives by itself."""

_PITCH_FFT = 1024
_PITCH_BAND = slice(5, 130)  # bins: 80 Hz to 2 kHz
_PITCH_LAGS = slice(36, 230)  # samples: 440 Hz to 70 Hz
_PERIODIC = 0.5
_OVER_NOISE_DB = 10.0
_WINDOW = np.hanning(_CONTEXT + _HOP).astype(np.float32)
_WINDOW_CORRELATION = fft.irfft(np.abs(fft.rfft(_WINDOW, _PITCH_FFT)) ** 2) / np.sum(_WINDOW**2)


@dataclass(frozen=True)
class Frame:
    """One STEP of audio."""

    speech: float
    """A probability."""
    power: float


@cache
def _session() -> Any:
    return get_vad_model().session


class SpeechDetector:
    """Takes one channel at SPEECH_RATE, in pieces of any size."""

    def __init__(self) -> None:
        self._input = silence(_CONTEXT)
        self._state = {"h": silence(1, 1, 128), "c": silence(1, 1, 128)}
        self._peak = PeakFollower(log_power(_FOLLOW_DB_PER_S) * STEP)
        self._floor = PeakFollower(log_power(_FOLLOW_DB_PER_S) * STEP)

    def push(self, samples: Samples) -> list[Frame]:
        self._input = np.concatenate([self._input, samples])
        if len(self._input) < _CONTEXT + _HOP:
            return []
        frames = sliding_window_view(self._input, _CONTEXT + _HOP)[::_HOP]
        self._input = self._input[len(frames) * _HOP :]

        frames = frames - frames.mean(axis=1, keepdims=True)
        power = np.mean(frames**2, axis=1)
        voiced = self._voiced(frames)

        # The model misses quiet voices, so it hears all at one level.
        peak = self._peak(np.log(np.maximum(power, 10 ** (_QUIETEST_DB / 10))))
        frames *= np.exp((log_power(_TARGET_DB) - peak) / 2)[:, None]

        speech, hidden, cell = _session().run(None, {"input": frames, **self._state})
        self._state = {"h": hidden, "c": cell}
        speech = np.maximum(speech.ravel(), VOICED * voiced)
        return list(map(Frame, speech.tolist(), power.tolist(), strict=True))

    def flush(self) -> list[Frame]:
        return self.push(silence(_HOP - 1))

    def _voiced(self, frames: Samples) -> NDArray[np.bool_]:
        spectra = np.abs(fft.rfft(frames * _WINDOW, _PITCH_FFT)[:, : _PITCH_BAND.stop]) + 1e-9
        spectra[:, : _PITCH_BAND.start] = 0
        # From magnitudes, not powers, or a single ringing bubble would pass for a voice.
        correlation = fft.irfft(spectra, _PITCH_FFT)
        best = (correlation[:, _PITCH_LAGS] / _WINDOW_CORRELATION[_PITCH_LAGS]).max(axis=1)
        level = np.log(np.sum(spectra**2, axis=1))
        over_noise = level + self._floor(-level) > log_power(_OVER_NOISE_DB)
        return np.asarray(over_noise & (best > _PERIODIC * correlation[:, 0]))
