"""Dynamic time warping, between two readings of one text."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from helivox.audio.samples import Samples

type Path = NDArray[np.intp]

_DETOUR = 0.1
"""What a step off the diagonal costs, as a share of the mean distance."""
_LONGEST_STEP = 3


def warping_path(first: NDArray[np.float32], second: NDArray[np.float32]) -> Path:
    """The frame of `second` for each of `first`, by the least total distance (equation 7).

    Both are shaped (band, frame). Every step takes one frame of `first`, so a row is one operation.
    """
    ours, theirs = (one.T - one.mean(axis=1) for one in (first, second))  # no microphone counts
    distances = cdist(ours, theirs)
    steps = np.arange(max(_LONGEST_STEP, len(theirs) // max(len(ours) - 1, 1) + 1) + 1)
    detours = _DETOUR * distances.mean() * np.abs(steps - 1)[:, None]
    before = np.arange(len(theirs)) - steps[:, None]
    barred = np.where(before < 0, np.inf, detours)
    total, taken = np.where(np.arange(len(theirs)), np.inf, 0), np.zeros(distances.shape, np.intp)
    for frame in range(1, len(ours)):
        options = total[before] + barred
        taken[frame], total = options.argmin(axis=0), options.min(axis=0) + distances[frame]
    path = np.full(len(ours), len(theirs) - 1)
    for frame in range(len(ours) - 1, 0, -1):
        path[frame - 1] = path[frame] - taken[frame, path[frame]]
    return path


def warped(samples: Samples, path: Path, hop: int) -> Samples:
    """`samples` in the other reading's time: rough to listen to, but with the right envelopes."""
    frames = np.pad(samples, (hop, 2 * hop))[path[:, None] * hop + np.arange(2 * hop)]
    frames = frames * np.hanning(2 * hop + 1)[:-1].astype(np.float32)
    return np.asarray(frames[:, hop:] + np.roll(frames[:, :hop], -1, axis=0)).reshape(-1)
