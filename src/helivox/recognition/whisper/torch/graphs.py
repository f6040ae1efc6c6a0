"""CUDA graphs: a pass of one shape, recorded once and then replayed with a single launch."""

import logging
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from helivox.recognition.whisper.torch.passes import Tensor

type Outputs = tuple[Tensor, ...]
type Capture = Callable[[Callable[[], Outputs]], Callable[[], Outputs]]
"""Records a call, and gives what replays it."""

_TOLERANCE = 0.01

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bucket:
    key: Hashable
    function: Callable[..., Outputs]
    sample: Callable[[], Sequence[Tensor]]
    """New random inputs at each call."""
    effect: Callable[[Outputs], Outputs] = lambda outputs: outputs
    """What the graph and the plain pass must agree on."""


def cuda_graphs() -> Capture:
    """Its graphs share their memory, since one's outputs are always taken before the next runs."""
    memory, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def capture(call: Callable[[], Outputs]) -> Callable[[], Outputs]:
        # The libraries set up their workspace on a stream's first use, which cannot be recorded.
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            call()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, memory, stream, capture_error_mode="thread_local"):
            outputs = call()

        def replay() -> Outputs:
            graph.replay()
            return outputs

        return replay

    return capture


class Graphs:
    def __init__(self, device: Any) -> None:
        self._device = device
        self._graphs: dict[Hashable, tuple[list[Tensor], Callable[[], Outputs]]] = {}

    def __len__(self) -> int:
        return len(self._graphs)

    def __call__(
        self, key: Hashable | None, function: Callable[..., Outputs], *inputs: Tensor
    ) -> Outputs:
        """Plainly, if `key` has no graph. The outputs hold only until the next call."""
        if key not in self._graphs:
            return function(*(one.to(self._device) for one in inputs))
        own_inputs, replay = self._graphs[key]
        for own, given in zip(own_inputs, inputs, strict=True):
            own.copy_(given)
        return replay()

    def warm(self, buckets: Iterable[Bucket], capture: Capture) -> None:
        """If any graph differs from its plain pass, none is used."""
        try:
            for bucket in buckets:
                self._add(bucket, capture)
        except RuntimeError as error:  # which running out of memory is, too
            self._graphs.clear()
            cause = " ".join(str(error).split())[:200]
            log.warning("CUDA graphs are not used, so recognition is slower: %s", cause)

    def _add(self, bucket: Bucket, capture: Capture) -> None:
        inputs = [one.to(self._device) for one in bucket.sample()]
        replay = capture(lambda: bucket.function(*inputs))
        # On inputs that the graph has not seen, and before the plain pass has left its results.
        for own, other in zip(inputs, bucket.sample(), strict=True):
            own.copy_(other)
        replayed = [one.clone() for one in bucket.effect(replay())]
        for own, plain in zip(replayed, bucket.effect(bucket.function(*inputs)), strict=True):
            own, plain = own.float(), plain.float()
            spread = (plain - plain.mean(-1, keepdim=True)).norm()
            if not (own - plain).norm() <= _TOLERANCE * spread:
                raise RuntimeError("a graph differs from its plain pass")
        self._graphs[bucket.key] = inputs, replay
