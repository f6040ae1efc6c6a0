"""A manifest from folders in which each recording has a text file of the same name beside it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.evaluation import completed
from helivox.manifest import Row
from helivox.tables import csv_text, read_text

_AUDIO = {
    ".wav",
    ".bwf",
    ".rf64",
    ".w64",
    ".flac",
    ".mp3",
    ".ogg",
    ".opus",
    ".m4a",
    ".aiff",
    ".aif",
}
_TEXT = ".txt", ".lab"
_DOMAINS = {"air": "air", "normal": "air", "heliox": "heliox", "helium": "heliox"}
_KINDS = {f"{kind}{s}": kind for kind in ("character", "word", "sentence") for s in ("", "s")}
_COLUMNS = (
    "text",
    "speaker",
    "language",
    "kind",
    "domain",
    "pair",
    "depth_m",
    "o2_pct",
    "n2_pct",
    "shift",
)


def collect(
    folders: Sequence[Path], given: Condition, encoding: str | None = None
) -> tuple[list[Row], list[Path]]:
    """The rows, and the recordings with no text. Folder names give domain, kind and speaker."""
    rows: list[Row] = []
    unlabelled = []
    for folder in folders:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder")
        for audio, text in _labelled(folder):
            if text is None:
                unlabelled.append(audio)
                continue
            # Each of several folders is itself a speaker's or a domain's.
            top = [folder.resolve().name] * (len(folders) > 1)
            names = [*top, *audio.relative_to(folder).parent.parts]
            others = [name for name in names if name.lower() not in _DOMAINS | _KINDS]
            kind = next((_KINDS[name.lower()] for name in names if name.lower() in _KINDS), None)
            domain = next((_DOMAINS[n.lower()] for n in names if n.lower() in _DOMAINS), None)
            pair = "/".join([*others[1:], *filter(None, [kind]), audio.stem]) if domain else None
            words = " ".join(read_text(text, encoding).split())
            row = Row(0, audio, words, next(iter(others), None), None, kind, domain, pair)
            rows.append(completed(replace(row, line=len(rows) + 2), given))
    if not rows:
        raise BadInput("no recording with a .txt file of the same name was found")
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


def _labelled(folder: Path) -> Iterator[tuple[Path, Path | None]]:
    # Hidden files include the ._ twins that macOS leaves on a USB stick.
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    texts = {str(p.with_suffix("")).lower(): p for p in files if p.suffix.lower() in _TEXT}
    for audio in (path for path in files if path.suffix.lower() in _AUDIO):
        yield audio, texts.get(str(audio.with_suffix("")).lower()) or texts.get(str(audio).lower())
