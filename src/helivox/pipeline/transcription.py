"""Transcribing a file or a stream. The commands, the speech API and the trainer all run this."""

import math
import queue
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing, suppress

from helivox.audio.decoding import AudioReader, open_audio
from helivox.audio.samples import Samples, Seconds
from helivox.audio.sources import Source
from helivox.condition import Condition
from helivox.errors import BadInput, Cancelled, DeadlineExceeded, HelivoxError
from helivox.messages import Code
from helivox.pipeline.coverage import in_full
from helivox.pipeline.decoder import Decoded, Decoder, Decoding
from helivox.pipeline.events import ChannelEvent, Interim, Skipped, Utterance
from helivox.pipeline.interims import Interims
from helivox.pipeline.recording import RecordingPipeline, whole_clips
from helivox.pipeline.routing import Router
from helivox.recognition.checkpoints import DEFAULT_MODEL, model_name
from helivox.recognition.types import (
    MAX_UTTERANCE,
    PATIENCE,
    Hypothesis,
    Priority,
    Recogniser,
    Request,
)
from helivox.registry import Registry
from helivox.runtime import logs
from helivox.runtime.threads import Threads
from helivox.transcript import DEFAULT_OPTIONS, AudioInfo, Event, Notice, Options

_UTTERANCES_AHEAD = 32  # enough to fill batches; it is what keeps memory flat
_WORTH_A_NOTICE: Seconds = 2.0

type _Item = Event | Decoding | Skipped | Exception | None


class Pipeline:
    def __init__(
        self, recogniser: Recogniser, registry: Registry | None = None, whole: bool = False
    ) -> None:
        """With `whole`, each channel is one utterance, and there is no detector and no guard."""
        self.recogniser, self.registry, self.whole = recogniser, registry, whole

    def transcribe(
        self, source: Source, condition: Condition, options: Options = DEFAULT_OPTIONS
    ) -> TranscriptionRun:
        return TranscriptionRun(self, source, condition, options)


