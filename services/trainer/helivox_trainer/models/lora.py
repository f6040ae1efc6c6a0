"""What the families' learners share: a LoRA adapter through PEFT, its checkpoint and its files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from peft import (
    LoraConfig,
    PeftModel,
    get_peft_model,
    get_peft_model_state_dict,
    set_peft_model_state_dict,
)
from safetensors.torch import save_file
from torch.nn import functional

from helivox.recognition.lora import WEIGHTS
from helivox_trainer.hyperparameters import Recipe
from helivox_trainer.models.devices import device_name, has_bfloat16


def with_lora(base: Any, recipe: Recipe, targets: str, start: Path | None = None) -> Any:
    """A new adapter on the modules that match `targets`, or the one in `start` with its own."""
    if recipe.gradient_checkpointing:
        # The reentrant kind gives the encoder no gradient, since its input needs none.
        base.activation_checkpointing_enable({"use_reentrant": False})
    if start:
        return PeftModel.from_pretrained(base, start, is_trainable=True)
    sizes = {"r": recipe.rank, "lora_alpha": recipe.alpha, "lora_dropout": recipe.dropout}
    return get_peft_model(base, LoraConfig(target_modules=targets, **sizes))


class LoraLearner:
    def __init__(
        self, recipe: Recipe, model: str, base: Any, targets: str, start: Path | None, seed: int
    ) -> None:
        torch.manual_seed(seed)
        self.recipe, self._goes_on = recipe, bool(start)
        self.network = with_lora(base, recipe, targets, start).to(device_name())
        self.network.peft_config["default"].base_model_name_or_path = model
        self._first = {name: weight.clone() for name, weight in self._adapter().items()}
        self.optimisers: Sequence[Any] = []

    def optimise(self, *parts: tuple[Any, float]) -> None:
        """Each part of the network comes with its share of the learning rate."""
        groups = [
            {"params": [w for w in part.parameters() if w.requires_grad], "share": share}
            for part, share in parts
        ]
        self.optimisers = [torch.optim.AdamW(groups, weight_decay=0.0, fused=True)]

    def state(self) -> list[Any]:
        return [self._adapter(), self.optimisers[0].state_dict()]

    def restore(self, state: list[Any]) -> None:
        set_peft_model_state_dict(self.network, state[0])
        self.optimisers[0].load_state_dict(state[1])

    def save(self, folder: Path) -> None:
        """As PEFT's files, with the recipe's share of the change."""
        self.network.peft_config["default"].save_pretrained(folder)
        weights = self._adapter()
        # A new adapter's B starts at zero, so going back along B alone scales its change exactly.
        for name in [name for name in weights if self._goes_on or "lora_B" in name]:
            weights[name] = self._first[name].lerp(weights[name], self.recipe.share_kept)
        save_file({name: weight.half() for name, weight in weights.items()}, folder / WEIGHTS)

    def _adapter(self) -> dict[str, Any]:
        # Asked to decide about the embeddings itself, PEFT would look the model up on the hub.
        state = get_peft_model_state_dict(self.network, save_embedding_layers=False)
        return {name: weight.cpu().contiguous() for name, weight in state.items()}


def round_frozen_weights(network: Any) -> None:
    """To bfloat16 where it is used, or autocast would round them anew in every pass."""
    for layer in network.modules() if has_bfloat16(device_name()) else ():
        if isinstance(layer, torch.nn.Linear):
            layer.weight = torch.nn.Parameter(layer.weight.bfloat16())


def scaled_distance(states: Any, wanted: Any) -> Any:
    """Summed over the batch. Features are scaled, since a few are far larger than the rest."""
    spread = wanted.float().std(dim=(0, 1))
    apart = functional.smooth_l1_loss(states / spread, wanted / spread, reduction="none", beta=0.5)
    return apart.mean(dim=(1, 2)).sum()
