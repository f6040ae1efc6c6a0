"""Labelled recordings, stored by their content."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from copy import replace
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helivox.acoustics.shift_tracking import Prior
from helivox.audio.decoding import open_audio, read_audio
from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, resample
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.manifest import UNLABELLED, Row
from helivox.pipeline.channel import ChannelPipeline
from helivox.pipeline.events import Utterance
from helivox.pipeline.recording import distinct_rows
from helivox.recognition.languages import parse_language
from helivox.recognition.types import MAX_UTTERANCE
from helivox.scoring.evaluation import condition_for
from helivox.scoring.normalisation import HAN
from helivox.store import files
from helivox.store.location import Store, open_store
from helivox.store.paths import StorePath
from helivox.training import BadRows

MAX_ROWS = 200_000
MAX_CLIP_BYTES = 256 * 2**20
MAX_TEXT_CHARACTERS = 1_000
_SHORTEST: Seconds = 0.1
_LONGEST_WORD = 4  # in Chinese characters


@dataclass(frozen=True)
class Clip:
    """A row that was found usable. Its `kind` and `domain` are always set."""

    row: Row
    digest: str
    duration: Seconds
    channel: int
    """The one that holds the sound, from 1."""

    @property
    def is_heliox(self) -> bool:
        return self.row.domain == "heliox"

    @property
    def condition(self) -> Condition:
        return condition_for(self.row, Condition())


@dataclass(frozen=True)
class _Corpus:
    clips: tuple[Clip, ...]


class Corpora:
    def __init__(self, store: Store) -> None:
        root = open_store(store)
        self._recordings, self._corpora = root / "recordings", root / "corpora"

    def add(self, uploads: Iterable[tuple[Row, Iterable[bytes]]]) -> str:
        """The corpus's id. Nothing is kept of one that has bad rows."""
        clips: dict[int, Clip] = {}
        problems: dict[int, str] = {}
        spellings: dict[str, str] = {}

        def one_spelling(name: str | None) -> str | None:
            """Or LOSO would train on "li" while it tests on "Li"."""
            key = " ".join(unicodedata.normalize("NFKC", name or "").casefold().split())
            return name and spellings.setdefault(key, name)

        files.sweep(self._recordings.path)
        with self._recordings.staging() as scratch:
            for row, chunks in uploads:
                if (
                    row.line in clips
                    or row.line in problems
                    or len(clips) + len(problems) == MAX_ROWS
                ):
                    raise BadInput(f"a corpus has up to {MAX_ROWS} rows, each with its own line")
                row = replace(row, speaker=one_spelling(row.speaker), pair=one_spelling(row.pair))
                try:
                    clips[row.line] = _clip(row, _receive(chunks, scratch))
                except BadInput as error:
                    problems[row.line] = f"line {row.line}: {row.audio}: {error}"
            if problems or not clips:
                raise BadRows([*problems.values()] or ["the corpus has no rows"], [*problems])
            for digest in {clip.digest for clip in clips.values()}:
                if not (self._recordings / digest).exists():
                    (self._recordings / digest).receive(scratch / digest)
        corpus = _Corpus(tuple(clips.values()))
        name = hashlib.sha256(files.encode(corpus)).hexdigest()[:16]
        self._place(name).save(corpus)
        return name

    def has(self, corpus: str) -> bool:
        return bool(re.fullmatch("[0-9a-f]{16}", corpus)) and self._place(corpus).exists()

    def clips(self, corpus: str) -> list[Clip]:
        if not self.has(corpus):
            raise BadInput(f"there is no corpus {corpus!r}; upload it first")
        return list(self._place(corpus).load(_Corpus).clips)

    def audio(self, clip: Clip) -> Path:
        return (self._recordings / clip.digest).local()

    def _place(self, corpus: str) -> StorePath:
        return self._corpora / f"{corpus}.json"


