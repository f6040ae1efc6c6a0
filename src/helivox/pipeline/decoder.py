"""From an utterance to its segment: plan, correct, recognise, and settle shift and language."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from copy import replace
from dataclasses import dataclass

from helivox.acoustics.corrections.base import Corrected
from helivox.acoustics.gas import MAX_SHIFT
from helivox.acoustics.shift_tracking import LEAST_HELIUM
from helivox.audio.samples import Seconds
from helivox.condition import AUTO, NO_ADAPTER
from helivox.pipeline import language_choice
from helivox.pipeline.events import Utterance
from helivox.pipeline.routing import Plan, Router
from helivox.pipeline.segmenter import Span, time_within
from helivox.recognition.types import Hypothesis, Priority, Rejection, Request
from helivox.transcript import Segment

_USUAL_AT_FIRST, _USUAL_MEMORY, _UNUSUAL_DOUBT = 0.95, 0.8, 0.15
"""Of confidence. Doubt counts from a channel's usual, or a hard line would cost twice as much."""
_SHOUTED = 1.1
"""A high pitch suggests a short vocal tract, so a shout's shift reads about this much too low."""
_DETECTOR_LAG: Seconds = 0.1
WORDS_IN_A_CRY = 0.8
"""A call may be drawn out like a scream, so words of this confidence stand."""
_WORDS_IN_A_SOUND = 0.4
"""The same for a sound that the detector doubts."""


@dataclass(frozen=True)
class Attempt:
    """One plan for an utterance, which the recogniser is working on."""

    plan: Plan
    audio: Corrected
    request: Request
    answer: Future[Hypothesis]


@dataclass(frozen=True)
class Decoding:
    """An utterance that is under way, with an attempt for each shift that it may have."""

    stream: str
    utterance: Utterance
    router: Router
    attempts: tuple[Attempt, ...]
    is_foreign: bool = False
    """Whether Parakeet was sure that the language is none of its own."""

    @property
    def priority(self) -> Priority:
        return self.attempts[0].request.priority


@dataclass(frozen=True)
class Decoded:
    utterance: Utterance
    plan: Plan
    """The one that gave the segment."""
    segment: Segment
    language_confidence: float

    @property
    def is_speech(self) -> bool:
        """It is not if both the detector and the recogniser doubt it."""
        return self.utterance.span.certain or self.segment.rejection != Rejection.NOT_SPEECH


