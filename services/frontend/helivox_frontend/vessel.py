"""All of a vessel's live channels, and the watch that is kept over them."""

import threading
import time
from contextlib import suppress
from copy import replace
from functools import cache, partial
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
from helivox.messages import Code, Message
from helivox.pipeline.crosstalk import Crosstalk
from helivox.pipeline.routing import voice_for
from helivox.recognition.types import Recogniser
from helivox.registry import Registry
from helivox.runtime import threads
from helivox.runtime.settings import Settings
from helivox_frontend.alerts.alarms import Alarms
from helivox_frontend.alerts.phrase_alerts import Alerts
from helivox_frontend.alerts.webhook import Webhook
from helivox_frontend.captions.scheduler import CaptionScheduler
from helivox_frontend.channels.analysis import saved_settings
from helivox_frontend.channels.inputs import Inputs
from helivox_frontend.channels.registry import ByHand, ChannelRegistry, Channels
from helivox_frontend.channels.runner import STALE, ChannelRunner
from helivox_frontend.records.records import Records
from helivox_frontend.records.retention import Retention

BEHIND: Seconds = 15.0
_WATCH_EVERY: Seconds = 0.5
_ALIVE_EVERY: Seconds = 5.0
_STORE_EVERY: Seconds = 3.0
_FAILURE_SHOWN: Seconds = 60.0
_DRAIN: Seconds = 3.0


