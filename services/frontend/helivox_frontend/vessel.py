"""All of a vessel's live channels, and the watch that is kept over them."""

import threading
from contextlib import suppress
from copy import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from helivox.acoustics.corrections.amgan.correction import voice_corrector
from helivox.acoustics.gas import Shift
from helivox.audio.decoding import read_audio
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Seconds
from helivox.condition import Condition
from helivox.errors import BadInput, Unavailable
from helivox.live.channel import ChannelStatus
from helivox.live.channels_file import read_channels
from helivox.live.entries import SPEECH, Kind
from helivox.live.sources.recorded import Sent
from helivox.pipeline.routing import voice_for
from helivox.recognition.types import Recogniser
from helivox.registry import Registry
from helivox.runtime.settings import Settings
from helivox_frontend.alerts.alarms import Alarms
from helivox_frontend.alerts.phrases import Alerts
from helivox_frontend.alerts.webhook import Webhook
from helivox_frontend.captions.scheduler import CaptionScheduler
from helivox_frontend.channels.buffers import surviving
from helivox_frontend.channels.inputs import Inputs
from helivox_frontend.channels.registry import ByHand, ChannelRegistry, Channels
from helivox_frontend.channels.runner import STALE, ChannelRunner
from helivox_frontend.records.records import Records
from helivox_frontend.records.retention import Retention

BEHIND: Seconds = 15.0
_WATCH_EVERY: Seconds = 0.5
_ALIVE_EVERY: Seconds = 5.0
_VOICES_EVERY: Seconds = 3.0
_DRAIN: Seconds = 3.0


