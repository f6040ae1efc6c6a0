"""Seeing that a caption's words cover all of its speech, and recognising again what they do not.

A recogniser that meets a second language, a murmur or a scream tends to stop, or to stretch one
word over it, and is no less confident for that. So the utterance is cut there, and each part is
recognised by itself.
"""

import itertools
from collections.abc import Iterable, Iterator
from copy import replace

import numpy as np

from helivox.audio.samples import Seconds, to_samples
from helivox.condition import AUTO
from helivox.errors import HelivoxError
from helivox.pipeline.decoder import WORDS_IN_A_CRY, Decoded, Decoder, Decoding
from helivox.pipeline.events import Utterance
from helivox.pipeline.segmenter import Span, Stretch, time_within
from helivox.recognition.checkpoints import is_parakeet
from helivox.recognition.types import Rejection, Word

_MOST_CUTS = 3
"""In depth, so an utterance has at most eight parts."""
_WORD_SLACK: Seconds = 0.2
_UNCOVERED_APART, _UNCOVERED = 0.25, 0.5
"""Seconds of speech. Where no pause sets it apart, a little may be the end of a word."""
_SHORTEST_CRY: Seconds = 0.6
_ANY_WORD: Seconds = 0.55
_LETTER: Seconds = 0.08
"""What each letter adds to the longest that a word may take."""
_CHARACTER = 4
"""A digit or a Chinese character takes as long to say as this many letters."""

_SHORTEST_PART: Seconds = 0.2
_CUT_WITHIN: Seconds = 0.35
_QUIET: Seconds = 0.02

_SURE_OF_ONE_LANGUAGE = 0.95
_GARBLED_FOR: Seconds = 1.0
_GARBLED, _CLEAR, _SURER = 0.5, 0.7, 0.1  # confidences
_OTHER_LANGUAGE = {"en": "zh", "zh": "en"}
_AS_MUCH = 0.9


def in_full(decoder: Decoder, decoding: Decoding, cuts: int = _MOST_CUTS) -> list[Decoded]:
    """The utterance whole or in parts. Speech for which no words were found is a part too."""
    whole = decoder.finish(decoding)
    span, words = whole.utterance.span, whole.segment.words
    if whole.plan.translate or not (words or whole.segment.rejection == Rejection.CRY):
        return [whole]  # a translation's words follow no order in time
    cries = list(_cries(span, words))
    missed = [gap for gap in _uncovered(span, words) if not time_within(cries, *gap)] + cries
    # Mandarin is often in doubt, but English seldom is for long.
    may_be_mixed = (
        whole.segment.language == "en" or whole.language_confidence < _SURE_OF_ONE_LANGUAGE
    )
    suspects = missed or _garbled(span, words) * (may_be_mixed and _is_detected(decoding))
    if cuts and (time := _cut_for(whole.utterance, suspects)):
        languages = dict(decoder.languages)
        parts = _in_halves(decoder, decoding, whole, time, cuts - 1)
        if parts and _tell_more(parts, whole, missed):
            return parts
        decoder.languages.update(languages)
        if parts and all(part.segment.text for part in parts):
            return [whole]  # nothing more was said, and only its times were wrong
    return _with_gaps(whole, missed) if words and missed else [whole]


