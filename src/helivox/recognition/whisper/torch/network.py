"""One copy of Whisper on its device, with its adapter slots, caches and graphs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from helivox.recognition.whisper.torch import passes
from helivox.recognition.whisper.torch.graphs import Bucket, Capture, Graphs, Outputs, cuda_graphs
from helivox.recognition.whisper.torch.passes import Tensor
from helivox.recognition.whisper.torch.rows import Rows, powers_of_two
from helivox.recognition.whisper.torch.slots import Slots
from helivox.recognition.whisper.torch.vocabulary import Vocabulary
from helivox.recognition.whisper.windows import POSITIONS_PER_SECOND, WINDOWS
from helivox.runtime.capacity import Capacity

_BATCH, _BATCH_POSITIONS = 16, 6_400
_FOR_CACHES = 0.6  # of the memory that the weights leave. The rest is for the passes.
# Seconds of audio, tokens of prompt and tokens of text. Most utterances fit the first.
_SHORT, _LONG = (8, 64, 80), (30, 224, 224)


class Network:
    """For one thread at a time. `width` is the widest beam."""

    def __init__(
        self, whisper: Any, width: int, capacity: Capacity, capture: Capture | None = None
    ) -> None:
        self._whisper = whisper.eval().requires_grad_(False)
        self.width, self.device = width, whisper.device
        self.slots = Slots(whisper, capacity.slots, capacity.rank)
        self.vocabulary, self.graphs = Vocabulary(whisper), Graphs(self.device)
        self.tables = self._allocate(self._rows_that_fit(capacity))
        self.workers = sum(table.count for table in self.tables) * 3 // 2
        """Callers that keep it full, since some are always busy with features and words."""
        if self.device.type == "cuda" and capacity.graphs:
            capture = capture or cuda_graphs()
        if capture:
            # With adapters in the slots, so that a graph which ignored them would be found out.
            with self.slots.at_random(), passes.fused_attention():
                self.graphs.warm(self._buckets(capacity.slots + 1), capture)

    def batch_sizes(self, positions: int) -> list[int]:
        return powers_of_two(min(_BATCH, _BATCH_POSITIONS // positions))

    def encode(self, features: list[Tensor], slots: list[int], rare: bool) -> list[Tensor]:
        """The `features` are of one length."""
        key = None if rare else ("encode", len(features), features[0].shape[1])
        inputs = torch.stack(features), torch.tensor(slots)
        (states,) = self.graphs(key, partial(self._encode, rare), *inputs)
        return [one.clone() for one in states]

    def _encode(self, rare: bool, features: Tensor, slots: Tensor) -> Outputs:
        self.slots.choose(slots, rare)
        encoder = self._whisper.model.encoder
        return (encoder.layer_norm(passes.encode(encoder, features.to(self._whisper.dtype))),)

    def _shapes(self, rows: int) -> list[tuple[int, int, int]]:
        """Rows, positions and places."""
        return [
            (count, seconds * POSITIONS_PER_SECOND, prompt + text * self.width)
            for count, (seconds, prompt, text) in ((rows, _SHORT), (max(rows // 4, 1), _LONG))
        ]

    def _rows_that_fit(self, capacity: Capacity) -> int:
        rows, config = capacity.rows, self._whisper.config
        if self.device.type == "cuda":
            torch.cuda.set_per_process_memory_fraction(float(capacity.share), self.device)
            free, total = torch.cuda.mem_get_info(self.device)
            left = min(free, capacity.share * total - torch.cuda.memory_allocated(self.device))
            each = 2 * config.decoder_layers * config.d_model * self._whisper.dtype.itemsize
            while rows > 1 and _FOR_CACHES * left < each * sum(
                count * (positions + places) for count, positions, places in self._shapes(rows)
            ):
                rows //= 2
        return rows

    def _allocate(self, rows: int) -> list[Rows]:
        shared = self._whisper, self.slots, self.vocabulary, self.graphs
        while True:
            try:
                return [Rows(*shared, n, self.width, *sizes) for n, *sizes in self._shapes(rows)]
            except torch.OutOfMemoryError:
                if not (rows := rows // 2):
                    raise

    def _buckets(self, slots: int) -> Iterator[Bucket]:
        """The largest first, so that the others fit into its memory."""
        lengths = [window * POSITIONS_PER_SECOND for window in reversed(WINDOWS)]
        batches = [
            (count, length) for length in lengths for count in self.batch_sizes(length)[::-1]
        ]
        for table in self.tables:
            yield from table.buckets(batches, slots)

        def sample(count: int, frames: int) -> list[Tensor]:
            bands = self._whisper.config.num_mel_bins
            return [torch.rand(count, bands, frames) * 2 - 1, torch.randint(slots, [count])]

        for count, length in batches:
            key = "encode", count, 2 * length
            yield Bucket(key, partial(self._encode, False), partial(sample, count, 2 * length))
