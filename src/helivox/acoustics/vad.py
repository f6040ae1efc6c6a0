"""What each frame of a raw channel holds: a voice, the shift of that voice, or an inhalation.

One small convolutional network tells all three. It hears the whole band with no correction, so it
needs to know nothing of the gas.
"""

from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from helivox.acoustics.transfer import NO_POWER, EnvelopeReader, power
from helivox.audio.followers import MovingAverage, PeakFollower
from helivox.audio.samples import Samples, Seconds, silence, to_samples
from helivox.weights import VAD

type Array = NDArray[np.float32]

STEP: Seconds = 0.032
"""Frame n is the audio from n·STEP to (n + 1)·STEP."""

LOOKAHEAD = 4
"""How many later frames the network hears before it judges one."""

BANDS_HZ = np.geomspace(600 + 80, 600 + 14_000, 80) - 600
"""Evenly spaced where they resolve the pitch, and in equal ratios where the formants move."""

FACTORS = np.concatenate([[1.0], np.geomspace(1.15, 3.3, 28)])
"""The shifts that the network tells apart. The first is air, or speech that was unscrambled."""

DOUBT_FRAMES = 2.5
"""Frames that favour no shift are added to every stretch, so that a short one proves little."""

VOICE, CRY, INHALATION, WEIGHT, LOG_DENSITY, SCORES = range(6)
"""The network's outputs. Those before LOG_DENSITY are logits, and SCORES is the first of many."""

_WINDOW: Seconds = 0.04
_RANGE_DB, _SILENT_DB = 60.0, -125.0
_FOLLOW_DB_PER_S = 8.0


@dataclass(frozen=True, eq=False)
class Frames:
    """A row for every STEP."""

    outputs: Array = field(default_factory=lambda: silence(0, SCORES + len(FACTORS)))
    """The network's, with the logits turned into probabilities."""
    levels: Array = field(default_factory=lambda: silence(0, len(BANDS_HZ)))
    """Decibels in each of BANDS_HZ."""

    def __len__(self) -> int:
        return len(self.outputs)

    def __getitem__(self, frames: slice) -> Frames:
        return Frames(self.outputs[frames], self.levels[frames])

    def __add__(self, later: Frames) -> Frames:
        return Frames(
            np.concatenate([self.outputs, later.outputs]),
            np.concatenate([self.levels, later.levels]),
        )

    @property
    def voice(self) -> Array:
        """The probability of speech or of a cry."""
        return self.outputs[:, VOICE]

    @property
    def cry(self) -> Array:
        """The probability of a scream, a groan or a held vowel."""
        return self.outputs[:, CRY]

    @property
    def inhalation(self) -> Array:
        return self.outputs[:, INHALATION]

    @property
    def weights(self) -> Array:
        """How much each frame has to say about the shift, from 0 to 1."""
        return self.outputs[:, WEIGHT]

    @property
    def scores(self) -> Array:
        """Shaped (frame, factor)."""
        return self.outputs[:, SCORES:]

    @property
    def power(self) -> Array:
        return np.asarray(np.exp(self.levels * np.float32(np.log(10) / 10)) @ _BAND_WIDTHS)

    def likelihood(self) -> Array:
        """Of each of FACTORS, if all frames are one voice."""
        logits = self.weights @ self.scores / (self.weights.sum() + DOUBT_FRAMES)
        return np.asarray(scipy.special.softmax(logits))

    def log_density(self) -> float:
        """Of the gas over air's, if the voice is in helium."""
        return float(self.weights @ self.outputs[:, LOG_DENSITY] / (self.weights.sum() + 1e-6))


_BAND_WIDTHS = (np.gradient(BANDS_HZ) * _WINDOW).astype(np.float32)  # in bins


