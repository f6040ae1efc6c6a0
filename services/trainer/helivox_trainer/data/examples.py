"""The training examples: which come when, and the audio of each."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass

import numpy as np

from helivox.acoustics.simulation.noises import helmet_noise
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.decoding import read_audio
from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, resample, silence, to_samples
from helivox.condition import Condition
from helivox.recognition.lora import window_for
from helivox.recognition.types import MAX_UTTERANCE
from helivox_trainer.data.corpora import Clip, Corpora
from helivox_trainer.hyperparameters import Recipe

_TEMPO = 0.9, 1.1  # by resampling, so it also stands for a shift that is a little wrong
_LONGEST_LEAD: Seconds = 0.3
_SIMULATED = 0.5
"""The share of the air examples that become simulated heliox."""
_NOISY, _SNR_DB = 0.4, (12, 35)
_JOINED, _MOST_JOINED = 0.04, 6
"""The share that runs on into other clips, so that long utterances are heard to their end."""
_LONGEST_JOINED_TEXT = 140
_TRAINED_FROM = 4
"""How many examples of speech make a window one that the adapter knows."""


@dataclass(frozen=True)
class Example:
    clips: tuple[Clip, ...]
    """One after the other. With none, it is a noise."""
    dive: Condition
    """With the correction."""
    language: str
    duration: Seconds
    """Once corrected."""
    seed: int
    simulated: bool = False
    tempo: float = 1.0
    lead: Seconds = 0.0
    noisy: bool = False

    @property
    def text(self) -> str:
        return ("" if self.language.startswith("zh") else " ").join(c.row.text for c in self.clips)


def count(train: Sequence[Clip], recipe: Recipe, max_examples: int | None) -> int:
    steps = max(recipe.steps_for(recipe.epochs * len(_epoch(train, recipe))), recipe.fewest_steps)
    examples = steps * recipe.examples_per_step
    return min(examples, max_examples or examples)


def plan(
    train: Sequence[Clip], front_end: Condition, recipe: Recipe, count: int, seed: int
) -> list[Example]:
    """The seed alone decides it, so a job that resumes sees the same examples."""
    random, epoch = np.random.default_rng(seed), _epoch(train, recipe)
    spoken = [clip for clip in epoch if clip.row.text]
    divers = [clip for clip in spoken if clip.is_heliox]
    by_dive: dict[Condition, list[Clip]] = defaultdict(list)
    for clip in spoken:
        by_dive[clip.condition].append(clip)
    shuffled = (epoch[index] for _ in itertools.count() for index in random.permutation(len(epoch)))

    def pick(clips: list[Clip]) -> Clip:
        return clips[random.integers(len(clips))]

    def example(clip: Clip, dive: Clip) -> Example:
        condition = dive.condition.with_front_end_of(front_end)
        duration = clip.duration * condition.correction().max_stretch
        language = clip.row.language or str(pick(spoken).row.language)
        return Example((clip,), condition, language, duration, int(random.integers(2**32)))

    def varied(clip: Clip) -> Example:
        simulated = not clip.is_heliox and random.random() < _SIMULATED
        one = example(clip, pick(divers) if simulated else clip)
        clips, stretch = [clip], one.duration / clip.duration
        tempo, lead = random.uniform(*_TEMPO), random.uniform(0, _LONGEST_LEAD)

        def duration(of: list[Clip]) -> Seconds:
            return lead + stretch * sum(part.duration for part in of) / tempo

        if duration(clips) > MAX_UTTERANCE:
            return example(clip, clip)
        if clip.row.text and random.random() < _JOINED:
            for _ in range(random.integers(1, _MOST_JOINED)):
                more = [*clips, pick(by_dive[clip.condition])]
                letters = sum(len(part.row.text.encode()) for part in more) / 3
                if duration(more) < MAX_UTTERANCE and letters < _LONGEST_JOINED_TEXT:
                    clips = more
        one = replace(one, clips=tuple(clips), duration=duration(clips), simulated=simulated)
        return replace(one, tempo=tempo, lead=lead, noisy=random.random() < _NOISY)

    def examples() -> Iterator[Example]:
        for clip in shuffled:
            if random.random() < recipe.non_speech:
                # As long as the speech, or the window would give the answer away.
                yield replace(example(like := pick(spoken), like), clips=())
            yield varied(clip) if recipe.augment else example(clip, clip)

    return list(itertools.islice(examples(), count))


def trained_windows(examples: Sequence[Example], windows: tuple[int, ...]) -> tuple[int, ...]:
    """The longest is always among them."""
    uses = Counter(window_for(one.duration, windows) for one in examples if one.text)
    return tuple(w for w in windows if uses[w] >= _TRAINED_FROM or w == windows[-1])


def render(example: Example, corpora: Corpora) -> Samples:
    """As the recogniser would get it."""
    random, front_end = np.random.default_rng(example.seed), example.dive.correction()
    parts = []
    for clip in example.clips:
        samples, rate = load(clip, corpora)
        if example.simulated:
            hiss_db = 20 * math.log10(samples.std() + 1e-6) - random.uniform(*_SNR_DB)
            capture = int(random.choice([16_000, 48_000])) if front_end.shift.factor < 2 else 48_000
            helium = simulator(rate, front_end.shift, capture, hiss_db, example.seed)
            samples, rate = helium.apply(samples), capture
        if example.noisy:
            level = samples.std() * 10 ** (-random.uniform(*_SNR_DB) / 20)
            samples = samples + np.float32(level) * helmet_noise(len(samples), rate, random)
        parts.append(front_end.correct(samples, rate).samples)
    if not parts:
        length = to_samples(example.duration / front_end.max_stretch, 48_000)
        noise = np.float32(0.05) * helmet_noise(max(length, 4_800), 48_000, random)
        parts.append(front_end.correct(noise, 48_000).samples)
    speech = resample(np.concatenate(parts), SPEECH_RATE * example.tempo, SPEECH_RATE)
    return np.concatenate([silence(to_samples(example.lead, SPEECH_RATE)), speech])


def load(clip: Clip, corpora: Corpora) -> tuple[Samples, int]:
    audio, rate = read_audio(corpora.audio(clip))
    return audio[clip.channel - 1], rate


def _epoch(train: Sequence[Clip], recipe: Recipe) -> list[Clip]:
    return [
        clip
        for clip in train
        if (clip.is_heliox or recipe.with_air) and (clip.row.text or recipe.non_speech)
        for _ in range(recipe.sentence_repeats if clip.row.kind == "sentence" else 1)
    ]
