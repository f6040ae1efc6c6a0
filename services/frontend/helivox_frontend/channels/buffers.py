"""The two kinds of thread that keep a channel going. Neither dies of an error."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import replace

import numpy as np

from helivox.audio.samples import Seconds
from helivox.live.sources.timeline import Block

_MOST_BLOCKS = 6_000  # two minutes or more
_SEAM: Seconds = 0.005

log = logging.getLogger(__name__)


@contextmanager
def surviving(name: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("%s failed, and carries on.", name)


class SourceReader[T]:
    """Hands what a source yields to whoever takes it now. The source yields None while it waits."""

    def __init__(self, name: str, items: Callable[[], Iterable[T | None]]) -> None:
        self.takers: list[Callable[[T], None]] = []
        self._name, self._items, self._stopped = name, items, threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name=self._name, daemon=True).start()

    def stop(self) -> None:
        self.takers = []
        self._stopped.set()

    def hand_on(self, items: Iterable[T | None]) -> bool:
        """Whether they came to their end."""
        for item in items:
            if self._stopped.is_set():
                return False
            if item is not None:
                for take in self.takers:
                    with surviving(self._name):
                        take(item)
        return True

    def _run(self) -> None:
        while not self._stopped.is_set():
            with surviving(self._name):
                self.hand_on(self._items())
                return
            self._stopped.wait(1)


class BlockBuffer:
    """Lets slow work take a channel's audio at its own pace, so that it stalls no source."""

    def __init__(self, name: str, every: Seconds, work: Callable[[list[Block]], None]) -> None:
        """`work` gets the audio joined, with a block for each unbroken run. There may be none."""
        self._name, self._every, self._work = name, every, work
        self._blocks: deque[Block] = deque()
        self._end = 0.0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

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
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last, runs = self._closed.wait(self._every), list[list[Block]]()
            for _ in range(len(self._blocks)):
                if not (block := self._blocks.popleft()).follows or not runs:
                    runs.append([])
                runs[-1].append(block)
            with surviving(self._name):
                self._work(list(map(_joined, runs)))


def _joined(run: list[Block]) -> Block:
    return replace(run[0], samples=np.concatenate([block.samples for block in run], axis=1))
