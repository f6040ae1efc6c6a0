"""All the channels of a recording: a pipeline for each, with copies left out."""

import heapq
import math
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import cache, partial

import numpy as np

from helivox.acoustics import vad
from helivox.acoustics.shift_tracking import Prior, ShiftTracker
from helivox.audio.samples import Samples, Seconds
from helivox.errors import BadInput, DamagedAudio
from helivox.messages import Code
from helivox.pipeline.channel import ChannelPipeline, longest_utterance
from helivox.pipeline.crosstalk import Crosstalk, Line
from helivox.pipeline.events import ChannelEvent, Skipped, Utterance
from helivox.pipeline.segmenter import Span
from helivox.recognition.types import MAX_UTTERANCE
from helivox.runtime.cores import core_count
from helivox.transcript import Notice

_UNUSED = 1e-3


@cache
def _turns() -> threading.Semaphore:
    """For recordings. More threads than this only hand the interpreter's lock back and forth."""
    return threading.Semaphore(min(max(core_count() // 2, 1), 4))


class RecordingPipeline:
    """Utterances come in order of their start, unless `live`."""

    def __init__(
        self,
        rate: int,
        priors: Mapping[int, Prior],
        live: bool = False,
        stretch: float = 1,
        interims: bool = False,
    ) -> None:
        """`priors` has one for each channel that is wanted. No correction exceeds `stretch`."""
        self._rate, self._live, self._channels = rate, live, list(priors)
        longest = longest_utterance(live, stretch)
        self._pipelines = [
            ChannelPipeline(rate, prior, longest, interims, number, partial(self._is_copy, number))
            for number, prior in priors.items()
        ]
        self._crosstalk, self._length = Crosstalk[int](), 0
        self._copies: set[tuple[int, int]] = set()
        self._notices: list[Notice] = []
        self._ready: list[tuple[Seconds, int, Utterance]] = []

    def run(self, blocks: Iterable[Samples]) -> Iterator[ChannelEvent]:
        """Each block holds all the recording's channels. What came before any damage is used."""
        try:
            for block in blocks:
                yield from self._in_turn(self._push(block))
        except DamagedAudio:
            # The damage explains a channel on which nothing was heard.
            yield from (x for x in self._finish() if not isinstance(x, Skipped) or x.duration)
            raise
        yield from self._in_turn(self._finish())

    def _in_turn(self, events: Iterable[ChannelEvent]) -> list[ChannelEvent]:
        with nullcontext() if self._live else _turns():
            return list(events)

    def _push(self, block: Samples) -> Iterator[ChannelEvent]:
        chosen = [block[channel - 1] for channel in self._channels]
        for channel, row in zip(self._channels, chosen, strict=True):
            self._crosstalk.hear(channel, Line(channel), row, self._rate, self._length / self._rate)
        self._length += block.shape[1]
        events = [
            e for one, row in zip(self._pipelines, chosen, strict=True) for e in one.push(row)
        ]
        settled = min(pipeline.settled for pipeline in self._pipelines)
        for channel in self._channels:
            self._crosstalk.forget(channel, settled)
        yield from self._ordered(events, math.inf if self._live else settled)

    def _finish(self) -> Iterator[ChannelEvent]:
        events = [event for pipeline in self._pipelines for event in pipeline.finish()]
        yield from self._ordered([e for e in events if not isinstance(e, Skipped)], math.inf)
        copies = {channel for channel, _ in self._copies}
        yield from (e for e in events if isinstance(e, Skipped) and e.channel not in copies)

    def _is_copy(self, channel: int, start: Seconds, end: Seconds) -> bool:
        original = self._crosstalk.original(channel, start, end)
        if original and (channel, original) not in self._copies:
            self._copies.add((channel, original))
            self._notices.append(Notice.of(Code.COPY(original=original), channel))
        return original is not None

    def _ordered(self, events: list[ChannelEvent], before: Seconds) -> Iterator[ChannelEvent]:
        notices, self._notices = self._notices, []
        for event in events:
            if isinstance(event, Utterance):
                heapq.heappush(self._ready, (event.span.speech_start, event.channel, event))
        while self._ready and self._ready[0][0] < before:
            yield heapq.heappop(self._ready)[2]
        yield from notices + [event for event in events if not isinstance(event, Utterance)]


def whole_clips(
    blocks: Iterable[Samples], rate: int, priors: Mapping[int, Prior]
) -> Iterator[Utterance]:
    """As the papers score a corpus: each channel is one utterance, and its depth is not doubted."""
    channels, held = list(priors), []
    for block in blocks:
        held.append(block[[channel - 1 for channel in channels]])
        if sum(one.shape[1] for one in held) > MAX_UTTERANCE * rate:
            raise BadInput(f"a whole clip may last {MAX_UTTERANCE:g} s at most")
    audio = np.concatenate(held, axis=1)
    end = audio.shape[1] / rate
    for row in distinct_rows(audio, rate):
        prior, span = priors[channels[row]], Span(0, end, 0, end, certain=True)
        shift = prior.shift or ShiftTracker(prior).settle(vad.listen(audio[row], rate)).shift
        yield Utterance(channels[row], 0, span, audio[row], rate, shift)


def distinct_rows(audio: Samples, rate: int) -> list[int]:
    """The channels of a clip that are neither copies nor unused. There is always one."""
    power = audio.var(axis=1)
    used = [row for row in range(len(audio)) if power[row] > _UNUSED * power.max()]
    crosstalk, end = Crosstalk[int](), audio.shape[1] / rate
    for row in used:
        crosstalk.hear(row, Line(row), audio[row], rate, 0)
    return [row for row in used if crosstalk.original(row, 0, end) is None] or [0]
