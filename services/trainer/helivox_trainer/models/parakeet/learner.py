"""A LoRA adapter for Parakeet's encoder, as the training loop sees it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from helivox.audio.samples import SPEECH_RATE, Samples, levelled
from helivox.recognition.parakeet.checkpoint import ADAPTED, Array, Checkpoint
from helivox.recognition.parakeet.features import log_mel
from helivox.recognition.parakeet.torch_engine import encode, load_network
from helivox_trainer.hyperparameters import Recipe
from helivox_trainer.models.devices import device_name, in_bfloat16
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.models.lora import LoraLearner, round_frozen_weights, scaled_distance
from helivox_trainer.models.parakeet import loss
from helivox_trainer.models.parakeet.augmentation import augmented

_TARGETS = {"query-value": r"encoder\..*\.[qv]_proj", "encoder": ADAPTED}


class ParakeetLearner(LoraLearner):
    """The network stays as it is in serving, so that its batch norms keep their statistics."""

    def __init__(
        self,
        recipe: Recipe,
        model: str,
        stock: Callable[[Samples], Array],
        start: Path | None = None,
        seed: int = 0,
    ) -> None:
        """`stock` is the stock model's encoder."""
        self._checkpoint, self._stock = Checkpoint.of(model), stock
        self._parakeet = load_network(self._checkpoint, device_name())
        round_frozen_weights(self._parakeet.encoder)
        super().__init__(recipe, model, self._parakeet, _TARGETS[recipe.modules], start, seed)
        self.network.eval()
        self.optimise((self._parakeet, 1.0))

    def accumulate(self, batch: Sequence[TrainingExample]) -> float:
        """The loss is the mean of a token's."""
        tokens, total = sum(len(self._tokens(one)) + 1 for one in batch), 0.0
        for alike in self._passes(batch):
            wrong = distance = torch.zeros((), device=self._parakeet.device)
            for example, frames in zip(alike, self._encode(alike), strict=True):
                wrong = wrong + self._align(example, frames).loss
                if example.clean is not None and self.recipe.matching:
                    wanted = torch.from_numpy(self._stock(example.clean)).to(frames)[None]
                    shared = slice(min(len(frames), wanted.shape[1]))
                    distance = distance + scaled_distance(frames[None, shared], wanted[:, shared])
            (wrong / tokens + self.recipe.matching * distance / len(batch)).backward()
            total += wrong.item() / tokens
        return total

    def token_probabilities(self, example: TrainingExample) -> Any:
        with torch.no_grad():
            return self._align(example, *self._encode([example])).token_logits.softmax(1)

    def _tokens(self, example: TrainingExample) -> list[int]:
        return list(self._checkpoint.tokenizer.encode(example.text).ids)

    def _encode(self, examples: Sequence[TrainingExample]) -> list[Any]:
        features = [
            augmented(log_mel(levelled(e.samples), self._checkpoint.bands), e) for e in examples
        ]
        with in_bfloat16():
            return [frames.float() for frames in encode(self._parakeet, features)]

    def _align(self, example: TrainingExample, frames: Any) -> loss.Lattice:
        tokens, checkpoint = self._tokens(example), self._checkpoint
        before = torch.tensor([[checkpoint.blank, *tokens]], device=frames.device)
        predictions = self._parakeet.decoder(before)[0]
        weights = None if example.weights is None else frames.new_tensor(example.weights[1:])
        head = self._parakeet.joint.head
        return loss.align(head, frames, predictions, tokens, checkpoint.durations, weights)

    def _passes(self, batch: Sequence[TrainingExample]) -> Iterator[list[TrainingExample]]:
        """Examples of much the same length, since padding costs as much as speech."""
        alike: list[TrainingExample] = []
        for example in sorted(batch, key=lambda one: len(one.samples)):
            longest = len(example.samples) / SPEECH_RATE
            padding = sum(longest - len(one.samples) / SPEECH_RATE for one in alike)
            if alike and (padding > 2 or longest * len(alike) > self.recipe.seconds_per_pass):
                yield alike
                alike = []
            alike.append(example)
        yield alike
