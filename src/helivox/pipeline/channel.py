"""One channel's samples in, its utterances out. It owns no thread and does no I/O."""

from collections.abc import Callable, Iterator

from helivox.acoustics.bandwidth import narrowness, occupied_hz
from helivox.acoustics.shift_tracking import LEAST_HELIUM, Estimate, Prior
from helivox.acoustics.vad import Frames, Vad
from helivox.audio.samples import Samples, Seconds, to_samples
from helivox.messages import Code, Message
from helivox.pipeline.events import ChannelEvent, Interim, ShiftChange, Skipped, Utterance
from helivox.pipeline.history import History
from helivox.pipeline.segmenter import Segmenter, Span
from helivox.pipeline.speaker_turns import TurnSplitter
from helivox.recognition.types import MAX_UTTERANCE
from helivox.transcript import Notice

_LONGEST: Seconds = 20.0
_LONGEST_LIVE: Seconds = 10.0
_INTERIM_EVERY: Seconds = 0.5
_INTERIM_COPY: Seconds = 1.5
"""How much of an interim is tested for crosstalk, since that is done again and again."""
_IDLE_EVERY: Seconds = 0.6
"""How often a silent channel is analysed. It is less than a pause, so no caption waits for it."""


def longest_utterance(live: bool = False, stretch: float = 1.0) -> Seconds:
    """It must still fit a request once a correction has made it `stretch` times as long."""
    return min(_LONGEST_LIVE if live else _LONGEST, (MAX_UTTERANCE - 1) / stretch)


class ChannelPipeline:
    """Detects speech, segments it and tracks its shift. `Decoder` takes it from there."""

    def __init__(
        self,
        rate: int,
        prior: Prior,
        longest: Seconds = _LONGEST,
        interims: bool = False,
        channel: int = 1,
        is_copy: Callable[[Seconds, Seconds], bool] = lambda start, end: False,
    ) -> None:
        """Only a live channel has `interims`. `is_copy` tells if a stretch is crosstalk."""
        self.rate, self._channel, self._is_copy, self._prior = rate, channel, is_copy, prior
        self._vad, self._segmenter = Vad(rate), Segmenter(longest)
        self._tracker, self._history = TurnSplitter(prior), History()
        self._analysed = 0
        self._next_interim = 0 if interims else None
        self._told: set[str | None] = set()
        self._knows_band = False
        self.shift = prior.shift
        """The one belief about the voice, once there is any."""

    @property
    def settled(self) -> Seconds:
        """No utterance that is still to come starts before this."""
        return self._segmenter.settled

    def expect(self, prior: Prior, longest: Seconds) -> list[ChannelEvent]:
        """The settings may have changed. A voice that denied the old depth keeps its shift."""
        old, self._segmenter.longest = self._prior, longest
        if prior.sounds_like(old):
            return []
        self._prior, self._tracker = prior, TurnSplitter(prior)
        if not prior.shift or (
            self.shift and not prior.fixed and old.is_contradicted_by(self.shift)
        ):
            return []
        self.shift = prior.shift
        return [ShiftChange(self._history.length, prior.shift)]

    def push(self, samples: Samples) -> list[ChannelEvent]:
        self._history.add(samples)
        waiting = (self._history.length - self._analysed) / self.rate
        if self._segmenter.is_idle and waiting < _IDLE_EVERY:
            return []
        events = [*self._utterances(self._segmenter.push(self._analyse())), *self._interim()]
        self._history.forget_before(to_samples(self.settled, self.rate))
        return events

    def finish(self) -> list[ChannelEvent]:
        spans = self._segmenter.push(self._analyse() + self._vad.flush()) + self._segmenter.flush()
        events = list(self._utterances(spans))
        if self._prior.shift and not self._segmenter.heard_speech:
            events += self._once(narrowness(self.rate / 2, self._prior.shift))
        return [*events, Skipped(self._channel, self._segmenter.skipped)]

    def _analyse(self) -> Frames:
        first, self._analysed = self._analysed, self._history.length
        return self._vad.push(self._history.between(first, self._analysed))

    def _utterances(self, spans: list[tuple[Span, Frames]]) -> Iterator[ChannelEvent]:
        for span, frames in spans:
            end = self._history.length / self.rate  # the detector pads the last frame
            span = span.between(span.start, min(span.end, end))
            if self._is_copy(span.start, span.end):
                continue
            for part, estimate in self._tracker.track(span, frames):
                utterance = self._utterance(part, estimate)
                yield from self._believe(utterance)
                if part.certain:
                    yield from self._notices(utterance)
                yield utterance

    def _interim(self) -> Iterator[ChannelEvent]:
        if self._next_interim is None or self._history.length < self._next_interim:
            return
        if not (unfinished := self._segmenter.unfinished()) or not (span := unfinished[0]).certain:
            return
        self._next_interim = self._history.length + to_samples(_INTERIM_EVERY, self.rate)
        if not self._is_copy(max(span.start, span.end - _INTERIM_COPY), span.end):
            utterance = self._utterance(*self._tracker.so_far(*unfinished))
            if utterance.span.duration >= _INTERIM_EVERY:
                yield from self._believe(utterance)
            yield Interim(utterance)

    def _believe(self, utterance: Utterance) -> Iterator[ShiftChange]:
        """Live, a change holds for what comes next, so it must be sure.

        A recording's listener gets the change for this same utterance, so the likelier will do.
        """
        is_enough = utterance.span.certain and not utterance.rival
        if self._next_interim is None:
            is_enough = utterance.span.certain or not self.shift
        if is_enough and not (self.shift and self.shift.sounds_like(utterance.shift)):
            self.shift = utterance.shift
            yield ShiftChange(utterance.first_sample, utterance.shift)

    def _utterance(self, span: Span, estimate: Estimate) -> Utterance:
        first = to_samples(span.start, self.rate)
        raw = self._history.between(first, to_samples(span.end, self.rate))
        return Utterance(self._channel, first, span, raw, self.rate, estimate.shift, estimate.rival)

    def _notices(self, utterance: Utterance) -> Iterator[Notice]:
        given, heard, time = self._prior.shift, utterance.shift, utterance.span.speech_start
        if utterance.rival:
            if given:  # it is the same news as a sure contradiction
                topic = Code.IN_AIR if given.factor >= LEAST_HELIUM else Code.OTHER_SHIFT
                yield from self._once(Code.AIR_OR_HELIUM(), time, topic)
            return
        if given and self._prior.is_contradicted_by(heard):
            code = Code.IN_AIR if heard.is_air else Code.OTHER_SHIFT
            yield from self._once(code(shift=heard.factor, expected=given.factor), time)
        if not self._knows_band and (not heard.is_air or self._prior.fixed):
            self._knows_band = True
            yield from self._once(narrowness(occupied_hz(utterance.raw, self.rate), heard))

    def _once(
        self, reason: Message | None, time: Seconds | None = None, topic: Code | None = None
    ) -> Iterator[Notice]:
        if reason and (code := topic.code if topic else reason.code) not in self._told:
            self._told.add(code)
            yield Notice.of(reason, self._channel, time)
