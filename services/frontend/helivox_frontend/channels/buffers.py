"""The two ways in which audio passes between threads: straight on, or through a buffer."""

from collections import deque
from collections.abc import Callable, Iterable
from copy import replace

import numpy as np

from helivox.audio.samples import Seconds
from helivox.live.sources.timeline import Block
from helivox.runtime.threads import Threads, surviving

_MOST_BLOCKS = 6_000  # two minutes or more
_SEAM: Seconds = 0.005


class SourceReader[T]:
    """Hands what a source yields to whoever takes it now. The source yields None while it waits."""

    def __init__(self, name: str, items: Callable[[], Iterable[T | None]]) -> None:
        self.takers: list[Callable[[T], None]] = []
        self._name, self._items, self._threads = name, items, Threads()

    def start(self) -> None:
        self._threads.start(self._name, lambda: self.hand_on(self._items()), restart=True)

    def stop(self) -> None:
        self.takers = []
        self._threads.stop(timeout=0)  # a source may take seconds to notice

    def hand_on(self, items: Iterable[T | None]) -> bool:
        """Whether they came to their end."""
        for item in items:
            if self._threads.stopping.is_set():
                return False
            if item is not None:
                for take in self.takers:
                    with surviving(self._name):
                        take(item)
        return True


class BlockBuffer:
    """Lets slow work take a channel's audio at its own pace, so that it stalls no source."""

    def __init__(self, name: str, every: Seconds, work: Callable[[list[Block]], None]) -> None:
        """`work` gets the audio joined, with a block for each unbroken run. There may be none."""
        self._name, self._work = name, work
        self._blocks: deque[Block] = deque()
        self._end = 0.0
        self._threads = Threads()
        self._threads.every(every, name, self._drain)

    def put(self, block: Block) -> bool:
        """Whether there was room."""
        if has_room := len(self._blocks) < _MOST_BLOCKS:
            if abs(block.start - self._end) > _SEAM:
                block = replace(block, follows=False)
            self._blocks.append(block)
            self._end = block.end
        return has_room

    def close(self) -> None:
        """What has been put is still worked on."""
        self._threads.stop()
        with surviving(self._name):
            self._drain()

    def _drain(self) -> None:
        runs: list[list[Block]] = []
        for _ in range(len(self._blocks)):
            if not (block := self._blocks.popleft()).follows or not runs:
                runs.append([])
            runs[-1].append(block)
        self._work(list(map(_joined, runs)))


def _joined(run: list[Block]) -> Block:
    return replace(run[0], samples=np.concatenate([block.samples for block in run], axis=1))
