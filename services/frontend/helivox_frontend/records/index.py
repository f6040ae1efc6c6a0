"""The log's tables, and a query as SQL."""

import json
import math
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from helivox.audio.samples import Seconds
from helivox.errors import BadInput
from helivox.live.entries import SPEECH, Entry, Kind, Query
from helivox.scoring.normalisation import numbers, paper
from helivox.store.files import FORMAT, schema
from helivox_frontend.records.clock import Clock

_PAGE = 200
_LONG: Seconds = 60
_IS_LONG = f"end - start > {_LONG}"
"""Only gaps are. A query must say it in the same words as the index, or SQLite passes that over."""

# Words are indexed as they are written, and again with numbers in digits, so that "fourteen" finds
# "14". Each Chinese character is a word, in its Simplified form.
_TABLES = f"""
BEGIN;
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, kind TEXT, channel TEXT, steady REAL, start REAL, end REAL,
    open INTEGER, entry TEXT
);
CREATE INDEX by_steady ON entries (steady);
CREATE INDEX by_kind ON entries (kind, steady);
CREATE INDEX by_channel ON entries (channel, steady);
CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'porter unicode61');
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def prepare(database: sqlite3.Connection) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise BadInput("the log was written by a later release of Helivox")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    if not version:
        database.executescript(_TABLES)
    with suppress(sqlite3.OperationalError):  # on a full disk, searches do without
        database.execute(f"CREATE INDEX IF NOT EXISTS long_ones ON entries (end) WHERE {_IS_LONG}")


def store(database: sqlite3.Connection, entry: Entry) -> None:
    start, body = entry.time.timestamp(), schema(Entry).dump_json(entry, exclude_defaults=True)
    row = entry.id, entry.kind, entry.channel, entry.steady, start, start + entry.duration
    database.execute(
        "REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (*row, entry.closed_by is None, body.decode()),
    )
    texts = filter(None, (entry.text, entry.original, entry.topic))
    indexed = " 0x0 ".join(form for text in texts for form in _forms(text))  # no phrase spans two
    database.execute("REPLACE INTO words (rowid, text) VALUES (?, ?)", (entry.id, indexed))


def entries(rows: Iterable[tuple[str]]) -> list[Entry]:
    return [schema(Entry).validate_json(body) for (body,) in rows]


def channels(database: sqlite3.Connection) -> set[str]:
    """It steps from name to name, where DISTINCT would read a row of the index for each entry."""
    names, name = set(), ""
    following = "SELECT min(channel) FROM entries WHERE channel > ?"
    while name := database.execute(following, [name]).fetchone()[0]:
        names.add(name)
    return names


def search(database: sqlite3.Connection, query: Query, clock: Clock) -> Iterator[Entry]:
    """In the order in which things happened, once for each connection.

    The ids wait in a temporary table, so memory is flat and no transaction stays open.
    """
    select, values = _select(query, clock)
    database.execute(f"CREATE TEMP TABLE found AS {select}", values)  # the latest is row 1
    (count,) = database.execute("SELECT count(*) FROM found").fetchone()
    page = """
        SELECT entry FROM found CROSS JOIN entries USING (id)
        WHERE found.rowid <= ? ORDER BY found.rowid DESC LIMIT ?
    """
    for first in range(count, 0, -_PAGE):
        yield from entries(database.execute(page, (first, _PAGE)))


def search_among(some: Iterable[Entry], query: Query, clock: Clock) -> list[Entry]:
    with closing(sqlite3.connect(":memory:")) as database:
        prepare(database)
        for entry in some:
            store(database, entry)
        return list(search(database, query, clock))


def _select(query: Query, clock: Clock) -> tuple[str, dict[str, object]]:
    """Each index ends in `steady`, so a range of time is narrowed to one of steady time first."""
    since = query.since.timestamp() if query.since else -math.inf
    until = query.until.timestamp() if query.until else math.inf
    first, last = clock.bounds(since - _LONG, until)
    values: dict[str, object] = {
        "text": _expression(query.text),
        "channels": json.dumps(query.channels),
        "kinds": json.dumps(query.kinds),
        "since": since,
        "until": until,
        "corrected": Kind.CORRECTED,
        "first": first,
        "last": last,
        "most": query.last or -1,
    }
    # Nearly all entries are speech, so any other kind narrows more than a channel does.
    is_rare = query.kinds and not set(query.kinds).intersection(SPEECH)
    index = "by_channel" if query.channels else "by_kind" if query.kinds else "by_steady"
    corrections = "SELECT json_extract(entry, '$.about') FROM entries WHERE kind = :corrected"
    tests = {
        "id IN (SELECT rowid FROM words(:text))": values["text"],
        f"id IN ({corrections})": query.only_corrected,
        "channel IN (SELECT value FROM json_each(:channels))": query.channels,
        "kind IN (SELECT value FROM json_each(:kinds))": query.kinds,
        "end >= :since": query.since,
        "start < :until": query.until,
        "open": query.only_open,
    }
    wanted = " AND ".join(test for test, is_given in tests.items() if is_given) or "1"
    if values["text"] or query.only_corrected:
        select = f"SELECT id, steady FROM entries NOT INDEXED WHERE {wanted}"
    else:
        select = f"""
            SELECT id, steady FROM entries INDEXED BY {"by_kind" if is_rare else index}
            WHERE {wanted} AND steady BETWEEN :first AND :last
        """
        if query.since:  # what began long before the range may still reach into it
            select += f"""
                UNION ALL SELECT id, steady FROM entries NOT INDEXED
                WHERE id IN (SELECT id FROM entries WHERE {_IS_LONG} AND end >= :since)
                AND {wanted} AND steady NOT BETWEEN :first AND :last
            """
    return f"{select} ORDER BY steady DESC, id DESC LIMIT :most", values


def _forms(text: str) -> list[str]:
    return list(filter(None, dict.fromkeys(" ".join(split(text)) for split in (numbers, paper))))


def _expression(text: str) -> str | None:
    """Only letters, digits and signs of numbers reach it, and inside quotes, so none is syntax."""
    terms = re.findall(r'["“”]([^"“”]*)["“”]|([^\s,，、]+)', text)
    each = [" OR ".join(f'"{form}"' for form in _forms("".join(term))) for term in terms]
    if text.strip() and not any(each):
        raise BadInput(f"{text[:80]!r} holds no word to search for")
    return " AND ".join(f"({either})" for either in each if either) or None
