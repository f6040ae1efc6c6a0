"""The one training loop, which resumes from its checkpoint as if it had never stopped."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from helivox.errors import BadInput
from helivox.store import files
from helivox_trainer.hyperparameters import Recipe
from helivox_trainer.jobs.results import Run
from helivox_trainer.models.family import Learner

CHECKPOINT_EVERY_S = 5
_MAX_GRADIENT_NORM = 1.0


def train[E](
    learner: Learner[E],
    recipe: Recipe,
    learning_rate: float,
    seed: int,
    steps: int,
    batch_for: Callable[[int], Sequence[E]],
    folder: Path,
) -> Run:
    """Leave the weights in `folder`. `batch_for` is given the number of each step, from 0."""
    losses: list[float] = []
    examples, seconds = 0, 0.0
    if (checkpoint := folder / "checkpoint.pt").exists():
        *state, losses, examples, seconds = torch.load(checkpoint, "cpu", weights_only=True)
        learner.restore(state)
    saved_at = time.monotonic()
    for step in range(len(losses), steps):
        began, batch = time.monotonic(), batch_for(step)
        torch.manual_seed(seed + step)
        for group in learner.optimisers[0].param_groups:
            group["lr"] = group.get("share", 1) * learning_rate * rate_share(step, steps, recipe)
        losses.append(learner.accumulate(batch))
        if not math.isfinite(losses[-1]):
            raise BadInput(f"training diverged at a learning rate of {learning_rate:g}")
        for optimiser in learner.optimisers:
            weights = [weight for group in optimiser.param_groups for weight in group["params"]]
            torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
            optimiser.step()
            optimiser.zero_grad()
        examples, seconds = examples + len(batch), seconds + time.monotonic() - began
        if time.monotonic() > saved_at + CHECKPOINT_EVERY_S or step == steps - 1:
            with files.writing(checkpoint) as file:
                torch.save([*learner.state(), losses, examples, seconds], file)
            saved_at = time.monotonic()
    learner.save(folder)
    return Run(learning_rate, losses, examples, seconds)


def rate_share(step: int, steps: int, recipe: Recipe) -> float:
    warm_up = math.ceil(recipe.warm_up * steps)
    if step < warm_up:
        return (step + 1) / warm_up
    return (steps - step) / (steps - warm_up) if recipe.decay else 1.0
