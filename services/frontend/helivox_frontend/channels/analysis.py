"""Driving a live channel's pipeline: utterances go to the captions, and the shift to listeners."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import replace
from functools import partial

from helivox.acoustics.shift_tracking import Prior
from helivox.audio.samples import Seconds, silence
from helivox.condition import Condition
from helivox.errors import BadInput, Unavailable
from helivox.live.channel import Channel
from helivox.live.entries import Kind
from helivox.live.sources.timeline import STALL, Block
from helivox.messages import Code
from helivox.pipeline.channel import ChannelPipeline, longest_utterance
from helivox.pipeline.crosstalk import Crosstalk, Line
from helivox.pipeline.events import ChannelEvent, Interim, ShiftChange, Utterance
from helivox.pipeline.routing import Router
from helivox.registry import Registry
from helivox.transcript import Notice
from helivox_frontend.captions.backlog import PendingSpeech
from helivox_frontend.captions.scheduler import CaptionScheduler
from helivox_frontend.channels.listeners import Listeners
from helivox_frontend.channels.losses import Losses
from helivox_frontend.records.logbook import Logbook

_ANY_RATE = 48_000
_LEAKS_FOR: Seconds = 15.0
"""How long audio is kept for other channels to compare theirs with: a long utterance and more."""


def saved_settings(name: str | None, registry: Registry) -> tuple[Condition, float]:
    """What that saved condition supplies, and the most that a correction may stretch the audio."""
    try:
        router = Router(Condition(name=name), registry, None)
    except BadInput:  # it is gone, or unfit
        return Condition(), 1.0
    return router.condition, router.max_stretch


class ChannelAnalysis:
    """For one thread. It waits for neither Redis nor the pool."""

    def __init__(
        self,
        settings: Callable[[], Channel],
        voice: Listeners,
        captions: CaptionScheduler,
        logbook: Logbook,
        registry: Registry,
        crosstalk: Crosstalk[str],
        losses: Losses,
    ) -> None:
        self._settings, self._voice, self._captions = settings, voice, captions
        self._logbook, self._registry = logbook, registry
        self._crosstalk, self._losses, self._originals = crosstalk, losses, set[str]()
        self._channel = settings()
        self._saved: dict[str | None, tuple[Condition, float]] = {}
        self._interims = captions.interims(self._channel.name, lambda: self._channel.dive())
        self._prior, self._longest = Prior(), longest_utterance(live=True)
        self._pipeline = self._new_pipeline(_ANY_RATE)
        self._followed: object = None
        self._length, self._origin, self._heard_at = 0.0, 0.0, math.inf
        self.private_until: Seconds = 0.0
        """When captions were last switched on. Any thread may set it."""
        self._follow_settings()

    def use(self, name: str | None, saved: tuple[Condition, float]) -> None:
        """From any thread, since a saved condition may be edited at any time."""
        self._saved = {name: saved}

    def push(self, blocks: list[Block]) -> None:
        self._follow_settings()
        now = self._logbook.clock.now()
        if not blocks and now - self._heard_at > STALL:
            self._pause()
        for block in blocks:
            if block.rate != self._pipeline.rate:
                self._restart(block.rate)
            elif not block.follows:
                self._pause()
            self._origin, self._heard_at = block.start - self._length, now
            self._length += block.samples.size / block.rate
            self._share(block)
            self._take(self._pipeline.push(block.samples[0]))

    def finish(self) -> None:
        if self._length:
            self._take(self._pipeline.finish())
        self._length, self._heard_at = 0.0, math.inf
        self._crosstalk.forget(self._channel.name)

    def _new_pipeline(self, rate: int) -> ChannelPipeline:
        return ChannelPipeline(rate, self._prior, self._longest, True, is_copy=self._is_copy)

    def _share(self, block: Block) -> None:
        """A voice is left to its own channel only if that channel captions it."""
        channel = self._channel
        if not channel.captions:
            self._crosstalk.forget(channel.name)
            return
        line = Line(channel.track, channel.own_source)
        self._crosstalk.hear(channel.name, line, block.samples[0], block.rate, block.start)
        self._crosstalk.forget(channel.name, block.start - _LEAKS_FOR)

    def _is_copy(self, start: Seconds, end: Seconds) -> bool:
        name = self._channel.name
        if not (
            original := self._crosstalk.original(name, self._origin + start, self._origin + end)
        ):
            return False
        if original not in self._originals:
            self._originals.add(original)
            self._logbook.add(Kind.NOTICE, Code.COPY(original=original), channel=name)
        self._interims.withdraw()
        self._captions.withdraw_guess(name)
        return True

    def _restart(self, rate: int) -> None:
        self.finish()
        self._pipeline = self._new_pipeline(rate)
        self._voice.shift = self._prior.shift or self._voice.shift

    def _pause(self) -> None:
        """The audio has broken off. Silence ends the utterance, and the voices stay known."""
        if self._heard_at < math.inf:
            self._length, self._heard_at = self._length + 1, math.inf
            self._take(self._pipeline.push(silence(self._pipeline.rate)))

    def _follow_settings(self) -> None:
        self._channel = channel = self._settings()
        if not (saved := self._saved.get(channel.condition)):
            saved = Condition(), 1.0
            with suppress(Unavailable):
                saved = saved_settings(channel.condition, self._registry)
            self.use(channel.condition, saved)
        if (channel, saved) == self._followed:
            return
        self._followed, (condition, stretch) = (channel, saved), saved
        try:
            # Listeners need the voice's shift, even where the recogniser gets no correction.
            prior = replace(channel.dive().over(condition), front_end=None).prior()
        except BadInput:  # the saved gas does not go with the channel's
            prior = channel.dive().prior()
        self._prior, self._longest = prior, longest_utterance(True, stretch)
        self._take(self._pipeline.expect(prior, self._longest))

    def _take(self, events: Iterable[ChannelEvent]) -> None:
        name = self._channel.name
        for event in events:
            match event:
                case ShiftChange(shift=shift):
                    self._voice.shift = shift
                case Interim(utterance) if self._captions.has_time_for_guesses(name):
                    if speech := self._pending(utterance):
                        self._interims.offer(utterance, partial(self._captions.show, speech))
                case Utterance():
                    self._interims.withdraw()
                    if speech := self._pending(event):
                        self._captions.add(speech, event.raw, event.rate)
                    else:
                        self._captions.withdraw_guess(name)
                case Notice(reason=reason) if self._channel.captions:
                    self._logbook.add(Kind.NOTICE, reason, channel=name)

    def _pending(self, utterance: Utterance) -> PendingSpeech | None:
        """None if captions were off for any of it."""
        channel, span = self._channel, utterance.span
        if not channel.captions or self._origin + span.speech_start < self.private_until:
            return None
        shifts = utterance.shift, utterance.rival
        lost = self._losses.between(self._origin + span.start, self._origin + span.end)
        return PendingSpeech(
            channel.name, self._origin, span, *shifts, channel.dive(), channel.recording, lost
        )
