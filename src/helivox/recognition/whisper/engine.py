"""The steps of Whisper that an engine provides. Everything else is in `whisper`, above it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from helivox.audio.samples import Seconds


@dataclass(frozen=True)
class Generation:
    tokens: list[int]
    no_speech: float
    """Whisper's own probability that nobody spoke."""
    batch_size: int = 1
    """If the engine has batched it with other calls' work."""


@dataclass(frozen=True)
class Alignment:
    boundaries: list[Seconds]
    """When each token starts, and then when the last one ends."""
    probabilities: list[float]


class Engine[Encoded](Protocol):
    """One loaded model. `Encoded` is one utterance's encoder output, which NumPy can take."""

    name: str
    tokenizer: Tokenizer
    mel_bands: int
    multilingual: bool
    workers: int
    """How many threads may usefully call it at once."""
    max_batch: int
    """How many utterances each of them should bring."""
    memory: Mapping[str, int]

    def encode(self, features: Sequence[NDArray[np.float32]], priority: int) -> list[Encoded]:
        """An engine with a queue of its own keeps the `priority` for all that follows."""

    def language_probabilities(self, encoded: Sequence[Encoded]) -> list[dict[str, float]]:
        """For a batch with one length of window."""

    def generate(
        self,
        encoded: Sequence[Encoded],
        prompts: Sequence[list[int]],
        budgets: Sequence[int],
        beam: int,
    ) -> list[Generation]:
        """Decode a batch with one length of prompt and of window, each row up to its budget."""

    def align(
        self, encoded: Encoded, start: list[int], tokens: list[int], frames: int
    ) -> Alignment: ...