class Vessel:
    def __init__(self, records: Records, settings: Settings, recogniser: Recogniser) -> None:
        self.records, self._logbook, self._clock = records, records.logbook, records.logbook.clock
        self._registry = registry = Registry(settings.store)
        self.channels = ChannelRegistry(self._logbook, registry, self._rearrange)
        self._interrupted = set(self.channels.channels)
        self._file, self._file_is_named = settings.channels_file, bool(settings.channels)
        self._bad_file = self._declare(settings)
        keep, reserve = settings.keep_hours * 3600, settings.disk_reserve_mb * 2**20
        self._retention = Retention(records.archive, self._logbook, records.holds, keep, reserve)
        self.alerts, self._alarms = Alerts(records), Alarms(records)
        url = settings.webhook_url
        self._webhook = Webhook(self._logbook, url.get_secret_value()) if url else None
        if not url:  # or one that is set later would be sent all that is old
            self._logbook.keep("posted", None)
        self._captions = CaptionScheduler(records, self.alerts, recogniser, registry)
        self._runners: dict[str, ChannelRunner] = {}
        self._crosstalk = Crosstalk[str]()
        self._inputs, self._lock, self._threads = Inputs(), threading.RLock(), threads.Threads()
        self._started = self._alive = self._clock.now()
        self._rearrange(self.channels.channels, {})
        if self._interrupted:  # only now, since all of the above may take seconds
            self._log_downtime()
            self._interrupted.clear()
        self._threads.every(_WATCH_EVERY, "watch", self._keep_watch)
        self._threads.every(_WATCH_EVERY, "retention", self._tend_archive)
        self._store_thread = threads.Threads()  # apart, since nothing should wait for a slow store
        self._store_thread.every(_STORE_EVERY, "saved conditions", self._follow_store)

    def runner(self, name: str) -> ChannelRunner:
        with self._lock:
            return self._runners[self.channels.get(name).name]

    def send(self, name: str, sent: Sent) -> None:
        self._inputs.send(self.runner(name).channel.name, sent)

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
                    runner.status(self._inputs.feed(name).problem),
                    alarms=self._alarms.of(name) + self._alarms.of(None),
                    behind_s=round(max(now - oldest.get(name, now), 0), 1),
                    skipped_packets=self._inputs.feed(name).skipped.total(),
                )
                for name, runner in self._runners.items()
            ]

    def close(self) -> None:
        """What has no caption yet gets one after the next start."""
        self._store_thread.stop(timeout=0)
        self._threads.stop()
        stopped = self._clock.now()
        self._rearrange({}, {})
        self._captions.close(_DRAIN)
        if self._webhook:
            self._webhook.close()
        self._logbook.keep("alive", stopped)

    def _declare(self, settings: Settings) -> Message | None:
        """A file that someone has broken must not stop a vessel that was running."""
        try:
            if self._file.exists() or (settings.channels and not self.channels.channels):
                self.channels.declare(read_channels(self._file))
        except BadInput as error:
            if not self.channels.channels:
                raise
            return Code.CHANNELS_FILE(cause=error)
        return None

    def _log_downtime(self) -> None:
        since = self._logbook.last_alive
        down = self._clock.utc(self._clock.now()) - self._clock.utc(round(since, 3))
        reason = Code.NOT_RUNNING(seconds=(duration := max(down.total_seconds(), 0)))
        self._logbook.add(Kind.GAP, reason, since, topic="not running", duration=duration)

    def _rearrange(self, channels: Channels, by_hand: ByHand) -> None:
        with self._lock:
            old, runners = dict(self._runners), {}
            for name, channel in channels.items():
                if name in old:
                    runners[name] = old.pop(name)
                    runners[name].configure(channel, by_hand.get(name, set()))
                else:
                    runners[name] = ChannelRunner(
                        channel,
                        self.records,
                        self._captions,
                        self._registry,
                        self._crosstalk,
                        lambda: self._retention.has_room,
                        resumes=name in self._interrupted,
                    )
            self._inputs.connect(list(runners.values()))
            self._runners = runners
        for runner in old.values():
            runner.close()

    def _keep_watch(self) -> None:
        self._keep_time(now := self._clock.now())
        self.channels.file_is_missing = not self._file.exists()
        with self._lock:
            runners, faults = list(self._runners.values()), self._faults(now)
        for runner in runners:
            runner.gaps.log(now)
        self._alarms.update(faults, just_started=now - self._started < STALE + 1)

    def _tend_archive(self) -> None:
        if self.channels.channels or self.records.archive.folder.exists():
            self._retention.tend(self._clock.now())

    def _follow_store(self) -> None:
        """An edit of a saved condition, or a promoted voice, reaches the channels that run."""
        saved = cache(partial(saved_settings, registry=self._registry))
        with suppress(Unavailable):
            for runner in list(self._runners.values()):
                runner.analysis.use(name := runner.channel.condition, saved(name))
                if not (shift := runner.voice.shift).is_air:
                    runner.voice.use(voice_for(Condition(name=name), self._registry, shift))

    def _keep_time(self, now: Seconds) -> None:
        with self._logbook.writing():  # which also retries what the disk has refused
            if jump := self._clock.jump():
                self._logbook.keep("eras", self._clock.eras)
                self._logbook.add(Kind.NOTICE, Code.CLOCK_JUMPED(seconds=jump))
            if self._runners and now - self._alive > _ALIVE_EVERY:
                self._alive = now
                self._logbook.keep("alive", now)

    def _faults(self, now: Seconds) -> dict[tuple[str | None, str], Message]:
        faults: dict[tuple[str | None, str], Message] = {}
        for name, runner in self._runners.items():
            for topic, message in runner.faults(now, self._inputs.feed(name).problem):
                faults[name, topic] = message
        for name, end in self._captions.oldest().items():
            if now - end > BEHIND:
                faults[name, "behind"] = Code.BEHIND()
        recording = sum(runner.channel.recording for runner in self._runners.values())
        unsaved, unposted = self._logbook.failure, self._webhook and self._webhook.failure
        is_missing = self.channels.file_is_missing and (
            self.channels.declared or self._file_is_named
        )
        lately = time.monotonic() - _FAILURE_SHOWN
        failed = ", ".join(work for work, at in threads.failed_at.copy().items() if at > lately)
        whole = {
            "disk-full" if not self._retention.has_room else "disk-filling": (
                self._runners and self._retention.warning(recording)
            ),
            "log": unsaved and Code.LOG_UNSAVED(cause=unsaved),
            "webhook": unposted and Code.WEBHOOK_FAILS(cause=unposted),
            "channels-file": Code.CHANNELS_FILE_MISSING(path=self._file)
            if is_missing
            else not self.channels.file_is_missing and self._bad_file,
            "internal": failed and Code.INTERNAL(work=failed),
        }
        return faults | {(None, topic): m for topic, m in whole.items() if isinstance(m, Message)}
