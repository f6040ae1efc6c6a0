"""The one training loop, which resumes from its checkpoint as if it had never stopped."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from peft import get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import save_file

from helivox.errors import BadInput
from helivox.recognition.lora import WEIGHTS
from helivox.recognition.whisper.features import FRAMES_PER_SECOND
from helivox.store import files
from helivox_trainer.jobs.results import Run
from helivox_trainer.models.whisper.network import (
    IGNORED,
    TrainingExample,
    load_network,
    summed_losses,
)
from helivox_trainer.recipes.table import Recipe

CHECKPOINT_EVERY_S = 5
_MAX_GRADIENT_NORM = 1.0


def train(
    model: str,
    recipe: Recipe,
    learning_rate: float,
    seed: int,
    steps: int,
    lessons_for: Callable[[int], list[TrainingExample]],
    folder: Path,
    start: Path | None = None,
) -> Run:
    """Leave PEFT's files in `folder`. `lessons_for` is given the number of each step, from 0."""
    torch.manual_seed(seed)
    network = load_network(model, recipe, start)
    first = {name: weight.clone() for name, weight in _adapter(network).items()}
    whisper = network.get_base_model().model
    groups = [
        {"params": [weight for weight in half.parameters() if weight.requires_grad], "share": share}
        for half, share in ((whisper.encoder, 1.0), (whisper.decoder, recipe.decoder_rate))
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.0, fused=True)
    losses: list[float] = []
    examples, seconds = 0, 0.0
    if (checkpoint := folder / "checkpoint.pt").exists():
        adapter, moments, losses, examples, seconds = torch.load(
            checkpoint, "cpu", weights_only=True
        )
        set_peft_model_state_dict(network, adapter)
        optimiser.load_state_dict(moments)

    saved_at = time.monotonic()
    for step in range(len(losses), steps):
        began, lessons = time.monotonic(), lessons_for(step)
        torch.manual_seed(seed + step)
        for group in optimiser.param_groups:
            group["lr"] = group["share"] * learning_rate * rate_share(step, steps, recipe)
        losses.append(_accumulate(network, lessons, recipe))
        if not math.isfinite(losses[-1]):
            raise BadInput(f"training diverged at a learning rate of {learning_rate:g}")
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
        optimiser.step()
        optimiser.zero_grad()
        examples, seconds = examples + len(lessons), seconds + time.monotonic() - began
        if time.monotonic() > saved_at + CHECKPOINT_EVERY_S or step == steps - 1:
            with files.writing(checkpoint) as file:
                torch.save(
                    [_adapter(network), optimiser.state_dict(), losses, examples, seconds], file
                )
            saved_at = time.monotonic()

    network.peft_config["default"].save_pretrained(folder)
    # A new adapter's B starts at zero, so going back along B alone scales its change exactly.
    kept = {
        name: first[name].lerp(weight, recipe.share_kept) if start or "lora_B" in name else weight
        for name, weight in _adapter(network).items()
    }
    save_file({name: weight.half() for name, weight in kept.items()}, folder / WEIGHTS)
    return Run(learning_rate, losses, examples, seconds)


def rate_share(step: int, steps: int, recipe: Recipe) -> float:
    warm_up = math.ceil(recipe.warm_up * steps)
    if step < warm_up:
        return (step + 1) / warm_up
    return (steps - step) / (steps - warm_up) if recipe.decay else 1.0


def _accumulate(network: Any, lessons: Sequence[TrainingExample], recipe: Recipe) -> float:
    """Add up the gradient of the mean loss of a token, and return that loss."""
    tokens = sum(target != IGNORED for lesson in lessons for target in lesson.targets)
    total = 0.0
    for batch in _passes(lessons, recipe):
        wrong, distance = summed_losses(network, batch)
        (wrong / tokens + recipe.matching * distance / len(lessons)).backward()
        total += wrong.item() / tokens
    return total


def _passes(
    lessons: Sequence[TrainingExample], recipe: Recipe
) -> Iterator[Sequence[TrainingExample]]:
    def frames(lesson: TrainingExample) -> int:
        return int(lesson.features.shape[1])

    for length, group in itertools.groupby(sorted(lessons, key=frames), frames):
        size = max(int(recipe.seconds_per_pass * FRAMES_PER_SECOND / length), 1)
        yield from itertools.batched(group, size, strict=False)


def _adapter(network: Any) -> dict[str, Any]:
    # Asked to decide about the embeddings itself, PEFT would look the model up on the hub.
    state = get_peft_model_state_dict(network, save_embedding_layers=False)
    return {name: weight.cpu().contiguous() for name, weight in state.items()}
