"""Writing one channel's raw audio into the archive."""

from collections.abc import Callable
from copy import replace

import av

from helivox.audio.samples import Seconds
from helivox.live.sources.timeline import Block
from helivox_frontend.channels.buffers import BlockBuffer
from helivox_frontend.records.archive import ArchiveWriter
from helivox_frontend.records.gaps import NOT_RECORDED, Gaps
from helivox_frontend.records.records import Records

_SYNC_EVERY: Seconds = 1.0


class Recorder:
    def __init__(
        self, records: Records, channel: str, has_room: Callable[[], bool], gaps: Gaps
    ) -> None:
        self._archive, self._clock = records.archive, records.logbook.clock
        self._channel, self._has_room, self._gaps = channel, has_room, gaps
        self._writer: ArchiveWriter | None = None
        self.failure: str | None = None
        self._buffer = BlockBuffer("recording", _SYNC_EVERY, self._record)

    def push(self, block: Block) -> None:
        if not self._buffer.put(block):
            self.failure = "the disk is too slow"
            self._gaps.note(NOT_RECORDED, block.start, block.end)

    def close(self) -> None:
        self._buffer.close()
        self._finish()

    def _record(self, blocks: list[Block]) -> None:
        if not blocks:
            self._finish()
        for block in blocks:
            try:
                if not self._has_room():
                    raise OSError(0, "the disk is full")
                self._write(block)
                self.failure = None
            except (OSError, av.FFmpegError) as error:
                self.failure = (error.strerror or "the disk has failed").lower()
                self._gaps.note(NOT_RECORDED, block.start, block.end)
                self._finish()

    def _write(self, block: Block) -> None:
        if not block.follows:
            self._finish()
        while block.samples.size:
            if not self._writer:
                time = self._clock.utc(block.start)
                self._writer = ArchiveWriter(self._archive, self._channel, block, time)
            room = self._writer.room
            self._writer.write(block.samples[:, :room])
            self._writer.sync()
            if not self._writer.room:
                self._finish()
            rest, start = block.samples[:, room:], block.start + room / block.rate
            block = replace(block, samples=rest, start=start)

    def _finish(self) -> None:
        file, self._writer = self._writer, None
        if file:
            file.close()