class Vessel:
    def __init__(self, records: Records, settings: Settings, recogniser: Recogniser) -> None:
        self.records, self._logbook, self._clock = records, records.logbook, records.logbook.clock
        self._registry = registry = Registry(settings.store)
        self.channels = ChannelRegistry(self._logbook, registry, self._rearrange)
        self._interrupted = set(self.channels.channels)
        self._bad_file = self._declare(settings)
        keep, reserve = settings.keep_hours * 3600, settings.disk_reserve_mb * 2**20
        self._retention = Retention(records.archive, self._logbook, records.holds, keep, reserve)
        self.alerts, self._alarms = Alerts(records), Alarms(records)
        url = settings.webhook_url
        self._webhook = Webhook(self._logbook, url.get_secret_value()) if url else None
        if not url:  # or one that is set later would be sent all that is old
            self._logbook.keep("posted", None)
        self._captions = CaptionScheduler(records, self.alerts, recogniser, registry)
        self._lines: dict[str, ChannelRunner] = {}
        self._inputs, self._lock, self._closed = Inputs(), threading.RLock(), threading.Event()
        self._started = self._alive = self._clock.now()
        self._rearrange(self.channels.channels, {})
        if self._interrupted:  # only now, since all of the above may take seconds
            self._log_downtime()
            self._interrupted.clear()
        self._watch = threading.Thread(target=self._keep_watch, name="watch", daemon=True)
        self._watch.start()
        threading.Thread(target=self._follow_voices, name="voices", daemon=True).start()

    def line(self, name: str) -> ChannelRunner:
        with self._lock:
            return self._lines[self.channels.get(name).name]

    def send(self, name: str, sent: Sent) -> None:
        self._inputs.send(self.line(name).channel.name, sent)

    def corrected_clip(self, number: int) -> bytes:
        entry = self.records.logbook.get(number, *SPEECH, Kind.ALERT)
        (samples,), rate = read_audio(self.records.clip(number))
        shift = Shift(entry.shift or 1, entry.density or 1)
        try:
            generator = voice_for(Condition(name=entry.condition), self._registry, shift)
        except BadInput, Unavailable:  # an alert must be heard, whatever has become of the store
            generator = None
        with TemporaryDirectory() as folder:
            corrected = voice_corrector(rate, shift, generator).apply(samples)
            write_audio(path := Path(folder, "clip.flac"), [corrected[None]], rate, 1)
            return path.read_bytes()

    def statuses(self) -> list[ChannelStatus]:
        now, oldest = self._clock.now(), self._captions.oldest()
        with self._lock:
            return [
                replace(
                    line.status(self._inputs.feed(name).problem),
                    alarms=self._alarms.of(name) + self._alarms.of(None),
                    behind_s=round(max(now - oldest.get(name, now), 0), 1),
                    skipped_packets=self._inputs.feed(name).skipped.total(),
                )
                for name, line in self._lines.items()
            ]

    def close(self) -> None:
        """What has no caption yet gets one after the next start."""
        self._closed.set()
        self._watch.join()
        stopped = self._clock.now()
        self._rearrange({}, {})
        self._captions.close(_DRAIN)
        if self._webhook:
            self._webhook.close()
        self._logbook.keep("alive", stopped)

    def _declare(self, settings: Settings) -> str | None:
        """A file that someone has broken must not stop a vessel that was running."""
        try:
            if path := settings.channels_file:
                self.channels.declare(read_channels(path))
            else:
                self.channels.declared.clear()
        except BadInput as error:
            if not self.channels.channels:
                raise
            return f"the channels run as they did, since {error}"
        return None

    def _log_downtime(self) -> None:
        gap = self._logbook.entry(Kind.GAP, "", self._logbook.last_alive, topic="not running")
        duration = max((self._clock.utc(self._clock.now()) - gap.time).total_seconds(), 0)
        text = f"Helivox was not running for about {duration:.0f} s"
        self._logbook.put(replace(gap, text=text, duration=duration))

    def _rearrange(self, channels: Channels, by_hand: ByHand) -> None:
        with self._lock:
            old, lines = dict(self._lines), {}
            for name, channel in channels.items():
                if name in old:
                    lines[name] = old.pop(name)
                    lines[name].configure(channel, by_hand.get(name, set()))
                else:
                    lines[name] = ChannelRunner(
                        channel,
                        self.records,
                        self._captions,
                        lambda: self._retention.has_room,
                        resumes=name in self._interrupted,
                    )
            self._inputs.connect(list(lines.values()))
            self._lines = lines
        for line in old.values():
            line.close()

    def _keep_watch(self) -> None:
        while not self._closed.wait(_WATCH_EVERY):
            with surviving("The watch"):
                self._keep_time(now := self._clock.now())
                with self._lock:
                    lines, faults = list(self._lines.values()), self._faults(now)
                for line in lines:
                    line.gaps.log(now)
                self._alarms.update(faults, just_started=now - self._started < STALE + 1)
            with surviving("Retention"):
                if self.channels.channels or self.records.archive.folder.exists():
                    self._retention.tend(self._clock.now())

    def _follow_voices(self) -> None:
        """On a thread of its own, since the store may be slow."""
        while not self._closed.wait(_VOICES_EVERY):
            with surviving("Choosing the voices"), suppress(Unavailable):
                for line in list(self._lines.values()):
                    named = Condition(name=line.channel.condition)
                    if not (shift := line.voice.shift).is_air:
                        line.voice.use(voice_for(named, self._registry, shift))

    def _keep_time(self, now: Seconds) -> None:
        with self._logbook.writing():  # which also retries what the disk has refused
            if jump := self._clock.jump():
                self._logbook.keep("eras", self._clock.eras)
                self._logbook.add(Kind.NOTICE, f"the system clock jumped by {jump:+.1f} s")
            if self._lines and now - self._alive > _ALIVE_EVERY:
                self._alive = now
                self._logbook.keep("alive", now)

    def _faults(self, now: Seconds) -> dict[tuple[str | None, str], str]:
        faults: dict[tuple[str | None, str], str] = {}
        for name, line in self._lines.items():
            for topic, message in line.faults(now, self._inputs.feed(name).problem):
                faults[name, topic] = message
        for name, end in self._captions.oldest().items():
            if now - end > BEHIND:
                faults[name, "behind"] = "captions are behind; they will be filled in"
        recording = sum(line.channel.recording for line in self._lines.values())
        unsaved, unposted = self._logbook.failure, self._webhook and self._webhook.failure
        whole = {
            "disk-full" if not self._retention.has_room else "disk-filling": (
                self._lines and self._retention.warning(recording)
            ),
            "log": unsaved and f"the log waits in memory, and a crash would lose it: {unsaved}",
            "webhook": unposted and f"the webhook fails: {unposted}",
            "channels-file": self._bad_file,
        }
        return faults | {(None, topic): str(text) for topic, text in whole.items() if text}
