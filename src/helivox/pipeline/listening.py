"""Correcting a recording for listening, with each voice in it getting its own shift."""

from collections.abc import Iterable

import numpy as np

from helivox.acoustics.gas import Shift
from helivox.acoustics.tracking import Prior
from helivox.audio.samples import Filter, Samples, silence, to_samples
from helivox.condition import Condition
from helivox.pipeline.segmentation import Cut, Cutter, Utterance
from helivox.transcript import Notice


class Following(Filter):
    """Holds an utterance back until its shift is settled. A pause keeps the shift before it."""

    def __init__(self, rate: int, channel: int, prior: Prior, condition: Condition) -> None:
        """`condition` has a front end that keeps the timing."""
        self._rate, self._channel, self._condition = rate, channel, condition
        self._cutter = Cutter(rate, {channel: prior})
        self._shift, self._known = prior.shift or Shift(), prior.shift is not None
        self._corrector = self._make(self._shift)
        self._held, self._passed = silence(0), 0
        self.notices: list[str] = []

    def push(self, samples: Samples) -> Samples:
        self._held = np.concatenate([self._held, samples])
        block = np.broadcast_to(samples, (self._channel, len(samples)))  # it reads its own row
        output = self._follow(self._cutter.push(block))
        return np.concatenate([*output, self._pass(to_samples(self._cutter.settled, self._rate))])

    def flush(self) -> Samples:
        output = self._follow(self._cutter.finish())
        return np.concatenate([*output, self._corrector.apply(self._held)])

    def _follow(self, cuts: Iterable[Cut]) -> list[Samples]:
        output = []
        for cut in cuts:
            if isinstance(cut, Notice):
                self.notices.append(cut.message)
            elif isinstance(cut, Utterance):
                is_new = not self._shift.sounds_like(cut.shift)
                if is_new and (cut.span.certain or not self._known):
                    output += [self._pass(cut.first_sample), self._corrector.flush()]
                    self._shift, self._corrector = cut.shift, self._make(cut.shift)
                self._known = True
            elif cut.duration and not self._known:
                self.notices.append(
                    f"channel {self._channel}: no voice was found to measure the shift by, so it "
                    "is left as it is; give --depth or --shift"
                )
        return output

    def _make(self, shift: Shift) -> Filter:
        return self._condition.correction(shift).for_listening(self._rate, 0)

    def _pass(self, until: int) -> Samples:
        ready, self._held = np.split(self._held, [until - self._passed])
        self._passed += len(ready)
        return self._corrector.push(ready)
