"""Getting every live utterance its caption: fresh ones first, the rest behind them, each once.

A channel has one fresh utterance with the pool at a time, so channels take turns. One that waits
too long or fails joins the backlog. It is stored from the moment that it is cut until its caption
is, so after a restart it is read again from the archive.
"""

import itertools
import logging
import threading
import time
import uuid
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from copy import replace

from helivox.audio.samples import Samples, Seconds
from helivox.condition import Condition
from helivox.errors import BadInput, Cancelled, HelivoxError, Unavailable
from helivox.live.entries import LATE, Entry, Kind, Phrase
from helivox.messages import Code, Message
from helivox.pipeline.coverage import in_full
from helivox.pipeline.decoder import Decoded, Decoder, spoken
from helivox.pipeline.events import Utterance
from helivox.pipeline.interims import Interims
from helivox.pipeline.routing import Router
from helivox.pipeline.segmenter import time_within
from helivox.recognition.types import Hypothesis, Priority, Recogniser, Request
from helivox.registry import Registry
from helivox.runtime import logs
from helivox.runtime.threads import Threads, surviving
from helivox_frontend import metrics
from helivox_frontend.alerts.phrase_alerts import Alerts
from helivox_frontend.alerts.second_pass import SecondPass, is_doubtful
from helivox_frontend.captions.backlog import Backlog, Job, PendingSpeech
from helivox_frontend.captions.revision import Revisions, written
from helivox_frontend.records.gaps import NOT_CAPTIONED
from helivox_frontend.records.records import Records

_FRESH: Seconds = 5.0
_DEADLINE: Seconds = 60.0
_ARCHIVED: Seconds = 3.0
_RETRY: Seconds = 1.0
_LATE_AT_ONCE = 2
_FAILURES = 3

log = logging.getLogger(__name__)


