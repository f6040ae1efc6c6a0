"""A range of time as files that need no Helivox: audio, subtitles, the log and checksums."""

import hashlib
import itertools
import tempfile
from collections.abc import Iterator
from copy import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import Prior
from helivox.audio.decoding import open_audio
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Samples, Seconds, silence, to_samples
from helivox.audio.sources import chunks_of
from helivox.condition import Condition
from helivox.formats.transcripts import SubRip
from helivox.live.entries import SPEECH, Entry, Query
from helivox.live.export_download import CHECKSUMS, checksum_line
from helivox.live.log_formats import csv_lines
from helivox.live.sources.timeline import Block
from helivox.pipeline.events import ShiftChange
from helivox.pipeline.unscrambling import ShiftedCorrection, TrackingCorrection
from helivox.transcript import Segment
from helivox_frontend.records.archive import Archive, file_name, file_time
from helivox_frontend.records.clock import Clock
from helivox_frontend.records.logbook import Logbook

_LONGEST: Seconds = 3600.0
_BREAK: Seconds = 60.0
_GAP: Seconds = 0.1
_LEAD: Seconds = 0.2


def export(logbook: Logbook, archive: Archive, query: Query) -> Iterator[tuple[str, bytes]]:
    """Each file's name with its next bytes. Only one stretch of audio lies on disk at a time."""
    sums = []
    with tempfile.TemporaryDirectory() as folder:
        for path in _files(logbook, archive, query, Path(folder)):
            digest = hashlib.sha256()
            for chunk in itertools.chain([b""], chunks_of(path)):
                digest.update(chunk)
                yield path.name, chunk
            sums.append(checksum_line(path.name, digest.hexdigest()))
            path.unlink()
    yield CHECKSUMS, "".join(sums).encode()


def _files(logbook: Logbook, archive: Archive, query: Query, folder: Path) -> Iterator[Path]:
    clock, wanted = logbook.clock, Query(since=query.since, until=query.until)
    spans = [(start, min(end, clock.now())) for start, end in clock.spans(query.since, query.until)]
    channels = query.channels or tuple(logbook.channels())
    with (folder / "log.csv").open("w", encoding="utf-8", newline="") as file:
        entries = logbook.search(wanted)
        file.writelines(csv_lines(e for e in entries if e.channel in (None, *channels)))
    yield folder / "log.csv"

    taken: set[str] = set()
    for channel, span in itertools.product(dict.fromkeys(channels), spans):
        for first, blocks in _stretches(archive.read(channel, *span)):
            name = f"{file_name(channel)}_{file_time(clock.utc(first.start))}"
            while name in taken:  # the system clock went back
                name += "b"
            taken.add(name)
            stretch = _Stretch(first.rate)
            raw = folder / f"{name}_raw.flac"
            write_audio(raw, stretch.joined(blocks), first.rate, 1, exact=True)
            spoken = stretch.spoken(logbook, channel, clock)
            corrected = folder / f"{name}_corrected.flac"
            write_audio(corrected, _corrected(raw, spoken), first.rate, 1)
            subtitles, subrip = corrected.with_suffix(".srt"), SubRip(name, False, False)
            subtitles.write_text("".join(subrip.render(one) for one, _ in spoken), "utf-8")
            yield from (raw, corrected, subtitles)


def _stretches(blocks: Iterator[Block]) -> Iterator[tuple[Block, Iterator[Block]]]:
    """Each with its first block. One ends at a long gap, at another rate, or after an hour."""
    first = last = None

    def opening(block: Block) -> Block:
        nonlocal first, last
        if not (first and last) or (
            block.rate != first.rate
            or block.start - last.end > _BREAK
            or block.start - first.start >= _LONGEST
        ):
            first = block
        last = block
        return first

    return itertools.groupby(blocks, opening)


class _Stretch:
    """The samples stay as they are, so it is the captions that are moved to fit them."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._times: list[Seconds] = []
        self._positions: list[Seconds] = []

    def joined(self, blocks: Iterator[Block]) -> Iterator[Samples]:
        position, end = 0.0, None
        for block in blocks:
            if end is not None and (gap := block.start - end) > _GAP:
                yield silence(1, to_samples(gap, self._rate))
                position += gap
            self._times.append(block.start)
            self._positions.append(position)
            yield block.samples
            position, end = position + block.end - block.start, block.end
        self._times.append(end or 0.0)
        self._positions.append(position)

    def spoken(self, logbook: Logbook, channel: str, clock: Clock) -> list[tuple[Segment, Shift]]:
        start, end = self._times[0], self._times[-1]
        since = clock.utc(start)
        query = Query("", (channel,), SPEECH, since, since + timedelta(seconds=end - start))
        return [
            (self._segment(entry), Shift(entry.shift or 1, entry.density or 1))
            for entry in logbook.search(query)
            if start - entry.duration < entry.steady < end
        ]

    def _segment(self, entry: Entry) -> Segment:
        def at(offset: Seconds) -> Seconds:
            return float(np.interp(entry.steady + offset, self._times, self._positions))

        words = () if entry.original is not None else entry.words
        words = tuple(replace(word, start=at(word.start), end=at(word.end)) for word in words)
        return Segment(1, at(0), at(entry.duration), entry.text, 0, 1, "", "", words)


def _corrected(raw: Path, spoken: list[tuple[Segment, Shift]]) -> Iterator[Samples]:
    """With the shifts that the captions had or, if there are none, those that the voice shows."""
    with open_audio(raw) as audio:
        changes: list[ShiftChange] = []
        for segment, shift in spoken:
            if not (changes and changes[-1].shift.sounds_like(shift)):
                at = to_samples(segment.start - _LEAD, audio.rate) if changes else 0
                changes.append(ShiftChange(at, shift))
        stage = ShiftedCorrection(audio.rate, Condition(), changes)
        if not changes:
            stage = TrackingCorrection(audio.rate, Condition(), Prior())
        yield from (stage.push(samples)[None] for (samples,) in audio.blocks())
        yield stage.flush()[None]
