"""Voice activity on one raw channel, whose voice may be in air or in helium."""

from collections import deque
from collections.abc import Iterator

from helivox.acoustics.corrections.envelope import monitor
from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import LEAST_HELIUM, Prior
from helivox.audio.lulls import LONG_LULL, LULL, Lulls
from helivox.audio.samples import SPEECH_RATE, Resampler, Samples
from helivox.audio.vad import Frame, SpeechDetector

_MIDDLE = Shift(2.0, density=2.5)


class HeliumVad:
    """The detector knows only speech in air, and the shift is not known until speech is found.

    So unless the shift is fixed, it gets a correction for air and one for helium. With any one
    correction for both, it loses about one lone syllable in a hundred.
    """

    def __init__(self, rate: int, prior: Prior) -> None:
        self._detectors = [_CorrectedDetector(rate, shift) for shift in _shifts(prior)]
        self._lulls, self._still = Lulls(rate), deque[int]()
        self._passed_over, self._power = 0, 0.0

    def expect(self, prior: Prior) -> None:
        """For a prior that is fixed if, and only if, the first one was."""
        for detector, shift in zip(self._detectors, _shifts(prior), strict=True):
            detector.move(shift)

    def push(self, samples: Samples) -> list[Frame]:
        self._detect(*self._lulls.push(samples))
        return list(self._frames())

    def flush(self) -> list[Frame]:
        self._detect(*self._lulls.flush())
        for detector in self._detectors:
            detector.flush()
        return list(self._frames())

    def _detect(self, samples: Samples, still: list[int]) -> None:
        self._still += still
        for detector in self._detectors if len(samples) else ():
            detector.push(samples)

    def _frames(self) -> Iterator[Frame]:
        """A frame in a lull does not wait for the detectors, which may never get it."""
        while self._still:
            if self._still[0] >= LULL:
                self._passed_over += self._still.popleft() < LONG_LULL
                yield Frame(0.0, self._power)
            elif all(detector.frames for detector in self._detectors):
                same = [detector.frames.popleft() for detector in self._detectors]
                if self._passed_over:
                    self._passed_over -= 1
                    continue
                self._still.popleft()
                self._power = same[0].power
                yield Frame(max(frame.speech for frame in same), self._power)
            else:
                return


class _CorrectedDetector:
    def __init__(self, rate: int, shift: Shift) -> None:
        self._rate, self._corrector = rate, monitor(rate, shift)
        self._resampler, self._detector = Resampler(rate, SPEECH_RATE), SpeechDetector()
        self.frames = deque[Frame]()

    def move(self, shift: Shift) -> None:
        self.frames += self._detector.push(self._resampler.push(self._corrector.flush()))
        self._corrector = monitor(self._rate, shift)

    def push(self, samples: Samples) -> None:
        self.frames += self._detector.push(self._resampler.push(self._corrector.push(samples)))

    def flush(self) -> None:
        rest = self._resampler.apply(self._corrector.flush())
        self.frames += self._detector.push(rest) + self._detector.flush()


def _shifts(prior: Prior) -> list[Shift]:
    likely = prior.shift or _MIDDLE
    return (
        [likely] if prior.fixed else [likely, _MIDDLE if likely.factor < LEAST_HELIUM else Shift()]
    )
