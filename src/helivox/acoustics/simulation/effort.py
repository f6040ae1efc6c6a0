"""Voices under strain: shouts, and the cries that have no words."""

from copy import replace

import numpy as np
from scipy import ndimage

from helivox.acoustics.simulation.vocoder import ENVELOPE_HZ, HOP, Voice
from helivox.acoustics.transfer import NO_POWER, EnvelopeReader, source_tilt
from helivox.audio.samples import SPEECH_RATE, Seconds, to_samples

HIGHEST_SHOUT_HZ = 520.0

CRIES = {"scream": (330, 1_100), "groan": (65, 190), "vowel": (90, 380)}
"""The range of each one's pitch."""

# The first two formants of a man's /a/, /ae/, /e/, /i/, /o/, /u/ and /ə/ (Peterson and Barney).
_VOWELS_HZ = (730, 1090), (660, 1720), (530, 1840), (270, 2290), (570, 840), (300, 870), (500, 1500)
_OPEN_VOWELS = 3
_FRAMES_PER_SECOND = SPEECH_RATE / HOP


def shouted(voice: Voice, effort: float, random: np.random.Generator) -> Voice:
    """An `effort` of 0.3 is a raised voice and 1 a shout.

    The pitch rises, the jaw opens and lifts the first formant, the glottis closes more sharply and
    flattens the spectrum, and vowels gain over consonants.
    """
    usual = np.median(voice.f0[voice.voiced] if voice.voiced.any() else voice.f0)
    raised = usual + effort * max(random.uniform(260, 460) - usual, 40)
    f0 = raised * (voice.f0 / usual) ** random.uniform(0.5, 1.3)
    f0 *= 1 + effort * random.uniform(0, 0.03) * _wander(len(f0), 0.015, random)

    jaw = 1 + effort * random.uniform(0.05, 0.35) * np.exp(-((ENVELOPE_HZ / 1_100) ** 2))
    opened = EnvelopeReader(ENVELOPE_HZ, ENVELOPE_HZ / jaw, ENVELOPE_HZ[1])(voice.envelopes)
    brighter_db = random.uniform(6, 22) * np.interp(ENVELOPE_HZ, [200, 1_200, 4_000], [0, 0.8, 1])
    brighter_db -= random.uniform(0, 12) * np.interp(ENVELOPE_HZ, [4_000, 7_000], [0, 1])
    vowels = ndimage.uniform_filter1d(voice.voiced.astype(float), 5)[:, None]
    envelopes = opened * 10 ** (effort * vowels * brighter_db / 10)
    return replace(
        voice, envelopes=envelopes.astype(np.float32), f0=np.minimum(f0, HIGHEST_SHOUT_HZ)
    )


def cry(kind: str, duration: Seconds, random: np.random.Generator) -> Voice:
    """One of CRIES, which sounds from start to end."""
    length = to_samples(duration, SPEECH_RATE)
    frames, is_held = length // HOP + 1, kind == "vowel"
    progress, (low, high) = np.linspace(0, 1, frames), CRIES[kind]

    bend = random.uniform(0, 0.04 if is_held else 0.35)
    octaves = bend * (np.sin(np.pi * progress ** random.uniform(0.4, 1.2)) - progress)
    vibrato = np.sin(2 * np.pi * random.uniform(4, 7) * duration * progress)
    octaves += 0.04 * random.random() ** 2 * vibrato
    octaves += (0.01 if is_held else 0.07) * random.random() * _wander(frames, 0.02, random)
    f0 = low * (high / low) ** random.random() * 2**octaves

    first, second = _VOWELS_HZ[random.integers(_OPEN_VOWELS if kind == "scream" else 7)]
    formants_hz = np.array([first, second, 2_500, 3_500, 4_500]) * random.uniform(0.92, 1.25)
    envelope = source_tilt(ENVELOPE_HZ) ** random.uniform(0.2 if kind == "scream" else 0.8, 1.5)
    for hz in formants_hz * np.exp(random.normal(0, 0.06, 5)):
        width_hz = random.uniform(60, 160) + 0.04 * hz
        envelope *= hz**4 / ((hz**2 - ENVELOPE_HZ**2) ** 2 + (width_hz * ENVELOPE_HZ) ** 2)
    envelope = np.maximum(envelope / envelope.max(), 10 ** -random.uniform(4, 6))

    edges = np.minimum(progress / random.uniform(0.02, 0.1), (1 - progress) / 0.08)
    level_db = random.uniform(0, 1 if is_held else 4) * _wander(frames, 0.2, random)
    level_db += (not is_held) * random.uniform(0, 4) * _wander(frames, 0.008, random)  # roughness
    level = np.minimum(edges, 1) * 10 ** (level_db / 10)
    envelopes = (1e-4 * level[:, None] * envelope + NO_POWER).astype(np.float32)
    return Voice(envelopes, f0, np.ones(frames, bool), length)


def _wander(
    frames: int, pace: Seconds, random: np.random.Generator
) -> np.typing.NDArray[np.float64]:
    """A smooth random curve with a standard deviation of about 1."""
    width = pace * _FRAMES_PER_SECOND
    curve = ndimage.gaussian_filter1d(random.standard_normal(frames), width, mode="wrap")
    return np.asarray(curve * np.sqrt(2 * np.sqrt(np.pi) * width))
