"""From a recording's blocks to its utterances: the half of the pipeline before Whisper."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from helivox.acoustics.bandwidth import narrowness, occupied_hz
from helivox.acoustics.front_ends import FrontEnd
from helivox.audio.detector import SpeechDetector
from helivox.audio.samples import SPEECH_RATE, Chain, Resampler, Samples, Seconds, to_samples
from helivox.audio.segmenting import Segmenter, Span
from helivox.errors import DamagedAudio
from helivox.recognition.contract import WINDOW
from helivox.transcript import Notice

_LONGEST: Seconds = 20.0
_LONGEST_LIVE: Seconds = 10.0
_COPY_CORRELATION = 0.98
_SAME_POWER = 1.25
_UNUSED = 1e-3


@dataclass(frozen=True, eq=False)
class Utterance:
    channel: int
    first_sample: int
    span: Span
    raw: Samples
    rate: int


@dataclass(frozen=True)
class Skipped:
    """Ends a channel: how much of its sound the detector did not take for speech."""

    channel: int
    duration: Seconds


class _Listener:
    """Finds the speech on one channel. It listens to corrected audio, which the detector knows."""

    def __init__(self, rate: int, front_end: FrontEnd, longest: Seconds) -> None:
        self._correct = Chain(front_end.monitor(rate), Resampler(rate, SPEECH_RATE))
        self._detector = SpeechDetector()
        self.segmenter = Segmenter(longest)

    def push(self, samples: Samples) -> list[Span]:
        return self.segmenter.push(self._detector.push(self._correct.push(samples)))

    def flush(self) -> list[Span]:
        moments = self._detector.push(self._correct.flush()) + self._detector.flush()
        return self.segmenter.push(moments) + self.segmenter.flush()


class _History:
    """The raw audio of all channels that an utterance may still need."""

    def __init__(self) -> None:
        self._blocks: deque[tuple[int, Samples]] = deque()
        self.length = 0

    def add(self, block: Samples) -> None:
        self._blocks.append((self.length, block))
        self.length += block.shape[1]

    def between(self, start: int, end: int) -> Samples:
        parts = [block[:, max(start - at, 0) : max(end - at, 0)] for at, block in self._blocks]
        return np.concatenate(parts, axis=1)

    def forget_before(self, sample: int) -> None:
        while len(self._blocks) > 1 and self._blocks[1][0] <= sample:
            self._blocks.popleft()


class Cutter:
    """Cuts each channel by itself. Utterances come in order of their start, unless `live`."""

    def __init__(
        self, rate: int, front_ends: Mapping[int, FrontEnd], live: bool, stretch: float
    ) -> None:
        """`front_ends` has one for each channel that is to be cut. None will exceed `stretch`."""
        longest = min(_LONGEST_LIVE if live else _LONGEST, (WINDOW - 1) / stretch)
        self._rate, self._live = rate, live
        self._channels, self._front_ends = list(front_ends), list(front_ends.values())
        self._listeners = [_Listener(rate, front_end, longest) for front_end in self._front_ends]
        self._history = _History()
        self._ready: list[tuple[Seconds, int, Utterance]] = []
        self._told: set[str] = set()
        self._measured: set[int] = set()
        self._copies: set[int] = set()

    def cut(self, blocks: Iterable[Samples]) -> Iterator[Utterance | Notice | Skipped]:
        """Blocks hold all the recording's channels. What came before any damage is still cut."""
        for front_end in self._front_ends:
            yield from self._once("narrow", narrowness(self._rate / 2, front_end.shift))
        rows = [channel - 1 for channel in self._channels]
        try:
            for block in blocks:
                self._history.add(chosen := block[rows])
                for row, listener in enumerate(self._listeners):
                    yield from self._extract(row, listener.push(chosen[row]))
                settled = min(listener.segmenter.settled for listener in self._listeners)
                self._history.forget_before(to_samples(settled, self._rate))
                yield from self._release(math.inf if self._live else settled)
        except DamagedAudio:
            # The damage explains a channel on which nothing was heard.
            yield from (x for x in self._finish() if not isinstance(x, Skipped) or x.duration)
            raise
        yield from self._finish()

    def _finish(self) -> Iterator[Utterance | Notice | Skipped]:
        for row, listener in enumerate(self._listeners):
            yield from self._extract(row, listener.flush())
        yield from self._release(math.inf)
        for row, listener in enumerate(self._listeners):
            if row not in self._copies:
                yield Skipped(self._channels[row], listener.segmenter.skipped)

    def _extract(self, row: int, spans: list[Span]) -> Iterator[Notice]:
        channel, front_end = self._channels[row], self._front_ends[row]
        for span in spans:
            first = to_samples(span.start, self._rate)
            raw = self._history.between(first, to_samples(span.end, self._rate))
            if (original := _original(raw, row)) != row:
                self._copies.add(row)
                copy = f"channel {channel} repeats channel {self._channels[original]}"
                yield from self._once(copy, f"{copy}; what they share is transcribed once")
                continue
            if span.certain and row not in self._measured:
                self._measured.add(row)
                top_hz = occupied_hz(raw[row], self._rate)
                yield from self._once("narrow", narrowness(top_hz, front_end.shift))
            end = self._history.length / self._rate  # the detector pads the last moment
            span = replace(span, end=min(span.end, end), speech_end=min(span.speech_end, end))
            utterance = Utterance(channel, first, span, raw[row].copy(), self._rate)
            heapq.heappush(self._ready, (span.speech_start, channel, utterance))

    def _release(self, before: Seconds) -> Iterator[Utterance]:
        while self._ready and self._ready[0][0] < before:
            yield heapq.heappop(self._ready)[2]

    def _once(self, topic: str, message: str | None) -> Iterator[Notice]:
        if message and topic not in self._told:
            self._told.add(topic)
            yield Notice(message)


def whole_clips(blocks: Iterable[Samples], rate: int, channels: list[int]) -> Iterator[Utterance]:
    """Each channel as one utterance, with no detector, as the papers score a corpus."""
    audio = np.concatenate(list(blocks), axis=1)[[channel - 1 for channel in channels]]
    end = audio.shape[1] / rate
    for row in distinct_rows(audio):
        yield Utterance(channels[row], 0, Span(0, end, 0, end, certain=True), audio[row], rate)


def distinct_rows(audio: Samples) -> list[int]:
    """The channels of a clip that are neither copies nor unused. There is always one."""
    power = audio.var(axis=1)
    used = [row for row in range(len(audio)) if power[row] > _UNUSED * power.max()]
    return [row for row in used if _original(audio, row) == row] or [int(power.argmax())]


def _original(raw: Samples, row: int) -> int:
    """Of the rows that carry this row's signal, inverted or not, the first of the loudest."""
    power = np.einsum("ct,ct->c", raw, raw, dtype=np.float64)
    shared = np.abs(np.einsum("ct,t->c", raw, raw[row], dtype=np.float64))
    alike = shared > _COPY_CORRELATION * np.sqrt(power * power[row])
    alike[row] = True
    return int(np.argmax(alike & (power * _SAME_POWER >= power[alike].max())))
