"""Whisper as a model family: its engines, and which one runs a model here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from helivox.errors import BadInput
from helivox.recognition.checkpoints import checked_model_name, is_fetched, model_name
from helivox.recognition.devices import wants_torch
from helivox.recognition.lora import Lora
from helivox.recognition.starters import starter_for
from helivox.recognition.types import Model
from helivox.recognition.whisper.converted import adapted_model, converted_model, fetch_default
from helivox.recognition.whisper.ctranslate2_engine import CTranslate2Engine
from helivox.recognition.whisper.engine import Engine
from helivox.recognition.whisper.model import Whisper
from helivox.runtime.capacity import Capacity

type Adapt = Callable[[Lora | None], Engine[Any]]
"""Gives the engine for an adapter, or for the stock model."""


def _ctranslate2(model: str, threads: int | None, _: int, __: Capacity) -> Adapt:
    return lambda lora: CTranslate2Engine(model, threads, lora)


def _torch(model: str, threads: int | None, beam: int, capacity: Capacity) -> Adapt:
    from helivox.recognition.whisper.torch.engine import TorchEngine

    return TorchEngine(model, threads, beam, capacity).with_adapter


ENGINES = {"ctranslate2": _ctranslate2, "torch": _torch}


def owns(model: str) -> bool:
    """Whatever no other family has taken. Loading refuses one that is not Whisper."""
    return True


def engine_for(model: str, engine: str | None) -> str:
    """The one asked for or else, if there is a GPU, the one that can use it."""
    is_converted = Path(model, "model.bin").is_file()
    if engine == "torch" and is_converted:
        raise BadInput(f"{model} is in CTranslate2's format, which the torch engine cannot read")
    return "torch" if wants_torch(engine, not is_converted) else "ctranslate2"


def load(
    model: str, engine: str, threads: int | None, beam: int, capacity: Capacity
) -> Callable[[Lora | None, Callable[[], Model]], Model]:
    adapt = ENGINES[engine](model, threads, beam, capacity)
    return lambda lora, fallback: Whisper(adapt(lora), beam, lora, fallback)


def prepare_model(model: str, engine: str | None) -> None:
    if engine_for(model, engine) == "torch":
        fetch_default(name := checked_model_name(model))
        if not is_fetched(name):
            from helivox.recognition.whisper.torch.engine import fetch

            fetch(name)
        return
    converted_model(model)
    if starter := starter_for(model_name(model)):
        adapted_model(starter)
