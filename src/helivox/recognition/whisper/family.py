"""The engines, and which one runs a model here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctranslate2

from helivox.errors import BadInput
from helivox.recognition.capacity import Capacity
from helivox.recognition.checkpoints import (
    adapted_model,
    checked_model_name,
    converted_model,
    model_name,
)
from helivox.recognition.lora import Lora
from helivox.recognition.pretrained import local_first
from helivox.recognition.starters import starter_for
from helivox.recognition.whisper.ctranslate2_engine import CTranslate2Engine
from helivox.recognition.whisper.engine import Engine

type Adapt = Callable[[Lora | None], Engine[Any]]
"""Gives the engine for an adapter, or for the stock model."""


def _ctranslate2(model: str, threads: int | None, _: int, __: Capacity) -> Adapt:
    return lambda lora: CTranslate2Engine(model, threads, lora)


def _torch(model: str, threads: int | None, beam: int, capacity: Capacity) -> Adapt:
    from helivox.recognition.whisper.torch.engine import TorchEngine

    return TorchEngine(model, threads, beam, capacity).with_adapter


ENGINES = {"ctranslate2": _ctranslate2, "torch": _torch}


def has_gpu() -> bool:
    if not ctranslate2.get_cuda_device_count():  # which spares most machines the import of torch
        return False
    import torch

    return bool(torch.cuda.is_available())


def engine_for(model: str, engine: str | None) -> str:
    """The one asked for or else, if there is a GPU, the one that can use it."""
    is_converted = Path(model, "model.bin").is_file()
    if engine is not None and engine not in ENGINES:
        raise BadInput(f"unknown engine {engine!r}; use {' or '.join(ENGINES)}")
    if engine == "torch" and is_converted:
        raise BadInput(f"{model} is in CTranslate2's format, which the torch engine cannot read")
    return engine or ("torch" if not is_converted and has_gpu() else "ctranslate2")


def prepare_model(model: str, engine: str | None) -> None:
    """Fetch and convert all that a pool may need, so that no request waits for it."""
    if engine_for(model, engine) == "torch":
        if local_first(name := checked_model_name(model)) == name:  # or it is in the hub's cache
            from helivox.recognition.whisper.torch.engine import fetch

            fetch(name)
        return
    converted_model(model)
    if starter := starter_for(model_name(model)):
        adapted_model(starter)
