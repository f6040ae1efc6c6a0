"""Recognition above the engine: features, language, hints, guards and word times."""

import re
from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from helivox.audio.samples import SPEECH_RATE, Samples, levelled
from helivox.errors import BadInput
from helivox.recognition.languages import EUROPEAN, UNDETERMINED
from helivox.recognition.lora import Lora
from helivox.recognition.parakeet.checkpoint import Array
from helivox.recognition.parakeet.engine import Engine
from helivox.recognition.parakeet.features import FRAME, log_mel
from helivox.recognition.parakeet.greedy import Bias, Decoded, decode
from helivox.recognition.parakeet.hints import hints_for
from helivox.recognition.parakeet.identification import Sound, classify, language_of
from helivox.recognition.parakeet.words import words_of
from helivox.recognition.types import Hypothesis, Model, Rejection, Request

_SHARING = 4 * SPEECH_RATE
"""Utterances whose lengths differ by less may share a batch."""
_NO_SPEECH = 0.5
_SURELY_SPEECH, _BLANK_PENALTY = 0.1, 3.0
"""In loud noise, greedy decoding can pass over a whole sentence, for want of a first token."""
_FILLERS = re.compile(r"(\W*(yeah|mm+|hm+|uh|um|oh|okay))+\W*", re.IGNORECASE)
"""What the stock model writes for noise."""


@dataclass
class _Row:
    request: Request
    frames: Array
    sound: Sound
    language: str | None
    language_confidence: float = 1.0
    decoded: Decoded = field(default_factory=Decoded)


class Parakeet:
    """Answers a batch of requests. No answer depends on the others in its batch."""

    def __init__(
        self,
        name: str,
        stock: Engine,
        lora: Lora | None = None,
        fallback: Callable[[], Model] | None = None,
    ) -> None:
        """`fallback` takes the languages that `lora` has not learnt."""
        self.name, self.engine = name, stock.with_adapter(lora) if lora else stock
        self.workers, self.max_batch, self.memory = (
            stock.workers,
            stock.max_batch,
            self.engine.memory,
        )
        self._adapter, self._fallback = lora.version if lora else None, fallback
        self._languages = lora.languages if lora and lora.languages and fallback else EUROPEAN
        texts = map(stock.checkpoint.tokenizer.id_to_token, range(stock.checkpoint.blank))
        self._pieces = tuple(re.sub("^<.+>$", "", text).replace("▁", " ") for text in texts)
        self._any = np.array([0 if piece else -np.inf for piece in self._pieces], np.float32)
        self._english = np.where(list(map(_is_english, self._pieces)), self._any, -np.inf)

    def window(self, samples: Samples) -> int:
        return len(samples) // _SHARING

    def features(self, samples: Samples) -> Array:
        return log_mel(levelled(samples), self.engine.checkpoint.bands)

    def encode(self, utterances: Sequence[Samples]) -> list[Array]:
        return self.engine.encode(list(map(self.features, utterances))) if utterances else []

    def texts(self, encoded: Sequence[Array], language: str) -> list[str]:
        """With no hints and no guards."""
        biases = [self._bias(language)] * len(encoded)
        return [self._text(one) for one in decode(self.engine, encoded, biases)]

    def recognise(self, requests: Sequence[Request]) -> list[Hypothesis]:
        for request in requests:
            self._check(request)
        own = [r for r in requests if r.language is None or r.language in self._languages]
        encoded = zip(own, self.encode([request.samples for request in own]), strict=True)
        rows = [_Row(r, frames, classify(self.name, frames), r.language) for r, frames in encoded]
        self._decode(rows)
        unheard = [r for r in rows if not r.decoded.tokens and r.sound.noise < _SURELY_SPEECH]
        self._decode(unheard, _BLANK_PENALTY)
        for row in (row for row in rows if row.language is None):
            self._identify(row)
        # A word or two of English may have been written in another alphabet.
        self._decode(
            [r for r in rows if r.language == "en" and not _is_english(self._text(r.decoded))]
        )
        rows = [row for row in rows if row.language in (*self._languages, UNDETERMINED)]
        self._apply_hints([row for row in rows if row.request.vocabulary and row.decoded.tokens])

        answers = {row.request: self._hypothesis(row) for row in rows}
        if self._fallback and (others := [r for r in requests if r not in answers]):
            answers.update(zip(others, self._fallback().recognise(others), strict=True))
        return [replace(answers[request], batch_size=len(requests)) for request in requests]

    def _check(self, request: Request) -> None:
        request.check(self.name)
        if request.translate:
            raise BadInput(f"{self.name} cannot translate")
        if request.language and request.language not in EUROPEAN:
            raise BadInput(f"{self.name} does not know the language {request.language}")

    def _bias(self, language: str | None, hints: Bias | None = None) -> Bias:
        allowed = self._english if language == "en" else self._any
        return lambda tokens: allowed + hints(tokens) if hints else allowed

    def _decode(self, rows: Sequence[_Row], blank_penalty: float = 0.0) -> None:
        biases = [self._bias(row.language) for row in rows]
        found = decode(self.engine, [row.frames for row in rows], biases, blank_penalty)
        for row, decoded in zip(rows, found, strict=True):
            row.decoded = decoded

    def _identify(self, row: _Row) -> None:
        if row.sound.foreign > 0.5 and row.sound.noise < _NO_SPEECH:
            row.language, row.language_confidence = UNDETERMINED, row.sound.foreign
        else:
            row.language = language_of(self._text(row.decoded))
            row.language_confidence = 1 - row.sound.foreign

    def _apply_hints(self, rows: Sequence[_Row]) -> None:
        hints = [hints_for(self._pieces, row.request.vocabulary) for row in rows]
        biases = [self._bias(row.language, own.bias) for row, own in zip(rows, hints, strict=True)]
        found = decode(self.engine, [row.frames for row in rows], biases)
        for row, own, hinted in zip(rows, hints, found, strict=True):
            row.decoded = own.choose(row.decoded, hinted)

    def _text(self, decoded: Decoded) -> str:
        return "".join(self._pieces[token] for token in decoded.tokens).strip()

    def _hypothesis(self, row: _Row) -> Hypothesis:
        words = words_of(row.decoded, self._pieces, row.request.duration)
        if row.request.guards and not row.request.language:  # the coverage check finds them gone
            last, foreign = len(row.frames) - 1, row.sound.foreign_frames
            words = [word for word in words if not foreign[min(round(word.start / FRAME), last)]]
        text = " ".join(word.text for word in words)
        confidence = fmean(word.confidence for word in words) if words else 0.0
        if reason := _rejection(row, text, confidence):
            text, words, confidence = "", [], 0.0
        language, why = (str(row.language), row.language_confidence), reason and reason.value
        return Hypothesis(text, tuple(words), confidence, *language, self.name, why, self._adapter)


def _is_english(text: str) -> bool:
    return all(sign.isascii() for sign in text if sign.isalpha())


def _rejection(row: _Row, text: str, confidence: float) -> Rejection | None:
    if row.language == UNDETERMINED:
        return Rejection.OTHER_LANGUAGE
    if not row.request.guards:
        return None
    if row.sound.noise > max(_NO_SPEECH, 0 if _FILLERS.fullmatch(text) else confidence):
        return Rejection.NOT_SPEECH
    return None if any(map(str.isalnum, text)) else Rejection.NO_WORDS
