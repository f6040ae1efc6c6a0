"""All the channels of a recording: a pipeline for each, with copies left out."""

import heapq
import math
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import cache, partial

import numpy as np

from helivox.acoustics import estimator
from helivox.acoustics.shift_tracking import Prior, ShiftTracker
from helivox.audio.samples import Samples, Seconds, to_samples
from helivox.audio.segmenter import Span
from helivox.errors import BadInput, DamagedAudio
from helivox.messages import Code
from helivox.pipeline.channel import ChannelPipeline, History, longest_utterance
from helivox.pipeline.events import ChannelEvent, Skipped, Utterance
from helivox.recognition.types import MAX_UTTERANCE
from helivox.runtime.cores import core_count
from helivox.transcript import Notice

_COPY_CORRELATION = 0.98
_SAME_POWER = 1.25
_UNUSED = 1e-3


@cache
def _turns() -> threading.Semaphore:
    """For recordings. More threads than this only hand the interpreter's lock back and forth."""
    return threading.Semaphore(min(max(core_count() // 2, 1), 4))


class _Copies:
    """Finds the utterances that only repeat another channel's."""

    def __init__(self, channels: list[int]) -> None:
        self._channels, self.history = channels, History()
        self.found: set[tuple[int, int]] = set()
        self.notices: list[Notice] = []

    def is_copy(self, row: int, start: int, end: int) -> bool:
        if len(self._channels) == 1:
            return False
        channel = self._channels[row]
        original = self._channels[_original(self.history.between(start, end), row)]
        if original != channel and (channel, original) not in self.found:
            self.found.add((channel, original))
            self.notices.append(Notice.of(Code.COPY(original=original), channel))
        return original != channel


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
        longest, self._copies = longest_utterance(live, stretch), _Copies(self._channels)
        is_copy = self._copies.is_copy
        self._pipelines = [
            ChannelPipeline(rate, prior, longest, interims, channel, partial(is_copy, row))
            for row, (channel, prior) in enumerate(priors.items())
        ]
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
        self._copies.history.add(chosen := block[[channel - 1 for channel in self._channels]])
        events = [
            e for one, row in zip(self._pipelines, chosen, strict=True) for e in one.push(row)
        ]
        settled = min(pipeline.settled for pipeline in self._pipelines)
        self._copies.history.forget_before(to_samples(settled, self._rate))
        yield from self._ordered(events, math.inf if self._live else settled)

    def _finish(self) -> Iterator[ChannelEvent]:
        events = [event for pipeline in self._pipelines for event in pipeline.finish()]
        yield from self._ordered([e for e in events if not isinstance(e, Skipped)], math.inf)
        copies = {channel for channel, _ in self._copies.found}
        yield from (e for e in events if isinstance(e, Skipped) and e.channel not in copies)

    def _ordered(self, events: list[ChannelEvent], before: Seconds) -> Iterator[ChannelEvent]:
        notices, self._copies.notices = self._copies.notices, []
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
    channels, history = list(priors), History()
    for block in blocks:
        history.add(block[[channel - 1 for channel in channels]])
        if history.length > MAX_UTTERANCE * rate:
            raise BadInput(f"a whole clip may last {MAX_UTTERANCE:g} s at most")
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
