"""Settling each utterance's shift from its voice, the channel's history, and the depth and gas."""

import itertools
from copy import replace
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from helivox.acoustics.gas import Shift
from helivox.acoustics.vad import FACTORS, Frames

type Odds = NDArray[np.float64]

LEAST_HELIUM = 1.25
"""Voices in air differ by as much, and Whisper follows them all."""

_HELIUM = FACTORS >= LEAST_HELIUM
_LOG_FACTORS = np.log(FACTORS[_HELIUM])
_BIN = _LOG_FACTORS[1] - _LOG_FACTORS[0]
_ANY_SHIFT = np.full(len(_LOG_FACTORS), 1 / len(_LOG_FACTORS))

_GAS_SPREAD = 0.07  # measured shifts lie about this far from theory
_DRIFT_BINS = 0.6  # from one utterance to the next
_CHANGE = 0.05  # the chance of another diver or another gas
_NEVER_SURE = 1e-4  # the network has heard no real diver
_CLEAR_NATS = 0.5  # by how much a voice, at the least, lowers the entropy of the factors
_AIR_UNKNOWN, _AIR_IN_HELIUM, _AIR_IN_AIR = 0.6, 0.1, 0.995
_AIR_RANGE = 0.1, 0.9
_AIR_MEMORY = 0.6
_DOUBT = 0.2, 0.985  # a voice in air leaves less doubt than one in shallow helium does
_MOSTLY_AIR, _PHRASE_FRAMES = 0.85, 45  # on such a channel, so short a voice in helium is doubted
_AGREES = 1.2
_DENSITY_RANGE, _DENSITY_MEMORY_FRAMES = (0.7, 8.0), 60

_TURN_COST = 25.0
_SURE_OF_TURN = 0.97


@dataclass(frozen=True)
class Prior:
    """What the user said about a channel."""

    shift: Shift | None = None
    fixed: bool = False
    """Whether it holds whatever the voice says."""

    def sounds_like(self, other: Prior) -> bool:
        """Whether a change from one to the other can be passed over."""
        if self.fixed != other.fixed or not (self.shift and other.shift):
            return self == other
        is_same = not self.fixed or self.shift.factor == other.shift.factor
        return is_same and self.shift.sounds_like(other.shift)

    def is_contradicted_by(self, heard: Shift) -> bool:
        if self.shift is None:
            return False
        lower, higher = sorted((heard.factor, self.shift.factor))
        return higher >= LEAST_HELIUM and (lower < LEAST_HELIUM or higher > _AGREES * lower)


@dataclass(frozen=True)
class Estimate:
    shift: Shift
    rival: Shift | None = None
    """If it is in doubt whether the voice is in air or in helium, the less likely of the two."""


class ShiftTracker:
    """One channel's beliefs: how often its voice is in air, and the shift of the one in helium."""

    def __init__(self, prior: Prior) -> None:
        self._prior, self._gas = prior, _ANY_SHIFT
        self._air, self._most_air = _AIR_UNKNOWN, _AIR_RANGE[1]
        if prior.shift and prior.shift.factor < LEAST_HELIUM:
            self._air = self._most_air = _AIR_IN_AIR
        elif prior.shift:
            apart = (_LOG_FACTORS - np.log(prior.shift.factor)) / _GAS_SPREAD
            self._gas, self._air = _normalised(np.exp(-(apart**2) / 2)), _AIR_IN_HELIUM
        self._helium = self._gas
        self._log_density, self._frames = 0.0, 0.0

    def settle(self, evidence: Frames) -> Estimate:
        heard = evidence.likelihood() + _NEVER_SURE
        change = _CHANGE * (self._gas + _ANY_SHIFT) / 2
        helium = heard[_HELIUM] * len(_ANY_SHIFT) * ((1 - _CHANGE) * self._helium + change)
        # Noise favours no factor. Most factors are helium's, but that is no evidence for helium.
        voice = min((np.log(len(heard)) + heard @ np.log(heard)) / _CLEAR_NATS, 1)
        odds = (heard[~_HELIUM].sum() / helium.sum()) ** max(voice, 0) * self._air / (1 - self._air)
        air, helium = odds / (1 + odds), _normalised(helium)

        is_sudden = self._air > _MOSTLY_AIR and air < 0.5 and not self._prior.shift
        is_sudden &= bool(evidence.voice.sum() < _PHRASE_FRAMES)
        recent = _AIR_MEMORY * self._air + (1 - _AIR_MEMORY) * air
        self._air = float(np.clip(recent, _AIR_RANGE[0], self._most_air))
        drifted = scipy.ndimage.gaussian_filter1d(helium, _DRIFT_BINS)
        self._helium = air * self._helium + (1 - air) * drifted

        given = self._prior.shift  # air under pressure, or a trace of helium, is as was said
        in_air = given if given and given.factor < LEAST_HELIUM else Shift()
        in_helium = self._in_helium(helium, self._follow_density(evidence, 1 - air))
        likely, other = (in_air, in_helium) if air > 0.5 else (in_helium, in_air)
        is_doubtful = is_sudden or _DOUBT[0] < air < _DOUBT[1]
        return Estimate(likely, other if voice == 1 and is_doubtful else None)

    def _in_helium(self, helium: Odds, density: float) -> Shift:
        median = np.interp(0.5, np.cumsum(helium), _LOG_FACTORS + _BIN / 2)
        measured = Shift(round(float(np.exp(median)), 2), round(density, 1))
        given = self._prior.shift
        if given and given.factor >= LEAST_HELIUM and not self._prior.is_contradicted_by(measured):
            return replace(given, factor=measured.factor)
        return measured

    def _follow_density(self, evidence: Frames, helium: float) -> float:
        """A mean over the latest frames that were in helium."""
        heard = float(np.clip(evidence.log_density(), *np.log(_DENSITY_RANGE)))
        frames = self._frames + (new := helium * float(evidence.weights.sum()) + 1e-6)
        self._log_density += (heard - self._log_density) * new / frames
        self._frames = min(frames, _DENSITY_MEMORY_FRAMES)
        return float(np.exp(self._log_density))


def turns(evidence: Frames) -> list[int]:
    """The frames at which a voice in air gives way to one in helium, or the other way round."""
    air, helium = (
        scipy.special.logsumexp(evidence.scores[:, s], axis=1) for s in (~_HELIUM, _HELIUM)
    )
    lead = np.clip(evidence.weights * (air - helium), -4, 4)
    # Viterbi over two states. Only by how much the path that ends in air is ahead matters.
    ahead = list(itertools.accumulate(lead.tolist(), lambda a, b: _within_turn_cost(a) + b))
    in_air, frames = ahead[-1] > 0, []
    for frame in range(len(ahead) - 1, 0, -1):
        if ahead[frame - 1] < -_TURN_COST if in_air else ahead[frame - 1] > _TURN_COST:
            in_air = not in_air
            frames.append(frame)
    edges = [0, *reversed(frames), len(ahead)]
    airs = [evidence[a:b].likelihood()[~_HELIUM].sum() for a, b in itertools.pairwise(edges)]
    sides = zip(edges[1:-1], itertools.pairwise(airs), strict=True)
    return [frame for frame, (before, after) in sides if abs(before - after) > _SURE_OF_TURN]


def _within_turn_cost(lead: float) -> float:
    return min(max(lead, -_TURN_COST), _TURN_COST)


def _normalised(odds: Odds) -> Odds:
    return np.asarray(odds / odds.sum())
