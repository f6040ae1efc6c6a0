"""Random dives to train on. The ranges are wide, since no real diver was there to be measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import comms
from helivox.acoustics.simulation.noises import helmet_noise, hiss
from helivox.acoustics.simulation.reshaping import reshaper
from helivox.acoustics.simulation.tract import RATE, Tract
from helivox.acoustics.simulation.vocoder import resynthesise
from helivox.audio.samples import SPEECH_RATE, Samples, resample

type Random = np.random.Generator

_SNR_DB = 10, 38
_TEMPO = 0.88, 1.14
_LEAST_SHIFT, _MOST_SHIFT = 1.0, 3.0
_USUAL_SHIFTS = 1.6
"""From here up lie most working dives, and so most of these."""
_WIDE_RATES = 22_050, 24_000, 32_000, 44_100, 48_000, 48_000, 48_000, 48_000


def _by_transfer(speech: Samples, tract: Tract, _: Random) -> Samples:
    return reshaper(SPEECH_RATE, tract).apply(speech)


def _by_vocoder(speech: Samples, tract: Tract, random: Random) -> Samples:
    pitch, breathy_hz = random.uniform(0.85, 1.3), random.uniform(2_000, 9_000)
    return resynthesise(speech, tract, pitch, breathy_hz, random)


METHODS: dict[str, tuple[Callable[[Samples, Tract, Random], Samples], float]] = {
    "transfer": (_by_transfer, 0.35),
    "vocoder": (_by_vocoder, 0.65),
}
"""Each takes SPEECH_RATE, gives RATE and keeps the timing. Beside it, its share of the dives."""


@dataclass(frozen=True, eq=False)
class Recording:
    samples: Samples
    rate: int
    shift: Shift


def random_tempo(random: Random) -> float:
    """Applied by resampling, it also makes another speaker, with a higher or lower voice."""
    return random.uniform(*_TEMPO)


def random_shift(random: Random) -> Shift:
    factor = random.uniform(_LEAST_SHIFT if random.random() < 0.3 else _USUAL_SHIFTS, _MOST_SHIFT)
    return Shift(factor, density=max(1 + (factor - 1) * random.uniform(-0.1, 3.6), 0.7))


def random_tract(shift: Shift, random: Random) -> Tract:
    return Tract(
        shift,
        widening_hz=max(random.uniform(-80, 220), 0) * min(shift.factor - 1, 1),
        fricative_loss_db=random.uniform(0, 15) * np.clip(shift.factor - 1, 0, 1),
        tilt=random.uniform(0.3, 1.3),
        flat_below_hz=random.uniform(50, 200),
    )


def in_helium(speech: Samples, shift: Shift, random: Random, method: str | None = None) -> Samples:
    tract = random_tract(shift, random)
    method = method or random.choice(list(METHODS), p=[share for _, share in METHODS.values()])
    return METHODS[str(method)][0](speech, tract, random)


def recorded(
    sound: Samples,
    shift: Shift,
    random: Random,
    ambience: Sequence[Samples] = (),
    noisy_share: float = 0.35,
) -> Recording:
    """`sound` as the comms deliver it. It and the noises in `ambience` are at RATE.

    Every recording has a hiss, and `noisy_share` of them have another noise too.
    """
    narrow = random.random() < (0.4 if shift.factor < 2.1 else 0.08)
    rate = SPEECH_RATE if narrow else int(random.choice(_WIDE_RATES))
    sound = comms.Helmet.at_random(random).apply(resample(sound, RATE, rate), rate)
    sound = sound / (sound.std() + np.float32(1e-9))
    sound += under(random.uniform(*_SNR_DB)) * hiss(len(sound), rate, random)
    if random.random() < noisy_share:
        sound += under(random.uniform(*_SNR_DB)) * noise(len(sound), rate, random, ambience)
    if random.random() < 0.12:
        sound = comms.overdriven(sound, random.uniform(0.2, 0.8))
    sound *= np.float32(random.uniform(0.05, 0.9) / np.abs(sound).max())
    if random.random() < 0.3:
        codecs = ["libopus", "libopus", "libopus", "g722" if narrow else "libmp3lame"]
        sound, rate = comms.through_codec(sound, rate, random.choice(codecs), random)
    return Recording(sound, rate, shift)


def noise(length: int, rate: int, random: Random, ambience: Sequence[Samples] = ()) -> Samples:
    """A helmet's own or one of `ambience`, with a standard deviation of 1."""
    if not ambience or random.random() < 0.6:
        return helmet_noise(length, rate, random)
    return ambient(length, rate, random, ambience)


def ambient(length: int, rate: int, random: Random, ambience: Sequence[Samples]) -> Samples:
    """A stretch of one of `ambience`, with a standard deviation of 1."""
    chosen = ambience[int(random.integers(len(ambience)))]
    sound = resample(chosen, RATE, rate * random_tempo(random))
    sound = np.resize(np.roll(sound, random.integers(len(sound))), length)
    return np.asarray(sound / (sound.std() + 1e-9), np.float32)


def under(decibels: float) -> np.float32:
    return np.float32(10 ** (-decibels / 20))