class Decoder:
    """For one stream. `start` returns at once, so that many utterances can fill a batch."""

    def __init__(
        self,
        submit: Callable[[Request], Future[Hypothesis]],
        time_left: Callable[[], Seconds | None] = lambda: None,
        guards: bool = True,
        model: str | None = None,
        languages: dict[int, str] | None = None,
    ) -> None:
        self._submit, self._time_left = submit, time_left
        self._guards, self._model = guards, model
        self.languages = {} if languages is None else languages
        """Each channel's last that was sure."""
        self._usual: dict[int, float] = {}

    def start(
        self,
        stream: str,
        utterance: Utterance,
        router: Router,
        priority: Priority,
        language: str = AUTO,
        expected: str | None = None,
    ) -> Decoding:
        # A file is read ahead, and its result must not depend on how far.
        if priority != Priority.BULK:
            expected = expected or self.languages.get(utterance.channel)
        shifts = filter(None, (utterance.shift, utterance.rival))
        plans = enumerate(router.plan(shift, language, expected) for shift in shifts)
        attempts = (self.attempt(stream, utterance, plan, priority, n) for n, plan in plans)
        return Decoding(stream, utterance, router, tuple(attempts))

    def redirected(self, decoding: Decoding) -> Decoding:
        """Started anew on Whisper, if its language is surely none of Parakeet's."""
        if decoding.is_foreign or not decoding.router.chooses_model:
            return decoding
        if not language_choice.is_surely_foreign(list(map(self._wait, decoding.attempts))):
            return decoding
        return replace(self._as_foreign(decoding), is_foreign=True)

    def finish(self, decoding: Decoding) -> Decoded:
        """A language that is in doubt, or that has a condition of its own, is recognised again."""
        decoding = self.redirected(decoding)
        utterance, router, priority = decoding.utterance, decoding.router, decoding.priority
        best = max(decoding.attempts, key=self._sense)
        heard, last = self._heard(utterance, best), self.languages.get(utterance.channel)
        is_open = router.chooses_model and best.plan.language == AUTO and not decoding.is_foreign
        speech = time_within(utterance.span.voiced, 0, math.inf)
        if is_open and language_choice.needs_whisper(heard, last, speech):
            decoding = self._as_foreign(decoding)
            heard = self._heard(utterance, best := max(decoding.attempts, key=self._sense))
        language = language_choice.settled(heard, best.plan, last, decoding.is_foreign)
        if language_choice.is_sure(heard) and not heard.rejection and priority != Priority.INTERIM:
            self.languages[utterance.channel] = language
        plan = router.plan(best.plan.shift, language)
        is_misplaced = router.chooses_model and language_choice.belongs_to_parakeet(
            heard, best.plan
        )
        if is_misplaced or (language, plan.condition) != (heard.language, best.plan.condition):
            best = self.attempt(decoding.stream, utterance, plan, priority, 2)
        best = self._or_higher_shift(decoding, best, language)
        segment = _segment(utterance, best, self._heard(utterance, best))
        return Decoded(utterance, best.plan, segment, heard.language_confidence)

    def attempt(
        self,
        stream: str,
        utterance: Utterance,
        plan: Plan,
        priority: Priority,
        revision: int = 0,
        model: str | None = None,
    ) -> Attempt:
        audio = plan.correction.correct(utterance.raw, utterance.rate)
        request = Request(
            f"{stream}:{utterance.channel}:{utterance.first_sample}",
            audio.samples,
            None if plan.language == AUTO else plan.language,
            plan.vocabulary,
            self._guards,
            priority,
            model or self._model,
            None if plan.adapter == NO_ADAPTER else plan.adapter,
            revision,
            plan.translate,
            plan.expected_language,
        )
        return Attempt(plan, audio, request, self._submit(request))

    def _as_foreign(self, decoding: Decoding) -> Decoding:
        same = decoding.utterance, decoding.router, decoding.priority
        return self.start(f"{decoding.stream}+", *same, expected=language_choice.MANDARIN)

    def _wait(self, attempt: Attempt) -> Hypothesis:
        return attempt.answer.result(self._time_left())

    def _or_higher_shift(self, decoding: Decoding, best: Attempt, language: str) -> Attempt:
        """Words in unusual doubt are tried once more, if their shift was only measured."""
        utterance, router, priority = decoding.utterance, decoding.router, decoding.priority
        heard, shift = self._heard(utterance, best), best.plan.shift
        if heard.rejection or priority == Priority.INTERIM or not self._guards:
            return best
        if shift.factor < LEAST_HELIUM or router.condition.prior().fixed:
            return best
        usual = self._usual.get(utterance.channel, _USUAL_AT_FIRST)
        self._usual[utterance.channel] = heard.confidence + _USUAL_MEMORY * (
            usual - heard.confidence
        )
        if heard.confidence >= usual - _UNUSUAL_DOUBT or not best.plan.correction.follows_voice:
            return best
        higher = replace(shift, factor=min(round(shift.factor * _SHOUTED, 2), MAX_SHIFT))
        again = self.attempt(decoding.stream, utterance, router.plan(higher, language), priority, 3)
        return max(best, again, key=self._sense)

    def _heard(self, utterance: Utterance, attempt: Attempt) -> Hypothesis:
        heard = self._wait(attempt)
        if utterance.span.is_cry and heard.confidence < WORDS_IN_A_CRY:
            reason = Rejection.CRY
        elif heard.text and not utterance.span.certain and heard.confidence < _WORDS_IN_A_SOUND:
            reason = Rejection.NOT_SPEECH
        else:
            return heard
        return replace(heard, text="", words=(), confidence=0.0, rejection=reason.value)

    def _sense(self, attempt: Attempt) -> float:
        """The right shift gives the surer words."""
        return self._wait(attempt).confidence


def spoken(span: Span) -> tuple[Seconds, Seconds]:
    """When the speech starts and ends."""
    return max(span.speech_start - _DETECTOR_LAG, span.start), span.speech_end


def _segment(utterance: Utterance, attempt: Attempt, heard: Hypothesis) -> Segment:
    origin, (start, end) = utterance.span.start, spoken(utterance.span)

    def original(time: Seconds) -> Seconds:
        return round(min(max(origin + time / attempt.audio.stretch, start), end), 3)

    return Segment(
        utterance.channel,
        round(start, 3),
        round(end, 3),
        heard.text,
        heard.confidence,
        attempt.audio.shift,
        heard.language,
        heard.model,
        tuple(replace(w, start=original(w.start), end=original(w.end)) for w in heard.words),
        heard.rejection,
        attempt.plan.condition or None,
        heard.adapter,
        final=attempt.request.priority != Priority.INTERIM,
    )
