"""A LoRA adapter for Whisper, as the training loop sees it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from copy import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from faster_whisper.tokenizer import Tokenizer
from peft import get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import save_file

from helivox.audio.samples import SPEECH_RATE, levelled
from helivox.recognition.lora import WEIGHTS, window_for
from helivox.recognition.whisper.features import FRAMES_PER_SECOND, frames_in, log_mel
from helivox.registry import Adapter
from helivox_trainer.hyperparameters import Recipe
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.models.whisper.network import (
    IGNORED,
    Inputs,
    foreign_tokens,
    load_network,
    predict,
    summed_losses,
)
from helivox_trainer.models.whisper.perturbations import PERTURBATIONS, perturbed
from helivox_trainer.models.whisper.specaugment import masked


class LoraLearner:
    def __init__(
        self,
        recipe: Recipe,
        card: Adapter,
        tokenizer: Callable[[str], Tokenizer],
        start: Path | None = None,
        seed: int = 0,
    ) -> None:
        torch.manual_seed(seed)
        self._recipe, self._windows, self._tokenizer = recipe, card.windows, tokenizer
        self._network, self._goes_on = load_network(card.base_model, recipe, start), bool(start)
        self._first = {name: weight.clone() for name, weight in self._adapter().items()}
        languages = card.languages
        self._foreign = foreign_tokens(tokenizer(languages[0]), languages) if languages else ()
        whisper = self._network.get_base_model().model
        groups = [
            {"params": [w for w in half.parameters() if w.requires_grad], "share": share}
            for half, share in ((whisper.encoder, 1.0), (whisper.decoder, recipe.decoder_rate))
        ]
        self.optimisers: Sequence[Any] = [torch.optim.AdamW(groups, weight_decay=0.0, fused=True)]

    def accumulate(self, batch: Sequence[TrainingExample]) -> float:
        """The loss is the mean of a token's."""
        inputs = list(map(self._inputs, batch))
        tokens = sum(target != IGNORED for one in inputs for target in one.targets)
        total = 0.0
        for alike in self._passes(inputs):
            wrong, distance = summed_losses(self._network, alike)
            (wrong / tokens + self._recipe.matching * distance / len(batch)).backward()
            total += wrong.item() / tokens
        return total

    def token_probabilities(self, example: TrainingExample) -> Any:
        with torch.no_grad():
            logits, _ = predict(self._network.eval(), [self._inputs(example)])
        return logits[1:].float().softmax(1)

    def state(self) -> list[Any]:
        return [self._adapter(), self.optimisers[0].state_dict()]

    def restore(self, state: list[Any]) -> None:
        set_peft_model_state_dict(self._network, state[0])
        self.optimisers[0].load_state_dict(state[1])

    def save(self, folder: Path) -> None:
        """As PEFT's files, with the recipe's share of the change."""
        self._network.peft_config["default"].save_pretrained(folder)
        weights = self._adapter()
        # A new adapter's B starts at zero, so going back along B alone scales its change exactly.
        for name in [name for name in weights if self._goes_on or "lora_B" in name]:
            weights[name] = self._first[name].lerp(weights[name], self._recipe.share_kept)
        save_file({name: weight.half() for name, weight in weights.items()}, folder / WEIGHTS)

    def _inputs(self, example: TrainingExample) -> Inputs:
        samples, bands = example.samples, self._network.config.num_mel_bins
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
            size = max(int(self._recipe.seconds_per_pass * FRAMES_PER_SECOND / length), 1)
            yield from itertools.batched(group, size, strict=False)

    def _adapter(self) -> dict[str, Any]:
        # Asked to decide about the embeddings itself, PEFT would look the model up on the hub.
        state = get_peft_model_state_dict(self._network, save_embedding_layers=False)
        return {name: weight.cpu().contiguous() for name, weight in state.items()}
