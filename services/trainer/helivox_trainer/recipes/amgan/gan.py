"""Training a generator against the metric discriminator. It resumes from its checkpoint."""

import math
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pystoi import stoi
from safetensors.torch import save_file
from torch.nn import functional
from transformers import WhisperModel

from helivox.audio.samples import SPEECH_RATE, Samples, to_samples
from helivox.errors import BadInput
from helivox.recognition.pretrained import local_first
from helivox.recognition.whisper.torch.passes import encode
from helivox.store import files
from helivox_trainer.jobs.results import Run
from helivox_trainer.loop import CHECKPOINT_EVERY_S, rate_share
from helivox_trainer.models import amgan
from helivox_trainer.models.amgan import HOP, Tensor, fbank
from helivox_trainer.models.whisper.network import has_bfloat16, scaled_distance
from helivox_trainer.recipes.amgan.pairs import Pair, causal_input, paper_input
from helivox_trainer.recipes.amgan.warping import warped, warping_path
from helivox_trainer.recipes.table import Recipe

ADVERSARIAL = 0.5
"""λ of equation 4, which the paper does not give."""

_ENCODER_LAYERS = 6
_BESIDE_ENCODER = 0.1
"""What is left to FBank and the discriminator. At full weight, they raised the error rate."""
_KEEP_BREATH, _KEEP_LEVEL = 0.3, 0.05
_DISCRIMINATOR_RATE = 5e-4


class GanTrainer:
    def __init__(self, causal: bool, model: str, recipe: Recipe, seed: int) -> None:
        """With `recipe.matching`, the encoder of `model` is part of the distance that is warped."""
        torch.manual_seed(seed)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        form = amgan.CausalGenerator if causal else amgan.PaperGenerator
        self.generator: Any = form().to(self._device)
        self._discriminator: Any = amgan.Discriminator().to(self._device)
        self._show = causal_input if causal else paper_input
        self._recipe, self._causal, self._encoder, self._bands = recipe, causal, None, 80
        self._share = _BESIDE_ENCODER if recipe.matching else 1.0
        if recipe.matching:
            dtype = "bfloat16" if has_bfloat16(self._device) else "float32"
            encoder = WhisperModel.from_pretrained(
                local_first(model), dtype=dtype, attn_implementation="eager"
            ).encoder
            encoder.layers = encoder.layers[:_ENCODER_LAYERS]
            self._encoder = encoder.requires_grad_(False).eval().to(self._device)
            self._bands = encoder.config.num_mel_bins

    def train(
        self, rate: float, steps: int, pairs_for: Callable[[int], list[Pair]], weights: Path
    ) -> Run:
        own = torch.optim.AdamW(self.generator.parameters(), rate)
        judges = torch.optim.AdamW(self._discriminator.parameters(), _DISCRIMINATOR_RATE)
        parts = self.generator, self._discriminator, own, judges
        losses: list[float] = []
        examples, seconds = 0, 0.0
        if (checkpoint := weights.with_name("checkpoint.pt")).exists():
            states, losses, examples, seconds = torch.load(checkpoint, "cpu", weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)

        saved_at = time.monotonic()
        for step in range(len(losses), steps):
            began, pairs = time.monotonic(), pairs_for(step)
            own.param_groups[0]["lr"] = rate * rate_share(step, steps, self._recipe)
            distances = [
                self._learn(pair, train_discriminator=not at) for at, pair in enumerate(pairs)
            ]
            losses.append(float(np.mean(distances)))
            if not math.isfinite(losses[-1]):
                raise BadInput(f"training diverged at a learning rate of {rate:g}")
            for network, optimiser in (self.generator, own), (self._discriminator, judges):
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
                optimiser.zero_grad()
            examples, seconds = examples + len(pairs), seconds + time.monotonic() - began
            if time.monotonic() > saved_at + CHECKPOINT_EVERY_S or step == steps - 1:
                with files.writing(checkpoint) as file:
                    torch.save([[p.state_dict() for p in parts], losses, examples, seconds], file)
                saved_at = time.monotonic()
        save_file({k: v.half().cpu() for k, v in self.generator.state_dict().items()}, weights)
        return Run(rate, losses, examples, seconds)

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
        with torch.no_grad():
            target = encode(self._encoder, wanted[None].to(self._encoder.dtype)).float()
        states = encode(self._encoder, heard[None].to(self._encoder.dtype)).float()
        return distance + self._recipe.matching * scaled_distance(states, target)


def _metric(reference: Samples, heard: Samples) -> float:
    """STOI. A word that is too short for it is said again."""
    length = min(len(reference), len(heard))
    repeats = math.ceil(2 * SPEECH_RATE / length) if length < SPEECH_RATE else 1
    with warnings.catch_warnings(action="ignore"):
        score = stoi(*(np.tile(one[:length], repeats) for one in (reference, heard)), SPEECH_RATE)
    return float(np.clip(score, 0, 1))
