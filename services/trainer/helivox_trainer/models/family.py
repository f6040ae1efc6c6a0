"""What the recipes ask of a model family. They give it audio and text, and know no more of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from helivox.audio.samples import Samples, Seconds
from helivox.recognition.types import Recogniser
from helivox.registry import Adapter, Registry
from helivox_trainer.hyperparameters import Recipe


@dataclass(frozen=True)
class TrainingExample:
    samples: Samples
    """Corrected, as the recogniser would get it."""
    text: str
    language: str
    duration: Seconds | None = None
    """As it was planned, if its window should go by that."""
    hints: tuple[str, ...] = ()
    clean: Samples | None = None
    """The same speech in air, in step with `samples`."""
    weights: NDArray[np.float32] | None = None
    """Of the language, and then of each token."""
    augmentation: Literal["specaugment", "perturbations"] | None = None
    seed: int = 0


class Learner[E](Protocol):
    """What the training loop trains."""

    optimisers: Sequence[Any]
    """The first follows the recipe's learning rate, each group by its `share`."""

    def accumulate(self, batch: Sequence[E]) -> float:
        """Add up the gradients, and return the loss."""

    def state(self) -> list[Any]: ...

    def restore(self, state: list[Any]) -> None: ...

    def save(self, folder: Path) -> None: ...


class AdapterLearner(Learner[TrainingExample], Protocol):
    def token_probabilities(self, example: TrainingExample) -> Any:
        """A tensor shaped (token, vocabulary)."""


class EncoderDistance(Protocol):
    """How unlike two FBanks with so many `bands` are to the stock encoder, with a gradient."""

    bands: int

    def __call__(self, heard: Any, wanted: Any) -> Any: ...


class TrainingFamily(Protocol):
    """For one base model. It is made from the task's recogniser, and whether that translates."""

    def windows(self, short: bool) -> tuple[int, ...]:
        """The lengths in seconds that an adapter may be trained on, in rising order."""

    def fits(self, text: str, language: str) -> bool:
        """Whether the model can write this at once."""

    def learner(
        self, recipe: Recipe, card: Adapter, start: Path | None, seed: int
    ) -> AdapterLearner:
        """For the windows and languages of `card`, going on from the adapter in `start`."""

    def perturbed_texts(
        self, adapter: str | None, samples: Samples, language: str, random: np.random.Generator
    ) -> list[str]:
        """What is recognised under each of WMR²L's perturbations, a few times over."""

    def embedding(self, adapter: str | None, samples: Samples) -> NDArray[np.float32]:
        """The mean of the encoder's output."""

    def encoder_distance(self) -> EncoderDistance: ...

    def paper_recogniser(self, registry: Registry, threads: int | None, seed: int) -> Recogniser:
        """One that decodes as the PRL-DAS paper does."""
