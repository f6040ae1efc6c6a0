"""A static cache whose rows are taken and given up one by one, and a step of the decoder on it."""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from helivox.recognition.whisper.torch import passes
from helivox.recognition.whisper.torch.graphs import Bucket, Graphs, Outputs
from helivox.recognition.whisper.torch.passes import Tensor
from helivox.recognition.whisper.torch.plans import Reply, Step
from helivox.recognition.whisper.torch.slots import Slots
from helivox.recognition.whisper.torch.vocabulary import Vocabulary

_ALIGNED = 16  # fused attention wants it of a mask's length
_FEWEST_PLACES = 128


def powers_of_two(most: int) -> list[int]:
    return [2**power for power in range(most.bit_length())]


class Rows:
    """For utterances of up to `positions` of the encoder, whose tokens need up to `places`."""

    def __init__(
        self,
        whisper: Any,
        slots: Slots,
        vocabulary: Vocabulary,
        graphs: Graphs,
        count: int,
        width: int,
        positions: int,
        places: int,
    ) -> None:
        self._decoder, self._slots = whisper.model.decoder, slots
        self._vocabulary, self._graphs = vocabulary, graphs
        self.count, self._width = count, width
        self.positions, self.places = _aligned(positions), _aligned(places)
        config, like = whisper.config, whisper.proj_out.weight
        heads = config.decoder_attention_heads
        front = config.decoder_layers, 2, count, heads
        self._heard = like.new_zeros(*front, self.positions, config.d_model // heads)
        self._said = like.new_zeros(*front, self.places, config.d_model // heads)
        self._lengths = [1] * count
        self._counts = sorted({*powers_of_two(count), count})
        self._reaches = sorted(
            {min(_FEWEST_PLACES * 3**n, self.places) for n in range(3)} | {self.places}
        )

    def fill(self, rows: list[int], states: list[Tensor], slots: list[int], rare: bool) -> None:
        """The `states` are of one length."""
        key = None if rare else (self, "fill", len(rows), len(states[0]))
        inputs = torch.stack(states), torch.tensor([rows, slots])
        self._graphs(key, partial(self._fill, rare), *inputs)
        for row in rows:
            self._lengths[row] = len(states[0])

    def wipe(self, row: int) -> None:
        """A mask hides what an earlier utterance has left, unless that is NaN."""
        self._heard[:, :, row], self._said[:, :, row] = 0, 0

    def step(
        self, steps: Mapping[int, Step], slots: Mapping[int, int], rare: bool, whole: bool
    ) -> dict[int, Reply | None]:
        """By row; None where the numbers have overflowed.

        Rows between those given must be idle. If the batch is `whole`, all others are.
        """
        first, last, width = min(steps), max(steps) + 1, self._width
        reach = max(step.sees.shape[1] - len(step.tokens) for step in steps.values()) + width
        key, heard = None, max(self._lengths[row] for row in steps)
        if whole and not rare and self._graphs:
            first, last = 0, next(count for count in self._counts if count >= last)
            reach, heard = next(one for one in self._reaches if one >= reach), self.positions
            key = self, "step", last, reach

        numbers, scores = (
            np.zeros((last - first, 7, width), np.int64),
            np.zeros((last - first, width), "f4"),
        )
        sees = np.zeros((last - first, width, reach), bool)
        sees[:, :, 0], numbers[:, 4] = True, 1  # an idle token must attend to something
        for row, step in steps.items():
            own, (count, places) = numbers[row - first], step.sees.shape
            own[:3, :count] = step.tokens, step.positions, step.targets or step.tokens
            own[3:, 0] = places - count, self._lengths[row], slots[row], step.opens
            sees[row - first, :count, :places] = step.sees
            scores[row - first] = step.scores + [-np.inf] * (width - count)
        function = partial(self._step, first, heard, rare)
        read, timing = self._graphs(key, function, *map(torch.from_numpy, (numbers, sees, scores)))

        timed = [row for row, step in steps.items() if step.targets]
        timings = timing[[row - first for row in timed]].cpu().float().numpy() if timed else ()
        return dict(self._replies(steps, first, read.cpu(), dict(zip(timed, timings, strict=True))))

    def buckets(self, batches: list[tuple[int, int]], slots: int) -> Iterator[Bucket]:
        """`batches` has the counts and lengths in which rows are filled."""
        for count, length in batches:
            if count <= self.count and length <= self.positions:
                sample = partial(self._sample_fill, count, length, slots)
                effect = partial(self._filled, count, length)
                key = self, "fill", count, length
                yield Bucket(key, partial(self._fill, False), sample, effect)
        for count, reach in itertools.product(self._counts[::-1], self._reaches[::-1]):
            function = partial(self._step, 0, self.positions, False)
            sample = partial(self._sample_step, count, reach, slots)
            yield Bucket((self, "step", count, reach), function, sample, self._numbers_only)

    def _fill(self, rare: bool, states: Tensor, numbers: Tensor) -> Outputs:
        self._slots.choose(numbers[1], rare)
        passes.remember(self._decoder, states, self._heard, numbers[0])
        return ()

    def _step(
        self, first: int, heard: int, rare: bool, numbers: Tensor, sees: Tensor, scores: Tensor
    ) -> Outputs:
        (count, width, reach), device = sees.shape, sees.device
        tokens, positions, targets = numbers[:, :3].unbind(1)
        place, length, slots, opens = numbers[:, 3:, 0].T.contiguous()
        self._slots.choose(slots, rare)
        hidden, timing = passes.decode(
            self._decoder,
            tokens,
            positions,
            place[:, None] + torch.arange(width, device=device),
            self._said[:, :, first : first + count, :, :reach],
            sees,
            self._heard[:, :, first : first + count, :, :heard],
            torch.arange(heard, device=device) < length[:, None],
            self._vocabulary.timing_heads,
        )
        return self._vocabulary.read(hidden, scores, targets, opens), timing

    def _replies(
        self, steps: Mapping[int, Step], first: int, read: Tensor, timings: Mapping[int, Any]
    ) -> Iterator[tuple[int, Reply | None]]:
        scores, no_speech, targets, languages, *chosen = self._vocabulary.unpack(read, self._width)
        lists = scores.tolist(), *(one.long().tolist() for one in chosen)
        arrays = no_speech.numpy(), targets.numpy(), languages.numpy()
        is_sound = no_speech.isfinite().all(1).tolist()
        for row in steps:
            at, timing = row - first, timings.get(row)
            reply = Reply(
                zip(lists[0][at], lists[1][at], lists[2][at], strict=True),
                arrays[0][at],
                arrays[1][at],
                arrays[2][at],
                None if timing is None else timing[..., : self._lengths[row]],
            )
            yield row, reply if is_sound[at] else None

    def _sample_fill(self, count: int, length: int, slots: int) -> list[Tensor]:
        states = torch.randn(count, length, self._decoder.config.d_model).to(self._heard.dtype)
        return [states, torch.stack([torch.randperm(count), torch.randint(slots, [count])])]

    def _filled(self, count: int, length: int, _: Outputs) -> Outputs:
        return (self._heard[-1, :, :count, :, :length],)

    def _sample_step(self, count: int, reach: int, slots: int) -> list[Tensor]:
        width, sees = self._width, torch.rand(count, self._width, reach) < 0.5
        ends = self._vocabulary.end, 100, self._vocabulary.end, reach - width, 50, slots, 2
        numbers = torch.stack([torch.randint(end, [count, width]) for end in ends], 1)
        sees[:, :, 0], numbers[:, 4] = True, numbers[:, 4] + 1
        return [numbers, sees, -torch.rand(count, width)]

    def _numbers_only(self, outputs: Outputs) -> Outputs:
        """Not the tokens, since rounding may swap two that are about as likely."""
        return torch.cat(self._vocabulary.unpack(outputs[0], self._width)[:4], 1), outputs[1]


def _aligned(length: int) -> int:
    return -(-length // _ALIGNED) * _ALIGNED
