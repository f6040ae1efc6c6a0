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
from helivox.audio.samples import Samples, levelled
from helivox.condition import Condition
from helivox.pipeline import Pipeline
from helivox.pipeline.decoder import Decoded
from helivox.store.files import schema
from helivox.transcript import Options
from helivox_trainer.data.corpora import Clip
from helivox_trainer.data.examples import load
from helivox_trainer.recipes.context import TaskContext
from helivox_trainer.recipes.wmr2l.reliability import inconsistency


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
        """`setting` has the correction, the task and the adapter that is there now."""
        self._context, self._setting, self._with_trials = context, setting, with_trials
        self._clips = {clip.row.line: clip for clip in context.clips}

    def label(self, clip: Clip) -> list[Label]:
        """Only sure speech that passes the guards, since steady inventions are consistent too."""
        context = self._context
        if clip.row.language and not context.family.fits("", clip.row.language):
            return []
        labels = []
        given = replace(self._setting.with_dive_of(clip.condition), language=clip.row.language)
        run = Pipeline(context.local, context.candidates).transcribe(
            context.corpora.audio(clip), given, Options((clip.channel,))
        )
        for decoded in (item for item in run.results() if isinstance(item, Decoded)):
            utterance, heard = decoded.utterance, decoded.segment
            if utterance.span.certain and heard.text and all(w.confidence for w in heard.words):
                place = clip.row.line, utterance.first_sample, len(utterance.raw)
                label = Label(*place, decoded.plan.shift, heard.language, heard.text)
                labels.append(self._tried(label, heard.adapter) if self._with_trials else label)
        return labels

    def audio(self, label: Label) -> Samples:
        """As the recogniser gets it."""
        samples, rate = load(self._clips[label.line], self._context.corpora)
        raw = samples[label.first_sample :][: label.samples]
        return levelled(self._setting.correction(label.shift).correct(raw, rate).samples)

    def _tried(self, label: Label, adapter: str | None) -> Label:
        random = np.random.default_rng([self._context.spec.seed, label.line, label.first_sample])
        texts = self._context.family.perturbed_texts(
            adapter, self.audio(label), label.language, random
        )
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
