"""Correcting a recording for listening, with each voice in it getting its own shift."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import Prior
from helivox.audio.samples import Filter, Samples, silence, to_samples
from helivox.condition import Condition
from helivox.messages import Code
from helivox.pipeline.channel import ChannelPipeline
from helivox.pipeline.events import ChannelEvent, ShiftChange, Skipped
from helivox.transcript import Notice


class ShiftedCorrection(Filter):
    """Takes each of `changes` at its sample. The correction of `condition` must keep the timing."""

    def __init__(self, rate: int, condition: Condition, changes: Iterable[ShiftChange]) -> None:
        self._rate, self._condition, self._changes = rate, condition, deque(changes)
        self._corrector, self._position = Filter(), 0

    def push(self, samples: Samples) -> Samples:
        output, end = [], self._position + len(samples)
        while self._changes and self._changes[0].first_sample < end:
            change = self._changes.popleft()
            before, samples = np.split(samples, [max(change.first_sample - self._position, 0)])
            output.append(self._corrector.apply(before))
            self._position += len(before)
            self._corrector = self._condition.correction(change.shift).for_listening(self._rate, 0)
        self._position = end
        return np.concatenate([*output, self._corrector.push(samples)])

    def flush(self) -> Samples:
        return self._corrector.flush()


class TrackingCorrection(ShiftedCorrection):
    """Holds an utterance back until its shift is settled. A pause keeps the shift before it."""

    def __init__(self, rate: int, condition: Condition, prior: Prior, channel: int = 1) -> None:
        super().__init__(rate, condition, [ShiftChange(0, prior.shift or Shift())])
        self._pipeline, self._held = ChannelPipeline(rate, prior, channel=channel), silence(0)
        self.notices: list[Notice] = []

    def push(self, samples: Samples) -> Samples:
        self._take(self._pipeline.push(samples))
        count = to_samples(self._pipeline.settled, self._rate) - self._position
        settled, self._held = np.split(np.concatenate([self._held, samples]), [count])
        return super().push(settled)

    def flush(self) -> Samples:
        self._take(self._pipeline.finish())
        return np.concatenate([super().push(self._held), super().flush()])

    def _take(self, events: list[ChannelEvent]) -> None:
        for event in events:
            if isinstance(event, ShiftChange):
                self._changes.append(event)
            elif isinstance(event, Notice):
                self.notices.append(event)
            elif isinstance(event, Skipped) and event.duration and not self._pipeline.shift:
                self.notices.append(Notice.of(Code.NO_VOICE(), event.channel))
