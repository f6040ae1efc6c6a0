"""Clips to train on, from long recordings and from a vessel's log."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import replace
from pathlib import Path

from helivox.audio.decoding import open_audio
from helivox.audio.encoding import write_audio
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.live.entries import Entry
from helivox.manifest import UNLABELLED, Row
from helivox.pipeline.events import Utterance
from helivox.pipeline.recording import RecordingPipeline
from helivox.recognition.languages import UNDETERMINED
from helivox.scoring.evaluation import condition_for
from helivox.scoring.normalisation import HAN

_USUAL_FROM = 3
"""With so many lines in a language on one channel, it is spoken there and was not misheard."""


def utterances_in(recording: Path, row: Row, folder: Path) -> Iterator[Path]:
    """Each stretch of sure speech, as a file that is named by its content."""
    with open_audio(recording) as audio:
        priors = condition_for(row, Condition()).priors(audio.channels)
        for event in RecordingPipeline(audio.rate, priors).run(audio.blocks()):
            if isinstance(event, Utterance) and event.span.certain:
                path = folder / f"{hashlib.sha256(event.raw.tobytes()).hexdigest()[:16]}.flac"
                write_audio(path, [event.raw[None]], event.rate, 1, exact=True)
                yield path


def logged_rows(
    entries: Sequence[Entry], clip: Callable[[int], bytes], folder: Path
) -> Iterator[Row]:
    """A caption that someone has corrected is a label, and no other. Audio may have expired."""
    entries = [replace(e, language=None) if e.language == UNDETERMINED else e for e in entries]
    heard = Counter((entry.channel, entry.language) for entry in entries)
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
            row = replace(row, language=_corrected_language(entry, heard))
        yield row


def _corrected_language(entry: Entry, heard: Counter[tuple[str | None, str | None]]) -> str | None:
    """A caption is often wrong because its language was, and the correction's script shows that."""
    han, other = (len(re.findall(word, entry.text)) for word in (f"[{HAN}]", rf"[^\W\d{HAN}]+"))
    if han == other == 0:
        return entry.language
    if han >= other and not (entry.language == "ja" and re.search("[ぁ-ヿ]", entry.text)):
        return entry.language if str(entry.language).startswith("zh") else "zh"
    usual = (
        code for (own, code), n in heard.most_common() if own == entry.channel and n >= _USUAL_FROM
    )
    return next((code for code in usual if code and not code.startswith("zh")), "en")
