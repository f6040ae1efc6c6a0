"""How much one recogniser takes on. All but the memory is for an engine that batches on a GPU."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capacity:
    rows: int = 8
    """Short utterances that are decoded at once. Long ones have a quarter as many more."""
    slots: int = 4
    """Adapters that are in use at once."""
    rank: int = 64
    share: float = 1.0
    """Of the GPU's memory."""
    graphs: bool = False
    """Capturing them pays only in a process that goes on serving."""
    memory_gb: float = 3.0
    """For the weights of the models that stay loaded, outside any GPU."""


SERVING = Capacity(rows=64, slots=17, rank=32, graphs=True)
"""Sixteen conditions, and the starter adapter."""
