"""The model families. Each owns its features, windows, prompts, decoding and engines."""

from collections.abc import Callable
from typing import Protocol

from helivox.recognition.lora import Lora
from helivox.recognition.types import Model
from helivox.recognition.whisper import family as whisper
from helivox.runtime.capacity import Capacity


class Family(Protocol):
    def owns(self, model: str) -> bool: ...

    def engine_for(self, model: str, engine: str | None) -> str:
        """The one asked for, or else the best one here."""

    def prepare_model(self, model: str, engine: str | None) -> None:
        """Fetch and convert all that a pool may need, so that no request waits for it."""

    def load(
        self, model: str, engine: str, threads: int | None, beam: int, capacity: Capacity
    ) -> Callable[[Lora | None, Callable[[], Model]], Model]:
        """What makes a model, given an adapter and the model for its other languages."""


FAMILIES: dict[str, Family] = {"whisper": whisper}
"""The first that owns a model runs it. The trainer has a table with the same names."""


def family_name(model: str) -> str:
    return next(name for name, family in FAMILIES.items() if family.owns(model))


def family_of(model: str) -> Family:
    return FAMILIES[family_name(model)]
