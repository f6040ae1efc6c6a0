"""What every correction does: it makes an utterance fit for a recogniser trained in air."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from helivox.acoustics.gas import Shift
from helivox.audio.samples import Filter, Samples, Seconds


@dataclass(frozen=True, eq=False)
class Corrected:
    samples: Samples
    """At SPEECH_RATE."""
    shift: float
    """The factor by which the spectrum was moved down."""
    stretch: float = 1.0
    """How many times as long as the original it lasts."""


class Correction(ABC):
    shift: Shift
    max_stretch = 1.0
    follows_voice = False
    """Whether a listener's correction changes with the shift of each utterance."""
    version: str
    """The method and its version, for adapters. A change to what it computes needs a new one."""

    @abstractmethod
    def correct(self, samples: Samples, rate: int) -> Corrected:
        """One utterance, for the recogniser."""

    @abstractmethod
    def for_listening(self, rate: int, duration: Seconds) -> Filter:
        """The same correction for a recording of `duration`, in pieces and at its own rate."""
