"""A channel's latest raw audio."""

from collections import deque

from helivox.audio.samples import Samples, silence


class History:
    """The samples that an utterance may still need, by their number in the stream."""

    def __init__(self) -> None:
        self._blocks: deque[tuple[int, Samples]] = deque()
        self.length = 0

    def add(self, block: Samples) -> None:
        self._blocks.append((self.length, block))
        self.length += len(block)

    def between(self, start: int, end: int) -> Samples:
        """With silence for what is not held."""
        samples = silence(end - start)
        for at, block in self._blocks:
            if at < end and start < at + len(block):
                part = block[max(start - at, 0) : end - at]
                samples[max(at - start, 0) :][: len(part)] = part
        return samples

    def forget_before(self, sample: int) -> None:
        while len(self._blocks) > 1 and self._blocks[1][0] <= sample:
            self._blocks.popleft()
