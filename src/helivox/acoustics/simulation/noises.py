"""The sounds of a helmet with nobody speaking: hiss, breathing, bubbles and hum."""

import numpy as np
from scipy import fft

from helivox.audio.samples import Samples


def hiss(length: int, rate: int, random: np.random.Generator) -> Samples:
    """From white to brown, with a standard deviation of 1."""
    size = fft.next_fast_len(length, real=True)
    hz = fft.rfftfreq(size, 1 / rate).astype(np.float32)
    slope = (1 + hz / (100 * 20 ** random.random())) ** -max(random.uniform(-0.25, 1), 0)
    white = random.standard_normal(2 * len(hz), np.float32).view(np.complex64)
    sound: Samples = fft.irfft(white * slope, size)[:length]
    return np.asarray(sound / sound.std())


def helmet_noise(length: int, rate: int, random: np.random.Generator) -> Samples:
    """A random mix of breathing, bubbles and hum, with a standard deviation of 1."""
    time = np.arange(length) / rate
    sources = _breathing, bubbles, hum
    mix = 0.02 * random.standard_normal(length)
    for source, share in zip(sources, random.dirichlet([0.5] * 3), strict=True):
        sound = source(time, rate, random)
        mix += share * sound / (sound.std() + 1e-9)
    return np.asarray(mix / (mix.std() + 1e-9), np.float32)


type Times = np.typing.NDArray[np.float64]


def _breathing(time: Times, rate: int, random: np.random.Generator) -> Times:
    size = fft.next_fast_len(len(time), real=True)
    octaves = np.log2(fft.rfftfreq(size, 1 / rate) + 1) - np.log2(random.uniform(400, 6000))
    shape = np.exp(-((octaves / random.uniform(0.5, 2.5)) ** 2))
    hiss = fft.irfft(fft.rfft(random.standard_normal(size)) * shape, size)[: len(time)]
    breaths = np.sin(2 * np.pi * (time / random.uniform(1.5, 5) + random.random()))
    return np.asarray(hiss * (0.02 + np.maximum(breaths, 0) ** random.uniform(0.3, 2)))


def bubbles(time: Times, rate: int, random: np.random.Generator) -> Times:
    sound = np.zeros(len(time))
    for start in random.integers(len(time), size=1 + round(time[-1] * random.uniform(3, 40))):
        age = time[: min(rate // 10, len(time) - start)]
        ring = np.sin(2 * np.pi * random.uniform(200, 2500) * age * (1 + 3 * age))  # pitch rises
        sound[start : start + len(age)] += ring * np.exp(-age * random.uniform(40, 150))
    return sound


def hum(time: Times, _: int, random: np.random.Generator) -> Times:
    wave = np.sin(2 * np.pi * random.choice([50, 60, random.uniform(40, 200)]) * time)
    return np.asarray(np.tanh(random.uniform(0.5, 30) * (wave + random.uniform(0, 0.8))))
