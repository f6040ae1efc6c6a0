"""One channel's voices: when somebody speaks, and with what shift."""

import copy
import itertools
from collections import deque
from collections.abc import Iterator
from copy import replace

import numpy as np

from helivox.acoustics import estimator
from helivox.acoustics.corrections.envelope import EnvelopeCorrector, monitor
from helivox.acoustics.gas import Shift
from helivox.acoustics.tracking import LEAST_HELIUM, Estimate, Prior, ShiftTracker, turns
from helivox.audio.lulls import LONG_LULL, LULL, Lulls
from helivox.audio.samples import SPEECH_RATE, Chain, Resampler, Samples, Seconds, to_samples
from helivox.audio.segmenter import Segmenter, Span
from helivox.audio.vad import Frame, SpeechDetector

_MIDDLE = Shift(2.0, density=2.5)
_TURN_WITHIN: Seconds = 0.3
_PAUSE_FRAMES = 5


class Listener:
    """Finds the speech. It listens to corrected audio, which the detector knows.

    The shift is only known once it has been heard, so unless it is fixed there are two ears: one
    for air and one for helium.
    """

    def __init__(self, rate: int, prior: Prior, longest: Seconds) -> None:
        shifts = [prior.shift or _MIDDLE]
        if not prior.fixed:
            in_air = shifts[0].factor < LEAST_HELIUM
            shifts.append(_MIDDLE if in_air else Shift())
        self._ears = [_Ear(rate, shift) for shift in shifts]
        self._lulls, self._still = Lulls(rate), deque[int]()
        self._passed_over, self._power = 0, 0.0
        self.segmenter = Segmenter(longest)

    def expect(self, shift: Shift | None) -> None:
        """The gas has changed."""
        helium = shift if shift and shift.factor >= LEAST_HELIUM else _MIDDLE
        for corrector in (ear.corrector for ear in self._ears):
            if isinstance(corrector, EnvelopeCorrector) and corrector.shift.factor >= LEAST_HELIUM:
                corrector.move(helium)

    def push(self, samples: Samples) -> list[Span]:
        self._hear(*self._lulls.push(samples))
        return self.segmenter.push(list(self._moments()))

    def flush(self) -> list[Span]:
        self._hear(*self._lulls.flush())
        for ear in self._ears:
            ear.flush()
        return self.segmenter.push(list(self._moments())) + self.segmenter.flush()

    def _hear(self, samples: Samples, still: list[int]) -> None:
        self._still += still
        for ear in self._ears if len(samples) else ():
            ear.push(samples)

    def _moments(self) -> Iterator[Frame]:
        """A moment in a lull does not wait for the ears, which may never hear it."""
        while self._still:
            if self._still[0] >= LULL:
                self._passed_over += self._still.popleft() < LONG_LULL
                yield Frame(0.0, self._power)
            elif all(ear.moments for ear in self._ears):
                same = [ear.moments.popleft() for ear in self._ears]
                if self._passed_over:
                    self._passed_over -= 1
                    continue
                self._still.popleft()
                self._power = same[0].power
                yield Frame(max(one.speech for one in same), self._power)
            else:
                return


class _Ear:
    def __init__(self, rate: int, shift: Shift) -> None:
        self.corrector = monitor(rate, shift)
        self._correct = Chain(self.corrector, Resampler(rate, SPEECH_RATE))
        self._detector = SpeechDetector()
        self.moments = deque[Frame]()

    def push(self, samples: Samples) -> None:
        self.moments += self._detector.push(self._correct.push(samples))

    def flush(self) -> None:
        self.moments += self._detector.push(self._correct.flush()) + self._detector.flush()


class Voices:
    """Gives each span its shift, and parts one in which air and helium take turns."""

    def __init__(self, rate: int, prior: Prior) -> None:
        self._rate, self._tracker = rate, ShiftTracker(prior)
        self._fixed = prior.shift if prior.fixed else None

    def so_far(self, span: Span, raw: Samples) -> tuple[Span, Estimate]:
        """The last voice in a span that is still growing. Nothing is learnt from it."""
        twin = copy.copy(self)
        twin._tracker = copy.copy(self._tracker)
        return list(twin.of(span, raw))[-1]

    def of(self, span: Span, raw: Samples) -> Iterator[tuple[Span, Estimate]]:
        if self._fixed:
            yield span, Estimate(self._fixed)
            return
        evidence = estimator.listen(raw, self._rate)
        frames = {self._pause_near(frame, raw) for frame in turns(evidence)}
        times = {frame: span.start + frame * estimator.STEP for frame in sorted(frames)}
        inside = {f: t for f, t in times.items() if span.speech_start < t < span.speech_end}
        edges = [(0, span.start), *inside.items(), (len(evidence.weights), span.end)]
        for (first, start), (last, end) in itertools.pairwise(edges):
            part = replace(span, start=start, speech_start=max(span.speech_start, start))
            part = replace(part, end=end, speech_end=min(span.speech_end, end))
            yield part, self._tracker.settle(evidence[first:last])

    def _pause_near(self, frame: int, raw: Samples) -> int:
        hop = to_samples(estimator.STEP, self._rate)
        reach = round(_TURN_WITHIN / estimator.STEP)
        first = max(frame - reach, 0)
        near = raw[first * hop : (frame + reach) * hop]
        power = near[: len(near) // hop * hop].reshape(-1, hop).var(axis=1)
        quietest = np.convolve(power, np.ones(_PAUSE_FRAMES), "valid").argmin()
        return first + int(quietest) + _PAUSE_FRAMES // 2
