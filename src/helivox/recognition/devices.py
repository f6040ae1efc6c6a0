"""The hardware that a recogniser can use."""

import ctranslate2

from helivox.errors import BadInput

_ENGINES = "ctranslate2", "onnx", "torch"


def has_gpu() -> bool:
    if not ctranslate2.get_cuda_device_count():  # which spares most machines the import of torch
        return False
    import torch

    return bool(torch.cuda.is_available())


def wants_torch(engine: str | None, can_use_gpu: bool = True) -> bool:
    """The other engines' names both mean a family's own 8-bit engine for the CPU."""
    if engine is not None and engine not in _ENGINES:
        raise BadInput(f"unknown engine {engine!r}; use {' or '.join(_ENGINES)}")
    return engine == "torch" if engine else can_use_gpu and has_gpu()
