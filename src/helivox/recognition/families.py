"""The model families. Each owns its features, windows, prompts, decoding and engines."""

from collections.abc import Callable
from typing import Protocol

from helivox.recognition.checkpoints import DEFAULT_MODEL, SMALL
from helivox.recognition.lora import Lora
from helivox.recognition.parakeet import family as parakeet
from helivox.recognition.types import Model
from helivox.recognition.whisper import family as whisper
from helivox.runtime.capacity import Capacity

type Adapt = Callable[[Lora | None, Callable[[], Model]], Model]
"""Makes a model, given an adapter and the model for its other languages."""


class Family(Protocol):
    def owns(self, model: str) -> bool: ...

    def engine_for(self, model: str, engine: str | None) -> str:
        """The one asked for, or else the best one here."""

    def prepare_model(self, model: str, engine: str | None) -> None:
        """Fetch and convert all that a pool may need, so that no request waits for it."""

    def load(
        self, model: str, engine: str, threads: int | None, beam: int, capacity: Capacity
    ) -> Adapt: ...


FAMILIES: dict[str, Family] = {"parakeet": parakeet, "whisper": whisper}
"""The first that owns a model runs it. The trainer has a table with the same names."""


def family_name(model: str) -> str:
    return next(name for name, family in FAMILIES.items() if family.owns(model))


def family_of(model: str) -> Family:
    return FAMILIES[family_name(model)]


def engine_for(model: str, engine: str | None) -> str:
    """For the default, each family takes its own engine on the same device."""
    model = SMALL if model == DEFAULT_MODEL else model
    return family_of(model).engine_for(model, engine)
