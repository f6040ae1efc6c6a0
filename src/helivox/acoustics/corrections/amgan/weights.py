"""A generator's weights, under the names that PyTorch gives them."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import scipy
from safetensors import SafetensorError
from safetensors.numpy import load

from helivox.acoustics.corrections.amgan.features import Array
from helivox.errors import BadInput

AMGAN = "amgan"
"""The correction, the recipe of the causal form, and how every generator's version begins."""
PAPER_FORM = "amgan-paper"


@dataclass(frozen=True, eq=False)
class Generator:
    layers: dict[str, Array]
    digest: str

    @property
    def is_causal(self) -> bool:
        return "blocks.0.weight" in self.layers

    def dense(self, name: str, inputs: Array) -> Array:
        outputs: Array = inputs @ self.layers[f"{name}.weight"] + self.layers[f"{name}.bias"]
        return outputs

    def mask(self, hidden: Array) -> Array:
        """The learnable sigmoid (equation 1), with a slope for each band."""
        return np.asarray(scipy.special.expit(self.layers["slope"] * self.dense("last", hidden)))


def is_generator(version: str | None) -> bool:
    return bool(version and version.startswith(f"{AMGAN}-"))


@lru_cache(16)
def read_generator(path: Path) -> Generator:
    """Of a file that never changes. Each matrix is turned so that a frame is a row."""
    try:
        layers = load(data := path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise BadInput(f"the generator cannot be read: {error}") from None
    if not all(np.isfinite(weight).all() for weight in layers.values()):
        raise BadInput("the generator holds NaN or infinite weights")
    turned = {name: np.ascontiguousarray(weight.T, np.float32) for name, weight in layers.items()}
    return Generator(turned, hashlib.sha256(data).hexdigest()[:10])
