"""A LoRA adapter for Whisper, as the training loop sees it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from copy import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from faster_whisper.tokenizer import Tokenizer

from helivox.audio.samples import SPEECH_RATE, levelled
from helivox.recognition.lora import window_for
from helivox.recognition.whisper.features import FRAMES_PER_SECOND, frames_in, log_mel
from helivox.registry import Adapter
from helivox_trainer.hyperparameters import Recipe
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.models.lora import LoraLearner
from helivox_trainer.models.perturbations import PERTURBATIONS, perturbed
from helivox_trainer.models.specaugment import masked
from helivox_trainer.models.whisper.network import (
    IGNORED,
    TARGETS,
    Inputs,
    foreign_tokens,
    load_network,
    predict,
    summed_losses,
)


class WhisperLearner(LoraLearner):
    def __init__(
        self,
        recipe: Recipe,
        card: Adapter,
        tokenizer: Callable[[str], Tokenizer],
        start: Path | None = None,
        seed: int = 0,
    ) -> None:
        whisper, targets = load_network(card.base_model), TARGETS[recipe.modules]
        super().__init__(recipe, card.base_model, whisper, targets, start, seed)
        self._windows, self._tokenizer, languages = card.windows, tokenizer, card.languages
        self._foreign = foreign_tokens(tokenizer(languages[0]), languages) if languages else ()
        self.network.train()
        self.optimise((whisper.model.encoder, 1.0), (whisper.model.decoder, recipe.decoder_rate))

    def accumulate(self, batch: Sequence[TrainingExample]) -> float:
        """The loss is the mean of a token's."""
        inputs = list(map(self._inputs, batch))
        tokens = sum(target != IGNORED for one in inputs for target in one.targets)
        total = 0.0
        for alike in self._passes(inputs):
            wrong, distance = summed_losses(self.network, alike)
            (wrong / tokens + self.recipe.matching * distance / len(batch)).backward()
            total += wrong.item() / tokens
        return total

    def token_probabilities(self, example: TrainingExample) -> Any:
        with torch.no_grad():
            logits, _ = predict(self.network.eval(), [self._inputs(example)])
        return logits[1:].float().softmax(1)

    def _inputs(self, example: TrainingExample) -> Inputs:
        samples, bands = example.samples, self.network.config.num_mel_bins
        window = window_for(example.duration or len(samples) / SPEECH_RATE, self._windows)
        features, frames = log_mel(levelled(samples), bands, window), frames_in(samples)
        if example.augmentation == "specaugment":
            features = masked(features, frames, example.seed)
        elif example.augmentation:
            random = np.random.default_rng(example.seed)
            features = perturbed(features, frames, random, *reversed(PERTURBATIONS))
        inputs = Inputs.of(features, example.text, self._tokenizer(example.language), example.hints)
        clean = None if example.clean is None else log_mel(levelled(example.clean), bands, window)
        return replace(inputs, clean=clean, foreign=self._foreign, weights=example.weights)

    def _passes(self, inputs: Sequence[Inputs]) -> Iterator[Sequence[Inputs]]:
        def frames(one: Inputs) -> int:
            return int(one.features.shape[1])

        for length, group in itertools.groupby(sorted(inputs, key=frames), frames):
            size = max(int(self.recipe.seconds_per_pass * FRAMES_PER_SECOND / length), 1)
            yield from itertools.batched(group, size, strict=False)
