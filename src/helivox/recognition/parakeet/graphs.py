"""Parakeet's three networks as ONNX graphs, with the large matrices in 8-bit integers.

They are built straight from the weights, which needs no torch. Unlike an export, that also leaves
each adapter's matrices as inputs, so that all adapters share one copy of the model.
"""

import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors import safe_open

from helivox.recognition.parakeet.checkpoint import WEIGHTS, Array, Checkpoint, is_adapted
from helivox.recognition.parakeet.features import FRAME
from helivox.recognition.types import MAX_UTTERANCE

_MOST_FRAMES = math.ceil(MAX_UTTERANCE / FRAME)
_LARGEST = 63  # without VNNI, x86 adds two products in 16 bits, which 127 would overflow
_BLOCK = 128
_EXTERNAL_FROM = 4096  # bytes

type Value = str


class _Graph:
    def __init__(self, weights: Any, data: BinaryIO) -> None:
        self._weights, self._data = weights, data
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def weight(self, name: str) -> Array:
        return np.asarray(self._weights.get_tensor(name), np.float32)

    def bias(self, module: str) -> Array | None:
        return self.weight(name) if (name := f"{module}.bias") in self._weights.keys() else None  # noqa: SIM118

    def count(self, prefix: str) -> int:
        return sum(name.startswith(prefix) for name in self._weights.keys())  # noqa: SIM118

    def input(self, name: str, *shape: int | None, kind: int = onnx.TensorProto.FLOAT) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, value: NDArray[Any] | list[int]) -> Value:
        tensor = numpy_helper.from_array(np.asarray(value), f"c{len(self._constants)}")
        if len(data := tensor.raw_data) >= _EXTERNAL_FROM:
            self._data.write(bytes(-self._data.tell() % _EXTERNAL_FROM))
            where = Path(self._data.name).name, self._data.tell(), len(data)
            self._data.write(data)
            tensor = onnx.TensorProto(
                name=tensor.name, dims=tensor.dims, data_type=tensor.data_type
            )
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, place in zip(("location", "offset", "length"), where, strict=True):
                tensor.external_data.add(key=key, value=str(place))
        self._constants.append(tensor)
        return str(tensor.name)

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        inputs = [one if isinstance(one, str) else self.constant(one) for one in operands]
        output = f"v{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def part(self, x: Value, start: Any, end: Any, axis: int) -> Value:
        return self("Slice", x, start, end, [axis])

    def linear(self, x: Value, module: str, peaky: bool = False) -> Value:
        """With one scale for all of `x`, which is therefore never a batch.

        Where a few frames have peaks that are a hundred times the others', each is levelled first.
        """
        weight = self.weight(f"{module}.weight")
        weight = weight.reshape(len(weight), -1)
        scale = np.abs(weight).max(axis=1) / _LARGEST + np.float32(1e-12)
        rounded = np.rint(weight.T / scale).astype(np.int8)
        peaks = self("Max", self("ReduceMax", x, [1]), np.ones(1, np.float32)) if peaky else None
        even = self("Div", x, peaks) if peaks else x
        y = self("DynamicQuantizeMatMul", even, rounded, scale, domain="com.microsoft")
        y = self("Mul", y, peaks) if peaks else y
        if is_adapted(module):
            down = self.input(f"{module}:down", weight.shape[1], None)
            up = self.input(f"{module}:up", None, len(weight))
            return self.biased(self("Gemm", self("MatMul", x, down), up, y), self.bias(module))
        return self.biased(y, self.bias(module))

    def row_by_row(self, x: Value, weight: Array, bias: Array | None) -> Value:
        """A slower product, in which no row of `x` depends on the others."""
        outputs, inputs = weight.shape
        blocks = np.pad(weight, ((0, 0), (0, -inputs % _BLOCK))).reshape(outputs, -1, _BLOCK)
        scale = np.abs(blocks).max(axis=2) / 127 + np.float32(1e-12)
        rounded = (np.rint(blocks / scale[..., None]) + 128).astype(np.uint8)
        sizes = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        y = self("MatMulNBits", x, rounded, scale, domain="com.microsoft", **sizes)
        return self.biased(y, bias)

    def biased(self, x: Value, bias: Array | None) -> Value:
        return x if bias is None else self("Add", x, bias)

    def norm(self, x: Value, module: str) -> Value:
        return self("LayerNormalization", x, self.weight(f"{module}.weight"), self.bias(module))

    def silu(self, x: Value) -> Value:
        return self("Mul", x, self("Sigmoid", x))

    def save(self, path: Path, *outputs: Value) -> None:
        infos = [helper.make_tensor_value_info(o, onnx.TensorProto.FLOAT, None) for o in outputs]
        graph = helper.make_graph(self._nodes, path.stem, self._inputs, infos, self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def build(checkpoint: Checkpoint, folder: Path) -> None:
    """Write encoder.onnx, predictor.onnx and joint.onnx, and the weights beside them."""
    with (
        safe_open(checkpoint.folder / WEIGHTS, "numpy") as weights,
        (folder / "weights.bin").open("wb") as data,
    ):
        for name, network in ("encoder", _encoder), ("predictor", _predictor), ("joint", _joint):
            graph = _Graph(weights, data)
            graph.save(folder / f"{name}.onnx", *network(graph, checkpoint))


def _encoder(g: _Graph, checkpoint: Checkpoint) -> list[Value]:
    """One utterance, from (band, frame) to (frame, width)."""
    x = _subsampled(g, g("Transpose", g.input("features", checkpoint.bands, None)))
    frames = g("Shape", x, end=1)
    for layer in (f"encoder.layers.{number}" for number in range(checkpoint.layers)):
        x = g("Add", x, _feed_forward(g, x, layer, 1))
        heard = g.norm(x, f"{layer}.norm_self_att")
        x = g("Add", x, _attention(g, heard, f"{layer}.self_attn", frames, checkpoint.heads))
        x = g("Add", x, _convolution(g, g.norm(x, f"{layer}.norm_conv"), f"{layer}.conv"))
        x = g.norm(g("Add", x, _feed_forward(g, x, layer, 2)), f"{layer}.norm_out")
    return [g.row_by_row(x, g.weight("encoder_projector.weight"), g.bias("encoder_projector"))]


def _subsampled(g: _Graph, features: Value) -> Value:
    def convolved(x: Value, number: int) -> Value:
        weight = g.weight(f"{(module := f'encoder.subsampling.layers.{number}')}.weight")
        if (size := weight.shape[-1]) == 1:
            return g("Conv", x, weight, g.bias(module))
        groups = len(weight) if number else 1
        shape = {"strides": [2, 2], "pads": [size // 2] * 4, "group": groups}
        return g("Conv", x, weight, g.bias(module), **shape)

    x = g("Relu", convolved(g("Unsqueeze", features, [0, 1]), 0))
    for number in 2, 5:
        x = g("Relu", convolved(convolved(x, number), number + 1))
    x = g("Flatten", g("Transpose", x, perm=[0, 2, 1, 3]), axis=2)
    return g.linear(x, "encoder.subsampling.linear", peaky=True)


def _feed_forward(g: _Graph, x: Value, layer: str, number: int) -> Value:
    x, module = g.norm(x, f"{layer}.norm_feed_forward{number}"), f"{layer}.feed_forward{number}"
    x = g.linear(g.silu(g.linear(x, f"{module}.linear1")), f"{module}.linear2", peaky=True)
    return g("Mul", x, np.array(0.5, np.float32))


def _attention(g: _Graph, x: Value, module: str, frames: Value, heads: int) -> Value:
    """With relative positions, as in Transformer-XL (Dai et al., 2019, section 3.3)."""

    def by_head(name: str, *order: int) -> Value:
        split = g("Reshape", g.linear(x, f"{module}.{name}_proj"), [0, heads, -1])
        return g("Transpose", split, perm=order)

    query, key, value = by_head("q", 1, 0, 2), by_head("k", 1, 2, 0), by_head("v", 1, 0, 2)
    table = _relative_keys(g.weight(f"{module}.relative_k_proj.weight"), heads)
    first, end = g("Sub", [_MOST_FRAMES], frames), g("Add", [_MOST_FRAMES], frames)
    content, position = (g("Add", query, g.weight(f"{module}.bias_{n}")[:, None]) for n in "uv")
    by_distance = g("MatMul", position, g.part(g.constant(table), first, end, 2))
    # Read back in rows that are one shorter, each row lines its distances up with the keys.
    flat = g.part(g("Flatten", by_distance), frames, [2**62], 1)
    rows = g("Reshape", flat, g("Concat", [heads], frames, [-1], axis=0))
    scores = g("Add", g("MatMul", content, key), g.part(rows, [0], frames, 2))
    weights = g("Softmax", g("Mul", scores, np.array(table.shape[1] ** -0.5, np.float32)))
    heard = g("Flatten", g("Transpose", g("MatMul", weights, value), perm=[1, 0, 2]))
    return g.linear(heard, f"{module}.o_proj")


def _relative_keys(projection: Array, heads: int) -> Array:
    """Shaped (head, width, distance), from the furthest behind to the furthest ahead."""
    width = len(projection)
    distances = np.arange(_MOST_FRAMES, -_MOST_FRAMES, -1)
    angles = distances[:, None] * 10_000.0 ** (-np.arange(0, width, 2) / width)
    positions = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(-1, width)
    keys: Array = projection @ positions.T.astype(np.float32)
    return keys.reshape(heads, -1, len(distances))


def _convolution(g: _Graph, x: Value, module: str) -> Value:
    kernel = g.weight(f"{module}.depthwise_conv.weight")
    width, size = len(kernel), kernel.shape[2]
    x = g.linear(x, f"{module}.pointwise_conv1")
    x = g("Mul", g.part(x, [0], [width], 1), g("Sigmoid", g.part(x, [width], [2 * width], 1)))
    # The batch norm goes into the kernel. Only in two dimensions is there a fast depthwise one.
    names = "weight", "bias", "running_mean", "running_var"
    gain, offset, mean, variance = (g.weight(f"{module}.norm.{name}") for name in names)
    gain, bias = gain / np.sqrt(variance + np.float32(1e-5)), g.bias(f"{module}.depthwise_conv")
    offset = offset + gain * (-mean if bias is None else bias - mean)
    kernel, pads = (kernel * gain[:, None, None])[:, None], [0, size // 2] * 2
    x = g("Conv", g("Unsqueeze", g("Transpose", x), [0, 2]), kernel, offset, group=width, pads=pads)
    return g.linear(g.silu(g("Transpose", g("Squeeze", x, [0, 2]))), f"{module}.pointwise_conv2")


def _predictor(g: _Graph, _: Checkpoint) -> list[Value]:
    """One step of the LSTM. A row's state is each layer's output and then its cell, in a line."""
    embedding = g.weight("decoder.embedding.weight")
    x = g("Gather", embedding, g.input("tokens", None, kind=onnx.TensorProto.INT64))
    width, layers = embedding.shape[1], g.count("decoder.lstm.weight_ih")
    state, after = g.input("state", None, 2 * layers * width), []

    def nth(of: Value, number: int) -> Value:
        return g.part(of, [number * width], [(number + 1) * width], 1)

    for layer in range(layers):
        weights, biases = (
            [g.weight(f"decoder.lstm.{kind}_{source}_l{layer}") for source in ("ih", "hh")]
            for kind in ("weight", "bias")
        )
        both = g("Concat", x, nth(state, 2 * layer), axis=1)
        gates = g.row_by_row(both, np.hstack(weights), biases[0] + biases[1])
        admit, keep, show = (g("Sigmoid", nth(gates, number)) for number in (0, 1, 3))
        new = g("Mul", admit, g("Tanh", nth(gates, 2)))
        cell = g("Add", g("Mul", keep, nth(state, 2 * layer + 1)), new)
        after += [x := g("Mul", show, g("Tanh", cell)), cell]
    module = "decoder.decoder_projector"
    return [
        g.row_by_row(x, g.weight(f"{module}.weight"), g.bias(module)),
        g("Concat", *after, axis=1),
    ]


def _joint(g: _Graph, _: Checkpoint) -> list[Value]:
    """From the sum of a frame and a prediction to the logits of tokens and durations."""
    weight = g.weight("joint.head.weight")
    summed = g("Relu", g.input("summed", None, weight.shape[1]))
    return [g.row_by_row(summed, weight, g.bias("joint.head"))]