class TranscriptionRun:
    """One transcription. A thread segments and submits ahead; iterating collects the answers."""

    def __init__(
        self, pipeline: Pipeline, source: Source, condition: Condition, options: Options
    ) -> None:
        self._recogniser, self._registry = pipeline.recogniser, pipeline.registry
        self._condition, self._options, self._whole = condition, options, pipeline.whole
        self._id = logs.stream_id()
        self._deadline = None if options.timeout is None else time.monotonic() + options.timeout
        self._started, self._items = queue.SimpleQueue[_Item](), queue.SimpleQueue[_Item]()
        self._room = threading.Semaphore(_UTTERANCES_AHEAD)
        self._threads = Threads()
        self._cancelled = self._threads.stopping
        self._unanswered: set[Future[Hypothesis]] = set()
        self._admitted = False
        self._decoder = Decoder(self._submit, self._time_left, not self._whole, options.model)
        self._threads.start("reading", lambda: self._read(source))
        self._threads.start("redirecting", self._redirect)

    def cancel(self) -> None:
        self._threads.stop(timeout=0)  # it may be waiting on a pipe
        self._items.put(Cancelled("the transcription was cancelled"))
        self._started.put(None)
        self._room.release()
        for answer in self._unanswered.copy():
            answer.cancel()

    def __iter__(self) -> Iterator[Event]:
        with closing(self.results()) as results:
            for item in results:
                if not isinstance(item, Decoded):
                    yield item
                elif item.is_speech:
                    yield item.segment
                else:
                    yield Notice.of(
                        Code.SOUND(), item.segment.channel, item.utterance.span.speech_start
                    )

    def results(self) -> Generator[Event | Decoded]:
        """The events, with each final segment beside its audio and its plan."""
        heard: set[int] = set()
        held: list[Decoded] = []  # later parts, which another channel's utterance may come before
        try:
            while (item := self._items.get(timeout=self._time_left())) is not None:
                if isinstance(item, Exception | Skipped):
                    yield from held
                    held = []
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, Decoding):
                    decoder = self._decoder
                    parts = [decoder.finish(item)] if self._whole else in_full(decoder, item)
                    self._room.release()
                    heard.add(item.utterance.channel)
                    until = math.inf if self._options.live else parts[0].segment.start
                    held = sorted(held + parts, key=lambda part: part.segment.start)
                    yield from (part for part in held if part.segment.start <= until)
                    held = [part for part in held if part.segment.start > until]
                elif isinstance(item, Skipped):
                    yield from _skip_notice(item.channel, item.duration, item.channel in heard)
                else:
                    yield item
            yield from held
        except queue.Empty, TimeoutError:
            raise DeadlineExceeded("the deadline passed") from None
        except CancelledError:
            raise Cancelled("the transcription was cancelled") from None
        finally:
            self.cancel()

    def _read(self, source: Source) -> None:
        try:
            router, options = self._router(), self._options
            with open_audio(source, options.raw, options.live) as audio:
                priors = router.condition.priors(audio.channels, options.channels)
                self._started.put(AudioInfo(audio.rate, audio.channels))
                blocks, languages = self._blocks(audio), self._decoder.languages
                interims = {
                    c: Interims(self._recogniser, self._router, languages, options.model)
                    for c in priors
                }
                events: Iterator[ChannelEvent]
                if self._whole:
                    events = whole_clips(blocks, audio.rate, priors)
                else:
                    settings = options.live, router.max_stretch, options.interims
                    events = RecordingPipeline(audio.rate, priors, *settings).run(blocks)
                priority = Priority.FRESH if options.live else Priority.BULK
                for event in events:
                    if isinstance(event, Utterance):
                        interims[event.channel].withdraw()
                        self._room.acquire()
                        # A file keeps one adapter, but a live stream may outlast many.
                        if options.live:
                            router = self._route_again(router, event)
                        self._started.put(self._decoder.start(self._id, event, router, priority))
                    elif isinstance(event, Interim):
                        interims[event.utterance.channel].offer(
                            event.utterance, lambda guess: self._started.put(guess.segment)
                        )
                    elif isinstance(event, Notice | Skipped):
                        self._started.put(event)
            self._started.put(None)
        except Exception as error:
            self._started.put(error)

    def _redirect(self) -> None:
        """Also ahead of the results, so that the second model's batches fill too."""
        try:
            while (item := self._started.get()) is not None:
                self._items.put(
                    self._decoder.redirected(item) if isinstance(item, Decoding) else item
                )
            self._items.put(None)
        except Exception as error:
            self._items.put(error)

    def _router(self) -> Router:
        model, pinned = self._recogniser.model, self._options.model
        model = model_name(pinned) if pinned and model == DEFAULT_MODEL else model
        return Router(self._condition, self._registry, model)

    def _route_again(self, router: Router, utterance: Utterance) -> Router:
        """The present routes, unless the change to the registry would end the stream."""
        with suppress(BadInput):
            if (new := self._router()).max_stretch * len(
                utterance.raw
            ) / utterance.rate < MAX_UTTERANCE:
                return new
        return router

    def _blocks(self, audio: AudioReader) -> Iterator[Samples]:
        for block in audio.blocks(0.05 if self._options.live else 2.0):
            if self._cancelled.is_set():
                raise CancelledError
            yield block

    def _submit(self, request: Request) -> Future[Hypothesis]:
        """A busy pool refuses a new caller at once, but only slows down one that it has let in."""
        give_up = time.monotonic() + PATIENCE
        while not self._cancelled.is_set():
            try:
                answer = self._recogniser.submit(request, self._deadline)
            except HelivoxError as error:
                if not (error.retryable and self._admitted) or time.monotonic() > give_up:
                    raise
                self._cancelled.wait(0.1)
            else:
                self._admitted = True
                self._unanswered.add(answer)
                answer.add_done_callback(self._unanswered.discard)
                if self._cancelled.is_set():
                    answer.cancel()
                return answer
        raise CancelledError

    def _time_left(self) -> Seconds | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)


def _skip_notice(channel: int, skipped: Seconds, heard_speech: bool) -> Iterator[Notice]:
    if not heard_speech:
        yield Notice.of((Code.NO_SPEECH if skipped else Code.SILENT)(seconds=skipped), channel)
    elif skipped >= _WORTH_A_NOTICE:
        yield Notice.of(Code.SKIPPED(seconds=skipped), channel)
