"""Clips to train on, from long recordings and from a vessel's log."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from copy import replace
from pathlib import Path

from helivox.audio.decoding import open_audio
from helivox.audio.encoding import write_audio
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.live.entries import Entry
from helivox.manifest import UNLABELLED, Row
from helivox.pipeline.segmentation import Cutter, Utterance
from helivox.scoring.evaluation import condition_for


def utterances_in(recording: Path, row: Row, folder: Path) -> Iterator[Path]:
    """Each stretch of sure speech, as a file that is named by its content."""
    with open_audio(recording) as audio:
        cutter = Cutter(audio.rate, condition_for(row, Condition()).priors(audio.channels))
        for cut in cutter.cut(audio.blocks()):
            if isinstance(cut, Utterance) and cut.span.certain:
                path = folder / f"{hashlib.sha256(cut.raw.tobytes()).hexdigest()[:16]}.flac"
                write_audio(path, [cut.raw[None]], cut.rate, 1, exact=True)
                yield path


def logged_rows(
    entries: Iterable[Entry], clip: Callable[[int], bytes], folder: Path
) -> Iterator[Row]:
    """A caption that someone has corrected is a label, and no other. Audio may have expired."""
    for entry in (entry for entry in entries if entry.text or entry.original is None):
        try:
            (path := folder / f"{entry.id}.flac").write_bytes(clip(entry.id))
        except BadInput:
            continue
        row = Row(entry.id, path, "", entry.channel, entry.language, kind=UNLABELLED)
        if entry.shift == 1:
            row = replace(row, depth_m=0)
        elif entry.depth_m:
            row = replace(row, depth_m=entry.depth_m)
        if entry.original is not None:  # a label needs a dive
            shift = None if entry.shift == 1 else entry.shift
            row = replace(row, text=entry.text, kind=None, shift=shift)
        yield row
