"""Large inputs of the kinds that a vessel has, made from clips on which no speed was tuned."""

import csv
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import RATE, dev_rows
from helivox.audio.decoding import read_audio
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Samples
from helivox.manifest import Row
from helivox_trainer.data.corpora import speech_in

_ROUND_S = 90  # the watch's length


def words(corpus: Path) -> list[Row]:
    rows = dev_rows(corpus, "en", "shallow") + dev_rows(corpus, "en", "deepest")
    return [row for row in rows if row.kind == "word"]


def small_files(corpus: Path, folder: Path, count: int) -> Path:
    """Copies of the one-word clips. Returns their manifest."""
    if not (manifest := folder / f"words-{count}.csv").exists():
        (folder / "words").mkdir(exist_ok=True)
        with manifest.open("w", newline="") as file:
            (table := csv.writer(file)).writerow(["audio", "text"])
            for number, row in zip(range(count), itertools.cycle(words(corpus))):
                shutil.copyfile(row.audio, folder / (name := f"words/{number}{row.audio.suffix}"))
                table.writerow([name, row.text])
    return manifest


def recording(corpus: Path, folder: Path, minutes: int) -> Path:
    """The watch's diver and supervisor, and six open lines with a sentence every 90 s."""

    def rounds() -> Iterator[Samples]:
        watch, random = read_audio(corpus / "dive" / "watch.flac")[0], np.random.default_rng(0)
        clips = [speech_in(row.audio, RATE) for row in dev_rows(corpus, "en", "deepest")[:60]]
        for _ in range(minutes * 60 // _ROUND_S):
            audio = 0.001 * random.standard_normal((8, _ROUND_S * RATE), "f4")
            audio[:2, : watch.shape[1]] = watch[:, : audio.shape[1]]
            for line in audio[2:]:
                clip = clips[random.integers(len(clips))]
                line[random.integers(len(line) - len(clip)) :][: len(clip)] += clip
            yield from np.split(audio, _ROUND_S, axis=1)

    if not (path := folder / f"recording-{minutes}.flac").exists():
        write_audio(path, rounds(), RATE, channels=8)
    return path
