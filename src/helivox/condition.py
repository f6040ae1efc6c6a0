"""What the user knows about a recording, and how it should be corrected."""

from dataclasses import dataclass, replace

from helivox.acoustics.front_ends import FRONT_ENDS, FrontEnd
from helivox.acoustics.gas import Shift
from helivox.acoustics.physspeed import Schedule
from helivox.errors import BadInput
from helivox.recognition.languages import parse_language

MAX_VOCABULARY_CHARACTERS = 2_000
"""More than a prompt can hold. The rest of a longer list is never sent to the recogniser."""


@dataclass(frozen=True)
class Condition:
    depth_m: float | None = None
    o2_pct: float | None = None
    n2_pct: float | None = None
    shift: float | None = None
    """Overrides the factor that depth and gas give."""
    language: str | None = None
    """None or "auto" detects it."""
    front_end: str | None = None
    """None is `envelope`, or the front end that a speed or a schedule belongs to."""
    speed: float | None = None
    schedule: Schedule | None = None
    vocabulary: tuple[str, ...] = ()
    air_channels: tuple[int, ...] = ()
    """Channels, from 1, that carry air or unscrambled speech and must not be corrected."""

    def __post_init__(self) -> None:
        if isinstance(self.vocabulary, str):
            raise BadInput("the vocabulary must be a sequence of words or phrases, not one string")
        if any("\ud800" <= character <= "\udfff" for character in "".join(self.vocabulary)):
            raise BadInput("the vocabulary is not UTF-8 text")

    def gas_shift(self) -> Shift | None:
        """None if neither a depth nor a shift is known."""
        if self.depth_m is None:
            if self.o2_pct is not None or self.n2_pct is not None:
                raise BadInput("at what depth was this gas breathed? Give --depth in metres")
            return None if self.shift is None else Shift(self.shift)
        shift = Shift.at(self.depth_m, self.o2_pct, self.n2_pct)
        if self.shift is None:
            return shift
        # A voice that is not shifted, such as an unscrambled one, has no wall effect left either.
        return Shift() if self.shift == 1 else replace(shift, factor=self.shift)

    def make_front_end(self) -> FrontEnd:
        settings = {"physspeed": ("speed", self.speed), "soft-das": ("schedule", self.schedule)}
        given = {owner: word for owner, (word, value) in settings.items() if value is not None}
        name = self.front_end or next(iter(given), "envelope")
        if name not in FRONT_ENDS:
            raise BadInput(f"unknown front end {name!r}; use one of {', '.join(FRONT_ENDS)}")
        for owner, word in given.items():
            if owner != name:
                raise BadInput(f"a {word} belongs to the {owner} front end, not to {name}")
        return FRONT_ENDS[name](self.gas_shift(), self.speed, self.schedule)

    def front_ends(self, count: int, chosen: tuple[int, ...] = ()) -> dict[int, FrontEnd]:
        """The front end for each of a recording's `count` channels, or for those `chosen`."""
        for channel in chosen + self.air_channels:
            if not 1 <= channel <= count:
                raise BadInput(f"there is no channel {channel}: the recording has {count}")
        diver, air = self.make_front_end(), Condition(depth_m=0).make_front_end()
        channels = sorted(chosen or range(1, count + 1))
        return {channel: air if channel in self.air_channels else diver for channel in channels}

    def language_code(self) -> str | None:
        return None if self.language in (None, "", "auto") else parse_language(str(self.language))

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
        self.make_front_end()
        self.language_code()
