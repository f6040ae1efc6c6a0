"""The paper's three perturbations, on an utterance's features without their padding."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from helivox_trainer.models.specaugment import FRAMES_PER_SECOND, stripes

type Features = NDArray[np.float32]
type Random = np.random.Generator

TRIALS = 3
"""How often each is tried on an utterance."""

_TIME, _BANDS = (0.85, 1.15), (0.94, 1.06)
_BELLS, _BELL_DB, _BELL_WIDTH = 3, 12, (0.04, 0.2)
_UNIT_DB = 40


def masking(sound: Features, random: Random) -> Features:
    return stripes(sound.copy(), random)


def resize_crop(sound: Features, random: Random) -> Features:
    """Stretched in time and in frequency, and cropped only in frequency, so that no word is cut."""
    bands, frames = sound.shape
    longest = frames + FRAMES_PER_SECOND // 4  # which the window's closing silence has room for
    length = min(round(frames * random.uniform(*_TIME)), longest)
    rows, columns = np.arange(bands) * random.uniform(*_BANDS), np.linspace(0, frames - 1, length)
    grid = np.meshgrid(rows, columns, indexing="ij")
    return np.asarray(ndimage.map_coordinates(sound, grid, order=1, mode="nearest"))


def equaliser(sound: Features, random: Random) -> Features:
    """A parametric one: bells of random centre, width and gain."""
    place = np.linspace(0, 1, len(sound))[:, None]
    centres, widths = random.random(_BELLS), random.uniform(*_BELL_WIDTH, _BELLS)
    gains = random.uniform(-_BELL_DB, _BELL_DB, _BELLS) / _UNIT_DB
    curve = (gains * np.exp(-(((place - centres) / widths) ** 2) / 2)).sum(axis=1, keepdims=True)
    return np.asarray(sound + curve, np.float32)


type Perturbation = Callable[[Features, Random], Features]
PERTURBATIONS: tuple[Perturbation, ...] = masking, resize_crop, equaliser


def perturbed(features: Features, frames: int, random: Random, *ways: Perturbation) -> Features:
    """`features` fills a window, and its sound ends after `frames`."""
    sound = features[:, :frames]
    for way in ways:
        sound = way(sound, random)
    result = np.full_like(features, features.min())
    result[:, : sound.shape[1]] = sound[:, : features.shape[1]]
    return result
