"""What the user knows about a recording, and how it should be corrected."""

from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from helivox.acoustics.corrections.amgan.weights import AMGAN
from helivox.acoustics.corrections.base import Correction
from helivox.acoustics.corrections.physspeed import Schedule
from helivox.acoustics.corrections.table import CORRECTIONS
from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import Prior
from helivox.errors import BadInput
from helivox.messages import Code
from helivox.recognition.languages import parse_language
from helivox.store.files import IF_SET

MAX_VOCABULARY_CHARACTERS = 2_000
"""More than a prompt can hold. The rest of a longer list is never sent to the recogniser."""

NO_ADAPTER, AUTO = "none", "auto"
TRANSCRIBE, TRANSLATE = "transcribe", "translate"


@dataclass(frozen=True)
class Condition:
    depth_m: float | None = None
    o2_pct: float | None = None
    n2_pct: float | None = None
    shift: float | None = None
    """Overrides the factor that depth and gas give, and the one that the voice has."""
    language: str | None = None
    """None or "auto" detects it."""
    front_end: str | None = None
    """None is `envelope`, or the correction that a speed or a schedule belongs to."""
    speed: float | None = None
    schedule: Schedule | None = None
    vocabulary: tuple[str, ...] = ()
    air_channels: tuple[int, ...] = ()
    """Channels, from 1, that carry air or unscrambled speech and must not be corrected."""
    name: str | None = None
    """A saved condition, which supplies whatever is not given here."""
    adapter: str | None = None
    """A version, "starter", or NO_ADAPTER for the stock model. None leaves it to the registry."""
    task: Annotated[str | None, IF_SET] = None
    """TRANSLATE gives English. None is TRANSCRIBE, unless a condition or adapter says so."""
    generator: Annotated[Path | None, IF_SET] = None
    """The weights for `amgan`, which the registry fills in."""

    def __post_init__(self) -> None:
        if isinstance(self.vocabulary, str):
            raise BadInput("the vocabulary must be a sequence of words or phrases, not one string")
        if any("\ud800" <= character <= "\udfff" for character in "".join(self.vocabulary)):
            raise BadInput("the vocabulary is not UTF-8 text")
        if self.task not in (None, TRANSCRIBE, TRANSLATE):
            raise BadInput(f"unknown task {str(self.task)[:40]!r}; use {TRANSCRIBE} or {TRANSLATE}")

    @property
    def translates(self) -> bool:
        return self.task == TRANSLATE

    def gas_shift(self) -> Shift | None:
        """None if neither a depth nor a shift is known."""
        if self.depth_m is None:
            if self.o2_pct is not None or self.n2_pct is not None:
                raise BadInput(Code.DEPTH_NEEDED(), "depth_m")
            return None if self.shift is None else Shift(self.shift)
        shift = Shift.at(self.depth_m, self.o2_pct, self.n2_pct)
        if self.shift is None:
            return shift
        # A voice that is not shifted, such as an unscrambled one, has no wall effect left either.
        return Shift() if self.shift == 1 else replace(shift, factor=self.shift)

    def with_dive_of(self, other: Condition) -> Condition:
        """With the depth, gas and shift that are not given here taken from `other`."""
        if self.depth_m == 0:
            return self
        moved = (self.depth_m, self.o2_pct, self.n2_pct, self.shift) != (None,) * 4
        return replace(
            self,
            depth_m=other.depth_m if self.depth_m is None else self.depth_m,
            o2_pct=other.o2_pct if self.o2_pct is None else self.o2_pct,
            n2_pct=other.n2_pct if self.n2_pct is None else self.n2_pct,
            shift=self.shift if moved else other.shift,
        )

    @property
    def names_front_end(self) -> bool:
        return (self.front_end, self.speed, self.schedule) != (None,) * 3

    def with_front_end_of(self, other: Condition) -> Condition:
        return replace(self, front_end=other.front_end, speed=other.speed, schedule=other.schedule)

    def over(self, other: Condition) -> Condition:
        """With every setting that is not given here taken from `other`."""
        return replace(
            self.with_dive_of(other).with_front_end_of(self if self.names_front_end else other),
            language=self.language or other.language,
            task=self.task or other.task,
            vocabulary=self.vocabulary or other.vocabulary,
            air_channels=self.air_channels or other.air_channels,
        )

    def front_end_label(self) -> str:
        if schedule := self.schedule:
            speeds = f"{schedule.short_speed:g} to {schedule.long_speed:g}"
            return f"soft-das, {schedule.shape} {speeds}" + ", by voiced time" * schedule.voiced
        return f"physspeed {self.speed:g}" if self.speed else self.front_end or "envelope"

    def correction(self, heard: Shift | None = None) -> Correction:
        """For a voice that was `heard` to have that shift, or else for the depth and gas."""
        settings = {"physspeed": ("speed", self.speed), "soft-das": ("schedule", self.schedule)}
        given = {owner: word for owner, (word, value) in settings.items() if value is not None}
        name = self.front_end or next(iter(given), "envelope")
        if name not in CORRECTIONS:
            raise BadInput(f"unknown correction {name!r}; use one of {', '.join(CORRECTIONS)}")
        for owner, word in given.items():
            if owner != name:
                raise BadInput(f"a {word} belongs to the {owner} correction, not to {name}")
        return CORRECTIONS[name](
            heard or self.gas_shift(), self.speed, self.schedule, self.generator
        )

    def priors(self, count: int, chosen: tuple[int, ...] = ()) -> dict[int, Prior]:
        """For each of a recording's `count` channels, or for those `chosen`."""
        for channel in chosen + self.air_channels:
            if not 1 <= channel <= count:
                raise BadInput(f"there is no channel {channel}: the recording has {count}")
        return {c: self.prior(c) for c in sorted(chosen or range(1, count + 1))}

    def prior(self, channel: int | None = None) -> Prior:
        if channel in self.air_channels:
            return Prior(Shift(), fixed=True)
        if self.front_end == "none":
            return Prior(self.gas_shift() or Shift(), fixed=True)
        return Prior(self.gas_shift(), fixed=self.shift is not None)

    def language_code(self) -> str | None:
        return None if self.language in (None, "", AUTO) else parse_language(str(self.language))

    def hints(self) -> tuple[str, ...]:
        hints, room = [], MAX_VOCABULARY_CHARACTERS
        entries = filter(None, (" ".join(entry.split()) for entry in self.vocabulary))
        for entry in dict.fromkeys(entries):  # Whisper would carry on with a repeated one
            if (room := room - len(entry)) < 0:
                break
            hints.append(entry)
        return tuple(hints)

    def check(self) -> None:
        """Raise BadInput now for anything that would stop a transcription later."""
        needs_registry = self.name or self.front_end == AMGAN
        if not needs_registry and self.adapter in (None, NO_ADAPTER):
            self.correction()
        self.language_code()
