"""One channel at work: its audio goes separately to listeners, the archive and the captions."""

import math
import threading
from collections.abc import Callable, Iterator
from copy import replace

from helivox.audio.samples import Seconds
from helivox.errors import BadInput
from helivox.live.channel import Channel, ChannelStatus
from helivox.live.sources.timeline import STALL, Block
from helivox.messages import Code, Message
from helivox.pipeline.crosstalk import Crosstalk
from helivox.registry import Registry
from helivox_frontend.captions.scheduler import CaptionScheduler
from helivox_frontend.channels.analysis import ChannelAnalysis
from helivox_frontend.channels.buffers import BlockBuffer
from helivox_frontend.channels.listeners import Listeners
from helivox_frontend.channels.losses import Losses
from helivox_frontend.channels.recorder import Recorder
from helivox_frontend.channels.signal_health import SignalHealth
from helivox_frontend.records.gaps import NO_AUDIO, NOT_CAPTIONED, Gaps
from helivox_frontend.records.records import Records

DEAD: Seconds = 5.0
STALE: Seconds = 30.0
_ANALYSE_EVERY: Seconds = 0.096  # three steps of the detector


class ChannelRunner:
    def __init__(
        self,
        channel: Channel,
        records: Records,
        captions: CaptionScheduler,
        registry: Registry,
        crosstalk: Crosstalk[str],
        has_room: Callable[[], bool],
        resumes: bool,
    ) -> None:
        """If it `resumes` after a restart, the wait for its first audio is a gap."""
        self._clock, self._lock = records.logbook.clock, threading.Lock()
        self.channel = channel
        self._current = channel  # with what telemetry has said
        self._measured: dict[str, float] = {}
        self._heard_at = self._measured_at = self._clock.now()
        self._end: Seconds | None = None
        self._resumes = resumes
        self._problem: str | None = None
        self._misread: str | None = None
        self._losses, self._skipped_lines = Losses(), 0
        self.voice = Listeners()
        self.voice.send_to(channel.rtp_out, channel.interface)
        self.gaps, self._signal = Gaps(records.logbook, channel.name), SignalHealth(self._heard_at)
        self._recorder = Recorder(records, channel.name, has_room, self.gaps)
        self.analysis = ChannelAnalysis(
            lambda: self._current,
            self.voice,
            captions,
            records.logbook,
            registry,
            crosstalk,
            self._losses,
        )
        self._buffer = BlockBuffer("analysis", _ANALYSE_EVERY, self._analyse)

    def configure(self, channel: Channel, by_hand: set[str]) -> None:
        """What is set `by_hand` stands until telemetry speaks again."""
        old = self.channel
        if (channel.rtp_out, channel.interface) != (old.rtp_out, old.interface):
            self.voice.send_to(channel.rtp_out, channel.interface)
        if channel.captions and not old.captions:
            self.analysis.private_until = self._clock.now()
        with self._lock:
            if (channel.telemetry, channel.layout()) != (old.telemetry, old.layout()):
                self._measured, self._measured_at = {}, self._clock.now()
            self.channel = channel
            try:
                self._measure({k: v for k, v in self._measured.items() if k not in by_hand})
            except BadInput:  # the new gas does not go with them
                self._measure({})

    def push(self, tracks: Block) -> None:
        """From the source's thread, timed as a Feed does. It never waits."""
        channel, count = self.channel, len(tracks.samples)
        if channel.track > count:
            self._problem = f"there is no track {channel.track}: the source has {count}"
            return
        samples = tracks.samples[channel.track - 1 : channel.track]
        block = replace(tracks, samples=samples, start=self._clock.of(tracks.start))
        if self._end is not None and block.start > self._end + 0.01:
            self._lose(self._end, block.start)
        if self._end is None and self._resumes and block.start > self._heard_at + STALL:
            self._lose(self._heard_at, block.start)
        if block.lost:
            self._lose(block.start, block.start + block.lost)
        self._end, self._heard_at, self._problem = block.end, self._clock.now(), None
        if channel.recording:
            self._recorder.push(block)
        if not self._buffer.put(block) and channel.captions:
            self.gaps.note(NOT_CAPTIONED, block.start, block.end)
        self.voice.push(block)

    def read(self, text: str) -> None:
        """A line of telemetry."""
        with self._lock:
            try:
                if values := self.channel.layout().read(text):
                    self._measure(values)
                    self._measured_at, self._misread = self._clock.now(), None
            except (ValueError, BadInput) as error:
                self._skipped_lines, self._misread = self._skipped_lines + 1, str(error)

    def status(self, source_problem: str | None) -> ChannelStatus:
        receiving = self._end is not None and self._clock.now() - self._heard_at < DEAD
        return ChannelStatus(
            self.channel.shown(),
            receiving,
            source_problem or self._problem or self.voice.failure or self._telemetry_problem(),
            self._current.depth_m,
            round(self.voice.shift.factor, 2),
            self._signal.level_dbfs if receiving else None,
            lost_s=round(self._losses.total, 2),
            skipped_lines=self._skipped_lines,
        )

    def faults(self, now: Seconds, source_problem: str | None) -> Iterator[tuple[str, Message]]:
        """Each alarm that should stand, with its message."""
        channel = self.channel
        if now - self._heard_at > DEAD:
            cause = source_problem or self._problem
            yield "dead", (Code.SOURCE_FAILED if cause else Code.DEAD)(cause=cause)
        elif now - self._signal.last_sound > (channel.silence_alarm_s or math.inf):
            yield "dead", Code.FLAT(seconds=channel.silence_alarm_s)
        elif self._losses.is_breaking_up(now):
            yield "breaking-up", Code.BREAKING_UP()
        if self._signal.is_clipping(now):
            yield "clipping", Code.CLIPPING()
        if channel.telemetry and now - self._measured_at > STALE:
            yield "stale-depth", Code.STALE_DEPTH(link=channel.telemetry, seconds=STALE)
        if channel.recording and self._recorder.failure:
            yield "not-recording", Code.NOT_RECORDING(cause=self._recorder.failure)

    def close(self) -> None:
        self.voice.close()
        self._buffer.close()
        self.analysis.finish()
        self._recorder.close()
        if self._end is not None and self._clock.now() - self._heard_at > DEAD:
            self._lose(self._end, self._clock.now())
        self.gaps.log(math.inf)

    def _telemetry_problem(self) -> str | None:
        return self._misread and f"a line of telemetry was skipped: {self._misread}"

    def _analyse(self, blocks: list[Block]) -> None:
        for block in blocks:
            self._signal.push(block)
        self.analysis.push(blocks)

    def _measure(self, values: dict[str, float]) -> None:
        current = replace(self.channel, **values)  # type: ignore[arg-type]  # all are its floats
        current.dive().gas_shift()
        self._measured, self._current = values, current

    def _lose(self, start: Seconds, end: Seconds) -> None:
        self._losses.add(start, end)
        self.gaps.note(NO_AUDIO, start, end)