def recorded_pairs(clips: Sequence[Clip]) -> list[tuple[Clip, Clip]]:
    """Each heliox reading, with one of the same speaker and pair in air."""
    spoken = [clip for clip in clips if clip.row.pair and clip.row.text]
    air = {(clip.row.speaker, clip.row.pair): clip for clip in spoken if not clip.is_heliox}
    keys = ((clip, (clip.row.speaker, clip.row.pair)) for clip in spoken if clip.is_heliox)
    return [(clip, air[key]) for clip, key in keys if key in air]


def typical_dive(clips: Iterable[Clip]) -> Condition:
    """That of the diver's clip with the middle shift, and the language if there is only one."""
    spoken = [c for c in clips if c.is_heliox and (c.row.text or c.row.kind == UNLABELLED)]
    known = [clip.condition for clip in spoken if clip.condition.gas_shift()]
    known.sort(key=lambda dive: dive.correction().shift.factor)
    languages = {clip.row.language for clip in spoken}
    language = next(iter(languages)) if len(languages) == 1 else None
    return replace(known[len(known) // 2] if known else Condition(), language=language)


def speech_in(path: Path, rate: int = SPEECH_RATE) -> Samples:
    """The channel of a clip that holds its sound."""
    samples, own_rate = read_audio(path)
    return resample(samples[distinct_rows(samples, own_rate)[0]], own_rate, rate)


def _receive(chunks: Iterable[bytes], folder: Path) -> Path:
    digest = hashlib.sha256()
    with (folder / "next").open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            if file.tell() + len(chunk) > MAX_CLIP_BYTES:
                raise BadInput(f"the file is larger than {MAX_CLIP_BYTES >> 20} MiB")
            file.write(chunk)
    return (folder / "next").replace(folder / digest.hexdigest())


def _clip(row: Row, path: Path) -> Clip:
    if row.text and not row.language:
        raise BadInput("what language is it? Give a language column or --language")
    if len(row.text) > MAX_TEXT_CHARACTERS:
        raise BadInput(f"its text is longer than {MAX_TEXT_CHARACTERS} characters")
    is_unlabelled = row.kind == UNLABELLED
    if is_unlabelled and row.text:
        raise BadInput(f"it has a text, so it is not {UNLABELLED}")
    if (shift := condition_for(row, Condition()).gas_shift()) is None and not is_unlabelled:
        raise BadInput("at what depth was it recorded? Give a depth_m column, --depth or --shift")

    blocks, duration = [], 0.0
    with open_audio(path) as audio:
        for block in audio.blocks():
            blocks.append(block)
            if (duration := duration + block.shape[1] / audio.rate) > MAX_UTTERANCE:
                raise BadInput(f"it is longer than {MAX_UTTERANCE:g} s; cut it into utterances")
    samples = np.concatenate(blocks, axis=1)
    if duration < _SHORTEST or (row.text and not samples.any()):
        raise BadInput(f"it is silent, or shorter than {_SHORTEST:g} s")
    if shift and not (row.text or is_unlabelled) and _holds_speech(samples, audio.rate):
        raise BadInput(
            "it has no text, but seems to hold speech; write that down or remove the row"
        )
    rows = distinct_rows(samples, audio.rate)
    if len(rows) > 1:
        raise BadInput("its channels differ; save only the one that the text belongs to")
    row = replace(
        row,
        language=row.language and parse_language(row.language),
        kind=row.kind or _kind(row.text),
        domain="air" if row.domain == "air" or (shift and shift.is_air) else "heliox",
    )
    return Clip(row, path.name, round(duration, 3), rows[0] + 1)


def _holds_speech(samples: Samples, rate: int) -> bool:
    channels = ((ChannelPipeline(rate, Prior()), row) for row in samples)
    events = (event for one, row in channels for event in one.push(row) + one.finish())
    return any(isinstance(event, Utterance) and event.span.certain for event in events)


def _kind(text: str) -> str:
    tokens = re.findall(rf"[{HAN}]|[^\W{HAN}]+(?:['’]\w+)?", text)
    if not tokens:
        return "no speech"
    if not re.search(f"[{HAN}]", text):
        return "word" if len(tokens) == 1 else "sentence"
    if len(tokens) == 1:
        return "character"
    return "word" if len(tokens) <= _LONGEST_WORD else "sentence"
