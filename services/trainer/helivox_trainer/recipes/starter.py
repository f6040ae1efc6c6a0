"""The task of the recipe `starter`: one adapter for every depth, from speech in air."""

from copy import replace

import numpy as np

from helivox.acoustics.corrections.envelope import Envelope
from helivox.acoustics.simulation import dives
from helivox.audio.encoding import write_audio
from helivox.condition import NO_ADAPTER, Condition
from helivox.manifest import Row
from helivox.pipeline import Pipeline
from helivox.registry import Adapter
from helivox_trainer.data.air_examples import AirCorpus
from helivox_trainer.data.corpora import speech_in
from helivox_trainer.data.scoring import texts_of
from helivox_trainer.data.spelling import respelt_rows
from helivox_trainer.jobs.results import SERVED
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.recipes.context import CLIPS, STEPS, TaskContext

_MOST_TEST_CLIPS = 40
_STAGES = 4


class StarterTask:
    def __init__(self, context: TaskContext) -> None:
        self._context, self._result, self._progress = context, context.result, context.progress
        clips = sorted(context.clips, key=lambda clip: clip.digest)
        digests = list(dict.fromkeys(clip.digest for clip in clips if clip.row.text))
        tested = set(digests[: min(max(len(digests) // 10, 1), _MOST_TEST_CLIPS)])
        rows = [(c.digest in tested, replace(c.row, audio=context.corpora.audio(c))) for c in clips]
        self._train = [row for is_tested, row in rows if not is_tested]
        self._test = [row for is_tested, row in rows if is_tested]

        recipe = context.recipe
        fewest = recipe.fewest_steps * recipe.examples_per_step
        self._count = context.spec.max_examples or max(recipe.epochs * len(self._train), fewest)
        planned = {STEPS: recipe.steps_for(self._count), CLIPS: _STAGES * len(self._test)}
        self._progress.plan(planned, {STEPS: recipe.examples_per_step / 2, CLIPS: 1})
        self._result.sizes = {"train": len(self._train), "dev": 0, "test": len(self._test)}

    def run(self) -> None:
        self._context.check_texts()
        self._progress.stage("reading the texts' spelling from the stock model")
        version = self._learn(AirCorpus(respelt_rows(self._context.local, self._train)))
        self._score(version)
        self._context.deploy(version)

    def _learn(self, corpus: AirCorpus) -> str:
        context, windows = self._context, self._context.windows
        planned = corpus.plan(context.recipe, windows, self._count, context.spec.seed)
        languages = tuple(sorted({example.language.partition("-")[0] for example in planned}))

        def example(index: int) -> TrainingExample:
            clean = corpus.clean(one := planned[index])
            heard = corpus.heard(one, clean), one.text, one.language, corpus.duration(one)
            return TrainingExample(*heard, one.hints, clean if one.spoken else None)

        card = Adapter(context.local.model, Condition(), Envelope.version, windows)
        card = replace(card, held_back=tuple(row.line for row in self._test), languages=languages)
        (rate,) = context.recipe.learning_rates
        return context.train_adapter(card, rate, self._count, example)

    def _score(self, version: str) -> None:
        pipeline = Pipeline(self._context.local, self._context.candidates)
        simulated = list(map(self._simulated, self._test))
        stages = self._result.hypotheses[SERVED] = {}
        for stage, rows, adapter in (
            ("corrected", simulated, NO_ADAPTER),
            ("adapted", simulated, version),
            ("air before", self._test, NO_ADAPTER),
            ("air after", self._test, version),
        ):
            self._progress.stage(f"scoring ({stage})")
            texts = texts_of(pipeline, rows, Condition(adapter=adapter))
            stages[stage] = {row.line: text for row, text in zip(rows, texts, strict=True)}
            self._progress.advance(CLIPS, len(rows))

    def _simulated(self, row: Row) -> Row:
        """At a depth that the recogniser is not told."""
        random = np.random.default_rng([self._context.spec.seed, row.line])
        shift, path = dives.random_shift(random), self._context.scratch / f"{row.line}.flac"
        dive = dives.recorded(dives.in_helium(speech_in(row.audio), shift, random), shift, random)
        write_audio(path, [dive.samples[None]], dive.rate, channels=1)
        return Row(row.line, path, row.text, language=row.language)
