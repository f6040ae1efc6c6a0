"""Parakeet as a model family: its engines, and which one runs a model here."""

from collections.abc import Callable

from helivox.recognition.checkpoints import checked_model_name, is_parakeet
from helivox.recognition.devices import wants_torch
from helivox.recognition.lora import Lora
from helivox.recognition.parakeet.checkpoint import Checkpoint
from helivox.recognition.parakeet.engine import Engine
from helivox.recognition.parakeet.model import Parakeet
from helivox.recognition.parakeet.onnx_engine import OnnxEngine, converted_model
from helivox.recognition.types import Model
from helivox.runtime.capacity import Capacity


def _torch(model: str, threads: int | None) -> Engine:
    from helivox.recognition.parakeet.torch_engine import TorchEngine

    return TorchEngine(model, threads)


ENGINES: dict[str, Callable[[str, int | None], Engine]] = {"onnx": OnnxEngine, "torch": _torch}

owns = is_parakeet


def engine_for(model: str, engine: str | None) -> str:
    return "torch" if wants_torch(engine) else "onnx"


def load(
    model: str, engine: str, threads: int | None, beam: int, capacity: Capacity
) -> Callable[[Lora | None, Callable[[], Model]], Model]:
    """Decoding is greedy, whatever the `beam`."""
    stock = ENGINES[engine](name := checked_model_name(model), threads)
    return lambda lora, fallback: Parakeet(name, stock, lora, fallback)


def prepare_model(model: str, engine: str | None) -> None:
    if engine_for(model, engine) == "torch":
        Checkpoint.of(checked_model_name(model))
    else:
        converted_model(model)
