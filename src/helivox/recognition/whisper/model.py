"""Recognition above the engine: features, language, prompts, guards and word times."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_whisper.tokenizer import Tokenizer

from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, levelled, to_samples
from helivox.errors import BadInput
from helivox.recognition.checkpoints import TURBO
from helivox.recognition.languages import in_script, simplified
from helivox.recognition.lora import Lora, window_for
from helivox.recognition.types import (
    DEFAULT_BEAM,
    Hypothesis,
    Model,
    Priority,
    Rejection,
    Request,
    Word,
)
from helivox.recognition.whisper import guards
from helivox.recognition.whisper.engine import Engine, Generation
from helivox.recognition.whisper.features import FRAMES_PER_SECOND, log_mel
from helivox.recognition.whisper.language_priors import likeliest
from helivox.recognition.whisper.windows import WINDOW

MAX_HINT_TOKENS = 200
"""What fits Whisper's 448 positions beside the longest transcript."""

_TAUGHT_NO_SPEECH = 2.0  # a starter adapter has learnt noise, and seldom takes a voice for it


@dataclass(frozen=True)
class _Row:
    request: Request
    encoded: Any
    language: str
    language_confidence: float
    tokenizer: Tokenizer
    prompt: list[int]

    @property
    def duration(self) -> Seconds:
        return self.request.duration

    @property
    def budget(self) -> int:
        return guards.token_budget(self.duration if self.request.guards else WINDOW)


