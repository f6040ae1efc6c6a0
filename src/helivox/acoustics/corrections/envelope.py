"""The `envelope` correction: formants go back to where air has them; pitch and timing stay."""

import numpy as np

from helivox.acoustics.corrections.base import Corrected, Correction
from helivox.acoustics.gas import Shift
from helivox.acoustics.harmonics import HighPitchSmoother
from helivox.acoustics.stft import Power, Spectra, SpectralFilter
from helivox.acoustics.transfer import NO_POWER, EnvelopeReader, Limiter, power, source_tilt
from helivox.audio.followers import MovingAverage, PeakFollower, log_power
from helivox.audio.samples import SPEECH_RATE, Filter, Samples, Seconds, resample

FRAME: Seconds = 0.024
_SMOOTHING_HZ = 130.0
_RUMBLE_HZ = 100.0
_HIGHEST_HZ = 11_000.0  # nothing of the voice is left above it

_NOISE_FRAMES = 8
_NOISE_RISE_DB_PER_S = 1.5
_NOISE_OVER_MINIMUM = 2.0  # a tracked minimum lies under the noise's mean
_NOISE_KEPT = (
    0.2  # at most 7 dB is removed: more harms recognition, and breathing must stay audible
)


class EnvelopeCorrector(SpectralFilter):
    """Each bin's gain is the envelope that it should have over the envelope that it has."""

    def __init__(self, rate: int, shift: Shift) -> None:
        super().__init__(rate, FRAME)
        self._limit = Limiter(self.step)
        self.move(shift)

    def move(self, shift: Shift) -> None:
        """Frames overlap, so one correction fades into the next with no click."""
        self.shift, rate = shift, self.rate
        # What helium moved beyond half the sample rate is lost, and those bins fall silent.
        hz = self.hz[(shift.to_heliox(self.hz) <= rate / 2) & (self.hz <= _HIGHEST_HZ)]
        moved_hz = shift.to_heliox(hz)
        self._bins = len(hz)
        self._present = EnvelopeReader(self.hz, hz, _SMOOTHING_HZ)
        self._moved = EnvelopeReader(self.hz, moved_hz, _SMOOTHING_HZ)
        high_pass = hz**4 / (hz**4 + _RUMBLE_HZ**4)
        # Dividing by the factor keeps the voice about as loud as it came in.
        weight = source_tilt(hz) / source_tilt(moved_hz) * high_pass / shift.factor
        self._weight = weight.astype(np.float32)

        self._steady = MovingAverage([0.6, 0.4])
        self._average = MovingAverage([1] * _NOISE_FRAMES)
        self._floor = PeakFollower(log_power(_NOISE_RISE_DB_PER_S) * self.step)
        self._frames_since_silence = 0

    def _filter(self, spectra: Spectra) -> Spectra:
        if self.shift.is_air:
            return spectra
        frames = self._smoothed(power(spectra))
        wanted = self._without_noise(self._steady(self._moved(frames))) * self._weight
        corrected = spectra[:, : self._bins] * np.sqrt(wanted / self._present(frames))
        return self._limit(self._shape(spectra, corrected))

    def _smoothed(self, frames: Power) -> Power:
        """For a stage before the envelopes are read."""
        return frames

    def _shape(self, raw: Spectra, corrected: Spectra) -> Spectra:
        """For a stage that follows in the same frames."""
        return corrected

    def _without_noise(self, envelope: Power) -> Power:
        quietness = -np.log(self._average(envelope))
        quietness[~self._is_settled(envelope)] = -np.inf
        noise = np.exp(-self._floor(quietness))
        clean: Power = np.maximum(envelope - _NOISE_OVER_MINIMUM * noise, _NOISE_KEPT * envelope)
        return clean

    def _is_settled(self, envelope: Power) -> np.typing.NDArray[np.bool_]:
        """Frames that neither the stream's start nor a dropout makes quieter than the noise."""
        index = np.arange(len(envelope))
        silent = envelope.max(axis=1) < 10 * NO_POWER
        since = index - np.maximum.accumulate(
            np.where(silent, index, -1 - self._frames_since_silence)
        )
        self._frames_since_silence = int(since[-1])
        return since > _NOISE_FRAMES


class PitchAwareCorrector(EnvelopeCorrector):
    """The envelope of a shout is read across its harmonics, or it would lose every other one."""

    def __init__(self, rate: int, shift: Shift) -> None:
        super().__init__(rate, shift)
        self._smoother = HighPitchSmoother(self.hz)

    def _smoothed(self, frames: Power) -> Power:
        return self._smoother(frames)


def monitor(rate: int, shift: Shift) -> Filter:
    """The streaming correction. It keeps the timing, whichever correction the recogniser gets."""
    return Filter() if shift.is_air else PitchAwareCorrector(rate, shift)


class Envelope(Correction):
    version, follows_voice = "envelope/1", True

    def __init__(self, shift: Shift | None) -> None:
        self.shift = shift or Shift()

    def correct(self, samples: Samples, rate: int) -> Corrected:
        # Correct first: at depth, 16 kHz would keep only the lowest 3 kHz of the voice.
        corrected = self._for_recognition(rate).apply(samples)
        return Corrected(resample(corrected, rate, SPEECH_RATE), self.shift.factor)

    def for_listening(self, rate: int, duration: Seconds) -> Filter:
        return monitor(rate, self.shift)

    def _for_recognition(self, rate: int) -> Filter:
        """What `version` names, and so what adapters have been trained on."""
        return Filter() if self.shift.is_air else EnvelopeCorrector(rate, self.shift)


class Untouched(Envelope):
    version, follows_voice = "none/1", False
