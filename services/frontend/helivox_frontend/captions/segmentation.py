"""Following who speaks on a live channel: its utterances, and the shift for its voice."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial

from helivox.acoustics.gas import Shift
from helivox.acoustics.tracking import Prior
from helivox.audio.samples import Seconds, silence
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.live.channel import Channel
from helivox.live.entries import Kind
from helivox.live.sources.timeline import STALL, Block
from helivox.pipeline.interims import Interims
from helivox.pipeline.segmentation import Cut, Cutter, Utterance
from helivox.transcript import Notice
from helivox_frontend.captions.backlog import PendingSpeech
from helivox_frontend.captions.scheduler import CaptionScheduler
from helivox_frontend.channels.voice import Voice
from helivox_frontend.records.logbook import Logbook

_PEEK_EVERY: Seconds = 0.5
_SAVED_FOR: Seconds = 60.0  # so that not every line of telemetry reads the store
_OTHER_DENSITY = 1.2


class Hearing:
    """For one thread. It waits for neither Redis nor the pool."""

    def __init__(
        self,
        settings: Callable[[], Channel],
        voice: Voice,
        captions: CaptionScheduler,
        logbook: Logbook,
    ) -> None:
        self._settings, self._voice, self._captions, self._logbook = (
            settings,
            voice,
            captions,
            logbook,
        )
        self._channel, self._condition = settings(), Condition()
        self._prior, self._stretch = Prior(), 1.0
        self._saved, self._saved_until = Condition(), -math.inf
        """What the channel's saved condition supplies."""
        self._interims = Interims(
            captions.recogniser, lambda: captions.router(self._condition, captions.recogniser.model)
        )
        self._cutter: Cutter | None = None
        self._rate, self._length, self._origin = 0, 0.0, 0.0
        self._heard_at, self._peek_at = math.inf, 0.0
        self.private_until: Seconds = 0.0
        """When captions were last switched on. Any thread may set it."""
        self._follow_settings()

    def push(self, blocks: list[Block]) -> None:
        self._follow_settings()
        now = self._logbook.clock.now()
        if not blocks and now - self._heard_at > STALL:
            self._pause()
        for block in blocks:
            if block.rate != self._rate:
                self.finish()
            elif not block.follows:
                self._pause()
            if not self._cutter:
                self._cutter = Cutter(block.rate, {1: self._prior}, True, self._stretch)
                self._rate, self._length = block.rate, 0.0
            self._origin = block.start - self._length
            self._length += block.samples.size / block.rate
            self._heard_at = now
            self._take(self._cutter.push(block.samples))
        if blocks and now >= self._peek_at:
            self._peek(now)

    def finish(self) -> None:
        cutter, self._cutter = self._cutter, None
        if cutter:
            self._take(cutter.finish())

    def _pause(self) -> None:
        """The audio has broken off. Silence ends the utterance, and the voices stay known."""
        if self._cutter and self._heard_at < math.inf:
            self._length, self._heard_at = self._length + 1, math.inf
            self._take(self._cutter.push(silence(1, self._rate)))

    def _follow_settings(self) -> None:
        self._channel = self._settings()
        if (condition := self._channel.dive()) == self._condition:
            return
        now = self._logbook.clock.now()
        if now > self._saved_until or condition.name != self._condition.name:
            router = self._captions.router(Condition(name=condition.name), None)
            self._saved, self._stretch = router.condition, router.max_stretch
            self._saved_until = now + _SAVED_FOR
        self._condition, old = condition, self._prior
        try:
            new = condition.over(self._saved).prior()
        except BadInput:  # the saved gas does not go with the channel's
            new = condition.prior()
        if new.fixed == old.fixed and _are_close(old.shift, new.shift, exactly=new.fixed):
            return
        self._prior = new
        if new.fixed or old.fixed:
            self.finish()
        elif self._cutter:
            self._cutter.expect(1, new.shift)
        if new.shift and (new.fixed or not old.is_contradicted_by(self._voice.shift)):
            self._voice.shift = new.shift

    def _peek(self, now: Seconds) -> None:
        utterance = self._cutter.unfinished(1) if self._cutter else None
        if not utterance:
            return
        self._peek_at = now + _PEEK_EVERY
        if utterance.span.speech_end - utterance.span.speech_start >= _PEEK_EVERY:
            self._aim(utterance)
        speech = self._speech(utterance)
        if speech and self._captions.has_time_for_guesses(speech.channel):
            self._interims.offer(utterance, partial(self._captions.show, speech))

    def _take(self, cuts: Iterable[Cut]) -> None:
        for cut in cuts:
            if isinstance(cut, Utterance):
                self._interims.withdraw()
                self._aim(cut)
                if speech := self._speech(cut):
                    self._captions.add(speech, cut.raw, cut.rate)
                else:
                    self._captions.withdraw_guess(self._channel.name)
            elif isinstance(cut, Notice) and self._channel.captions:
                text = re.sub(r"^channel 1: | at [\d.]+ s", "", cut.message)  # the entry says those
                self._logbook.add(Kind.NOTICE, text, channel=self._channel.name)

    def _aim(self, utterance: Utterance) -> None:
        is_sure = utterance.span.certain and not utterance.rival
        if is_sure and not _are_close(self._voice.shift, utterance.shift):
            self._voice.shift = utterance.shift

    def _speech(self, utterance: Utterance) -> PendingSpeech | None:
        """None if captions were off for any of it."""
        channel, span = self._channel, utterance.span
        if not channel.captions or self._origin + span.speech_start < self.private_until:
            return None
        shifts = utterance.shift, utterance.rival
        return PendingSpeech(
            channel.name, self._origin, span, *shifts, self._condition, channel.recording
        )


def _are_close(one: Shift | None, other: Shift | None, exactly: bool = False) -> bool:
    if not one or not other:
        return one == other
    lower, higher = sorted((one.density, other.density))
    same = one.factor == other.factor if exactly else one.sounds_like(other)
    return same and higher < _OTHER_DENSITY * lower
