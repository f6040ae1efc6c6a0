"""What a transcription yields, and the interface that the pipeline and the client share."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, Self

from helivox.audio.decoding import RawFormat
from helivox.audio.samples import Seconds
from helivox.audio.sources import Source
from helivox.condition import Condition
from helivox.messages import Message
from helivox.recognition.types import Word

_RECORDINGS_AT_ONCE = 8


@dataclass(frozen=True)
class AudioInfo:
    """The first event of every transcription."""

    rate: int
    channels: int


@dataclass(frozen=True)
class Segment:
    """One utterance. Its times, and its words', count from the start of the original audio."""

    channel: int
    """From 1."""
    start: Seconds
    end: Seconds
    text: str
    confidence: float
    shift: float
    language: str
    model: str
    words: tuple[Word, ...] = ()
    rejection: str | None = None
    """Why the speech was not understood. The text is then empty."""
    condition: str | None = None
    """The saved condition that was used."""
    adapter: str | None = None
    """The version that answered; None is the stock model."""
    final: bool = True
    """If not, the channel's next segment replaces it."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the work goes on."""

    message: str
    """`reason` in English, after the channel and time."""
    reason: Message
    channel: int
    time: Seconds | None = None

    @classmethod
    def of(cls, reason: Message, channel: int, time: Seconds | None = None) -> Self:
        when = "" if time is None else f" at {time:.1f} s"
        return cls(f"channel {channel}{when}: {reason}", reason, channel, time)


Event = AudioInfo | Segment | Notice  # no `type`, so that `isinstance` takes it


@dataclass(frozen=True)
class Options:
    channels: tuple[int, ...] = ()
    """From 1. Empty means all."""
    raw: RawFormat | None = None
    """For samples with no header."""
    live: bool = False
    """Cut unbroken speech sooner, go ahead of bulk work, and let no channel wait for another."""
    timeout: Seconds | None = None
    model: str | None = None
    """Fail rather than be answered by another model."""
    interims: bool = False
    """Guess at utterances while they are still being spoken."""


DEFAULT_OPTIONS = Options()


class Transcription(Protocol):
    """Work that is under way. Iterating raises a HelivoxError if it fails."""

    def __iter__(self) -> Iterator[Event]: ...

    def cancel(self) -> None: ...


class Transcriber(Protocol):
    def transcribe(
        self, source: Source, condition: Condition, options: Options = DEFAULT_OPTIONS
    ) -> Transcription:
        """Start at once. Every failure is raised from the result, none from this call."""


def transcribe_all(
    transcriber: Transcriber,
    recordings: Iterable[tuple[Source, Condition]],
    options: Options = DEFAULT_OPTIONS,
) -> Iterator[Transcription]:
    """One transcription for each recording, in order. The next few run too, to fill batches."""
    started: deque[Transcription] = deque()
    try:
        for source, condition in recordings:
            started.append(transcriber.transcribe(source, condition, options))
            if len(started) == _RECORDINGS_AT_ONCE:
                yield started.popleft()
        while started:
            yield started.popleft()
    finally:
        for transcription in started:
            transcription.cancel()
