"""Parakeet on the CPU, in 8-bit integers, through ONNX Runtime."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from helivox.recognition.checkpoints import checked_model_name, fingerprint, loading, made_once
from helivox.recognition.lora import Lora
from helivox.recognition.parakeet.checkpoint import Array, Checkpoint, checked_changes
from helivox.runtime.cache import cache_dir
from helivox.runtime.cores import core_count

GRAPHS = 1
"""Raise it when `graphs` changes what it builds, since that is cached."""

_THREADS_PER_WORKER = 4


def converted_model(model: str) -> Path:
    def convert(folder: Path) -> None:
        from helivox.recognition.parakeet.graphs import build  # ONNX itself is slow to load

        checkpoint = Checkpoint.of(name)
        folder.mkdir()
        with loading(name):
            build(checkpoint, folder)
        for file in "config.json", "tokenizer.json":
            (folder / file).write_bytes((checkpoint.folder / file).read_bytes())

    name = checked_model_name(model)
    return made_once(converted_folder(name), f"model {name}", convert)


def converted_folder(name: str) -> Path:
    return cache_dir("models") / f"{Path(name).name}-onnx{GRAPHS}-{fingerprint(name)}"


class OnnxEngine:
    max_batch = 8

    def __init__(self, model: str, threads: int | None = None) -> None:
        folder, cores = converted_model(model), threads or core_count()
        self.checkpoint = Checkpoint.of(str(folder))
        self.workers = max(min(cores, 2), cores // _THREADS_PER_WORKER)
        self.memory: Mapping[str, int] = {str(folder): (folder / "weights.bin").stat().st_size}
        self._encoder = _session(folder / "encoder.onnx", cores)
        self._predictor = _session(folder / "predictor.onnx", 1)
        self._joint = _session(folder / "joint.onnx", 1)
        self.state_size: int = self._predictor.get_inputs()[1].shape[1]
        shapes = {one.name: one.shape for one in self._encoder.get_inputs()}
        modules = (name.removesuffix(":up") for name in shapes if name.endswith(":up"))
        self._sizes = {
            name: (shapes[f"{name}:down"][0], shapes[f"{name}:up"][1]) for name in modules
        }
        self._adapter = self._inputs({})

    def with_adapter(self, lora: Lora) -> Self:
        adapted = copy.copy(self)
        adapted._adapter = self._inputs(checked_changes(lora, self._sizes))
        size = sum(matrix.nbytes for matrix in adapted._adapter.values())
        adapted.memory = {**self.memory, lora.version: size}
        return adapted

    def encode(self, features: Sequence[Array]) -> list[Array]:
        # One at a time, since the activations of a batch would be rounded on one scale.
        return [self._encoder.run(None, {"features": one, **self._adapter})[0] for one in features]

    def predict(self, tokens: NDArray[np.int64], state: Array) -> tuple[Array, Array]:
        predicted, state = self._predictor.run(None, {"tokens": tokens, "state": state})
        return predicted, state

    def joint(self, summed: Array) -> Array:
        return np.asarray(self._joint.run(None, {"summed": summed})[0])

    def _inputs(self, changes: Mapping[str, tuple[Array, Array]]) -> dict[str, Array]:
        """A module that is not changed gets matrices of rank 0."""
        inputs = {}
        for name, (width, height) in self._sizes.items():
            down, up = changes.get(name) or (np.zeros((0, width)), np.zeros((height, 0)))
            inputs[f"{name}:down"] = np.ascontiguousarray(down.T, np.float32)
            inputs[f"{name}:up"] = np.ascontiguousarray(up.T, np.float32)
        return inputs


def _session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it would keep a plan for every length of utterance
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
