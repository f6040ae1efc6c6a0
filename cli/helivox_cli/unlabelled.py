"""The corpus for `--recipe wmr2l`: from a manifest, a folder, or the vessel's archive."""

import filecmp
import tempfile
from collections import defaultdict
from copy import replace
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from helivox.condition import Condition
from helivox.corpus.folders import recordings_in
from helivox.corpus.utterances import logged_rows, utterances_in
from helivox.errors import BadInput
from helivox.live.entries import SPEECH, Query, stamp
from helivox.manifest import UNLABELLED, Row, read_manifest
from helivox.scoring.evaluation import completed
from helivox.training_client import TrainingClient
from helivox_cli import terminal, trainer_access, vessel_access

_FIRST_OWN_LINE = 1_000_000_000
"""Utterances are numbered from here, so that a labelled row keeps its manifest's line."""


@dataclass(frozen=True)
class Archive:
    since: str | None
    until: str | None
    channels: tuple[str, ...]
    server: str | None
    local: bool
    tls: bool

    @property
    def is_asked(self) -> bool:
        return bool(self.since or self.until or self.channels or self.server)

    def rows(self, given: Condition, folder: Path) -> list[Row]:
        times = vessel_access.moment(self.since), vessel_access.moment(self.until, is_end=True)
        end = times[1] or datetime.now(UTC)
        same = f"--since {stamp(times[0])} " if times[0] else ""
        terminal.notice(f"To pick this job up again, give {same}--until {stamp(end)}.")
        with vessel_access.Vessel(
            self.local and not self.server, self.server, self.tls
        ).reader() as log:
            entries = list(log.search(Query("", self.channels, SPEECH, times[0], end)))
            rows = [completed(row, given) for row in logged_rows(entries, log.clip, folder)]
        if expired := len(entries) - len(rows):
            terminal.notice(f"{expired} utterances are left out, with no audio kept or no speech.")
        return rows


def upload(
    client: TrainingClient,
    source: Path | Archive,
    test: Path | None,
    encoding: str | None,
    given: Condition,
) -> str:
    tested = [completed(row, given) for row in read_manifest(test, encoding)] if test else []
    with tempfile.TemporaryDirectory() as name:
        if isinstance(source, Archive):
            rows = source.rows(given, Path(name))
        else:
            rows = _cut(source, encoding, given, Path(name), tested)
        if not any(row.kind == UNLABELLED for row in rows):
            raise BadInput("no speech without a text was found there")
        rows = [
            replace(row, line=_FIRST_OWN_LINE + at) if tested or row.kind == UNLABELLED else row
            for at, row in enumerate(rows)
        ]
        return trainer_access.send(client, test or "the recordings", [*tested, *rows])


def _cut(
    source: Path, encoding: str | None, given: Condition, folder: Path, tested: list[Row]
) -> list[Row]:
    """Recordings are cut into utterances, in `folder`. What is scored stays whole, and apart."""
    if source.is_dir():
        rows = [Row(0, audio, "") for audio in recordings_in(source)]
        if not rows:
            raise BadInput(f"{source} holds no recordings")
    else:
        rows = read_manifest(source, encoding, needs_text=False)
    rows = [completed(row, given) for row in rows]
    found = [row for row in rows if row.text]
    scored: dict[int, list[Path]] = defaultdict(list)
    for path in (row.audio for row in (*found, *tested) if row.audio.is_file()):
        scored[path.stat().st_size].append(path)

    def is_scored(path: Path) -> bool:
        alike = scored[path.stat().st_size] if path.is_file() else []
        return any(filecmp.cmp(path, other, shallow=False) for other in alike)

    rest = [row for row in rows if not (row.text or is_scored(row.audio))]
    with terminal.progress() as bar:
        for row in bar.track(rest, description="Finding speech"):
            try:
                for clip in utterances_in(row.audio, row, folder):
                    found.append(replace(row, audio=clip, kind=UNLABELLED))
            except BadInput as error:
                terminal.notice(f"{row.audio}: {error}; the rest of it is left out")
    return found
