"""Audio in, segments out. The command, the front end and evaluation all run this."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import suppress

from helivox.audio.decoding import AudioReader, open_audio
from helivox.audio.samples import Samples, Seconds
from helivox.audio.sources import Source
from helivox.condition import Condition
from helivox.errors import BadInput, Cancelled, DeadlineExceeded, HelivoxError
from helivox.pipeline.decoder import Asked, Asker
from helivox.pipeline.interims import Interims
from helivox.pipeline.routing import Router
from helivox.pipeline.segmentation import Cut, Cutter, Skipped, Utterance, whole_clips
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
from helivox.transcript import DEFAULT_OPTIONS, AudioInfo, Event, Notice, Options

_UTTERANCES_AHEAD = 32  # enough to fill batches; it is what keeps memory flat
_WORTH_A_NOTICE: Seconds = 2.0


class Pipeline:
    def __init__(
        self, recogniser: Recogniser, registry: Registry | None = None, whole: bool = False
    ) -> None:
        """With `whole`, each channel is one utterance, and there is no detector and no guard."""
        self.recogniser, self.registry, self.whole = recogniser, registry, whole

    def transcribe(
        self, source: Source, condition: Condition, options: Options = DEFAULT_OPTIONS
    ) -> Run:
        return Run(self, source, condition, options)


class Run:
    """One transcription. A thread cuts and submits ahead, while iterating collects the answers."""

    def __init__(
        self, pipeline: Pipeline, source: Source, condition: Condition, options: Options
    ) -> None:
        self._recogniser, self._registry = pipeline.recogniser, pipeline.registry
        self._condition, self._options, self._whole = condition, options, pipeline.whole
        self._id = logs.stream_id()
        self._deadline = None if options.timeout is None else time.monotonic() + options.timeout
        self._items: queue.SimpleQueue[Event | Asked | Skipped | Exception | None] = (
            queue.SimpleQueue()
        )
        self._room = threading.Semaphore(_UTTERANCES_AHEAD)
        self._cancelled = threading.Event()
        self._unanswered: set[Future[Hypothesis]] = set()
        self._admitted = False
        self._asker = Asker(self._submit, self._time_left, not self._whole, options.model)
        threading.Thread(target=self._read, args=[source], name="cutter", daemon=True).start()

    def cancel(self) -> None:
        self._cancelled.set()
        self._items.put(Cancelled("the transcription was cancelled"))
        self._room.release()
        for answer in self._unanswered.copy():
            answer.cancel()

    def __iter__(self) -> Iterator[Event]:
        heard: set[int] = set()
        try:
            while (item := self._items.get(timeout=self._time_left())) is not None:
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, Asked):
                    segment, utterance = self._asker.settle(item), item.utterance
                    self._room.release()
                    heard.add(utterance.channel)
                    yield segment or Notice(
                        f"channel {utterance.channel}: a sound at "
                        f"{utterance.span.speech_start:.1f} s was not understood, and may not be "
                        "speech"
                    )
                elif isinstance(item, Skipped):
                    yield from _skip_notice(item.channel, item.duration, item.channel in heard)
                else:
                    yield item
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
                self._items.put(AudioInfo(audio.rate, audio.channels))
                interims = {
                    channel: Interims(self._recogniser, self._router)
                    for channel in (priors if options.interims else ())
                }
                if self._whole:
                    cuts: Iterator[Cut] = whole_clips(self._blocks(audio), audio.rate, priors)
                else:
                    cutter = Cutter(audio.rate, priors, options.live, router.max_stretch)
                    cuts = cutter.cut(self._blocks(audio, lambda: self._guess(cutter, interims)))
                priority = Priority.FRESH if options.live else Priority.BULK
                for item in cuts:
                    if isinstance(item, Utterance):
                        if item.channel in interims:
                            interims[item.channel].withdraw()
                        self._room.acquire()
                        # A file keeps one adapter, but a live stream may outlast many.
                        if options.live:
                            router = self._route_again(router, item)
                        self._items.put(self._asker.ask(self._id, item, router, priority))
                    else:
                        self._items.put(item)
            self._items.put(None)
        except Exception as error:
            self._items.put(error)

    def _router(self) -> Router:
        return Router(self._condition, self._registry, self._recogniser.model)

    def _route_again(self, router: Router, utterance: Utterance) -> Router:
        """The present routes, unless the change to the registry would end the stream."""
        with suppress(BadInput):
            if (new := self._router()).max_stretch * len(
                utterance.raw
            ) / utterance.rate < MAX_UTTERANCE:
                return new
        return router

    def _guess(self, cutter: Cutter, interims: dict[int, Interims]) -> None:
        for channel, own in interims.items():
            if own.due and (utterance := cutter.unfinished(channel)):
                own.offer(utterance, self._items.put)

    def _blocks(
        self, audio: AudioReader, after_each: Callable[[], None] = lambda: None
    ) -> Iterator[Samples]:
        for block in audio.blocks(0.05 if self._options.live else 2.0):
            if self._cancelled.is_set():
                raise CancelledError
            yield block
            after_each()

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
    sound = f"skipped {skipped:.1f} s of sound that did not seem to be speech"
    if not heard_speech:
        yield Notice(f"channel {channel}: no speech found; {sound if skipped else 'it is silent'}")
    elif skipped >= _WORTH_A_NOTICE:
        yield Notice(f"channel {channel}: {sound}")
