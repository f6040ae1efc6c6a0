"""What a working line adds to a voice: a demand valve, jetting, tools and a steel chamber.

Sounds are at RATE, with a standard deviation of about 1 while they last.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

from helivox.acoustics.simulation.noises import bubbles
from helivox.acoustics.simulation.tract import RATE
from helivox.audio.samples import Samples, silence, to_samples

type Random = np.random.Generator


def breathing(length: int, random: Random) -> tuple[Samples, NDArray[np.bool_]]:
    """A demand valve's hiss and the exhaust's bubbles by turns, and where the diver inhales."""
    period, share = 60 / random.uniform(10, 40), random.uniform(0.2, 0.45)
    inhaling, exhaling = silence(length), silence(length)
    edge, start = random.uniform(0.03, 0.5), -random.uniform(0, period)
    while start < length / RATE:
        breath = period * random.uniform(0.85, 1.15)
        for flow, first, duration in (
            (inhaling, start, share * breath),
            (exhaling, start + (share + 0.05) * breath, (0.8 - share) * breath),
        ):
            at = np.arange(max(round(first * RATE), 0), min((first + duration) * RATE, length))
            progress = np.clip((at / RATE - first) / duration, 0, 1)
            rise = np.minimum(np.minimum(progress, 1 - progress) / edge, 1)
            flow[at.astype(int)] = np.sin(np.pi / 2 * rise) * random.uniform(0.7, 1.2)
        start += breath
    hiss = _turbulence(length, random) * _flutter(length, random.uniform(8, 60), 0.5, random)
    exhaust = bubbles(np.arange(length) / RATE, RATE, random).astype(np.float32)
    exhaust /= exhaust.std() + 1e-9
    exhaust += random.random() * _band(length, random.uniform(100, 900), 1.2, random)
    exhaust *= _flutter(length, random.uniform(5, 30), 0.8, random) * 10 ** -random.uniform(0, 1.5)
    return hiss * inhaling + exhaust * exhaling, inhaling > 0.3


def jetting(length: int, random: Random) -> Samples:
    """A steady roar, as of a water jet or of a helmet on free flow."""
    return _turbulence(length, random) * _flutter(length, random.uniform(0.3, 8), 0.25, random)


def tools(length: int, random: Random) -> Samples:
    return (grinding if random.random() < 0.3 else hammering)(length, random)


def grinding(length: int, random: Random) -> Samples:
    """A whine that falls under load."""
    load = _flutter(length, random.uniform(0.3, 3), 0.15, random)
    phase = np.cumsum(load, dtype=np.float64) * 40 * 20 ** random.random() / RATE % 1
    turn = fft.irfft(random.standard_normal(24) ** 3 * (np.arange(24) > 0), 1_024)
    whine = (turn / turn.std())[(phase * 1_024).astype(int)].astype(np.float32)
    return np.asarray(0.6 * whine + random.uniform(0.3, 1.2) * _turbulence(length, random))


def hammering(length: int, random: Random) -> Samples:
    """Blows on steel or, when they come fast, a ratchet."""
    blows, rate_hz = silence(length), 0.5 * 40 ** random.random()
    gaps = RATE / rate_hz * np.exp(random.normal(0, random.uniform(0, 0.7), 1 + length // 1_000))
    times = (np.cumsum(gaps) - gaps[0] * random.random()).astype(int)
    blows[times[times < length]] = random.uniform(0.3, 1, np.sum(times < length))
    age = np.arange(RATE // 2, dtype=np.float32) / RATE
    ring = random.standard_normal(len(age), np.float32) * np.exp(-age * random.uniform(40, 600))
    for hz in 200 * 40 ** random.random(random.integers(1, 9)):
        damping = float(6 * 20 ** random.random())
        ring += random.random() * np.sin(2 * np.pi * float(hz) * age) * np.exp(-age * damping)
    sound = signal.fftconvolve(blows, ring)[:length]
    return np.asarray(sound / (sound.std() + 1e-9), np.float32)


def tone(length: int, random: Random) -> Samples:
    """A hum, a whine or an alarm, whose pitch is steadier than any voice's."""
    hz = random.choice([100, 120, 400, 50 * 30 ** random.random(), 50 * 30 ** random.random()])
    numbers = np.arange(1, min(int(RATE / 2 / hz), 200))
    harmonics = numbers ** -random.uniform(0.3, 2.5) * 10 ** random.normal(0, 0.3, len(numbers))
    harmonics[1::2] *= random.choice([0, 1])  # as in a square wave
    harmonics[random.choice([1, 8, 200, 200, 200]) :] = 0
    phases = np.exp(2j * np.pi * random.random(len(numbers)))
    turn, time = fft.irfft(np.append(0, harmonics * phases), 8_192), np.arange(length) / RATE
    sound = (turn / turn.std())[(time * hz % 1 * 8_192).astype(int)]
    if random.random() < 0.4:
        sound *= np.sin(2 * np.pi * (time * 0.1 * 30 ** random.random() + random.random())) > 0
    return np.asarray(sound, np.float32)


def in_chamber(sound: Samples, random: Random) -> Samples:
    """Steel walls ring for up to 1.2 s, and may give back more than comes directly."""
    decay_s, direct_db = random.uniform(0.2, 1.2), random.uniform(-4, 10)
    age = np.arange(to_samples(decay_s, RATE), dtype=np.float32) / RATE
    tail = _band(len(age), random.uniform(500, 6_000), random.uniform(3, 8), random)
    tail *= 10 ** (-3 * age / decay_s) * (age > random.uniform(0.001, 0.008))
    wet = signal.fftconvolve(sound, tail)[: len(sound)]
    wet *= sound.std() / (wet.std() + 1e-9) * 10 ** (-direct_db / 20)
    return np.asarray(sound + wet, np.float32)


def _turbulence(length: int, random: Random) -> Samples:
    """Gas through an orifice: a broad hiss, which a hose or the mouth may give resonances."""
    resonances = [
        (500 * 24 ** random.random(), 0.02 * 20 ** random.random(), random.uniform(0, 5))
        for _ in range(random.integers(4))
    ]
    return _band(length, 500 * 20 ** random.random(), random.uniform(0.7, 5), random, resonances)


def _band(
    length: int,
    centre_hz: float,
    width_octaves: float,
    random: Random,
    resonances: list[tuple[float, float, float]] | None = None,
) -> Samples:
    """Noise in a band. Each resonance has a frequency, a width in octaves and a gain."""
    size = fft.next_fast_len(length, real=True)
    octaves = np.log2(fft.rfftfreq(size, 1 / RATE).astype(np.float32) + 1)

    def peak(hz: float, width: float) -> Samples:
        return np.asarray(1 / (1 + ((octaves - float(np.log2(hz))) / float(width)) ** 2))

    shape = peak(centre_hz, width_octaves) ** 3
    for hz, width, gain in resonances or ():
        shape *= 1 + gain * peak(hz, width)
    white = random.standard_normal(2 * len(octaves), np.float32).view(np.complex64)
    sound: Samples = fft.irfft(white * shape, size)[:length]
    return np.asarray(sound / sound.std())


def _flutter(length: int, pace_hz: float, most: float, random: Random) -> Samples:
    """A gain that wanders around 1, by a share that is `most` at the most."""
    knots = random.uniform(-1, 1, 2 + int(length / RATE * pace_hz)) * random.uniform(0, most)
    return np.interp(np.arange(length) * (pace_hz / RATE), range(len(knots)), 1 + knots).astype(
        np.float32
    )