def _uncovered(span: Span, words: tuple[Word, ...]) -> Iterator[Stretch]:
    """Speech that lies beside every word, or under a word that could never take so long."""
    edges = [span.start, *(time for word in words for time in (word.start, word.end)), span.end]
    for number, (start, end) in enumerate(itertools.pairwise(edges)):
        if number % 2:
            longest = _ANY_WORD + _LETTER * _letters(words[number // 2])
            if time_within(span.voiced, start, end) > longest:
                yield start, end
            continue
        first, last = start + _WORD_SLACK * (number > 0), end - _WORD_SLACK * (end < span.end)
        apart = sum(b - a for a, b in span.voiced if first <= a and b <= last)
        if apart >= _UNCOVERED_APART or time_within(span.voiced, first, last) >= _UNCOVERED:
            yield start, end


def _cries(span: Span, words: tuple[Word, ...]) -> Iterator[Stretch]:
    """Those that no sure word explains."""
    sure = [(word.start, word.end) for word in words if word.confidence >= WORDS_IN_A_CRY]
    for start, end in span.cries:
        if end - start - time_within(sure, start, end) >= _SHORTEST_CRY:
            yield start, end


def _garbled(span: Span, words: tuple[Word, ...]) -> list[Stretch]:
    """The run of words that is most in doubt, as one language is when it is written as another."""
    times = np.array([time_within(span.voiced, word.start, word.end) for word in words])
    doubt = np.cumsum([0, *(times * [_GARBLED - word.confidence for word in words])])
    last = int((doubt - np.minimum.accumulate(doubt)).argmax())
    first = int(doubt[: last + 1].argmin())
    is_long = times[first:last].sum() >= _GARBLED_FOR
    return [(words[first].start, words[last - 1].end)] if is_long else []


def _cut_for(utterance: Utterance, suspects: list[Stretch]) -> Seconds | None:
    """Near an edge of one of them, or else in a pause inside one."""
    span = utterance.span

    def shorter_side(time: Seconds) -> Seconds:
        sides = (span.start, time), (time, span.end)
        return min(time_within(span.voiced, *side) for side in sides)

    def pauses(first: Seconds, last: Seconds) -> list[Seconds]:
        """Their middles, from the longest."""
        between = itertools.pairwise(span.voiced)
        found = [(b - a, (a + b) / 2) for (_, a), (b, _) in between if a < last and b > first]
        return [middle for _, middle in sorted(found, reverse=True)]

    def candidates() -> Iterator[Seconds]:
        # The edge nearest the middle is the least likely to leave half a word.
        for edge in sorted(itertools.chain(*suspects), key=shorter_side, reverse=True):
            if shorter_side(edge) >= _SHORTEST_PART:
                yield from pauses(edge - _CUT_WITHIN, edge + _CUT_WITHIN)
                yield _quietest(utterance, edge)
        for stretch in suspects:
            yield from pauses(*stretch)

    return next((time for time in candidates() if shorter_side(time) >= _SHORTEST_PART), None)


def _quietest(utterance: Utterance, near: Seconds) -> Seconds:
    first, hop = near - _CUT_WITHIN / 2, to_samples(_QUIET, utterance.rate)
    raw = utterance.between(first, near + _CUT_WITHIN / 2).raw
    power = raw[: len(raw) // hop * hop].reshape(-1, hop).var(axis=1)
    return first + (int(np.convolve(power, np.ones(3), "valid").argmin()) + 1.5) * _QUIET


def _in_halves(
    decoder: Decoder, decoding: Decoding, whole: Decoded, time: Seconds, cuts: int
) -> list[Decoded]:
    """None at all if the recogniser has no room, since the words so far must not wait for it."""
    stream = f"{decoding.stream}-"
    heard = replace(whole.utterance, shift=whole.plan.shift, rival=None)
    try:
        halves = [
            decoder.start(stream, heard.between(*side), decoding.router, decoding.priority)
            for side in ((heard.span.start, time), (time, heard.span.end))
        ]
        parts = [part for half in halves for part in in_full(decoder, half, cuts)]
        if _is_detected(decoding) and any(part.segment.confidence > _CLEAR for part in parts):
            parts = [_in_either_language(decoder, halves[0], part) for part in parts]
        return parts
    except HelivoxError as error:
        if not error.retryable:
            raise
        return []


def _in_either_language(decoder: Decoder, like: Decoding, part: Decoded) -> Decoded:
    """On a line that gives clear words, garbled ones may be too few to show their language."""
    heard, other = part.segment, _OTHER_LANGUAGE.get(part.segment.language)
    is_garbled = (
        heard.text and heard.confidence < _GARBLED and heard.end - heard.start > _GARBLED_FOR
    )
    if not (other and is_garbled) or is_parakeet(heard.model):  # which can tell from little
        return part
    languages = dict(decoder.languages)
    again = decoder.finish(
        decoder.start(f"{like.stream}{other}", part.utterance, like.router, like.priority, other)
    )
    if again.segment.confidence > max(heard.confidence + _SURER, _GARBLED):
        return again
    decoder.languages.update(languages)
    return part


def _is_detected(decoding: Decoding) -> bool:
    """Whether the language is, and was not given."""
    return decoding.attempts[0].plan.language == AUTO


def _tell_more(parts: list[Decoded], whole: Decoded, missed: list[Stretch]) -> bool:
    """More words; or about as many, and another language or that the rest has none."""
    words, segments = whole.segment.words, [part.segment for part in parts]
    found = _sure_letters(word for segment in segments for word in segment.words)
    if any(one.language != whole.segment.language and one.text for one in segments):
        return found >= _AS_MUCH * _sure_letters(words)
    if missed and not all(segment.text for segment in segments):
        beside = (w for w in words if time_within(missed, w.start, w.end) <= (w.end - w.start) / 2)
        return found > 0 and found >= _AS_MUCH * _sure_letters(beside)
    return bool(missed) and found > _sure_letters(words) + 1


def _sure_letters(words: Iterable[Word]) -> float:
    """How many are likely to be right. A word on both sides of a cut counts once."""
    runs = itertools.groupby(words, lambda word: "".join(filter(str.isalnum, word.text.lower())))
    return sum(max(word.confidence * _letters(word) for word in run) for _, run in runs)


def _letters(word: Word) -> int:
    signs = filter(str.isalnum, word.text)
    return sum(1 if sign.lower() != sign.upper() else _CHARACTER for sign in signs)


def _with_gaps(whole: Decoded, missed: list[Stretch]) -> list[Decoded]:
    """The words with only their share of the confidence, and the rest as not understood."""
    span, segment = whole.utterance.span, whole.segment
    lost = sum(time_within(span.voiced, *stretch) for stretch in missed)
    share = max(1 - lost / max(time_within(span.voiced, span.start, span.end), _QUIET), 0)
    words = tuple(
        replace(word, confidence=share * word.confidence)
        if (word.start, word.end) in missed
        else word
        for word in segment.words
    )
    parts = [
        replace(whole, segment=replace(segment, words=words, confidence=share * segment.confidence))
    ]
    for start, end in missed:
        gap = whole.utterance.between(start, end)
        reason = Rejection.CRY if gap.span.is_cry else Rejection.NO_WORDS
        empty = replace(segment, text="", words=(), confidence=0.0, rejection=reason.value)
        empty = replace(
            empty, start=round(gap.span.speech_start, 3), end=round(gap.span.speech_end, 3)
        )
        parts.append(replace(whole, utterance=gap, segment=empty))
    return sorted(parts, key=lambda part: part.segment.start)
