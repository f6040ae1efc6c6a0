"""Bare transcripts, written as Whisper writes: with its casing, punctuation and digits.

Trained on "fourteen meters" as a corpus has it, an adapter would stop writing "14 meters.". So the
stock model reads the clean audio, and its spelling is taken wherever it heard the same words.
"""

import itertools
import random
import re
from collections.abc import Iterator, Sequence
from copy import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, levelled, silence, to_samples
from helivox.manifest import Row
from helivox.recognition.types import MAX_UTTERANCE, Recogniser, Request
from helivox.scoring.normalisation import HAN, numbers, paper
from helivox_trainer.data.corpora import speech_in

_MARKS = ",.?!;:，。？！；：、"
_TOKEN = re.compile(rf"\s*(?:[{HAN}]|[^\s{HAN}，。？！；：、]+)[{_MARKS}]*")
_GAP: Seconds = 0.5
_ABBREVIATED = {"mister": "mr", "missus": "mrs"}


def respelt_rows(recogniser: Recogniser, rows: Sequence[Row]) -> list[Row]:
    """Rows are of speech in air. A text with any punctuation is left as it is."""
    bare = [row for row in rows if row.text and not any(mark in row.text for mark in _MARKS)]
    # Out of order, or the stock model would run one sentence on into the next.
    random.Random(0).shuffle(sentences := [row for row in bare if len(paper(row.text)) > 1])
    heard: dict[Row, str] = {}
    for language in {str(row.language) for row in sentences}:
        own = [row for row in sentences if row.language == language and row.kind != "word"]
        heard.update(zip(own, _readings(recogniser, own, language), strict=True))
    texts = {row: respelt(row.text, heard.get(row, ""), str(row.language)) for row in bare}
    return [replace(row, text=texts.get(row, row.text)) for row in rows]


def respelt(text: str, reading: str, language: str) -> str:
    """The words of `text`, as one sentence in the spelling of `reading`."""
    chinese = language.startswith("zh")
    reading = re.sub('["“”]|[.]{2,}', "", reading)
    if chinese:
        reading = re.sub(rf"(?<=[{HAN}])(,\s*|\s+)", "，", reading).replace("?", "？")
    own = _TOKEN.findall(" " * (not chinese) + (text.lower() if text.isupper() else text))
    heard = _TOKEN.findall(" " * (not chinese) + reading.strip())
    edits = Levenshtein.opcodes(*(list(map(_key, side)) for side in (own, heard)))
    written = ""
    for same, group in itertools.groupby(edits, lambda edit: edit.tag == "equal"):
        run = list(group)
        said = "".join(own[run[0].src_start : run[-1].src_end])
        read = "".join(heard[run[0].dest_start : run[-1].dest_end])
        if same or _is_spelt_otherwise(said, read):
            written += read
        elif said:  # a misheard name is still a name, and may still end its clause
            if not chinese and read.strip()[:1].isupper() and not read.isupper():
                said = said[:2].upper() + said[2:]
            written += said + read[len(read.rstrip(_MARKS)) :]
    written = written.strip()
    end = written[-1] if written[-1] in "?？" else "。" if chinese else "."
    if language == "en":  # "I", and letters that are spelt out
        written = re.sub(r"\b[b-z]\b(?<!['’].)(?!['’]c)", lambda letter: letter[0].upper(), written)
    return written[0].upper() + written[1:].rstrip(_MARKS) + end


def _readings(recogniser: Recogniser, rows: Sequence[Row], language: str) -> Iterator[str]:
    """What the stock model hears in each. They share windows, which is five times as fast."""
    for pack in _packs(rows):
        request = Request(
            "reading", np.concatenate(pack)[: int(MAX_UTTERANCE) * SPEECH_RATE], language
        )
        words = recogniser.submit(request).result().words
        ends = np.cumsum([len(clip) for clip in pack]) / SPEECH_RATE
        # By its end, since a word's start reaches back into the pause before it.
        owners = np.searchsorted(ends, [word.end - _GAP / 5 for word in words])
        for index in range(len(pack)):
            own = (word.text for word, owner in zip(words, owners, strict=True) if owner == index)
            yield ("" if language.startswith("zh") else " ").join(own)


def _packs(rows: Sequence[Row]) -> Iterator[list[Samples]]:
    pack: list[Samples] = []
    for row in rows:
        gap = silence(to_samples(_GAP, SPEECH_RATE))
        clip = np.concatenate([levelled(speech_in(row.audio)), gap])
        if pack and sum(map(len, [*pack, clip])) > MAX_UTTERANCE * SPEECH_RATE:
            yield pack
            pack = []
        pack.append(clip)
    if pack:
        yield pack


def _key(token: str) -> str:
    return _ABBREVIATED.get(letters := "".join(paper(token)), letters)


def _is_spelt_otherwise(said: str, read: str) -> bool:
    """The same in digits, or with hyphens."""
    return bool(re.search(r"\d|\w-\w", read)) and _plain(said) == _plain(read)


def _plain(text: str) -> str:
    return "".join(paper(" ".join(numbers(text))))
