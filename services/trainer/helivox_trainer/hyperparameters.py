"""The settings of a recipe. `recipes.table` has each recipe's values."""

import math
from dataclasses import dataclass
from typing import Literal

from helivox.acoustics.corrections.physspeed import PAPER_SPEED
from helivox.condition import Condition
from helivox.recognition.types import MAX_UTTERANCE


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of the PRL-DAS paper's table 2."""

    work: str = "supervised:SupervisedTask"
    """The class under `recipes` that does a task."""
    front_end: Condition | None = Condition(speed=PAPER_SPEED)  # noqa: RUF009
    """None leaves it to calibration. Resampling always has its `speed`."""
    from_starter: bool = False
    """Whether it goes on from the model's starter adapter, with that one's modules and rank."""
    modules: Literal["query-value", "encoder"] = "query-value"
    """The attention's query and value; or those, and every matrix of the encoder's layers."""
    rank: int = 16
    alpha: int = 32
    dropout: float = 0.1
    epochs: int = 3
    fewest_steps: int = 1
    examples_per_step: int = 16
    seconds_per_pass: float = MAX_UTTERANCE
    """How much input goes through the model at once: here one example."""
    learning_rates: tuple[float, ...] = (2e-5, 5e-5, 1e-4)
    decoder_rate: float = 1.0
    """As a share of the encoder's. A decoder that learns fast learns the texts by heart."""
    warm_up: float = 0.1
    decay: bool = False
    share_kept: float = 1.0
    """Of the change to the weights. Part of the way back to the stock model, an adapter does better
    on voices that it never heard (WiSE-FT: Wortsman et al., 2022)."""
    gradient_checkpointing: bool = True
    sentence_repeats: int = 5
    with_air: bool = True
    short_windows: bool = False
    augment: bool = False
    non_speech: float = 0.0
    """The share of the examples that hold no speech."""
    hard_lines: float = 0.0
    """The share of a starter's examples that come over a working line."""
    matching: float = 0.0
    """The weight in the loss of the encoder's distance from the stock one's on the clean speech."""
    paper_protocol: bool = True
    """Whether it is also scored as in the paper."""

    def steps_for(self, examples: int) -> int:
        return math.ceil(examples / self.examples_per_step)
