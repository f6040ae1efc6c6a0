"""The log and the vessel's state, in SQLite. What the disk refuses waits in memory."""

import heapq
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from copy import replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from helivox.audio.samples import Seconds
from helivox.errors import BadInput
from helivox.live.entries import Entry, Kind, Query
from helivox.messages import Message
from helivox.store.files import schema
from helivox_frontend.records import index
from helivox_frontend.records.clock import Clock, Era

_PAGE = 200
_RETRY: Seconds = 5.0
_PAUSE: Seconds = 10.0
_UNSAVED_IDS = 100_000

log = logging.getLogger(__name__)


class Logbook:
    def __init__(
        self, path: Path, not_before: Seconds = 0.0, wall: Callable[[], float] = time.time
    ) -> None:
        """Steady time goes on from `not_before`, or from what is stored here if that is later."""
        self._path = path
        self._changed, self._depth = threading.Condition(), 0
        self._unsaved: dict[int, Entry] = {}
        self._unkept: dict[str, str | None] = {}
        self._interims: dict[str | None, Entry] = {}
        self._closed, self._retry_at = False, 0.0
        self.failure: str | None = None
        """Why the last write failed, if it did."""
        try:
            self._database = sqlite3.connect(path, check_same_thread=False)
            index.prepare(self._database)
            ends = "SELECT (SELECT max(id) FROM entries), (SELECT max(steady) FROM entries)"
            last_id, latest = self._database.execute(ends).fetchone()
            self._channels = index.channels(self._database)
        except sqlite3.Error as error:
            raise BadInput(f"cannot open {path}: {error}") from None
        # On a full disk, subscribers get ids that a crash would forget. So some are set aside.
        self.last_id: int = max(last_id or 0, self.kept("given", int, 0))
        self.last_alive: Seconds = max(self.kept("alive", float, 0.0), latest or 0.0)
        start = max(self.last_alive, not_before) + _PAUSE
        self.clock = Clock(self.kept("eras", list[Era], []), start, wall)
        with self.writing():
            self.keep("given", self.last_id + _UNSAVED_IDS)
            self.keep("eras", self.clock.eras)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """What is written inside is stored together, and nobody sees it before."""
        with self._changed:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if not self._depth:
                    self._save()
                    self._changed.notify_all()

    def entry(
        self, kind: Kind, text: Message | str, steady: Seconds | None = None, **fields: Any
    ) -> Entry:
        """One that is not yet in the log."""
        steady = round(self.clock.now() if steady is None else steady, 3)
        if isinstance(text, Message):
            fields |= {"code": text.code, "fields": text.fields}
        return Entry(kind, self.clock.utc(steady), steady, str(text), **fields)

    def add(
        self, kind: Kind, text: Message | str, steady: Seconds | None = None, **fields: Any
    ) -> Entry:
        return self.put(self.entry(kind, text, steady, **fields))

    def put(self, entry: Entry) -> Entry:
        """Add it or, if it has an id, store its new form."""
        with self.writing():
            if not entry.id:
                entry = replace(entry, id=self.last_id + 1)
                self.last_id = entry.id
            self._unsaved[entry.id] = entry
            if entry.channel:
                self._channels.add(entry.channel)
            return entry

    def show(self, interim: Entry) -> None:
        with self._changed:
            shown = self._interims.get(interim.channel)
            if interim.text or (shown and shown.text):
                self._interims[interim.channel] = interim
                self._changed.notify_all()

    def keep(self, key: str, value: object) -> None:
        """None forgets it."""
        with self.writing():
            self._unkept[key] = None if value is None else to_json(value).decode()

    def kept(self, key: str, kind: Any, default: Any) -> Any:
        """As it was stored. This is for starting up."""
        return self.all_kept(key, kind).get(key, default)

    def all_kept(self, pattern: str, kind: Any) -> dict[str, Any]:
        with self._changed:
            rows = self._database.execute("SELECT * FROM state WHERE key GLOB ?", [pattern])
            return {key: schema(kind).validate_json(value) for key, value in rows}

    def get(self, number: int, *kinds: Kind) -> Entry:
        found = self.after(number - 1, 1) if 0 < number <= self.last_id else []
        if not found or found[0].id != number:
            raise BadInput(f"the log has no entry {number}")
        if found[0].kind not in kinds:
            raise BadInput(f"entry {number} is of the kind {found[0].kind}, not {kinds[0]}")
        return found[0]

    def after(self, cursor: int, most: int = _PAGE) -> list[Entry]:
        with self._changed:
            page = "SELECT entry FROM entries WHERE id > ? ORDER BY id LIMIT ?"
            stored = index.entries(self._database.execute(page, (cursor, most)))
            found = {entry.id: entry for entry in stored} | self._unsaved
        return [found[number] for number in sorted(found) if number > cursor][:most]

    def follow(self, cursor: int, every: Seconds) -> Iterator[list[Entry]]:
        """What comes after `cursor`, with the latest interims. An empty list comes `every` so long.

        A reader only ever holds its place, so a slow one costs nothing and stalls nobody.
        """
        seen: dict[str | None, Entry] = {}

        def news() -> list[Entry]:
            entries = self.after(cursor) if cursor < self.last_id else []
            if len(entries) == _PAGE:
                return entries
            return entries + [e for c, e in self._interims.items() if seen.get(c) is not e]

        while not self._closed:
            with self._changed:
                found = self._changed.wait_for(lambda: self._closed or news(), every)
            entries = found if isinstance(found, list) else []
            seen |= {entry.channel: entry for entry in entries if not entry.id}
            cursor = max([cursor, *(entry.id for entry in entries)])
            yield entries

    def search(self, query: Query) -> Iterator[Entry]:
        """On a connection of its own, so that it holds up no caption."""
        with self._changed:
            unsaved = dict(self._unsaved)
        with closing(sqlite3.connect(self._path, check_same_thread=False)) as database:
            found = index.search(database, query, self.clock)
            if unsaved:
                stored = (entry for entry in found if entry.id not in unsaved)
                waiting = index.search_among(unsaved.values(), query, self.clock)
                found = heapq.merge(stored, waiting, key=lambda entry: (entry.steady, entry.id))
            yield from deque(found, query.last) if unsaved and query.last > 0 else found

    def channels(self) -> list[str]:
        """All that there have ever been."""
        with self._changed:
            return sorted(self._channels)

    def close(self) -> None:
        with self._changed:
            self._retry_at = 0.0
            self.keep("given", self.last_id)
            self._closed = True
            self._database.close()

    def _save(self) -> None:
        if self._closed or not (self._unsaved or self._unkept) or time.monotonic() < self._retry_at:
            return
        try:
            with self._database as database:
                for entry in self._unsaved.values():
                    index.store(database, entry)
                if self._unsaved:
                    self._unkept.setdefault("given", str(self.last_id + _UNSAVED_IDS))
                for key, value in self._unkept.items():
                    database.execute("DELETE FROM state WHERE key = ?", [key])
                    if value is not None:
                        database.execute("INSERT INTO state VALUES (?, ?)", (key, value))
        except sqlite3.Error as error:
            if not self.failure:
                log.error("The log cannot be written, and waits in memory: %s", error)
            self.failure, self._retry_at = str(error), time.monotonic() + _RETRY
        else:
            self._unsaved, self._unkept, self.failure = {}, {}, None
