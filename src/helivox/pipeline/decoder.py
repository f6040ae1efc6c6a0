"""From an utterance to its segment: correcting it, asking a recogniser, and settling doubts."""

from collections.abc import Callable
from concurrent.futures import Future
from copy import replace
from dataclasses import dataclass

from helivox.acoustics.corrections.base import Corrected
from helivox.acoustics.gas import Shift
from helivox.audio.samples import Seconds
from helivox.audio.segmenter import Span
from helivox.condition import Condition
from helivox.pipeline.routing import Router, Routes
from helivox.pipeline.segmentation import Utterance
from helivox.recognition.types import Hypothesis, Priority, Request
from helivox.recognition.whisper.guards import NOT_SPEECH
from helivox.transcript import Segment

_SURE_OF_LANGUAGE = 0.9
_DETECTOR_LAG: Seconds = 0.1


@dataclass(frozen=True)
class Asked:
    utterance: Utterance
    routes: Routes
    condition: Condition
    audio: Corrected
    request: Request
    answer: Future[Hypothesis]
    rival: Asked | None = None
    """The same utterance with its other shift."""


class Asker:
    """For one stream. It remembers each channel's language."""

    def __init__(
        self,
        submit: Callable[[Request], Future[Hypothesis]],
        time_left: Callable[[], Seconds | None],
        guards: bool = True,
        model: str | None = None,
    ) -> None:
        self._submit, self._time_left = submit, time_left
        self._guards, self._model = guards, model
        self._languages: dict[int, str] = {}

    def language_of(self, channel: int) -> str | None:
        """The last one that was sure."""
        return self._languages.get(channel)

    def ask(
        self,
        stream: str,
        utterance: Utterance,
        router: Router,
        priority: Priority,
        expecting: tuple[str, ...] | None = None,
    ) -> Asked:
        """`expecting` has English phrases, which replace the language and the vocabulary."""
        name = f"{stream}:{utterance.channel}:{utterance.first_sample}"
        first = Request(
            name, utterance.raw, guards=self._guards, priority=priority, model=self._model
        )
        routes = router.routes(utterance.shift)
        condition = routes.default
        if expecting is not None:
            condition = replace(routes.to("en"), language="en", vocabulary=expecting)
        asked = self._ask(first, utterance, routes, condition)
        if not utterance.rival:
            return asked
        other, routes = replace(utterance, shift=utterance.rival), router.routes(utterance.rival)
        rival = self._ask(replace(first, revision=1), other, routes, routes.default)
        return replace(asked, rival=rival)

    def settle(self, asked: Asked) -> Segment | None:
        """None for a mere sound. A language that is in doubt, or has a route, is asked again."""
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
            again = replace(asked.request, revision=2)
            asked = self._ask(again, asked.utterance, asked.routes, condition)
            hypothesis = asked.answer.result(self._time_left())
        if hypothesis.rejection == NOT_SPEECH and not asked.utterance.span.certain:
            return None
        return segment_of(asked, hypothesis)

    def _ask(
        self, request: Request, utterance: Utterance, routes: Routes, condition: Condition
    ) -> Asked:
        audio = condition.correction(utterance.shift).correct(utterance.raw, utterance.rate)
        request = replace(
            request,
            samples=audio.samples,
            language=condition.language_code(),
            vocabulary=condition.hints(),
            adapter=condition.adapter,
            translate=condition.translates,
        )
        return Asked(utterance, routes, condition, audio, request, self._submit(request))


def shift_of(segment: Segment, shift: Shift, rival: Shift | None) -> Shift:
    """The one of an utterance's two shifts that gave `segment`."""
    return rival if rival and rival.factor == segment.shift else shift


def spoken(span: Span) -> tuple[Seconds, Seconds]:
    """When the speech starts and ends."""
    return max(span.speech_start - _DETECTOR_LAG, span.start), span.speech_end


def segment_of(asked: Asked, hypothesis: Hypothesis) -> Segment:
    origin, (start, end) = asked.utterance.span.start, spoken(asked.utterance.span)

    def original(time: Seconds) -> Seconds:
        return round(min(max(origin + time / asked.audio.stretch, start), end), 3)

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
        final=asked.request.priority != Priority.INTERIM,
    )
