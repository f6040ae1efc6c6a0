"""The lines of a vessel's log."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from helivox.audio.samples import Seconds
from helivox.recognition.types import Word


class Kind(StrEnum):
    CAPTION = "caption"
    NOT_UNDERSTOOD = "not-understood"
    INTERIM = "interim"
    """Never stored. An empty one withdraws the one before."""
    GAP = "gap"
    ALERT = "alert"
    ALARM = "alarm"
    CLEARED = "cleared"
    ACKNOWLEDGED = "acknowledged"
    CORRECTED = "corrected"
    REVISED = "revised"
    """A better model's text for an earlier entry, beside the first."""
    HOLD = "hold"
    RELEASED = "released"
    CHANGED = "changed"
    NOTICE = "notice"


SPEECH = Kind.CAPTION, Kind.NOT_UNDERSTOOD
WARNINGS = Kind.ALERT, Kind.ALARM

LATE: Seconds = 10.0
"""A caption or an alert that comes longer after its speech is marked so."""


@dataclass(frozen=True)
class Entry:
    """protos/helivox/v1/live.proto explains the fields."""

    kind: Kind
    time: datetime
    steady: Seconds
    text: str = ""
    channel: str | None = None
    duration: Seconds = 0.0
    id: int = 0
    topic: str | None = None
    late: bool = False
    who: str | None = None
    about: int | None = None
    closed_by: str | None = None
    original: str | None = None

    depth_m: float | None = None
    shift: float | None = None
    density: float | None = None
    confidence: float | None = None
    language: str | None = None
    model: str | None = None
    adapter: str | None = None
    condition: str | None = None
    words: tuple[Word, ...] = ()
    code: str | None = None
    fields: dict[str, str] = field(default_factory=dict, hash=False)
    lost_s: Seconds | None = None


@dataclass(frozen=True)
class Query:
    """Whatever is left out is no limit."""

    text: str = ""
    channels: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    only_open: bool = False
    last: int = 0
    only_corrected: bool = False


@dataclass(frozen=True)
class Phrase:
    text: str
    hold: bool = True
    """Whether its alert holds the audio around it."""
    everyday: bool = False
    """An ordinary word, which counts only when it is called out."""


def stamp(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
