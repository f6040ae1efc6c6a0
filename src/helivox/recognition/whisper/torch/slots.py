"""LoRA adapters in fixed slots, so that changing one changes no shape and no address."""

import re
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from helivox.errors import BadInput
from helivox.recognition.whisper.torch.passes import Tensor

_USUAL = r"model\.(encoder\.layers\..*|decoder\.layers\..*\.[qv]_proj)"
"""What the recipes train. Each other module would cost every row four more kernels a step."""

type Changes = Mapping[str, tuple[Tensor, Tensor]]
"""By a linear module's name, its A and its B, the scale included."""


@dataclass(frozen=True, eq=False)
class Adapter:
    """In the host's memory, laid out as a slot is."""

    usual: Tensor
    rare: Tensor | None


class _Bank:
    """Some modules' adapters. A slot is one row of one tensor, so it is filled by one copy."""

    def __init__(self, linears: dict[str, Any], rank: int) -> None:
        self.linears, self._rank = linears, rank
        self.sizes = [rank * size for one in linears.values() for size in one.weight.shape]
        self.table: Tensor = None
        self.chosen: Tensor | None = None
        """Each row's slot, for the pass that is under way."""

    def install(self, slots: int) -> None:
        weight = next(iter(self.linears.values())).weight
        self.table = weight.new_zeros(slots, sum(self.sizes))
        for name, (down, up) in self.views(self.table).items():
            self.linears[name].register_forward_hook(self._hook(down, up))

    def views(self, table: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        """Both are shaped (slot, rank, feature)."""
        parts = [part.unflatten(1, (self._rank, -1)) for part in table.split(self.sizes, 1)]
        return dict(zip(self.linears, zip(parts[1::2], parts[::2], strict=True), strict=True))

    def _hook(self, down: Tensor, up: Tensor) -> Any:
        def adapt(_: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            if self.chosen is None:
                return output
            narrow = torch.bmm(inputs[0], down.index_select(0, self.chosen).mT)
            return output.baddbmm_(narrow, up.index_select(0, self.chosen))

        return adapt


class Slots:
    """Slot 0 stays empty, and is the stock model. Only `prepare` may be called from any thread."""

    def __init__(self, whisper: Any, count: int, rank: int) -> None:
        linears = {
            name: module
            for name, module in whisper.named_modules()
            if isinstance(module, torch.nn.Linear) and ".layers." in name
        }
        usual = {name: module for name, module in linears.items() if re.fullmatch(_USUAL, name)}
        self._usual = _Bank(usual, rank)
        self._rare = _Bank({name: linears[name] for name in linears if name not in usual}, rank)
        self._linears, self._count, self._rank = linears, count, rank
        self._usual.install(count + 1)
        self._held: OrderedDict[Adapter, int] = OrderedDict()

    def prepare(self, changes: Changes) -> Adapter:
        for name, (down, up) in changes.items():
            if name not in self._linears:
                raise BadInput(f"the adapter changes {name}, which is no linear module of a layer")
            if (up.shape[0], down.shape[1], up.shape[1]) != (
                *self._linears[name].weight.shape,
                len(down),
            ):
                raise BadInput(f"the adapter's {name} does not fit this model")
            if len(down) > self._rank:
                raise BadInput(
                    f"the adapter's rank is {len(down)}, and a slot holds {self._rank}; "
                    "raise HELIVOX_ADAPTER_RANK"
                )
        is_rare = not changes.keys().isdisjoint(self._rare.linears)
        rare = self._packed(self._rare, changes) if is_rare else None
        return Adapter(self._packed(self._usual, changes), rare)

    def slot(self, adapter: Adapter | None, in_use: Collection[Adapter | None]) -> int | None:
        """Loads it if need be, in place of the one used longest ago. None if all are `in_use`."""
        if adapter is None:
            return 0
        if adapter not in self._held:
            idle = next((held for held in self._held if held not in in_use), None)
            if (is_full := len(self._held) == self._count) and not idle:
                return None
            if adapter.rare is not None and self._rare.table is None:
                self._rare.install(self._count + 1)
            slot = self._held.pop(idle) if idle and is_full else len(self._held) + 1
            self._usual.table[slot].copy_(adapter.usual, non_blocking=True)
            if adapter.rare is not None:
                self._rare.table[slot].copy_(adapter.rare, non_blocking=True)
            elif self._rare.table is not None:
                self._rare.table[slot].zero_()
            self._held[adapter] = slot
        self._held.move_to_end(adapter)
        return self._held[adapter]

    @property
    def oldest(self) -> Adapter | None:
        return next(iter(self._held), None)

    @contextmanager
    def at_random(self) -> Iterator[None]:
        """Before any is loaded."""
        width = next(iter(self._linears.values())).in_features
        self._usual.table[1:].normal_(
            std=0.3 * (self._rank * width) ** -0.25
        )  # a change of a tenth
        yield
        self._usual.table.zero_()

    def choose(self, slots: Tensor, rare: bool) -> None:
        """For the next pass. `rare` says whether any of them changes more than the usual."""
        self._usual.chosen, self._rare.chosen = slots, slots if rare else None

    def _packed(self, bank: _Bank, changes: Changes) -> Tensor:
        like = self._usual.table
        packed = torch.zeros(1, sum(bank.sizes), dtype=like.dtype, pin_memory=like.is_cuda)
        for name, (own_down, own_up) in bank.views(packed).items():
            if name in changes:
                down, up = changes[name]
                own_down[0, : len(down)], own_up[0, : len(down)] = down, up.T
        if not packed.isfinite().all():
            raise BadInput(
                "the adapter holds weights that are NaN, or too large for this precision"
            )
        return packed[0]


def any_rare(adapters: Collection[Adapter | None]) -> bool:
    return any(adapter and adapter.rare is not None for adapter in adapters)