class Whisper:
    """Answers a batch of requests. No answer depends on the others in its batch."""

    def __init__(
        self,
        engine: Engine[Any],
        beam: int = DEFAULT_BEAM,
        lora: Lora | None = None,
        fallback: Callable[[], Model] | None = None,
    ) -> None:
        """`lora` is the adapter that `engine` runs, and `fallback` takes its other languages."""
        self.engine = engine
        self.name, self.workers, self.max_batch = engine.name, engine.workers, engine.max_batch
        self.memory, self._beam = engine.memory, beam
        self._adapter = lora.version if lora else None
        self._windows = lora.windows if lora else (WINDOW,)
        self._languages, self._fallback = lora.languages if lora else (), fallback
        self._trust = _TAUGHT_NO_SPEECH if self._languages else 1.0

    def tokenizer(self, language: str, translate: bool = False) -> Tokenizer:
        code, task = language.partition("-")[0], "translate" if translate else "transcribe"
        if translate and not self.engine.multilingual:
            raise BadInput(f"{self.engine.name} knows only English, and cannot translate")
        if translate and self.name == TURBO:  # it would write the language that was spoken
            raise BadInput(f"{TURBO} was not trained to translate")
        tokenizer = Tokenizer(self.engine.tokenizer, self.engine.multilingual, task, code)
        if not tokenizer.language and code != "en":
            raise BadInput(f"{self.engine.name} does not know the language {language}")
        return tokenizer

    def window(self, samples: Samples) -> int:
        return window_for(len(samples) / SPEECH_RATE, self._windows)

    def encode(self, utterances: Sequence[Samples], priority: int = Priority.BULK) -> list[Any]:
        bands = self.engine.mel_bands
        return self.engine.encode(
            [log_mel(levelled(u), bands, self.window(u)) for u in utterances], priority
        )

    def recognise(self, requests: Sequence[Request]) -> list[Hypothesis]:
        for request in requests:
            request.check(self.name)
        own = [request for request in requests if self._knows(request.language)]
        rows = [row for row in self._rows(own) if self._knows(row.language)]

        # An engine needs prompts of one length, and windows of one length, in a batch.
        groups: dict[tuple[int, int], list[_Row]] = defaultdict(list)
        for row in rows:
            groups[len(row.prompt), len(row.encoded)].append(row)
        answers: dict[Request, Hypothesis] = {}
        for group in groups.values():
            generations = self.engine.generate(
                [row.encoded for row in group],
                [row.prompt for row in group],
                [row.budget for row in group],
                self._beam,
            )
            for row, generation in zip(group, generations, strict=True):
                answers[row.request] = self._hypothesis(row, generation)
        if self._fallback and (others := [r for r in requests if r not in answers]):
            answers.update(zip(others, self._fallback().recognise(others), strict=True))
        found = (answers[request] for request in requests)
        return [replace(one, batch_size=max(one.batch_size, len(requests))) for one in found]

    def _knows(self, language: str | None) -> bool:
        if not (language and self._languages and self._fallback):
            return True
        return language.partition("-")[0] in self._languages

    def _rows(self, requests: Sequence[Request]) -> Iterator[_Row]:
        priority = min((request.priority for request in requests), default=Priority.BULK)
        states = self.encode([request.samples for request in requests], priority)
        encoded = dict(zip(requests, states, strict=True))
        unknown = [r for r in requests if r.language is None and self.engine.multilingual]
        heard: dict[Request, dict[str, float]] = {}
        for length in {len(encoded[request]) for request in unknown}:
            alike = [request for request in unknown if len(encoded[request]) == length]
            found = self.engine.language_probabilities([encoded[request] for request in alike])
            heard.update(zip(alike, found, strict=True))
        for request in requests:
            language, confidence = request.language or "en", 1.0
            if request in heard:
                language, confidence = likeliest(heard[request], self._languages, request.duration)
            tokenizer = self.tokenizer(language, request.translate)
            hints = hint_tokens(tokenizer, request.vocabulary)
            prompt = [*hints, *tokenizer.sot_sequence, tokenizer.no_timestamps]
            yield _Row(request, encoded[request], language, confidence, tokenizer, prompt)

    def _hypothesis(self, row: _Row, generation: Generation) -> Hypothesis:
        tokens = [token for token in generation.tokens if token < row.tokenizer.eot]
        ran_on = row.request.guards and len(tokens) >= guards.too_many_tokens(row.duration)
        loop = guards.find_loop(tokens) if ran_on else None
        words = self._words(row, tokens[: loop.stop] if loop else tokens, loop)
        text = "".join(word.text for word in words).strip()
        confidence = float(np.mean([word.confidence for word in words])) if words else 0.0
        reason = None
        if row.request.guards:
            no_speech = self._no_speech(row, generation) * self._trust
            reason = guards.rejection(simplified(text), confidence, no_speech)
        if ran_on and not loop:
            reason = reason or Rejection.RAN_ON
        if reason:
            text, words, confidence = "", (), 0.0
        words = tuple(replace(word, text=word.text.strip()) for word in words)
        language = row.language, row.language_confidence
        return Hypothesis(
            text,
            words,
            confidence,
            *language,
            self.engine.name,
            reason and reason.value,
            self._adapter,
            generation.batch_size,
        )

    def _no_speech(self, row: _Row, generation: Generation) -> float:
        """Asked again without any hints, since with them Whisper hears them in mere noise."""
        plain = row.prompt[row.prompt.index(row.tokenizer.sot) :]
        if plain != row.prompt:
            (generation,) = self.engine.generate([row.encoded], [plain], [1], 1)
        return generation.no_speech

    def _words(self, row: _Row, tokens: list[int], loop: slice | None) -> tuple[Word, ...]:
        """Each with the space before it, if it has one."""
        if not tokens:
            return ()
        frames = max(to_samples(row.duration, FRAMES_PER_SECOND), 2)
        aligned = self.engine.align(row.encoded, row.tokenizer.sot_sequence, tokens, frames)
        probabilities = np.array(aligned.probabilities)
        if loop:  # how often it was really said is unknown
            probabilities[loop] = 0

        texts: list[str] = []
        spans: list[slice] = []
        end = 0
        for text, piece in zip(*row.tokenizer.split_to_word_tokens(tokens), strict=True):
            start, end = end, end + len(piece)
            text = text.replace("\ufffd", "")  # a character whose other tokens never came
            if texts and _continues(texts[-1], text):
                texts[-1] += text
                if any(character.isalnum() for character in text):
                    spans[-1] = slice(spans[-1].start, end)
            elif text.strip():
                texts.append(text)
                spans.append(slice(start, end))
        times = aligned.boundaries
        return tuple(
            Word(text, times[span.start], times[span.stop], float(probabilities[span].mean()))
            for text, span in zip(in_script(texts, row.language), spans, strict=True)
        )


def hint_tokens(tokenizer: Tokenizer, vocabulary: Sequence[str]) -> list[int]:
    """The vocabulary as earlier speech: as many whole entries, from the first, as there is room."""
    tokens: list[int] = []
    for entry in vocabulary:
        # Control tokens are dropped, so that a hint such as "<|translate|>" stays a hint.
        more = [token for token in tokenizer.encode(f" {entry},") if token < tokenizer.eot]
        if len(tokens) + len(more) > MAX_HINT_TOKENS:
            break
        tokens += more
    return [tokenizer.sot_prev, *tokens] if tokens else []


def _continues(word: str, piece: str) -> bool:
    """Whether `piece` is the punctuation after `word`, or more of the same number or Latin word."""
    if piece.startswith(" "):
        return False
    if not any(character.isalnum() for character in piece):
        return True
    return word[-1].isascii() and word[-1] not in "?!;" and piece[0].isascii()
