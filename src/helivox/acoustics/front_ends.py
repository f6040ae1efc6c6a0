"""Front ends: the ways to make an utterance fit for a recogniser that was trained in air."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from helivox.acoustics.amgan.causal import CausalCorrector
from helivox.acoustics.amgan.weights import AMGAN, read_generator
from helivox.acoustics.envelope import EnvelopeCorrector
from helivox.acoustics.gas import Shift
from helivox.acoustics.physspeed import PAPER_SPEED, Schedule, slow_down
from helivox.audio.samples import SPEECH_RATE, Chain, Filter, Resampler, Samples, Seconds, resample
from helivox.errors import BadInput


@dataclass(frozen=True, eq=False)
class Corrected:
    samples: Samples
    """At SPEECH_RATE."""
    shift: float
    """The factor by which the spectrum was moved down."""
    stretch: float = 1.0
    """How many times as long as the original it lasts."""


def monitor(rate: int, shift: Shift) -> Filter:
    """The streaming correction. It keeps the timing, whatever the front end does."""
    return Filter() if shift.is_air else EnvelopeCorrector(rate, shift)


def voice_corrector(rate: int, shift: Shift, weights: Path | None) -> EnvelopeCorrector:
    """For a listener, as the shift changes. `weights` are those of a causal generator."""
    if weights:
        return CausalCorrector(rate, shift, read_generator(weights))
    return EnvelopeCorrector(rate, shift)


class FrontEnd(ABC):
    shift: Shift
    max_stretch = 1.0
    correction: str
    """The method and its version, for adapters. A change to what it computes needs a new one."""

    @abstractmethod
    def correct(self, samples: Samples, rate: int) -> Corrected:
        """One utterance, for the recogniser."""

    @abstractmethod
    def for_listening(self, rate: int, duration: Seconds) -> Filter:
        """The same correction for a recording of `duration`, in pieces and at its own rate."""


class Envelope(FrontEnd):
    correction = "envelope/1"

    def __init__(self, shift: Shift | None) -> None:
        self.shift = shift or Shift()

    def correct(self, samples: Samples, rate: int) -> Corrected:
        # Correct first: at depth, 16 kHz would keep only the lowest 3 kHz of the voice.
        corrected = self.for_listening(rate, len(samples) / rate).apply(samples)
        return Corrected(resample(corrected, rate, SPEECH_RATE), self.shift.factor)

    def for_listening(self, rate: int, duration: Seconds) -> Filter:
        return monitor(rate, self.shift)


class Untouched(Envelope):
    correction = "none/1"


class Amgan(Envelope):
    def __init__(self, shift: Shift | None, weights: Path | None) -> None:
        super().__init__(shift)
        if not weights:
            raise BadInput(
                f"{AMGAN} needs a generator; train one with --recipe {AMGAN}, and promote it"
            )
        self.generator = read_generator(weights)
        self.correction = f"{AMGAN}/{self.generator.digest}"

    def for_listening(self, rate: int, duration: Seconds) -> Filter:
        if self.shift.is_air:
            return Filter()
        if self.generator.is_causal:
            return CausalCorrector(rate, self.shift, self.generator)
        from helivox.acoustics.amgan.paper import PaperCorrector  # which loads SciPy's parts

        inner = PaperCorrector(self.generator)
        return Chain(Resampler(rate, SPEECH_RATE), inner, Resampler(SPEECH_RATE, rate))


class Resampling(FrontEnd):
    correction = "resampling/1"

    def __init__(self, shift: Shift | None, schedule: Schedule) -> None:
        self.shift = shift or Shift(schedule.short_speed)
        # As in the paper, air is left untouched, under pressure too.
        self._schedule = _fixed(1.0) if abs(self.shift.factor - 1) < 0.01 else schedule
        self.max_stretch = max(self._schedule.short_speed, self._schedule.long_speed)

    def correct(self, samples: Samples, rate: int) -> Corrected:
        speed = self._schedule.speed_for(samples, rate)
        return Corrected(slow_down(samples, rate, speed), shift=speed, stretch=speed)

    def for_listening(self, rate: int, duration: Seconds) -> Filter:
        return Resampler(rate / self._schedule.speed(duration), rate)


def _fixed(speed: float) -> Schedule:
    return Schedule(short_speed=speed, long_speed=speed)


# Each is made from the shift, and from the speed, schedule and generator that were given, if any.
type _Make = Callable[[Shift | None, float | None, Schedule | None, Path | None], FrontEnd]
FRONT_ENDS: dict[str, _Make] = {
    "envelope": lambda shift, *_: Envelope(shift),
    "physspeed": lambda shift, speed, *_: Resampling(
        shift, _fixed(PAPER_SPEED if speed is None else speed)
    ),
    "soft-das": lambda shift, _, schedule, __: Resampling(shift, schedule or Schedule()),
    AMGAN: lambda shift, _, __, generator: Amgan(shift, generator),
    "none": lambda *_: Untouched(Shift()),
}
