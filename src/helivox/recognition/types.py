"""What is asked of a recogniser, and what it answers."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Protocol

import numpy as np

from helivox.audio.samples import SPEECH_RATE, Samples, Seconds
from helivox.errors import BadInput
from helivox.recognition.checkpoints import DEFAULT_MODEL, model_name

MAX_UTTERANCE: Seconds = 30.0
"""The most audio in one request. Every model family takes this much."""

DEFAULT_BEAM = 5

PATIENCE: Seconds = 120.0
"""How long work that is under way waits for a recogniser that is full or down."""


class Priority(IntEnum):
    """The lowest goes first."""

    FRESH = 0
    LATE = 1
    """Live speech that is filled in afterwards."""
    INTERIM = 2
    BULK = 3


class Rejection(StrEnum):
    """Why a guard has withheld the words. A pool of a later release may give others."""

    NOT_SPEECH = "probably not speech"
    NO_WORDS = "no words"
    INVENTED = "invented text"
    RAN_ON = "more text than could be spoken"
    OTHER_LANGUAGE = "a language that the model does not know"
    CRY = "a scream, a groan or a held vowel"


@dataclass(frozen=True, eq=False)
class Request:
    """One corrected utterance."""

    id: str
    """Stream, channel and first sample. It stays the same when the work is re-sent."""
    samples: Samples
    """At SPEECH_RATE, and no longer than MAX_UTTERANCE."""
    language: str | None = None
    """From `parse_language`; None detects it."""
    vocabulary: tuple[str, ...] = ()
    guards: bool = True
    priority: Priority = Priority.BULK
    model: str | None = None
    """The model that must answer; None takes the recogniser's."""
    adapter: str | None = None
    """The version that must answer, or STARTER; None is the stock model."""
    revision: int = 0
    """Counts up when the same utterance is asked for in another way."""
    translate: bool = False
    """Into English. `language` is still the one that is spoken."""
    expected_language: str | None = None
    """Where the default has several models, it chooses one while `language` is None."""

    @property
    def duration(self) -> Seconds:
        return len(self.samples) / SPEECH_RATE

    def check(self, model: str) -> None:
        """Whether `model` can be given it."""
        if self.model and model_name(self.model) not in (model, DEFAULT_MODEL):
            raise BadInput(f"this recogniser runs {model}, not {self.model}")
        if not 0 < self.duration <= MAX_UTTERANCE:
            raise BadInput(
                f"an utterance of {self.duration:.1f} s does not fit a {MAX_UTTERANCE:g} s window"
            )
        if not np.isfinite(self.samples).all():
            raise BadInput("the audio holds NaN or infinite samples")


@dataclass(frozen=True)
class Word:
    text: str
    """With its punctuation."""
    start: Seconds
    end: Seconds
    confidence: float


@dataclass(frozen=True)
class Hypothesis:
    """What was heard. Times count from the start of the request's samples."""

    text: str
    words: tuple[Word, ...]
    confidence: float
    language: str
    language_confidence: float
    model: str
    rejection: str | None = None
    """A Rejection."""
    adapter: str | None = None
    batch_size: int = field(default=1, compare=False)
    busy: Seconds = field(default=0.0, compare=False)
    """Its share of the time that its batch took."""


class Model(Protocol):
    """A base model of any family, with or without one adapter."""

    name: str
    workers: int
    """How many threads may usefully call it at once."""
    max_batch: int
    """How many utterances each of them should bring."""
    memory: Mapping[str, int]
    """The bytes of each set of weights that it holds. Those that it shares have the same key."""

    def window(self, samples: Samples) -> int:
        """Utterances with the same window can share a batch."""

    def recognise(self, requests: Sequence[Request]) -> list[Hypothesis]:
        """No answer depends on the others in its batch."""


class Recogniser(Protocol):
    """A local engine, or the queue in front of a pool of them."""

    @property
    def model(self) -> str | None:
        """The base model that it runs or DEFAULT_MODEL, if that is known yet."""

    def submit(self, request: Request, deadline: float | None = None) -> Future[Hypothesis]:
        """Start on `request`, or raise Overloaded. Cancelling the future withdraws the work.

        `deadline` is on the clock of `time.monotonic`.
        """
