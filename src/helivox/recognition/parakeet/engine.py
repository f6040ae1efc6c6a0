"""The steps of Parakeet that an engine provides. Everything else is in `model`, above it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from helivox.recognition.lora import Lora
from helivox.recognition.parakeet.checkpoint import Array, Checkpoint


class Engine(Protocol):
    """One loaded model, with or without an adapter. No row depends on the others in its batch."""

    checkpoint: Checkpoint
    state_size: int
    workers: int
    max_batch: int
    memory: Mapping[str, int]

    def with_adapter(self, lora: Lora) -> Engine:
        """It shares this one's weights."""

    def encode(self, features: Sequence[Array]) -> list[Array]:
        """From (band, frame) to (frame, width), for each utterance."""

    def predict(self, tokens: NDArray[np.int64], state: Array) -> tuple[Array, Array]:
        """For each row: what its last token predicts, and its next state."""

    def joint(self, summed: Array) -> Array:
        """From a frame plus a prediction to the logits of the tokens and then of the durations."""