class Filterbank:
    """Band levels of one channel at its own rate, in pieces of any size."""

    def __init__(self, rate: int) -> None:
        self._hop, (self._window, self._read) = STEP * rate, _bands(rate)
        self._input, self._first, self._count = silence(len(self._window)), -len(self._window), 0
        self._beyond = rate / 2 < BANDS_HZ

    def push(self, samples: Samples) -> Array:
        """Decibels, shaped (frame, band)."""
        self._input = np.concatenate([self._input, samples])
        whole = int((self._first + len(self._input)) / self._hop)
        ends = (np.arange(self._count + 1, whole + 1) * self._hop).astype(int) - self._first
        if not len(ends):
            return silence(0, len(BANDS_HZ))
        frames = sliding_window_view(self._input, size := len(self._window))[ends - size]
        self._input, self._count = self._input[ends[-1] - size :], whole
        self._first += int(ends[-1]) - size
        frames -= frames.mean(axis=1, keepdims=True)
        frames *= self._window
        bins = scipy.fft.rfft(frames, overwrite_x=True)[:, : self._read.bins]
        levels = self._read(power(bins))
        levels[:, self._beyond] = NO_POWER
        return np.asarray(10 * np.log10(levels))


class Features:
    """Each band against the frame's loudest, against its own floor and against its own peak.

    So the gain changes none of them, and a microphone's colour changes only the first.
    """

    def __init__(self) -> None:
        self._steady = MovingAverage([1, 1, 1])
        self._follow = PeakFollower(_FOLLOW_DB_PER_S * STEP)

    def __call__(self, levels: Array) -> Array:
        """Time is the first axis, and the bands are the last."""
        loudest = np.maximum(levels.max(axis=-1, keepdims=True), _SILENT_DB + _RANGE_DB / 2)
        levels = np.maximum(levels, loudest - _RANGE_DB)
        steady = self._steady(levels)
        followed = self._follow(np.concatenate([-steady, steady], axis=-1))
        over_floor, peak = levels + followed[..., : len(BANDS_HZ)], followed[..., len(BANDS_HZ) :]
        parts = levels - loudest + 30, np.clip(over_floor, -20, 45), np.maximum(levels - peak, -50)
        return np.asarray(np.concatenate(parts, axis=-1) / 15)


class Vad:
    """Takes one channel at its own rate. How it is split changes the frames only by rounding."""

    def __init__(self, rate: int) -> None:
        self._rate, self._filterbank, self._features = rate, Filterbank(rate), Features()
        self._state = {one.name: silence(*one.shape) for one in _session().get_inputs()[1:]}
        self._levels, self._early = Frames().levels, LOOKAHEAD

    def push(self, samples: Samples) -> Frames:
        if not len(levels := self._filterbank.push(samples)):
            return Frames()
        inputs = {"features": self._features(levels)[None], **self._state}
        (outputs,), *state = _session().run(None, inputs)
        self._state = dict(zip(self._state, state, strict=True))
        outputs, self._early = outputs[self._early :], max(self._early - len(outputs), 0)
        levels = np.concatenate([self._levels, levels])
        self._levels = levels[len(outputs) :]
        return Frames(outputs, levels[: len(outputs)])

    def flush(self) -> Frames:
        """The frames that wait for later audio, and the last one, which is not whole."""
        return self.push(silence(to_samples((LOOKAHEAD + 1) * STEP, self._rate) - 1))


def listen(samples: Samples, rate: int) -> Frames:
    """All the frames of a clip."""
    vad = Vad(rate)
    return vad.push(samples) + vad.flush()


@lru_cache(8)
def _bands(rate: int) -> tuple[Samples, EnvelopeReader]:
    size = scipy.fft.next_fast_len(to_samples(_WINDOW, rate), real=True)
    hz, window = scipy.fft.rfftfreq(size, 1 / rate), np.hanning(size)
    width_hz = np.maximum(np.gradient(BANDS_HZ), 1.1 * rate / size)
    window *= np.sqrt(2 / (size * np.sum(window**2)))  # so the bins add up to the mean square
    reader = EnvelopeReader(hz[hz < BANDS_HZ[-1] + width_hz[-1]], BANDS_HZ, width_hz)
    return window.astype(np.float32), reader


@cache
def _session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # or it would keep what the longest clip needed
    return onnxruntime.InferenceSession(VAD, options, ["CPUExecutionProvider"])
