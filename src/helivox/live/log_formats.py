"""Entries of the log as text, JSON and CSV."""

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from datetime import timedelta
from typing import Any

from helivox.formats.tables import csv_text
from helivox.formats.transcripts import NOT_UNDERSTOOD, word_fields
from helivox.live.entries import SPEECH, Entry, Kind, stamp

_COLUMNS = (
    *("id", "time", "end_time", "channel", "kind", "text", "original", "topic", "late"),
    *("depth_m", "shift", "confidence", "language", "model", "adapter", "condition"),
    *("who", "about", "closed_by", "lost_s"),
)


def plain(entry: Entry) -> dict[str, Any]:
    """What JSON output and the webhook give."""
    return {field.name: getattr(entry, field.name) for field in fields(entry)} | {
        "time": stamp(entry.time),
        "end_time": stamp(entry.time + timedelta(seconds=entry.duration)),
        "words": list(map(word_fields, entry.words)),
    }


def json_line(entry: Entry) -> str:
    return json.dumps(plain(entry), ensure_ascii=False) + "\n"


def csv_lines(entries: Iterable[Entry]) -> Iterator[str]:
    yield csv_text([_COLUMNS])
    for row in map(plain, entries):
        yield csv_text([[row[name] for name in _COLUMNS]]).removeprefix("\ufeff")


def sentence(entry: Entry) -> str:
    """For people. It may hold characters that a terminal would obey."""
    kind = "" if entry.kind in SPEECH else f"{entry.kind.upper()} "
    text = entry.text or (NOT_UNDERSTOOD if entry.kind == Kind.NOT_UNDERSTOOD else "")
    remarks = {
        "late": entry.late,
        f"{entry.lost_s} s of audio missing": entry.lost_s,
        f"{entry.topic}": entry.kind == Kind.ALERT,
        f"was: {entry.original or NOT_UNDERSTOOD}": entry.original is not None,
        f"entry {entry.about}": entry.about,
        f"by {entry.who}": entry.who,
        f"closed by {entry.closed_by}": entry.closed_by,
    }
    aside = "; ".join(itertools.compress(remarks, remarks.values()))
    speaker = f"[{entry.channel}] " if entry.channel else ""
    time = stamp(entry.time)[:19]
    return f"{entry.id or '…':>6} {time}Z {speaker}{kind}{text}" + f" ({aside})" * bool(aside)
