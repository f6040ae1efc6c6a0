"""Examples for every depth, made from speech in air alone."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from helivox.acoustics.corrections.envelope import Envelope
from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import LEAST_HELIUM
from helivox.acoustics.simulation import dives, scenes
from helivox.acoustics.simulation.tract import RATE
from helivox.audio.samples import (
    SPEECH_RATE,
    Samples,
    Seconds,
    levelled,
    resample,
    silence,
    to_samples,
)
from helivox.manifest import Row
from helivox.recognition.lora import window_for
from helivox.recognition.types import MAX_UTTERANCE
from helivox_trainer.data.corpora import speech_in
from helivox_trainer.hyperparameters import Recipe

_CLEAN, _IN_AIR = 0.1, 0.2
"""The shares that stay as they are, and that stay in air, with or without the comms' noise."""
_SHOUTED, _UNSCRAMBLED, _JETTING = 0.2, 0.16, 0.3
"""The shares of the hard lines that have each."""
_ERRORS = 0.045, 0.25  # in the logs of factor and density: about the detector's
_MARGIN: tuple[Seconds, Seconds] = 0.05, 0.45
_SILENT_DB = 38
_JOINED, _LONGEST_JOINED_BYTES = 0.025, 400
_HINTED = 0.04
_ALIKE = 6
"""How many examples of one window follow each other, to go through the model together."""
_SORTED_AMONG = 600
_MOST_AMBIENCE, _MOST_CACHED = 100, 5_000


@dataclass(frozen=True)
class Example:
    rows: tuple[Row, ...]
    """One after the other."""
    seed: int
    tempo: float
    margins: tuple[Seconds, Seconds]
    spoken: bool = True
    """If not, it is a noise that is as long, so that the window gives nothing away."""
    hints: tuple[str, ...] = ()
    hard: bool = False
    """Whether it comes over a working line, and may be shouted or unscrambled."""

    @property
    def language(self) -> str:
        return str(self.rows[0].language)

    @property
    def text(self) -> str:
        space = "" if self.language.startswith("zh") else " "
        return space.join(row.text for row in self.rows) if self.spoken else ""


