"""Work from any thread, under any adapters, run together. A row that ends makes room at once."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from helivox.errors import BadInput, HelivoxError, Overloaded, Unavailable
from helivox.recognition.whisper.torch import plans
from helivox.recognition.whisper.torch.network import Network
from helivox.recognition.whisper.torch.passes import Tensor, fused_attention
from helivox.recognition.whisper.torch.plans import Floats, Plan, Step
from helivox.recognition.whisper.torch.rows import Rows
from helivox.recognition.whisper.torch.slots import Adapter, any_rare
from helivox.runtime.threads import Threads

_LINGER_S = 0.2
_MEMORY_WAIT_S, _MEMORY_TRIES = 0.1, 300

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Encoded:
    adapter: Adapter | None
    priority: int
    states: Tensor

    def __len__(self) -> int:
        return len(self.states)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return np.array(self.states.float().cpu().numpy(), dtype)


@dataclass(eq=False)
class _Task:
    adapter: Adapter | None
    priority: int
    source: Tensor
    """Features to encode, or the encoder's states for a plan."""
    plan: Plan[Any] | None = None
    table: Rows | None = None
    step: Step | None = None
    slot: int = 0
    row: int = 0
    mates: int = 1
    result: Future[Any] = field(default_factory=Future)


class Scheduler:
    """Its thread alone uses the device. It starts on need, and ends when there is none."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._changed = threading.Condition()
        self._new: list[_Task] = []
        self._waiting: list[_Task] = []
        self._active: list[_Task] = []
        self._last: dict[tuple[Rows, int], _Task] = {}
        """What each row has heard."""
        self._is_running = False

    def encode(
        self, features: NDArray[np.float32], adapter: Adapter | None, priority: int = 0
    ) -> Future[Encoded]:
        """The lowest `priority` goes first."""
        return self._submit(_Task(adapter, priority, torch.from_numpy(features)))

    def languages(self, encoded: Encoded) -> Future[tuple[Floats, int]]:
        """This and the next two also give the most rows that were in a step with it."""
        return self._start(plans.languages(self.network.vocabulary.start), encoded, 1)

    def generate(
        self, encoded: Encoded, prompt: list[int], budget: int, beam: int
    ) -> Future[tuple[tuple[list[int], float], int]]:
        vocabulary, width = self.network.vocabulary, self.network.width
        if not 1 <= beam <= width:
            raise BadInput(f"a beam of {beam} is outside 1 to {width}")
        plan = plans.search(prompt, budget, beam, width, vocabulary.start, vocabulary.end)
        return self._start(plan, encoded, len(prompt) + (budget - 1) * beam)

    def follow(
        self, encoded: Encoded, tokens: list[int]
    ) -> Future[tuple[tuple[Floats, Floats], int]]:
        return self._start(plans.follow(tokens, self.network.width), encoded, len(tokens))

    def _start[T](self, plan: Plan[T], own: Encoded, places: int) -> Future[tuple[T, int]]:
        """Its size alone picks its table, so that its batch-mates do not."""
        for table in self.network.tables:
            if len(own) <= table.positions and places + self.network.width <= table.places:
                return self._submit(
                    _Task(own.adapter, own.priority, own.states, plan, table, next(plan))
                )
        raise BadInput("the prompt and the text are longer than Whisper can hold")

    def _submit(self, task: _Task) -> Future[Any]:
        task.result.set_running_or_notify_cancel()
        with self._changed:
            self._new.append(task)
            if not self._is_running:
                self._is_running = True
                # No daemon, since one that is inside torch at the exit aborts the process.
                Threads(daemon=False).start("network", self._run)
            self._changed.notify()
        return task.result

    def _run(self) -> None:
        while True:
            with self._changed:
                if not self._changed.wait_for(
                    lambda: self._new or self._waiting or self._active, _LINGER_S
                ):
                    self._is_running = False
                    return
                self._waiting, self._new = self._waiting + self._new, []
            try:
                with fused_attention():
                    self._turn()
            except Exception as error:
                self._fail(self._waiting + self._active, error)
                self._waiting = []
            self._active = [task for task in self._active if not task.result.done()]

    def _turn(self) -> None:
        alike: dict[tuple[Rows | None, int], list[_Task]] = defaultdict(list)
        for task in self._admit():
            if not task.table:
                alike[None, task.source.shape[1] // 2].append(task)
            elif not self._is_remembered(task):
                alike[task.table, len(task.source)].append(task)
        for (table, positions), tasks in alike.items():
            for batch in _batches(tasks, self.network.batch_sizes(positions)):
                self._in_parts(batch, partial(self._fill, table) if table else self._encode)
        for table in self.network.tables:
            own = [task for task in self._active if task.table is table and not task.result.done()]
            if own := sorted(own, key=lambda task: task.row):
                self._in_parts(own, partial(self._step, table, len(own)))

    def _admit(self) -> Iterator[_Task]:
        """While one waits for a slot, the adapter used longest ago gets no more work."""
        slots, leaving = self.network.slots, set[Adapter | None]()
        in_use = {task.adapter for task in self._active}
        free = {table: set(range(table.count)) for table in self.network.tables}
        for task in self._active:
            if task.table:
                free[task.table].discard(task.row)
        for task in sorted(self._waiting, key=lambda task: task.priority):
            if task.adapter in leaving or (task.table and not free[task.table]):
                continue
            try:
                slot = slots.slot(task.adapter, in_use)
            except torch.OutOfMemoryError:  # in making room for modules that are seldom adapted
                self._waiting.remove(task)
                task.result.set_exception(Overloaded("the GPU has no memory left for this adapter"))
                continue
            if slot is None:
                leaving.add(slots.oldest)
                continue
            if task.table:
                task.row = self._best_row(task, task.table, free[task.table])
                free[task.table].remove(task.row)
            task.slot = slot
            in_use.add(task.adapter)
            self._waiting.remove(task)
            self._active.append(task)
            yield task

    def _best_row(self, task: _Task, table: Rows, free: set[int]) -> int:
        """One that has heard the utterance already, or else a low one, which keeps steps small."""
        heard = (
            row
            for (own, row), last in self._last.items()
            if own is table and last.source is task.source
        )
        return next((row for row in heard if row in free), min(free))

    def _is_remembered(self, task: _Task) -> bool:
        assert task.table
        last = self._last.pop(place := (task.table, task.row), None)
        if is_same := last is not None and last.source is task.source:
            self._last[place] = task
        return is_same

    def _encode(self, tasks: list[_Task]) -> None:
        encoded = self.network.encode(*_inputs(tasks))
        for task, states in zip(tasks, encoded, strict=True):
            task.result.set_result(Encoded(task.adapter, task.priority, states))

    def _fill(self, table: Rows, tasks: list[_Task]) -> None:
        table.fill([task.row for task in tasks], *_inputs(tasks))
        self._last |= {(table, task.row): task for task in tasks}

    def _step(self, table: Rows, active: int, tasks: list[_Task]) -> None:
        steps = {task.row: task.step for task in tasks if task.step}
        slots, rare = {task.row: task.slot for task in tasks}, any_rare([t.adapter for t in tasks])
        replies = table.step(steps, slots, rare, whole=len(tasks) == active)
        for task in tasks:
            task.mates = max(task.mates, len(tasks))
            if task.plan and (reply := replies[task.row]):
                try:
                    task.step = task.plan.send(reply)
                except StopIteration as end:
                    task.result.set_result((end.value, task.mates))
            else:
                table.wipe(task.row)
                self._last.pop((table, task.row), None)
                task.result.set_exception(HelivoxError("the model's numbers have overflowed"))

    def _in_parts(self, tasks: list[_Task], work: Callable[[list[_Task]], None]) -> None:
        """Short of memory, a batch is halved. One alone waits, since a GPU may be shared."""
        for _ in range(_MEMORY_TRIES):
            try:
                return work(tasks)
            except torch.OutOfMemoryError:
                pass  # outside the handler, whose traceback holds the tensors
            torch.cuda.empty_cache()
            if half := len(tasks) // 2:
                self._in_parts(tasks[:half], work)
                return self._in_parts(tasks[half:], work)
            time.sleep(_MEMORY_WAIT_S)
        return tasks[0].result.set_exception(Overloaded("the GPU has no memory left"))

    def _fail(self, tasks: list[_Task], error: Exception) -> None:
        log.error("The network failed.", exc_info=error)
        self._last.clear()
        for task in tasks:
            if not task.result.done():
                task.result.set_exception(Unavailable("the network has failed; see the log"))


def _inputs(tasks: list[_Task]) -> tuple[list[Tensor], list[int], bool]:
    rare = any_rare([task.adapter for task in tasks])
    return [task.source for task in tasks], [task.slot for task in tasks], rare


def _batches(tasks: list[_Task], sizes: list[int]) -> Iterator[list[_Task]]:
    """Of just those sizes, so that none needs padding."""
    while tasks:
        size = max(size for size in sizes if size <= len(tasks))
        yield tasks[:size]
        tasks = tasks[size:]
