"""How a breathing gas under pressure moves the resonances of the vocal tract."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from helivox.errors import BadInput
from helivox.messages import Code

MAX_DEPTH_M = 1000.0
MIN_SHIFT, MAX_SHIFT = 0.8, 4.0
DEFAULT_OXYGEN_BAR = 0.4
WALL_RESONANCE_HZ = 175.0
"""The closed vocal tract's own resonance in air. Measurements lie between 150 and 200 Hz."""


def pressure_bar(depth_m: float) -> float:
    """Absolute pressure in sea water."""
    return 1.013 + 0.1005 * depth_m


@dataclass(frozen=True)
class Gas:
    """A breathing mix by volume. What is neither oxygen nor nitrogen is helium."""

    o2_pct: float
    n2_pct: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.o2_pct <= 100:
            raise BadInput(Code.OXYGEN_RANGE(o2_pct=self.o2_pct), "o2_pct")
        if not 0 <= self.n2_pct <= 100:
            raise BadInput(Code.NITROGEN_RANGE(n2_pct=self.n2_pct), "n2_pct")
        if self.he_pct < -1e-3:
            raise BadInput(Code.GAS_SUM(o2_pct=self.o2_pct, n2_pct=self.n2_pct), "n2_pct")

    @property
    def he_pct(self) -> float:
        return 100 - self.o2_pct - self.n2_pct

    @property
    def molar_mass(self) -> float:
        return (4.0026 * self.he_pct + 28.013 * self.n2_pct + 31.999 * self.o2_pct) / 100

    @property
    def adiabatic_index(self) -> float:
        cv_over_r = (1.5 * self.he_pct + 2.5 * self.n2_pct + 2.54 * self.o2_pct) / 100
        return 1 + 1 / cv_over_r


AIR = Gas(o2_pct=21, n2_pct=79)


@dataclass(frozen=True)
class Shift:
    """The map from a resonance in air to the same resonance in the diver's gas."""

    factor: float = 1.0
    """k: the speed of sound over that in air."""
    density: float = 1.0
    """r: the density over that of air at the surface."""

    def __post_init__(self) -> None:
        if not MIN_SHIFT <= self.factor <= MAX_SHIFT:
            reason = Code.SHIFT_RANGE(shift=self.factor, least=MIN_SHIFT, most=MAX_SHIFT)
            raise BadInput(reason, "shift")

    @classmethod
    def at(cls, depth_m: float, o2_pct: float | None = None, n2_pct: float | None = None) -> Shift:
        """With no gas given: air at the surface, and below it heliox at 0.4 bar of oxygen."""
        if not 0 <= depth_m <= MAX_DEPTH_M:
            raise BadInput(Code.DEPTH_RANGE(depth_m=depth_m, most=MAX_DEPTH_M), "depth_m")
        if depth_m == 0 and o2_pct is None and n2_pct is None:
            return cls()
        pressure = pressure_bar(depth_m)
        if o2_pct is None:
            o2_pct = 100 * DEFAULT_OXYGEN_BAR / pressure
        gas = Gas(o2_pct, n2_pct or 0.0)
        if o2_pct < 1 and o2_pct / 100 * pressure < 0.1:
            raise BadInput(Code.HYPOXIC(o2_pct=o2_pct, depth_m=depth_m), "o2_pct")
        mass = gas.molar_mass / AIR.molar_mass
        return cls(
            factor=math.sqrt(gas.adiabatic_index / AIR.adiabatic_index / mass),
            density=mass * pressure / pressure_bar(0),
        )

    @property
    def is_air(self) -> bool:
        return abs(self.factor - 1) < 0.01 and abs(self.density - 1) < 0.05

    def sounds_like(self, other: Shift) -> bool:
        """Whether the difference is too small to be worth another correction."""
        lower, higher = sorted((self.density, other.density))
        return abs(other.factor / self.factor - 1) <= 0.04 and higher < 1.2 * lower

    def to_heliox(self, air_hz: NDArray[np.float64]) -> NDArray[np.float64]:
        """Fant's wall correction, F = k·sqrt(F_air² + (r − 1)·Fw²), joined to zero below Fw."""
        above = np.maximum(air_hz, WALL_RESONANCE_HZ)
        moved = self.factor * np.sqrt(above**2 + (self.density - 1) * WALL_RESONANCE_HZ**2)
        return np.asarray(moved * air_hz / above)

    def to_air(self, heliox_hz: NDArray[np.float64]) -> NDArray[np.float64]:
        """The inverse of `to_heliox`."""
        above = np.maximum(heliox_hz, self.factor * math.sqrt(self.density) * WALL_RESONANCE_HZ)
        moved = np.sqrt((above / self.factor) ** 2 - (self.density - 1) * WALL_RESONANCE_HZ**2)
        return np.asarray(moved * heliox_hz / above)
