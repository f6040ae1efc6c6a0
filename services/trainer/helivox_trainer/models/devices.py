"""The device that training runs on, and its precision."""

import torch


def device_name() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies in it. Emulated, it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def in_bfloat16() -> torch.autocast:
    """A context that uses it where the hardware has it."""
    return torch.autocast(device := device_name(), torch.bfloat16, enabled=has_bfloat16(device))
