"""When each token was spoken, from the attention of Whisper's timing heads."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_MEDIAN = 7


def first_positions(scores: NDArray[np.float32], tokens: slice) -> list[int]:
    """Where each of `tokens` begins. `scores` are shaped (head, token, position)."""
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    weights /= weights.sum(axis=2, keepdims=True)
    weights = (weights[:, tokens] - weights.mean(1, keepdims=True)) / (
        weights.std(1, keepdims=True) + 1e-9
    )
    if weights.shape[2] > (half := _MEDIAN // 2):
        padded = np.pad(weights, ((0, 0), (0, 0), (half, half)), "reflect")
        weights = np.sort(sliding_window_view(padded, _MEDIAN, axis=2))[..., half]
    return _warp(weights.mean(axis=0, dtype=np.float64))


def _warp(gains: NDArray[np.float64]) -> list[int]:
    """Dynamic time warping: where the richest path from corner to corner enters each row."""
    columns = np.arange(gains.shape[1])
    above, entries, diagonals = np.where(columns == 0, 0.0, -np.inf), [], []
    for number, row in enumerate(gains):
        before = np.append(-np.inf, above[:-1]) if number else above
        # A path that enters at i and leaves at j gains the row's sum between them.
        sums = np.cumsum(row)
        entering = np.maximum(before, above) - (sums - row)
        best = np.maximum.accumulate(entering)
        entries.append(np.maximum.accumulate(np.where(entering == best, columns, 0)))
        diagonals.append(before > above)
        above = best + sums
    firsts, column = [], len(columns) - 1
    for entry, diagonal in zip(entries[::-1], diagonals[::-1], strict=True):
        firsts.append(first := int(entry[column]))
        column = first - int(diagonal[first])
    return firsts[::-1]
