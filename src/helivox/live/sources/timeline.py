"""Placing a live source's samples on this machine's steady clock, without changing any of them."""

import math
from dataclasses import dataclass

import numpy as np

from helivox.audio.samples import Samples, Seconds, silence, to_samples

STALL: Seconds = 1.0
"""A longer loss is left as a gap in time, and a shorter one is filled with silence."""

_BLOCK: Seconds = 0.02
_SETTLE: Seconds = 0.15
_JITTER: Seconds = 0.25
_WINDOW: Seconds = 5.0
_LAGGING: Seconds = 0.5
_SLEW = 0.001  # ten times a poor crystal's error


@dataclass(frozen=True, eq=False)
class Piece:
    """Audio as a source delivers it."""

    samples: Samples
    """Shaped (track, time)."""
    rate: int
    position: Seconds | None = None
    """By the source's own clock, if it has one that shows a loss."""
    slack: Seconds = 0.0
    """By how much that clock may be off when nothing is lost."""


@dataclass(frozen=True, eq=False)
class Block:
    samples: Samples
    """Shaped (track, time)."""
    rate: int
    start: Seconds
    follows: bool = True
    """Whether its samples continue the last block's."""
    lost: Seconds = 0.0
    """How much of it is silence that stands in for lost audio."""

    @property
    def end(self) -> Seconds:
        return self.start + len(self.samples.T) / self.rate


class Timeline:
    """Audio can be delayed but never early, so the pieces that came soonest show the true time.

    They set the start of each run of audio. After that they only nudge it, which takes out the
    drift of the source's clock and leaves the network's jitter no effect.
    """

    def __init__(self, not_before: Seconds) -> None:
        self.end = not_before
        """Of the last block."""
        self._held: list[Samples] = []
        self._duration = self._lost = 0.0
        self._layout: tuple[int, int] | None = None
        self._position: Seconds | None = None
        self._arrived = self._since = -math.inf
        self._least_delay, self._error = math.inf, 0.0
        self._settled = self._follows = False

    def push(self, piece: Piece | None, now: Seconds) -> list[Block]:
        """None says that nothing has come for a moment."""
        if piece is None:
            return self.flush()
        blocks, samples, layout = [], piece.samples, (piece.rate, len(piece.samples))
        hole = 0.0
        if piece.position is not None and self._position is not None:
            hole = piece.position - self._position
        if layout != self._layout or max(abs(hole), now - self._arrived) > STALL:
            blocks, hole = self.flush(), 0.0
            self._follows &= layout == self._layout
            self._layout, self._position = layout, piece.position
            self._settled, self._least_delay = False, math.inf
        self._arrived = now

        if hole > piece.slack:
            filling = silence(len(samples), to_samples(hole, piece.rate))
            samples, self._lost = np.concatenate([filling, samples], axis=1), self._lost + hole
        elif hole < -piece.slack:  # silence has already taken its place
            samples = samples[:, to_samples(-hole, piece.rate) :]
        self._held.append(samples)
        self._duration += (duration := samples.shape[1] / piece.rate)
        if self._position is not None:
            self._position += duration

        delay = now - self.end - self._duration
        if not self._settled and delay < self._least_delay - _BLOCK:  # it is still catching up
            self._since = now
        self._least_delay = min(self._least_delay, delay)
        if self._settled:
            is_ready = self._duration >= _BLOCK - 1e-9
        else:
            is_ready = now - self._since >= _SETTLE + 2 * piece.slack or delay <= 0
        return blocks + self.flush() if is_ready else blocks

    def flush(self) -> list[Block]:
        if not self._duration or not self._layout:
            return []
        if not self._settled or self._arrived - self._since >= _WINDOW:
            self._anchor()
        step = min(max(self._error, -_SLEW * self._duration), _SLEW * self._duration)
        self._error, self._least_delay = self._error - step, self._least_delay - step
        samples = np.concatenate(self._held, axis=1)
        block = Block(samples, self._layout[0], self.end + step, self._follows, self._lost)
        self._held, self._duration, self._lost = [], 0.0, 0.0
        self.end, self._follows = block.end, True
        return [block]

    def _anchor(self) -> None:
        self._error = self._least_delay
        if self._error > (_LAGGING if self._settled else _JITTER * self._follows):
            self.end, self._error, self._follows = self.end + self._error, 0.0, False
        self._settled, self._since, self._least_delay = True, self._arrived, math.inf
