"""Deleting old audio, and keeping room on the disk for the log."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from helivox.audio.samples import Seconds
from helivox.live.entries import Kind, stamp
from helivox.messages import Code, Message
from helivox_frontend.records.archive import FILE_DURATION, Archive
from helivox_frontend.records.holds import Holds
from helivox_frontend.records.logbook import Logbook

_BALLAST = "room-for-the-log"
_BALLAST_BYTES, _PART_BYTES = 32 * 2**20, 2**20
_NEWEST: Seconds = 3600.0
"""Never given up for room, so that there is time to hold an incident."""
_HEADROOM = 1.25
_BYTES_AN_HOUR = 400e6  # of one channel, at 48 kHz
_WARNING_HOURS = 6


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def drop_ballast_if_needed(folder: Path, parts: int = 1) -> None:
    """If another program fills the disk, this gives the log some room, a part at a time."""
    if free_bytes(folder) < _PART_BYTES // 2 and (ballast := folder / _BALLAST).exists():
        os.truncate(ballast, max(ballast.stat().st_size - parts * _PART_BYTES, 0))


class Retention:
    def __init__(
        self, archive: Archive, logbook: Logbook, holds: Holds, keep: Seconds, reserve: int
    ) -> None:
        """Audio stays out of the disk's last `reserve` bytes."""
        self._archive, self._logbook, self._holds = archive, logbook, holds
        self._folder, self._keep, self._reserve = archive.folder.parent, keep, reserve
        self._due = 0.0

    @property
    def has_room(self) -> bool:
        return free_bytes(self._folder) > self._reserve

    def warning(self, channels: int) -> Message | None:
        free = free_bytes(self._folder)
        if free <= self._reserve:
            return Code.DISK_FULL()
        if free < self._reserve + channels * _BYTES_AN_HOUR * _WARNING_HOURS:
            return Code.DISK_FILLING(free_gb=free / 1e9)
        return None

    def tend(self, now: Seconds) -> None:
        if self._ballast > _BALLAST_BYTES // 2:  # the rest is for a stop and the next start
            drop_ballast_if_needed(self._folder)
        if now < self._due:
            return
        self._due = now + FILE_DURATION
        newest = (
            now - FILE_DURATION - (min(self._keep, _NEWEST) if self._is_short() else self._keep)
        )
        early = []
        for file in self._archive.files(
            None, lambda at: at <= newest and not self._holds.cover(at)
        ):
            is_early = now - file.start - FILE_DURATION < self._keep
            if is_early and not self._is_short():
                break
            with self._logbook.writing():  # so that no hold is set in between
                if not self._holds.cover(file.start):
                    file.path.unlink(missing_ok=True)
                    early += [file] * is_early
        if early:
            until = stamp(self._logbook.clock.utc(early[-1].start + FILE_DURATION))
            self._logbook.add(Kind.NOTICE, Code.DELETED_EARLY(until=until))
        if not self._is_short() and self._ballast < _BALLAST_BYTES:
            with suppress(OSError), (self._folder / _BALLAST).open("ab") as ballast:
                os.posix_fallocate(ballast.fileno(), 0, _BALLAST_BYTES)

    @property
    def _ballast(self) -> int:
        return path.stat().st_size if (path := self._folder / _BALLAST).exists() else 0

    def _is_short(self) -> bool:
        return free_bytes(self._folder) < _HEADROOM * self._reserve
