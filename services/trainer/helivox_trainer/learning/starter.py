"""The task of the recipe `starter`: one adapter for every depth, from speech in air."""

from copy import replace
from pathlib import Path

import numpy as np

from helivox.acoustics.front_ends import Envelope
from helivox.acoustics.simulation import dives
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Samples
from helivox.condition import NO_ADAPTER, Condition
from helivox.manifest import Row
from helivox.pipeline import Pipeline
from helivox.recognition.features import levelled, log_mel, window_for
from helivox.registry import Adapter
from helivox_trainer.corpora import speech_in
from helivox_trainer.jobs import Jobs, Task
from helivox_trainer.learning.air_examples import AirCorpus
from helivox_trainer.learning.network import Lesson, foreign_tokens
from helivox_trainer.learning.pacing import Pacing
from helivox_trainer.learning.scorer import CLIPS
from helivox_trainer.learning.spelling import respelt_rows
from helivox_trainer.learning.workshop import STEPS, Workshop
from helivox_trainer.listening import hear_rows
from helivox_trainer.results import SERVED, TaskResult

_MOST_TEST_CLIPS = 40
_STAGES = 4


class Starter:
    def __init__(self, jobs: Jobs, task: Task, scratch: Path) -> None:
        self._shop = shop = Workshop(jobs, task, scratch)
        clips = sorted(shop.clips, key=lambda clip: clip.digest)
        digests = list(dict.fromkeys(clip.digest for clip in clips if clip.row.text))
        tested = set(digests[: min(max(len(digests) // 10, 1), _MOST_TEST_CLIPS)])
        rows = [(c.digest in tested, replace(c.row, audio=shop.corpora.audio(c))) for c in clips]
        self._train = [row for is_tested, row in rows if not is_tested]
        self._test = [row for is_tested, row in rows if is_tested]

        recipe = shop.recipe
        fewest = recipe.fewest_steps * recipe.examples_per_step
        self._count = shop.spec.max_examples or max(recipe.epochs * len(self._train), fewest)
        planned = {STEPS: recipe.steps_for(self._count), CLIPS: _STAGES * len(self._test)}
        self._pacing = Pacing(planned, {STEPS: recipe.examples_per_step / 2, CLIPS: 1}, task.report)
        sizes = {"train": len(self._train), "dev": 0, "test": len(self._test)}
        self._result = TaskResult(None, sizes)

    def run(self) -> TaskResult:
        with self._shop.local:
            self._shop.check_texts()
            self._pacing.stage("reading the texts' spelling from the stock model")
            version = self._learn(AirCorpus(respelt_rows(self._shop.local, self._train)))
            self._score(version)
        self._result.adapter = self._shop.deploy(version, self._result.condition)
        return self._result

    def _learn(self, corpus: AirCorpus) -> str:
        shop, windows = self._shop, self._shop.recipe.windows
        planned = corpus.plan(shop.recipe, self._count, shop.spec.seed)
        languages = tuple(sorted({example.language.partition("-")[0] for example in planned}))
        foreign = foreign_tokens(shop.tokenizer(languages[0]), languages)

        def lesson(index: int) -> Lesson:
            example = planned[index]

            def features(samples: Samples) -> np.typing.NDArray[np.float32]:
                window = window_for(corpus.duration(example), windows)
                return log_mel(levelled(samples), shop.mel_bands, window)

            heard = features(corpus.heard(example, clean := corpus.clean(example)))
            own = Lesson.of(heard, example.text, shop.tokenizer(example.language), example.hints)
            return replace(own, clean=features(clean) if example.spoken else None, foreign=foreign)

        card = Adapter(shop.local.model, Condition(), Envelope.correction, windows)
        card = replace(card, held_back=tuple(row.line for row in self._test), languages=languages)
        (rate,) = shop.recipe.learning_rates
        version, run = shop.train(rate, self._count, lesson, card, self._pacing)
        self._result.runs.append(run)
        return version

    def _score(self, version: str) -> None:
        pipeline = Pipeline(self._shop.local, self._shop.candidates)
        simulated = list(map(self._simulated, self._test))
        stages = self._result.hypotheses[SERVED] = {}
        for stage, rows, adapter in (
            ("corrected", simulated, NO_ADAPTER),
            ("adapted", simulated, version),
            ("air before", self._test, NO_ADAPTER),
            ("air after", self._test, version),
        ):
            self._pacing.stage(f"scoring ({stage})")
            texts = hear_rows(pipeline, rows, Condition(adapter=adapter))
            stages[stage] = {row.line: text for row, text in zip(rows, texts, strict=True)}
            self._pacing.advance(CLIPS, len(rows))

    def _simulated(self, row: Row) -> Row:
        """At a depth that the recogniser is not told."""
        random = np.random.default_rng([self._shop.spec.seed, row.line])
        shift, path = dives.random_shift(random), self._shop.scratch / f"{row.line}.flac"
        dive = dives.recorded(dives.in_helium(speech_in(row.audio), shift, random), shift, random)
        write_audio(path, [dive.samples[None]], dive.rate, channels=1)
        return Row(row.line, path, row.text, language=row.language)
