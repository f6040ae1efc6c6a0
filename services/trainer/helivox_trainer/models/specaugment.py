"""SpecAugment (Park et al., 2019), which keeps a small corpus from being learnt by heart."""

import numpy as np
from numpy.typing import NDArray

FRAMES_PER_SECOND = 100
"""Of every family's features."""

_SHARE = 0.8
_BAND_MASKS, _WIDEST_BANDS = 2, 0.15  # of all the bands
_LONGEST_FRAMES = 10  # one such mask a second
_COLOUR_POINTS, _COLOUR = 6, 0.08  # 3 dB, since 40 dB is one unit


def masked(features: NDArray[np.float32], frames: int, seed: int) -> NDArray[np.float32]:
    """Through a random equaliser and with stripes blanked. Padding after `frames` is left alone."""
    random, features = np.random.default_rng([seed, 1]), features.copy()
    if random.random() > _SHARE:
        return features
    sound, bands = features[:, :frames], len(features)
    points = np.linspace(0, bands, _COLOUR_POINTS)
    sound += np.interp(np.arange(bands), points, random.normal(0, _COLOUR, len(points)))[:, None]
    stripes(sound, random)
    return features


def stripes(sound: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.float32]:
    """Blanked in place, in frequency and in time."""
    (bands, frames), mean = sound.shape, sound.mean()

    def stripe(size: int, widest: int) -> slice:
        width = random.integers(widest)
        start = random.integers(size - width)
        return slice(start, start + width)

    for _ in range(_BAND_MASKS):
        sound[stripe(bands, round(_WIDEST_BANDS * bands))] = mean
    for _ in range(frames // FRAMES_PER_SECOND):
        sound[:, stripe(frames, _LONGEST_FRAMES)] = mean
    return sound