class CaptionScheduler:
    def __init__(
        self, records: Records, alerts: Alerts, recogniser: Recogniser, registry: Registry
    ) -> None:
        self._logbook, self._archive, self._alerts = records.logbook, records.archive, alerts
        self._recogniser, self._registry = recogniser, registry
        self._decoders = defaultdict[str, Decoder](lambda: Decoder(self._submit, lambda: _DEADLINE))
        self._second_pass, self._threads = SecondPass(alerts, self._logbook.clock), Threads()
        self._changed = threading.Condition()
        self._lanes: dict[str, deque[Job]] = {}
        self._waiting: dict[str, OrderedDict[str, Seconds]] = defaultdict(OrderedDict)
        """When each utterance with no caption yet ended, by its channel and key."""
        stored: dict[str, PendingSpeech] = self._logbook.all_kept("speech:*", PendingSpeech)
        jobs = sorted(Job(speech.end, key, speech) for key, speech in stored.items())
        for job in jobs:
            self._waiting[job.speech.channel][job.key] = job.end
        self._backlog = Backlog(jobs)
        self._revisions = Revisions(self._logbook, alerts, recogniser, self._is_idle)
        for _ in range(_LATE_AT_ONCE):
            self._threads.start("late captions", self._fill_in, restart=True)

    def add(self, speech: PendingSpeech, samples: Samples, rate: int) -> None:
        job = Job(speech.end, f"speech:{uuid.uuid4().hex}", speech, (samples, rate))
        self._logbook.keep(job.key, speech)
        metrics.CUT_SECONDS.observe(self._logbook.clock.now() - speech.end)
        with self._changed:
            self._waiting[speech.channel][job.key] = job.end
            if speech.channel not in self._lanes:
                self._threads.start("captions", lambda: self._keep_up(speech.channel), restart=True)
            self._lanes.setdefault(speech.channel, deque()).append(job)

    def interims(self, channel: str, condition: Callable[[], Condition]) -> Interims:
        languages = self._decoders[channel].languages
        return Interims(self._recogniser, lambda: self._router(condition()), languages)

    def has_time_for_guesses(self, channel: str) -> bool:
        with self._changed:
            return not (self._backlog or channel in self._lanes or any(self._lanes.values()))

    def show(self, speech: PendingSpeech, guess: Decoded) -> None:
        interim = self._entry(Kind.INTERIM, speech, guess)
        self._logbook.show(interim)
        if phrases := self._alerts.find(interim):
            self._alerts.raise_for(interim, phrases)

    def withdraw_guess(self, channel: str) -> None:
        self._logbook.show(self._logbook.entry(Kind.INTERIM, "", channel=channel))

    def oldest(self) -> dict[str, Seconds]:
        """When each channel's longest-waiting utterance ended."""
        with self._changed:
            return {name: next(iter(ends.values())) for name, ends in self._waiting.items() if ends}

    def close(self, patience: Seconds) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._lanes, patience)
        self._backlog.close()
        self._revisions.close()
        self._threads.stop(timeout=0)  # what waits for the pool is stored, and is taken up again

    def _is_idle(self) -> bool:
        with self._changed:
            return not (self._backlog or self._lanes)

    def _router(self, condition: Condition) -> Router:
        """A saved condition that is gone, unfit or out of reach must not stop the captions."""
        try:
            return Router(condition, self._registry, self._recogniser.model)
        except BadInput, Unavailable:
            return Router(replace(condition, name=None), None, self._recogniser.model)

    def _keep_up(self, channel: str) -> None:
        while True:
            with self._changed:
                if not self._lanes[channel]:
                    del self._lanes[channel]
                    self._changed.notify_all()
                    return
                job = self._lanes[channel].popleft()
            is_fresh = self._logbook.clock.now() - job.end < _FRESH
            if not (is_fresh and self._attempt(job, Priority.FRESH)):
                self._backlog.put(job)
            self.withdraw_guess(channel)

    def _fill_in(self) -> None:
        while job := self._backlog.take():
            if not self._attempt(job, Priority.LATE):
                self._backlog.put(job)
                self._threads.stopping.wait(_RETRY)

    def _attempt(self, job: Job, priority: Priority) -> bool:
        """Whether it is done with."""
        logs.begin_request(job.key.removeprefix("speech:"))
        with surviving("captions"):
            try:
                self._caption(job, priority)
                return True
            except Cancelled, CancelledError, TimeoutError:
                pass
            except Exception as error:
                if not (isinstance(error, HelivoxError) and error.retryable):
                    log.warning("An utterance failed: %s", error)
                    job.failures += 1
                if job.failures >= _FAILURES:
                    gap = self._missed(job.speech, Code.CAPTION_FAILED(cause=error))
                    self._finish(job, [gap], priority)
                    return True
        return False

    def _caption(self, job: Job, priority: Priority) -> None:
        speech, span = job.speech, job.speech.span
        start, end = speech.origin + span.start, speech.origin + span.end
        if not job.audio and self._logbook.clock.now() - end < _ARCHIVED:
            raise Unavailable("its audio is not yet in the archive")
        if not (audio := job.audio or self._archive.clip(speech.channel, start, end)):
            self._finish(job, [self._missed(speech, Code.AUDIO_NOT_KEPT())], priority)
            return
        if job.failures:  # perhaps of its adapter
            router = Router(replace(speech.condition, name=None), None, self._recogniser.model)
        else:
            router = self._router(speech.condition)
        decoder = self._decoders[speech.channel]
        utterance = Utterance(1, 0, span, *audio, speech.shift, speech.rival)
        decoding = decoder.start(logs.stream_id(), utterance, router, priority)
        parts, entries = [part for part in in_full(decoder, decoding) if part.is_speech], []
        for part in parts:
            metrics.count(part.segment)
            kind = Kind.NOT_UNDERSTOOD if part.segment.rejection else Kind.CAPTION
            entries.append(self._entry(kind, speech, part))
        logged, language = self._finish(job, entries, priority), router.condition.language_code()
        # A caption that stands over a gap has the gap's audio too, whose words would come twice.
        spans = itertools.pairwise(part.utterance.span for part in parts)
        are_apart = all(one.end <= other.start for one, other in spans)
        for part, (entry, phrases) in zip(parts, logged, strict=True):
            if are_apart:
                self._revisions.offer(entry, part, router)
            if not phrases and is_doubtful(part.segment, decoder, language):
                entry = replace(entry, late=priority == Priority.LATE)
                self._second_pass.start(entry, decoder, part, router)

    def _finish(
        self, job: Job, entries: list[Entry], priority: Priority
    ) -> list[tuple[Entry, list[Phrase]]]:
        """Log all of an utterance at once, and give each entry with the alert phrases it holds."""
        delay, logged = self._logbook.clock.now() - job.end, []
        alerts = [self._alerts.find(one) if one.kind == Kind.CAPTION else [] for one in entries]
        with self._logbook.writing():
            self._logbook.keep(job.key, None)
            for entry, phrases in zip(entries, alerts, strict=True):
                entry = replace(entry, late=priority == Priority.LATE or delay > LATE)
                logged.append(entry := self._logbook.put(entry))
                self._alerts.raise_for(entry, phrases)
                metrics.CAPTION_SECONDS.labels(str(entry.late).lower()).observe(delay)
        with self._changed:
            del self._waiting[job.speech.channel][job.key]
        for entry in logged:
            facts = {"channel": entry.channel, "entry": entry.id, "delay_s": round(delay, 3)}
            log.info("An utterance is logged.", extra=facts)
        return list(zip(logged, alerts, strict=True))

    def _entry(self, kind: Kind, speech: PendingSpeech, decoded: Decoded) -> Entry:
        segment, shift = decoded.segment, decoded.plan.shift
        span = decoded.utterance.span  # whose margin may have lost a first or last word
        lost = time_within(speech.lost, speech.origin + span.start, speech.origin + span.end)
        return self._logbook.entry(
            kind,
            steady=speech.origin + segment.start,
            duration=round(segment.end - segment.start, 3),
            channel=speech.channel,
            topic=segment.rejection,
            lost_s=round(lost, 3) or None,
            depth_m=speech.condition.depth_m,
            shift=round(shift.factor, 3),
            density=round(shift.density, 2),
            condition=segment.condition,
            **written(segment),
        )

    def _missed(self, speech: PendingSpeech, reason: Message) -> Entry:
        start, end = spoken(speech.span)
        return self._logbook.entry(
            Kind.GAP,
            reason,
            speech.origin + start,
            duration=round(end - start, 3),
            channel=speech.channel,
            topic=NOT_CAPTIONED,
        )

    def _submit(self, request: Request) -> Future[Hypothesis]:
        return self._recogniser.submit(request, time.monotonic() + _DEADLINE)
