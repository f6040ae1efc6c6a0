"""A live source as one unbroken recording, for a transcriber."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from helivox.audio.decoding import RawFormat
from helivox.audio.samples import Seconds, silence, to_samples
from helivox.errors import BadInput
from helivox.live.sources.kinds import LiveSource
from helivox.live.sources.reconnection import Feed
from helivox.live.sources.recorded import Replay
from helivox.live.sources.timeline import STALL, Block

log = logging.getLogger(__name__)


class Tap:
    def __init__(self, source: LiveSource) -> None:
        """Waits for the first audio."""
        self.source, self._feed = source, Feed()
        blocks = self._told(self._feed.once if isinstance(source, Replay) else self._feed.follow)
        first = next(filter(None, blocks))
        self._blocks = itertools.chain([first], blocks)
        self.layout = RawFormat("f32le", first.rate, len(first.samples))
        self._end, self._length = first.start, 0.0

    @property
    def origin(self) -> datetime:
        """When the recording began, as its latest audio has it."""
        began = self._end - self._length
        return datetime.fromtimestamp(began + time.time() - time.monotonic(), UTC)

    def chunks(self) -> Iterator[bytes]:
        """With silence for whatever is lost."""
        for block in self._blocks:
            if not block:
                yield from self._silence(time.monotonic() - STALL)
                continue
            if (block.rate, len(block.samples)) != (self.layout.rate, self.layout.channels):
                raise BadInput("the source's sample rate or channel count has changed")
            if not block.follows:
                yield from self._silence(block.start)
            self._end, self._length = block.end, self._length + block.end - block.start
            yield block.samples.T.astype("<f4").tobytes()

    def _silence(self, until: Seconds) -> Iterator[bytes]:
        while (count := to_samples(min(until - self._end, 1), self.layout.rate)) > 0:
            duration = count / self.layout.rate
            self._end, self._length = self._end + duration, self._length + duration
            yield silence(count, self.layout.channels).tobytes()

    def _told(self, read: Callable[[LiveSource], Iterator[Block | None]]) -> Iterator[Block | None]:
        told = None
        for block in read(self.source):
            if (problem := self._feed.problem) and problem != told:
                log.warning("%s: %s; trying again", self.source, problem)
            told = problem
            yield block
