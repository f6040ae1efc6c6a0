"""Each channel's raw audio, as FLAC files of a minute at most. Their names are the only index."""

import hashlib
import heapq
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import av
import numpy as np

from helivox.audio.decoding import open_audio
from helivox.audio.encoding import Encoder, write_audio
from helivox.audio.samples import Samples, Seconds, to_samples
from helivox.errors import BadInput
from helivox.live.sources.timeline import Block
from helivox.store.files import sync

FILE_DURATION: Seconds = 60.0
REACH: Seconds = FILE_DURATION + 1
"""No file ends later than this after its start, whatever its source's clock does."""
_NAME = re.compile(r"(\d{13})_\w+\.flac")
_LENGTH = slice(22, 26)  # in the header. It is filled in as the file is closed.
_HEADER_BYTES = 8_400

log = logging.getLogger(__name__)


@dataclass(frozen=True, order=True)
class ArchiveFile:
    start: Seconds
    path: Path

    def blocks(self) -> Iterator[Block]:
        """All that can be read, though the file is torn, still growing or just deleted."""
        with suppress(BadInput), open_audio(self.path) as audio:
            start = self.start
            for samples in audio.blocks():
                yield (block := Block(samples, audio.rate, start))
                start = block.end


def file_name(channel: str) -> str:
    """Safe on any system, and different for every channel."""
    readable = re.sub(r"\W+", "-", channel).strip("-")[:40] or "channel"
    return f"{readable}-{hashlib.sha256(channel.encode()).hexdigest()[:6]}"


def file_time(time: datetime) -> str:
    return f"{time:%Y%m%dT%H%M%SZ}"


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files(
        self, channel: str | None = None, wanted: Callable[[Seconds], bool] = lambda _: True
    ) -> list[ArchiveFile]:
        """Those whose start is `wanted`, of one channel or of all, the oldest first."""
        folders = [self.folder / file_name(channel)] if channel else self.folder.glob("*/")
        return sorted(
            ArchiveFile(start, folder / name)
            for folder in folders
            for start, name in _names(folder)
            if wanted(start)
        )

    def read(self, channel: str, start: Seconds, end: Seconds) -> Iterator[Block]:
        for file in self.files(channel, lambda at: start - REACH < at < end):
            for block in file.blocks():
                if block.start >= end:
                    break
                first = to_samples(max(start - block.start, 0), block.rate)
                last = to_samples(min(end, block.end) - block.start, block.rate)
                if first < last:
                    at = block.start + first / block.rate
                    yield Block(block.samples[:, first:last], block.rate, at)

    def clip(self, channel: str, start: Seconds, end: Seconds) -> tuple[Samples, int] | None:
        """With its rate."""
        if not (blocks := list(self.read(channel, start, end))):
            return None
        rate = blocks[-1].rate
        return np.concatenate([block.samples[0] for block in blocks if block.rate == rate]), rate

    def mend(self) -> Seconds:
        """Make whole what a crash has torn. No audio is later than the time that this returns."""
        latest = 0.0
        for folder in self.folder.glob("*/"):
            for start, name in heapq.nlargest(2, _names(folder)):
                file, latest = ArchiveFile(start, folder / name), max(latest, start + FILE_DURATION)
                try:
                    _mend(file)
                except (OSError, BadInput) as error:
                    log.warning("%s stays torn, though Helivox can read it: %s", file.path, error)
        return latest


class ArchiveWriter:
    """Any method may raise OSError. The file can be read up to the last `sync`."""

    def __init__(self, archive: Archive, channel: str, first: Block, time: datetime) -> None:
        folder = archive.folder / file_name(channel)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{round(first.start * 1000):013}_{file_time(time)}.flac"
        self.rate = first.rate
        with ExitStack() as opened:  # closed here only if something fails
            self._file = opened.enter_context(path.open("xb"))
            for parent in folder, archive.folder:
                sync(parent)
            self._encoder = Encoder(path, ".flac", first.rate, channels=1, exact=True)
            self._files = opened.pop_all()

    @property
    def room(self) -> int:
        """In samples."""
        return to_samples(FILE_DURATION, self.rate) - self._encoder.written

    def write(self, samples: Samples) -> None:
        self._encoder.write(samples)

    def sync(self) -> None:
        os.fdatasync(self._file.fileno())

    def close(self) -> None:
        with self._files, suppress(OSError, av.FFmpegError):  # it is torn, and still readable
            self._encoder.close()
            self.sync()


def _names(folder: Path) -> Iterator[tuple[Seconds, str]]:
    """Of its files, each after its start, in no order. Holds may keep very many."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as files:
        for file in files:
            if name := _NAME.fullmatch(file.name):
                yield int(name[1]) / 1000, file.name


def _mend(file: ArchiveFile) -> None:
    with file.path.open("rb") as opened:
        if any(opened.read(_LENGTH.stop)[_LENGTH]):
            return
    if blocks := list(file.blocks()):
        write_audio(file.path, (block.samples for block in blocks), blocks[0].rate, 1, exact=True)
    elif file.path.stat().st_size < _HEADER_BYTES:
        file.path.unlink()
