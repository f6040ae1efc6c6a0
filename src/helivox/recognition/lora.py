"""LoRA adapters, in the files that PEFT writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import ml_dtypes  # noqa: F401  # which teaches NumPy bfloat16
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from helivox.audio.samples import Seconds
from helivox.errors import BadInput

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
CARD = "helivox.json"


@dataclass(frozen=True)
class Lora:
    """What an engine needs to run an adapter."""

    version: str
    base_model: str
    folder: Path
    windows: tuple[int, ...]
    """The lengths in seconds that it was trained on, in rising order."""
    cache: Path
    """Where an engine may keep what it makes of it."""
    languages: tuple[str, ...] = ()
    """If there are any, all others are left to the starter adapter or the stock model."""


class LoraConfig(BaseModel):
    """The settings that decide what the weights mean. PEFT's variants are refused."""

    peft_type: Literal["LORA"]
    base_model_name_or_path: str | None = None
    r: int = Field(gt=0)
    lora_alpha: float
    use_rslora: bool = False
    use_dora: Literal[False] = False
    rank_pattern: dict[str, int] = Field({}, max_length=0)
    alpha_pattern: dict[str, float] = Field({}, max_length=0)

    @classmethod
    def read(cls, folder: Path) -> LoraConfig:
        try:
            return cls.model_validate_json((folder / CONFIG).read_text("utf-8-sig"))
        except OSError as error:
            raise BadInput.from_os_error(error, CONFIG) from None
        except (ValidationError, UnicodeError) as error:
            where = error.errors()[0]["loc"] if isinstance(error, ValidationError) else ()
            cause = f" (see its {where[0]})" if where else ""
            raise BadInput(f"{CONFIG} does not describe a plain LoRA adapter{cause}") from None

    @property
    def scale(self) -> float:
        return float(self.lora_alpha / self.r ** (0.5 if self.use_rslora else 1))


def read_changes(folder: Path) -> dict[str, tuple[NDArray[np.float32], NDArray[np.float32]]]:
    """By each module's name, its A and its scaled B.

    PEFT would skip weights that do not fit, and obey more of the config.
    """
    scale, changes = LoraConfig.read(folder).scale, {}
    try:
        weights = load_file(folder / WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise BadInput(f"{WEIGHTS} cannot be read: {error}") from None
    for key in [key for key in weights if key.endswith(".lora_A.weight")]:
        name = key.removeprefix("base_model.model.").removesuffix(".lora_A.weight")
        down, up = weights.pop(key), weights.pop(key.replace("lora_A", "lora_B"), None)
        if up is None or down.ndim != 2 or up.ndim != 2:
            raise BadInput(f"the adapter has no pair of matrices for {name}")
        down, up = down.astype(np.float32), up.astype(np.float32)
        if not (np.isfinite(down).all() and np.isfinite(up).all()):
            raise BadInput(f"the adapter holds NaN or infinite weights in {name}")
        changes[name] = down, scale * up
    if weights:
        raise BadInput(f"the adapter holds more than LoRA weights, such as {min(weights)}")
    return changes


_SILENCE: Seconds = 0.5


def window_for(duration: Seconds, windows: Sequence[int]) -> int:
    """The shortest of `windows` that leaves silence after the speech, or else the longest."""
    return next((window for window in windows if window >= duration + _SILENCE), windows[-1])
