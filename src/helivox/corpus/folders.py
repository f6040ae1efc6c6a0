"""A manifest from folders in which each recording has a text file of the same name beside it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.formats.tables import csv_text, read_text
from helivox.manifest import DOMAINS, KINDS, Row
from helivox.scoring.evaluation import completed

_LOSSLESS = r"\.(wav|bwf|rf64|w64|flac|aif[fc]?|au)"
_AUDIO = rf"{_LOSSLESS}|\.(mp3|og[ga]|opus|m4a|mp4|aac|mk[av]|webm|wma|amr)"
_TEXT = ".txt", ".lab"
_DATE = re.compile(r"\d{8}|\d{4}([-_. 年月]\d\d?){2}日?|(\d\d?[-_.]){2}\d{4}")
# Chinese has no spaces, so its words are found inside longer names.
_WORD = re.compile(
    "|".join([*(f"非?{w}" for w in DOMAINS if not w.isascii()), "[A-Z]?[a-zà-ÿ]+|[A-Z]+"])
)
_AUDACITY_TIMES = re.compile(r"^(\d+[.,]\d+\t){2}", re.MULTILINE)
# Subtitles; HTK, TIMIT and other aligners' labels; what TextEdit and WordPad save by default.
_NOT_ONLY_WORDS = re.compile(r"\d --> \d|\A0 \d{4,} |\A0\.0+ \d+\.\d+ |\A\{\\rtf")
_COLUMNS = [field.name for field in fields(Row) if field.name not in ("line", "audio")]


def collect(
    folders: Sequence[Path], given: Condition, encoding: str | None = None
) -> tuple[list[Row], list[Path]]:
    """The rows, and the recordings with no text. Folder names give domain, kind and speaker."""
    rows: list[Row] = []
    unlabelled = []
    for folder in folders:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder")
        top = folder.resolve().name
        for audio, text in _labelled(folder):
            if text is None:
                unlabelled.append(audio)
                continue
            names = [top, *audio.relative_to(folder).parent.parts]
            kind, domain = _meaning(names, KINDS), _meaning(names, DOMAINS)
            # Each of several folders may be a speaker's, but a lone one is the whole corpus.
            others = [
                name
                for name in (names if len(folders) > 1 else names[1:])
                if not (_meaning([name], KINDS) or _meaning([name], DOMAINS))
            ]
            speaker = next((name for name in others if not _DATE.fullmatch(name)), None)
            place = [name for name in others if name != speaker]
            pair = "/".join([*place, *filter(None, [kind]), audio.stem]) if domain else None
            row = Row(
                len(rows) + 2, audio, _said(text, encoding), speaker, None, kind, domain, pair
            )
            rows.append(completed(row, given))
    if not rows:
        raise BadInput("no recording with a .txt file of the same name was found")
    if given.depth_m and all(row.domain == "air" for row in rows):
        raise BadInput(
            "the folders' names put every recording in air; rename one, or give no depth"
        )
    return rows, unlabelled


def manifest_text(rows: Sequence[Row], folder: Path) -> str:
    """CSV for a manifest in `folder`, with only the columns that are used."""
    columns = [c for c in _COLUMNS if c == "text" or any(getattr(r, c) is not None for r in rows)]
    cells = (
        [
            os.path.relpath(row.audio.resolve(), folder.resolve()),
            *(getattr(row, c) for c in columns),
        ]
        for row in rows
    )
    return csv_text([["audio", *columns], *cells])


def summary(rows: Sequence[Row]) -> str:
    """What was made of the folders' names, for the user to check."""
    speakers = ", ".join(sorted({row.speaker for row in rows if row.speaker})) or "none"
    air = sum(row.domain == "air" for row in rows)
    readings = Counter((row.speaker, row.pair) for row in rows if row.pair)
    pairs = sum(count > 1 for count in readings.values())
    return f"{air} in air and {len(rows) - air} in heliox, with {pairs} pairs; speakers: {speakers}"


def _said(transcript: Path, encoding: str | None) -> str:
    words = " ".join(_AUDACITY_TIMES.sub("", read_text(transcript, encoding)).split())
    if _NOT_ONLY_WORDS.search(words):
        raise BadInput(f"{transcript} has times or formatting; save only the words, as plain text")
    return words


def _meaning(folders: Sequence[str], table: dict[str, str]) -> str | None:
    """By a word in the name of the innermost folder that has one."""
    for name in reversed(folders):
        words = map(str.lower, _WORD.findall(name))
        if len(meanings := {table[word] for word in words if word in table}) == 1:
            return meanings.pop()
    return None


def recordings_in(folder: Path) -> list[Path]:
    return [audio for audio, _ in _labelled(folder)]


def _labelled(folder: Path) -> list[tuple[Path, Path | None]]:
    # Hidden files include the ._ twins that macOS leaves on a USB stick, and Windows' bin.
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(p.startswith((".", "$RECYCLE")) for p in path.relative_to(folder).parts)
    ]
    texts = {str(p.with_suffix("")): p for p in files if p.suffix.lower() in _TEXT}
    texts = {name.lower(): path for name, path in texts.items()} | texts
    # One recording in two formats could otherwise be both trained and scored on.
    recordings: dict[tuple[Path, Path | None], Path] = {}
    for audio in (path for path in files if re.fullmatch(_AUDIO, path.suffix, re.I)):
        stem = audio.with_suffix("")
        names = str(audio), str(stem), str(audio).lower(), str(stem).lower()
        text = next((texts[name] for name in names if name in texts), None)
        if (stem, text) not in recordings or re.fullmatch(_LOSSLESS, audio.suffix, re.I):
            recordings[stem, text] = audio
    return [(audio, text) for (_, text), audio in recordings.items()]
