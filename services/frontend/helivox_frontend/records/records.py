"""A vessel's folder, open for the one process that may write to it."""

import time
from collections.abc import Callable, Iterator
from copy import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import BaseFileLock, FileLock, Timeout

from helivox.audio.encoding import write_audio
from helivox.audio.samples import Seconds
from helivox.errors import BadInput, Unavailable
from helivox.live.entries import SPEECH, WARNINGS, Entry, Kind, Query
from helivox.messages import Code
from helivox_frontend.records.archive import Archive
from helivox_frontend.records.export import export
from helivox_frontend.records.holds import Holds
from helivox_frontend.records.logbook import Logbook
from helivox_frontend.records.retention import drop_ballast_if_needed

LOG = "log.sqlite"
_MARGIN: Seconds = 0.3
_LONGEST_TEXT = 2_000


def lock_vessel(folder: Path) -> BaseFileLock:
    lock = FileLock(folder / "lock", thread_local=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds private speech
        lock.acquire(timeout=0)
        drop_ballast_if_needed(folder)
    except Timeout:
        raise Unavailable(f"another process has the vessel in {folder} open") from None
    except OSError as error:
        raise BadInput.from_os_error(error, folder) from None
    return lock


class Records:
    def __init__(self, folder: Path, wall: Callable[[], float] = time.time) -> None:
        self._clips = folder / "clips"
        self._lock = lock_vessel(folder)
        self.archive = Archive(folder / "archive")
        self.logbook = Logbook(folder / LOG, self.archive.mend(), wall)
        self.holds = Holds(self.logbook)

    def search(self, query: Query) -> Iterator[Entry]:
        return self.logbook.search(self._checked(query))

    def export(self, query: Query) -> Iterator[tuple[str, bytes]]:
        return export(self.logbook, self.archive, self._checked(query))

    def clip(self, number: int) -> bytes:
        """An utterance as it came in, as FLAC."""
        entry = self.logbook.get(number, *SPEECH, Kind.ALERT)
        with TemporaryDirectory() as folder:
            path = self._clips / f"{number}.flac"
            if not path.exists() and not self._save_clip(entry, path := Path(folder, path.name)):
                raise BadInput(
                    f"the audio of entry {number} was not recorded, or is no longer kept"
                )
            return path.read_bytes()

    def correct(self, number: int, text: str, who: str) -> Entry:
        text, entry = _checked_text(text, "a correction"), self.logbook.get(number, *SPEECH)
        if not (path := self._clips / f"{number}.flac").exists():
            self._clips.mkdir(exist_ok=True)
            self._save_clip(entry, path)
        with self.logbook.writing():
            entry = self.logbook.get(number, *SPEECH)
            self.logbook.add(Kind.CORRECTED, text, channel=entry.channel, who=who, about=number)
            original = entry.text if entry.original is None else entry.original
            return self.logbook.put(replace(entry, text=text, original=original, who=who))

    def hold(self, reason: str, since: datetime | None, until: datetime | None, who: str) -> Entry:
        _check_range(since, until)
        return self.holds.set(_checked_text(reason, "a reason"), since, until, who)

    def acknowledge(self, number: int, who: str) -> Entry:
        with self.logbook.writing():
            entry = self.logbook.get(number, *WARNINGS)
            if entry.closed_by:
                return entry
            self.logbook.add(
                Kind.ACKNOWLEDGED, entry.topic or "", channel=entry.channel, who=who, about=number
            )
            return self.logbook.put(replace(entry, closed_by=who))

    def check_channels(self, names: tuple[str, ...]) -> None:
        for name in names and set(names).difference(known := self.logbook.channels()):
            others = ", ".join(known) or "none"
            raise BadInput(f"the log has no channel {name[:80]!r}; it has {others}")

    def close(self) -> None:
        drop_ballast_if_needed(self._clips.parent, parts=8)
        self.logbook.close()
        self._lock.release()

    def _checked(self, query: Query) -> Query:
        self.check_channels(query.channels)
        _checked_text(query.text, "a search")
        _check_range(query.since, query.until)
        return query

    def _save_clip(self, entry: Entry, path: Path) -> bool:
        start, end = entry.steady - _MARGIN, entry.steady + entry.duration + _MARGIN
        if clip := self.archive.clip(entry.channel or "", start, end):
            write_audio(path, [clip[0][None]], clip[1], 1, exact=True)
        return bool(clip)


def _check_range(since: datetime | None, until: datetime | None) -> None:
    if since and until and since >= until:
        raise BadInput(Code.RANGE_ORDER(), "until")


def _checked_text(text: str, what: str) -> str:
    """On one line."""
    if len(text) > _LONGEST_TEXT:
        raise BadInput(f"{what} has at most {_LONGEST_TEXT:,} characters")
    return " ".join(text.split())
