"""Audio in, segments out. The command, the front end and evaluation all run this."""

import queue
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, replace

from helivox.acoustics.front_ends import Corrected
from helivox.audio.decoding import AudioReader, open_audio
from helivox.audio.samples import Samples, Seconds
from helivox.audio.sources import Source
from helivox.condition import Condition
from helivox.cutting import Cutter, Skipped, Utterance, whole_clips
from helivox.errors import BadInput, Cancelled, DeadlineExceeded, HelivoxError
from helivox.recognition.contract import PATIENCE, WINDOW, Hypothesis, Recogniser, Request
from helivox.recognition.guards import NOT_SPEECH
from helivox.registry import Registry
from helivox.routing import Router, Routes
from helivox.transcript import DEFAULT_OPTIONS, AudioInfo, Event, Notice, Options, Segment

_UTTERANCES_AHEAD = 32  # enough to fill batches; it is what keeps memory flat
_SURE_OF_LANGUAGE = 0.9
_WORTH_A_NOTICE: Seconds = 2.0
_DETECTOR_LAG: Seconds = 0.1


class Pipeline:
    def __init__(
        self, recogniser: Recogniser, registry: Registry | None = None, whole: bool = False
    ) -> None:
        """With `whole`, each channel is one utterance, and there is no detector and no guard."""
        self.recogniser, self.registry, self.whole = recogniser, registry, whole

    def transcribe(
        self, source: Source, condition: Condition, options: Options = DEFAULT_OPTIONS
    ) -> "Run":
        return Run(self, source, condition, options)


@dataclass(frozen=True)
class _Asked:
    utterance: Utterance
    routes: Routes
    condition: Condition
    audio: Corrected
    answer: Future[Hypothesis]
    rival: "_Asked | None" = None
    """The same utterance with its other shift."""


class Run:
    """One transcription. A thread cuts and submits ahead, while iterating collects the answers."""

    def __init__(
        self, pipeline: Pipeline, source: Source, condition: Condition, options: Options
    ) -> None:
        self._recogniser, self._registry = pipeline.recogniser, pipeline.registry
        self._condition, self._options, self._whole = condition, options, pipeline.whole
        self._id = uuid.uuid4().hex
        self._deadline = None if options.timeout is None else time.monotonic() + options.timeout
        self._items: queue.SimpleQueue[AudioInfo | Notice | _Asked | Skipped | Exception | None]
        self._items = queue.SimpleQueue()
        self._room = threading.Semaphore(_UTTERANCES_AHEAD)
        self._cancelled = threading.Event()
        self._unanswered: set[Future[Hypothesis]] = set()
        self._admitted = False
        self._languages: dict[int, str] = {}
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
                if isinstance(item, _Asked):
                    (asked, hypothesis), utterance = self._settle(item), item.utterance
                    self._room.release()
                    heard.add(utterance.channel)
                    span = utterance.span
                    if hypothesis.rejection == NOT_SPEECH and not span.certain:
                        yield Notice(
                            f"channel {utterance.channel}: a sound at {span.speech_start:.1f} s "
                            "was not understood, and may not be speech"
                        )
                    else:
                        yield _segment(asked, hypothesis)
                elif isinstance(item, Skipped):
                    yield from _skip_notice(item.channel, item.duration, item.channel in heard)
                else:
                    yield item
        except (queue.Empty, TimeoutError):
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
                blocks = self._blocks(audio)
                for item in (
                    whole_clips(blocks, audio.rate, priors)
                    if self._whole
                    else Cutter(audio.rate, priors, options.live, router.max_stretch).cut(blocks)
                ):
                    if isinstance(item, Utterance):
                        self._room.acquire()
                        # A file keeps one adapter, but a live stream may outlast many.
                        if options.live:
                            router = self._route_again(router, item)
                        self._items.put(self._ask_first(item, router))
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
            if (new := self._router()).max_stretch * len(utterance.raw) / utterance.rate < WINDOW:
                return new
        return router

    def _ask_first(self, utterance: Utterance, router: Router) -> _Asked:
        routes = router.routes(utterance.shift)
        asked = self._ask(utterance, routes, routes.default)
        if not utterance.rival:
            return asked
        other, routes = replace(utterance, shift=utterance.rival), router.routes(utterance.rival)
        return replace(asked, rival=self._ask(other, routes, routes.default, revision=1))

    def _ask(
        self, utterance: Utterance, routes: Routes, condition: Condition, revision: int = 0
    ) -> _Asked:
        audio = condition.make_front_end(utterance.shift).correct(utterance.raw, utterance.rate)
        request = Request(
            f"{self._id}:{utterance.channel}:{utterance.first_sample}",
            audio.samples,
            condition.language_code(),
            condition.hints(),
            guards=not self._whole,
            live=self._options.live,
            model=self._options.model,
            adapter=condition.adapter,
            revision=revision,
        )
        return _Asked(utterance, routes, condition, audio, self._submit(request))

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

    def _settle(self, asked: _Asked) -> tuple[_Asked, Hypothesis]:
        """The answer. It is asked for again if its language was in doubt or has its own route."""
        hypothesis = asked.answer.result(self._time_left())
        if asked.rival and hypothesis.rejection != NOT_SPEECH:  # the right shift makes more sense
            other = asked.rival.answer.result(self._time_left())
            if other.confidence > hypothesis.confidence:
                asked, hypothesis = asked.rival, other
        channel, language = asked.utterance.channel, hypothesis.language
        if hypothesis.language_confidence >= _SURE_OF_LANGUAGE:
            if not hypothesis.rejection:
                self._languages[channel] = language
        elif hypothesis.rejection != NOT_SPEECH:
            language = self._languages.get(channel, language)
        condition = asked.routes.to(language)
        if (language, condition) != (hypothesis.language, asked.condition):
            condition = replace(condition, language=condition.language_code() or language)
            asked = self._ask(asked.utterance, asked.routes, condition, revision=2)
        return asked, asked.answer.result(self._time_left())

    def _time_left(self) -> Seconds | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)


def _segment(asked: _Asked, hypothesis: Hypothesis) -> Segment:
    span = asked.utterance.span
    start, end = max(span.speech_start - _DETECTOR_LAG, span.start), span.speech_end

    def original(time: Seconds) -> Seconds:
        return round(min(max(span.start + time / asked.audio.stretch, start), end), 3)

    return Segment(
        asked.utterance.channel,
        round(start, 3),
        round(end, 3),
        hypothesis.text,
        hypothesis.confidence,
        asked.audio.shift,
        hypothesis.language,
        hypothesis.model,
        tuple(replace(w, start=original(w.start), end=original(w.end)) for w in hypothesis.words),
        hypothesis.rejection,
        asked.condition.name,
        hypothesis.adapter,
    )


def _skip_notice(channel: int, skipped: Seconds, heard_speech: bool) -> Iterator[Notice]:
    sound = f"skipped {skipped:.1f} s of sound that did not seem to be speech"
    if not heard_speech:
        yield Notice(f"channel {channel}: no speech found; {sound if skipped else 'it is silent'}")
    elif skipped >= _WORTH_A_NOTICE:
        yield Notice(f"channel {channel}: {sound}")
