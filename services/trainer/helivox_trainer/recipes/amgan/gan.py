"""Training a generator against the metric discriminator."""

import json
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pystoi import stoi
from safetensors.torch import save_file
from torch.nn import functional

from helivox.acoustics.corrections.amgan.features import BANDS
from helivox.acoustics.corrections.amgan.weights import AMGAN, PAPER_FORM
from helivox.audio.samples import SPEECH_RATE, Samples, to_samples
from helivox.recognition.lora import CONFIG, WEIGHTS
from helivox_trainer.hyperparameters import Recipe
from helivox_trainer.models import amgan
from helivox_trainer.models.amgan import HOP, Tensor, fbank
from helivox_trainer.models.devices import device_name
from helivox_trainer.models.family import EncoderDistance
from helivox_trainer.recipes.amgan.pairs import Pair, causal_input, paper_input
from helivox_trainer.recipes.amgan.warping import warped, warping_path

ADVERSARIAL = 0.5
"""λ of equation 4, which the paper does not give."""

_BESIDE_ENCODER = 0.1
"""What is left to FBank and the discriminator. At full weight, they raised the error rate."""
_KEEP_BREATH, _KEEP_LEVEL = 0.3, 0.05
_DISCRIMINATOR_RATE = 5e-4


class GanTrainer:
    def __init__(
        self, causal: bool, recipe: Recipe, encoder: EncoderDistance | None, seed: int
    ) -> None:
        """With an `encoder`, that is part of the distance that is warped."""
        torch.manual_seed(seed)
        self._device = device_name()
        form = amgan.CausalGenerator if causal else amgan.PaperGenerator
        self.generator: Any = form().to(self._device)
        self._discriminator: Any = amgan.Discriminator().to(self._device)
        self._show = causal_input if causal else paper_input
        self._recipe, self._causal, self._encoder = recipe, causal, encoder
        self._share, self._bands = (_BESIDE_ENCODER, encoder.bands) if encoder else (1.0, BANDS)
        self.optimisers: Sequence[Any] = [
            torch.optim.AdamW(self.generator.parameters()),
            torch.optim.AdamW(self._discriminator.parameters(), _DISCRIMINATOR_RATE),
        ]
        self._parts = self.generator, self._discriminator, *self.optimisers

    def accumulate(self, batch: Sequence[Pair]) -> float:
        distances = [self._learn(pair, train_discriminator=not at) for at, pair in enumerate(batch)]
        return float(np.mean(distances))

    def state(self) -> list[Any]:
        return [[part.state_dict() for part in self._parts]]

    def restore(self, state: list[Any]) -> None:
        for part, own in zip(self._parts, *state, strict=True):
            part.load_state_dict(own)

    def save(self, folder: Path) -> None:
        weights = self.generator.state_dict()
        save_file({name: weight.half().cpu() for name, weight in weights.items()}, folder / WEIGHTS)
        (folder / CONFIG).write_text(
            json.dumps({"generator": AMGAN if self._causal else PAPER_FORM})
        )

    def _learn(self, pair: Pair, train_discriminator: bool) -> float:
        """Add one pair's gradients, and return its warped distance."""
        shown, transform = self._show(pair), self.generator.transform
        inputs, spectra, air = (
            torch.from_numpy(x).to(self._device) for x in (shown.inputs, shown.spectra, pair.air)
        )
        gains = self.generator(inputs)
        first = to_samples(pair.lead, SPEECH_RATE)
        speech = slice(first, first + len(air) if pair.in_step else None)
        before, after = (amgan.waveform(spectra * g, transform)[speech] for g in (1, gains.exp()))
        heard, wanted = fbank(after, self._bands), fbank(air, self._bands)
        path = np.arange(wanted.shape[1])
        if not pair.in_step:
            path = warping_path(heard.detach().cpu().numpy(), wanted.cpu().numpy())
        wanted = wanted[:, path]

        distance = self._distance(heard, wanted)
        self._discriminator.requires_grad_(False).eval()
        fooled = (self._discriminator(heard[None], wanted)[0] - 1) ** 2  # equation 6
        loss = ADVERSARIAL * self._share * fooled + (1 - ADVERSARIAL) * distance
        if self._causal:  # none of the above depends on the level
            loss = loss + _KEEP_LEVEL * torch.log(after.std() / before.std()) ** 2
        if breath := first // transform.hop:
            loss = loss + _KEEP_BREATH * gains[:breath].square().mean()
        loss.backward()

        if train_discriminator:  # equation 5
            reference = warped(pair.air, path, HOP)
            scores = [_metric(reference, one.detach().cpu().numpy()) for one in (after, before)]
            sides = torch.stack([wanted, heard.detach(), fbank(before, self._bands)])
            guesses = self._discriminator.requires_grad_(True).train()(sides, wanted)
            (guesses - guesses.new_tensor([1, *scores])).square().sum().backward()
        return float(distance.detach())

    def _distance(self, heard: Tensor, wanted: Tensor) -> Tensor:
        distance = self._share * functional.l1_loss(heard, wanted)
        if not self._encoder:
            return distance
        return distance + self._recipe.matching * self._encoder(heard, wanted)


def _metric(reference: Samples, heard: Samples) -> float:
    """STOI. A word that is too short for it is said again."""
    length = min(len(reference), len(heard))
    repeats = math.ceil(2 * SPEECH_RATE / length) if length < SPEECH_RATE else 1
    with warnings.catch_warnings(action="ignore"):
        score = stoi(*(np.tile(one[:length], repeats) for one in (reference, heard)), SPEECH_RATE)
    return float(np.clip(score, 0, 1))
