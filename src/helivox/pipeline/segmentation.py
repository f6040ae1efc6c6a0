"""From a recording's blocks to its utterances: the half of the pipeline before Whisper."""

import heapq
import math
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from copy import replace
from dataclasses import dataclass

import numpy as np

from helivox.acoustics import estimator
from helivox.acoustics.bandwidth import narrowness, occupied_hz
from helivox.acoustics.gas import Shift
from helivox.acoustics.tracking import LEAST_HELIUM, Estimate, Prior, ShiftTracker
from helivox.audio.samples import Samples, Seconds, to_samples
from helivox.audio.segmenter import Span
from helivox.errors import BadInput, DamagedAudio
from helivox.pipeline.shift_tracking import Listener, Voices
from helivox.recognition.types import MAX_UTTERANCE
from helivox.transcript import Notice

_LONGEST: Seconds = 20.0
_LONGEST_LIVE: Seconds = 10.0
_COPY_CORRELATION = 0.98
_SAME_POWER = 1.25
_UNUSED = 1e-3
_TURNS = threading.Semaphore(min(max((os.process_cpu_count() or 1) // 2, 1), 4))
"""For recordings. More threads than this only hand the interpreter's lock back and forth."""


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
class Skipped:
    """Ends a channel: how much of its sound the detector did not take for speech."""

    channel: int
    duration: Seconds


type Cut = Utterance | Notice | Skipped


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
        self, rate: int, priors: Mapping[int, Prior], live: bool = False, stretch: float = 1
    ) -> None:
        """`priors` has one for each channel to be cut. No front end will exceed `stretch`."""
        longest = min(_LONGEST_LIVE if live else _LONGEST, (MAX_UTTERANCE - 1) / stretch)
        self._rate, self._live = rate, live
        self._channels, self._priors = list(priors), list(priors.values())
        self._listeners = [Listener(rate, prior, longest) for prior in self._priors]
        self._voices = [Voices(rate, prior) for prior in self._priors]
        self._history = _History()
        self._ready: list[tuple[Seconds, int, Utterance]] = []
        self._told: set[str] = set()
        self._measured: set[int] = set()
        self._copies: set[int] = set()

    @property
    def settled(self) -> Seconds:
        """No utterance that is still to be cut starts before this."""
        return min(listener.segmenter.settled for listener in self._listeners)

    def cut(self, blocks: Iterable[Samples]) -> Iterator[Cut]:
        """What came before any damage is still cut."""
        try:
            for block in blocks:
                yield from self._in_turn(self.push(block))
        except DamagedAudio:
            # The damage explains a channel on which nothing was heard.
            yield from (x for x in self.finish() if not isinstance(x, Skipped) or x.duration)
            raise
        yield from self._in_turn(self.finish())

    def _in_turn(self, cuts: Iterable[Cut]) -> list[Cut]:
        with nullcontext() if self._live else _TURNS:
            return list(cuts)

    def push(self, block: Samples) -> Iterator[Utterance | Notice]:
        """`block` holds all the recording's channels."""
        self._history.add(chosen := block[[channel - 1 for channel in self._channels]])
        for row, listener in enumerate(self._listeners):
            yield from self._extract(row, listener.push(chosen[row]))
        self._history.forget_before(to_samples(self.settled, self._rate))
        yield from self._release(math.inf if self._live else self.settled)

    def finish(self) -> Iterator[Cut]:
        for row, listener in enumerate(self._listeners):
            yield from self._extract(row, listener.flush())
        yield from self._release(math.inf)
        for row, listener in enumerate(self._listeners):
            if (shift := self._priors[row].shift) and not listener.segmenter.heard_speech:
                yield from self._once("narrow", narrowness(self._rate / 2, shift))
            if row not in self._copies:
                yield Skipped(self._channels[row], listener.segmenter.skipped)

    def expect(self, channel: int, shift: Shift | None) -> None:
        """Depth or gas have changed, on a channel whose shift is not fixed."""
        row = self._channels.index(channel)
        self._priors[row] = Prior(shift)
        self._listeners[row].expect(shift)
        self._voices[row] = Voices(self._rate, self._priors[row])

    def unfinished(self, channel: int) -> Utterance | None:
        """What has been said so far, while somebody is surely speaking."""
        row = self._channels.index(channel)
        span = self._listeners[row].segmenter.unfinished()
        if not span or not span.certain:
            return None
        start, stop = self._samples(span)
        raw = self._history.between(start, stop)
        if _original(raw, row) != row:
            return None
        return self._utterance(row, start, raw[row], *self._voices[row].so_far(span, raw[row]))

    def _extract(self, row: int, spans: list[Span]) -> Iterator[Notice]:
        channel = self._channels[row]
        for span in spans:
            end = self._history.length / self._rate  # the detector pads the last moment
            span = replace(span, end=min(span.end, end), speech_end=min(span.speech_end, end))
            start, stop = self._samples(span)
            raw = self._history.between(start, stop)
            if (original := _original(raw, row)) != row:
                self._copies.add(row)
                copy = f"channel {channel} repeats channel {self._channels[original]}"
                yield from self._once(copy, f"{copy}; what they share is transcribed once")
                continue
            for part, heard in self._voices[row].of(span, raw[row]):
                utterance = self._utterance(row, start, raw[row], part, heard)
                heapq.heappush(self._ready, (part.speech_start, channel, utterance))
                if part.certain:
                    yield from self._remarks(row, utterance)

    def _utterance(
        self, row: int, start: int, raw: Samples, part: Span, heard: Estimate
    ) -> Utterance:
        """`raw` begins at the sample `start`."""
        first, last = self._samples(part)
        own, channel = raw[first - start : last - start].copy(), self._channels[row]
        return Utterance(channel, first, part, own, self._rate, heard.shift, heard.rival)

    def _samples(self, span: Span) -> tuple[int, int]:
        return to_samples(span.start, self._rate), to_samples(span.end, self._rate)

    def _remarks(self, row: int, utterance: Utterance) -> Iterator[Notice]:
        prior, heard = self._priors[row], utterance.shift
        subject = f"channel {utterance.channel}: the voice at {utterance.span.speech_start:.1f} s"
        if utterance.rival:
            if prior.shift:
                yield from self._once(
                    f"{row} {prior.shift.factor >= LEAST_HELIUM}",
                    f"{subject} may be in air or in helium, whatever the depth says; "
                    "the voice wins",
                )
            return
        if prior.shift and prior.is_contradicted_by(heard):
            voice = f"has a shift of {heard.factor:.1f}"
            if heard.is_air:
                voice = "is in air or already unscrambled"
            yield from self._once(
                f"{row} {heard.is_air}",
                f"{subject} {voice}, though depth and gas give {prior.shift.factor:.1f}; "
                "the voice wins",
            )
        if row not in self._measured and (not heard.is_air or prior.fixed):
            self._measured.add(row)
            top_hz = occupied_hz(utterance.raw, self._rate)
            yield from self._once("narrow", narrowness(top_hz, heard))

    def _release(self, before: Seconds) -> Iterator[Utterance]:
        while self._ready and self._ready[0][0] < before:
            yield heapq.heappop(self._ready)[2]

    def _once(self, topic: str, message: str | None) -> Iterator[Notice]:
        if message and topic not in self._told:
            self._told.add(topic)
            yield Notice(message)


def whole_clips(
    blocks: Iterable[Samples], rate: int, priors: Mapping[int, Prior]
) -> Iterator[Utterance]:
    """As the papers score a corpus: each channel is one utterance, and its depth is not doubted."""
    channels, history = list(priors), _History()
    for block in blocks:
        history.add(block[[channel - 1 for channel in channels]])
        if history.length > MAX_UTTERANCE * rate:
            raise BadInput(f"a whole clip must fit Whisper's {MAX_UTTERANCE:g} s window")
    audio = history.between(0, history.length)
    end = audio.shape[1] / rate
    for row in distinct_rows(audio):
        prior, span = priors[channels[row]], Span(0, end, 0, end, certain=True)
        shift = prior.shift or ShiftTracker(prior).settle(estimator.listen(audio[row], rate)).shift
        yield Utterance(channels[row], 0, span, audio[row], rate, shift)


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
