"""A Parakeet checkpoint, in the files that transformers writes, and its adapters."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from helivox.errors import BadInput
from helivox.recognition.checkpoints import fetched, loading
from helivox.recognition.lora import Lora, read_changes

WEIGHTS = "model.safetensors"
ADAPTED = r"encoder\.(subsampling\.linear|layers\.\d+\.(\w+\.linear[12]|self_attn\.[qkvo]_proj))"
"""The modules that an adapter may change."""

type Array = NDArray[np.float32]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    tokenizer: Tokenizer
    bands: int
    layers: int
    heads: int
    blank: int
    """The last token. The logits of the durations follow it."""
    durations: tuple[int, ...]
    """How many frames the decoder may move on after a token."""

    @classmethod
    def of(cls, model: str) -> Checkpoint:
        """Fetch it, unless it is here."""
        folder = fetched(model, "config.json", WEIGHTS, "tokenizer.json")
        with loading(model):
            config = json.loads((folder / "config.json").read_bytes())
            encoder, tokenizer = config["encoder_config"], str(folder / "tokenizer.json")
            sizes = (encoder[f"num_{n}"] for n in ("mel_bins", "hidden_layers", "attention_heads"))
            bands, layers, heads = sizes
            blank, durations = config["blank_token_id"], tuple(config["durations"])
            if encoder["scale_input"] or encoder["subsampling_factor"] != 8:
                raise ValueError("its encoder is not built as parakeet-tdt-0.6b's is")
            return cls(
                folder, Tokenizer.from_file(tokenizer), bands, layers, heads, blank, durations
            )


def is_adapted(module: str) -> bool:
    return bool(re.fullmatch(ADAPTED, module))


def checked_changes(
    lora: Lora, sizes: Mapping[str, tuple[int, int]]
) -> dict[str, tuple[Array, Array]]:
    """`sizes` has the inputs and outputs of each module that may be changed."""
    changes = read_changes(lora.folder)
    for name, (down, up) in changes.items():
        if sizes.get(name) != (down.shape[1], len(up)) or len(down) != up.shape[1]:
            raise BadInput(f"adapter {lora.version} does not fit {lora.base_model}, in {name}")
    return changes
