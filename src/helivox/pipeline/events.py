"""What a channel's pipeline yields."""

from copy import replace
from dataclasses import dataclass

from helivox.acoustics.gas import Shift
from helivox.audio.samples import Samples, Seconds, to_samples
from helivox.pipeline.segmenter import Span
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

    def between(self, start: Seconds, end: Seconds) -> Utterance:
        first, last = (to_samples(time - self.span.start, self.rate) for time in (start, end))
        span, raw = self.span.between(start, end), self.raw[first:last]
        return replace(self, first_sample=self.first_sample + first, span=span, raw=raw)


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
