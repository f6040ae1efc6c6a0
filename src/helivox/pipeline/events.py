"""What a channel's pipeline yields."""

from dataclasses import dataclass

from helivox.acoustics.gas import Shift
from helivox.audio.samples import Samples, Seconds
from helivox.audio.segmenter import Span
from helivox.transcript import Notice


@dataclass(frozen=True, eq=False)
class Utterance:
    channel: int
    first_sample: int
    span: Span
    raw: Samples
    rate: int
    shift: Shift
    rival: Shift | None = None
    """Another shift that the voice may well have."""


@dataclass(frozen=True)
class Interim:
    """What has been said so far, while somebody is surely speaking."""

    utterance: Utterance


@dataclass(frozen=True)
class ShiftChange:
    """From this sample on, a listener's correction should have this shift."""

    first_sample: int
    shift: Shift


@dataclass(frozen=True)
class Skipped:
    """Ends a channel: how much of its sound the detector did not take for speech."""

    channel: int
    duration: Seconds


type ChannelEvent = Utterance | Interim | ShiftChange | Notice | Skipped
