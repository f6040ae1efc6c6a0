"""Whether one channel holds nothing but another's voice, later, quieter and filtered.

A leak is the same waveform through a filter. Two people never are, whatever they say.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from helivox.acoustics import vad
from helivox.acoustics.stft import Spectra, Transform
from helivox.acoustics.transfer import NO_POWER, power
from helivox.audio.samples import Samples, Seconds, to_samples

LATEST: Seconds = 0.4
"""The most that a leak lags its source by."""
EARLIEST: Seconds = 0.05
"""The most that it may seem to lead by, since two live sources are timed by their arrival."""

_EXCERPT: Seconds = 0.5
_CLEAR_PEAK = 7.0  # in standard deviations of the correlation; chance gives about 4.5
_FRAME: Seconds = 0.096
_SMOOTHED_FRAMES = 5
_EXPLAINED = 0.5  # of the power of a usual frame of the voice
_OWN_VOICE = 0.25  # of the leak's power. Codecs and echoes leave less than this unexplained.
_OWN_FRAMES = 4


@dataclass(frozen=True, eq=False)
class Leak:
    """What one channel holds of another."""

    samples: Samples
    lag: Seconds
    gain_db: float


def find_leak(heard: Samples, source: Samples, rate: int) -> Leak | None:
    """`source` starts LATEST before `heard`, and ends EARLIEST after it."""
    if (at := _alignment(heard, source, rate)) is None:
        return None
    transform = Transform(rate, _FRAME)
    wanted, given = transform.spectra(heard), transform.spectra(source[at : at + len(heard)])
    leak = _filtered_like(wanted, given)
    # Only the bins that they share count, or a hum on one line would make its voice seem louder.
    leak_power, source_power = power(leak).sum(0), power(given).sum(0)
    shared = np.minimum(leak_power / power(wanted).sum(0), 1) ** 2
    gain_db = float(10 * np.log10((shared @ leak_power) / (shared @ source_power)))
    return Leak(transform.samples(leak)[: len(heard)], LATEST - at / rate, gain_db)


def explains(leak: Leak, heard: Samples, rate: int) -> bool:
    """Whether it is all the voice that `heard` holds."""
    whole, rest = vad.listen(heard, rate), vad.listen(heard - leak.samples, rate)
    leak_power, rest_power = (
        scipy.ndimage.uniform_filter1d(frames.power, _SMOOTHED_FRAMES)
        for frames in (vad.listen(leak.samples, rate), rest)
    )
    voice = whole.voice >= min(0.5, float(whole.voice.max()))
    is_most = np.median(rest.power[voice] / whole.power[voice]) < 1 - _EXPLAINED
    own_voice = (rest.voice > 0.5) & (whole.voice > 0.5) & (rest_power > _OWN_VOICE * leak_power)
    return bool(is_most and own_voice.sum() < _OWN_FRAMES)


def _alignment(heard: Samples, source: Samples, rate: int) -> int | None:
    """Where `heard` starts in `source`, by GCC-PHAT (Knapp and Carter) on its loudest moment."""
    size, hop = min(to_samples(_EXCERPT, rate), len(heard)), rate // 50
    reach, lead = len(source) - len(heard), to_samples(LATEST, rate)
    hops = source[lead : lead + len(heard) // hop * hop].reshape(-1, hop)
    if not hops.size:
        return None
    energy = np.convolve(np.einsum("ij,ij->i", hops, hops), np.ones(size // hop), "valid")
    first = min(int(energy.argmax()) * hop, len(heard) - size)
    length = scipy.fft.next_fast_len(size + reach, real=True)
    window = np.minimum(4 * np.hanning(size), 1).astype(np.float32)
    cross = scipy.fft.rfft(source[first : first + size + reach], length)
    cross *= scipy.fft.rfft(heard[first : first + size] * window, length).conj()
    correlation = np.abs(scipy.fft.irfft(cross / (np.abs(cross) + NO_POWER), length))
    at = int(correlation[: reach + 1].argmax())
    return at if correlation[at] > _CLEAR_PEAK * np.sqrt(np.mean(correlation**2)) else None


def _filtered_like(wanted: Spectra, given: Spectra) -> Spectra:
    """`given` through the filter that brings it nearest to `wanted`."""
    weights = np.float32(1)
    for _ in range(2):  # the second fit leaves out the moments of the channel's own sounds
        response = np.sum(weights * wanted * given.conj(), 0) / np.sum(weights * power(given), 0)
        error = scipy.ndimage.uniform_filter(power(wanted - response * given), (3, 33))
        weights = (least := np.median(error, 0).clip(NO_POWER)) / np.maximum(error, least)
    return np.asarray(response * given)
