"""Pseudo-labels: what the present adapter hears in each utterance, and how steadily."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from helivox.acoustics.gas import Shift
from helivox.audio.samples import SPEECH_RATE, Samples
from helivox.condition import Condition
from helivox.pipeline.decoder import Asker, shift_of
from helivox.pipeline.routing import Router
from helivox.pipeline.segmentation import Cutter, Utterance
from helivox.recognition.types import Priority
from helivox.recognition.whisper import guards
from helivox.recognition.whisper.features import FRAMES_PER_SECOND, levelled, log_mel
from helivox.store.files import schema
from helivox_trainer.data.corpora import Clip
from helivox_trainer.data.examples import load
from helivox_trainer.models.whisper.perturbations import PERTURBATIONS, perturbed
from helivox_trainer.recipes.context import TaskContext
from helivox_trainer.recipes.wmr2l.reliability import inconsistency

TRIALS = 3


@dataclass(frozen=True)
class Label:
    line: int
    first_sample: int
    samples: int
    shift: Shift
    language: str
    text: str
    inconsistency: float = 0.0


class Labeller:
    def __init__(self, context: TaskContext, setting: Condition, with_trials: bool) -> None:
        """`setting` has the front end, the task and the adapter that is there now."""
        self._context, self._setting, self._with_trials = context, setting, with_trials
        self._clips = {clip.row.line: clip for clip in context.clips}

    def label(self, clip: Clip) -> list[Label]:
        """Only sure speech that passes the guards, since steady inventions are consistent too."""
        context, (samples, rate) = self._context, load(clip, self._context.corpora)
        given = replace(self._setting.with_dive_of(clip.condition), language=clip.row.language)
        router, asker = (
            Router(given, context.candidates, context.local.model),
            Asker(context.local.submit, lambda: None),
        )
        cutter, labels = Cutter(rate, {1: router.condition.prior()}, stretch=router.max_stretch), []
        for cut in cutter.cut([samples[None]]):
            if isinstance(cut, Utterance) and cut.span.certain:
                heard = asker.settle(asker.ask(clip.digest, cut, router, Priority.BULK))
                if heard and heard.text and min(word.confidence for word in heard.words) > 0:
                    place = clip.row.line, cut.first_sample, len(cut.raw)
                    shift = shift_of(heard, cut.shift, cut.rival)
                    label = Label(*place, shift, heard.language, heard.text)
                    labels.append(self._tried(label, heard.adapter) if self._with_trials else label)
        return labels

    def audio(self, label: Label) -> Samples:
        """As the recogniser gets it."""
        samples, rate = load(self._clips[label.line], self._context.corpora)
        raw = samples[label.first_sample :][: label.samples]
        return levelled(self._setting.correction(label.shift).correct(raw, rate).samples)

    def _tried(self, label: Label, adapter: str | None) -> Label:
        """All its trials are one batch, decoded greedily and with no word times."""
        whisper, audio = self._context.local.models.get(adapter).result(), self.audio(label)
        features = log_mel(audio, self._context.mel_bands, whisper.window(audio))
        frames, duration = len(audio) * FRAMES_PER_SECOND // SPEECH_RATE, len(audio) / SPEECH_RATE
        random = np.random.default_rng([self._context.spec.seed, label.line, label.first_sample])
        trials = [perturbed(features, frames, random, way) for way in PERTURBATIONS * TRIALS]
        tokenizer = whisper.tokenizer(label.language, self._setting.translates)
        prompts = [[*tokenizer.sot_sequence, tokenizer.no_timestamps]] * len(trials)
        budgets = [guards.too_many_tokens(duration)] * len(trials)
        encoded = whisper.engine.encode(trials, Priority.BULK)
        texts = [
            tokenizer.decode(one.tokens)
            for one in whisper.engine.generate(encoded, prompts, budgets, 1)
        ]
        return replace(label, inconsistency=inconsistency(label.text, texts))


def resumed[T, R](
    path: Path, items: Sequence[T], work: Callable[[T], R], kind: type[R], threads: int = 1
) -> Iterator[tuple[int, R]]:
    """Each result with its number from 1. What an earlier attempt left in `path` comes first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file, ThreadPoolExecutor(threads) as pool:
        file.seek(0)
        *lines, torn = file.read().split(b"\n")
        file.truncate(file.tell() - len(torn))
        yield from enumerate(map(schema(kind).validate_json, lines), start=1)
        # In rounds, or all would be submitted at once, and a failure would wait for the last.
        starts = range(len(lines), len(items), step := 16 * threads)
        results = itertools.chain.from_iterable(
            pool.map(work, items[at : at + step]) for at in starts
        )
        for number, result in enumerate(results, start=len(lines) + 1):
            file.write(to_json(result) + b"\n")
            file.flush()
            yield number, result