class AirCorpus:
    def __init__(self, rows: Sequence[Row]) -> None:
        """Rows without text are noise."""
        self._by_language: dict[str | None, list[Row]] = {}
        for row in (row for row in rows if row.text):
            self._by_language.setdefault(row.language, []).append(row)
        noises = [row for row in rows if not row.text][:_MOST_AMBIENCE]
        self.ambience = [speech_in(row.audio, RATE) for row in noises]
        self._load: Callable[[Path], tuple[Samples, int, int]] = lru_cache(_MOST_CACHED)(_spoken)

    def plan(self, recipe: Recipe, windows: Sequence[int], count: int, seed: int) -> list[Example]:
        """The seed alone decides it."""
        random = np.random.default_rng(seed)
        spoken = [row for rows in self._by_language.values() for row in rows]
        rows = itertools.islice(_endless(spoken, random), count)
        examples = [self._example(row, recipe, random) for row in rows]
        planned = []
        for start in range(0, count, _SORTED_AMONG):
            runs: dict[int, list[list[Example]]] = {}
            for example in examples[start : start + _SORTED_AMONG]:
                own = runs.setdefault(window_for(self.duration(example), windows), [[]])
                own[-1].append(example)
                own += [[]] * (len(own[-1]) == _ALIKE)
            every = [run for own in runs.values() for run in own]
            planned += [example for i in random.permutation(len(every)) for example in every[i]]
        return planned

    def duration(self, example: Example) -> Seconds:
        spans = (self._load(row.audio)[1:] for row in example.rows)
        length = sum((end - start) / SPEECH_RATE + sum(example.margins) for start, end in spans)
        return min(length / example.tempo, MAX_UTTERANCE)

    def clean(self, example: Example) -> Samples:
        lead, tail = (to_samples(margin, SPEECH_RATE) for margin in example.margins)
        parts = []
        for samples, start, end in (self._load(row.audio) for row in example.rows):
            parts += [silence(max(lead - start, 0)), samples[max(start - lead, 0) : end + tail]]
        speech = resample(np.concatenate(parts), SPEECH_RATE * example.tempo, SPEECH_RATE)
        return speech[: to_samples(MAX_UTTERANCE, SPEECH_RATE)]

    def heard(self, example: Example, clean: Samples) -> Samples:
        """As the recogniser would get it, in step with `clean`."""
        random = np.random.default_rng(example.seed)
        if (chance := random.random()) < _CLEAN and example.spoken:
            return clean
        shift = Shift() if chance < _IN_AIR else dives.random_shift(random)
        dive = self._dive(example, clean, shift, random)
        if not (shift := dive.shift).is_air:
            factor, density = np.exp(random.normal(0, _ERRORS)) * (shift.factor, shift.density)
            shift = Shift(max(factor, 1), max(density, 0.7))
        return Envelope(shift).correct(dive.samples, dive.rate).samples[: len(clean)]

    def _dive(
        self, example: Example, speech: Samples, shift: Shift, random: np.random.Generator
    ) -> dives.Recording:
        length = len(speech) * RATE // SPEECH_RATE
        if is_shouted := example.spoken and example.hard and random.random() < _SHOUTED:
            speech = scenes.shout(speech, random)
        if not example.spoken:
            quiet = silence(length)
            sound = quiet if example.hard else dives.noise(length, RATE, random, self.ambience)
        elif shift.is_air:
            sound = resample(speech, SPEECH_RATE, RATE)
        else:
            sound = dives.in_helium(speech, shift, random, "vocoder" if is_shouted else None)
        if not example.hard:
            return dives.recorded(sound, shift, random, self.ambience)
        speaking = np.full(len(sound), example.spoken)
        scene = scenes.on_a_working_line(sound, speaking, shift, random, self.ambience, _JETTING)
        if shift.factor >= LEAST_HELIUM and random.random() < _UNSCRAMBLED:
            return scenes.through_panel(scene.recording, random)
        return scene.recording

    def _example(self, row: Row, recipe: Recipe, random: np.random.Generator) -> Example:
        def another() -> Row:
            return (alike := self._by_language[row.language])[random.integers(len(alike))]

        lead, tail = random.uniform(*_MARGIN, 2)
        example = Example((row,), int(random.integers(2**32)), 1.0, (lead, tail))
        if (
            self.duration(varied := replace(example, tempo=dives.random_tempo(random)))
            < MAX_UTTERANCE
        ):
            example = varied
        if random.random() < _JOINED:  # or long utterances would not be heard to their end
            wanted = random.uniform(MAX_UTTERANCE / 3, MAX_UTTERANCE)
            while self.duration(example) < wanted:
                more = replace(example, rows=(*example.rows, another()))
                if (
                    self.duration(more) == MAX_UTTERANCE
                    or len(more.text.encode()) > _LONGEST_JOINED_BYTES
                ):
                    break
                example = more
        if random.random() < _HINTED:
            sources = [row, *(another() for _ in range(random.integers(1, 8)))]
            words = [str(random.choice(source.text.split())) for source in sources]
            hints = [word.strip(",.?!。，")[: 20 if word.isascii() else 3] for word in words]
            chosen = random.permutation(hints[random.integers(2) :])
            example = replace(example, hints=tuple(map(str, chosen)))
        spoken, hard = random.random() > recipe.non_speech, random.random() < recipe.hard_lines
        return replace(example, spoken=spoken, hard=hard)


def _endless(rows: Sequence[Row], random: np.random.Generator) -> Iterator[Row]:
    while True:
        yield from (rows[index] for index in random.permutation(len(rows)).tolist())


def _spoken(path: Path) -> tuple[Samples, int, int]:
    """A clip, and the samples between which it is not silent."""
    samples, hop = levelled(speech_in(path)), SPEECH_RATE // 100
    power = np.diff(samples[: (len(samples) - 1) // hop * hop + 1]).reshape(-1, hop).var(axis=1)
    loud = np.flatnonzero(power >= power.max() * 10 ** (-_SILENT_DB / 10))
    return samples, int(loud[0]) * hop, int(loud[-1] + 1) * hop
