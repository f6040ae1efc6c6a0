"""The task of the recipe `wmr2l`: label, keep the steadiest, weigh the tokens, train, score."""

import math
import statistics
from collections import Counter
from copy import replace

import numpy as np

from helivox.acoustics.simulation.noises import helmet_noise
from helivox.audio.samples import SPEECH_RATE, levelled
from helivox.condition import NO_ADAPTER, Condition
from helivox.errors import BadInput
from helivox.manifest import UNLABELLED
from helivox.registry import Adapter
from helivox_trainer.jobs.results import SERVED
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.recipes.context import CLIPS, STEPS, TaskContext
from helivox_trainer.recipes.scorer import Scorer
from helivox_trainer.recipes.table import SELF_TRAINING
from helivox_trainer.recipes.wmr2l import reliability
from helivox_trainer.recipes.wmr2l.labels import Label, Labeller, resumed

_LABELS, _WEIGHTS = "labels", "weights"
_PAUSE = SPEECH_RATE // 8
_STRAY = 0.05
"""A language that is this much rarer than the commonest was probably misheard."""


class Wmr2lTask:
    def __init__(self, context: TaskContext) -> None:
        self._context, self._result, self._progress = context, context.result, context.progress
        self._unlabelled = [clip for clip in context.clips if clip.row.kind == UNLABELLED]
        self._test = [clip for clip in context.clips if clip.row.kind != UNLABELLED]
        self._is_plain = context.spec.variant == SELF_TRAINING
        start = context.start.version if context.start else NO_ADAPTER
        self._before = replace(context.start_condition, adapter=start, task=context.spec.task)
        self._labeller = Labeller(context, self._before, with_trials=not self._is_plain)

        clips = len(self._unlabelled)
        planned = {
            _LABELS: clips,
            _WEIGHTS: clips,
            STEPS: context.recipe.steps_for(self._count(clips)),
        }
        costs = {_LABELS: 4, _WEIGHTS: 0.5, STEPS: context.recipe.examples_per_step, CLIPS: 1}
        self._progress.plan(planned | {CLIPS: 2 * len(self._test)}, costs)
        self._result.sizes = {"train": clips, "dev": 0, "test": len(self._test)}

    def run(self) -> None:
        self._score(version := self._learn(self._steadiest()))
        self._context.deploy(version)

    def _count(self, labels: int) -> int:
        return min(self._context.recipe.epochs * labels, self._context.spec.max_examples or 2**31)

    def _steadiest(self) -> list[Label]:
        self._progress.stage("labelling")
        path, labels = self._context.scratch / "labels.jsonl", []
        work = self._unlabelled, self._labeller.label, list[Label]
        for done, found in resumed(path, *work, threads=self._context.local.workers + 1):
            labels += found
            self._progress.reach(_LABELS, done)
        if not labels:
            raise BadInput(
                "no speech was understood in these recordings, so there is nothing to learn"
            )
        share = 1 if self._is_plain else reliability.KEPT
        kept = sorted(labels, key=lambda label: label.inconsistency)[
            : math.ceil(share * len(labels))
        ]
        self._result.notes.append(
            f"It labelled {len(labels)} utterances itself, and learnt from {len(kept)}"
        )
        return kept

    def _example(self, label: Label) -> TrainingExample:
        return TrainingExample(self._labeller.audio(label), label.text, label.language)

    def _noise(self, label: Label, random: np.random.Generator) -> TrainingExample:
        """A helmet's, over this line's own background. Or all sound would become speech."""
        audio = self._labeller.audio(label)
        frames = np.resize(audio, (max(len(audio) // _PAUSE, 1), _PAUSE))
        background = np.resize(frames[np.argsort(frames.std(axis=1))[:2]], len(audio))
        front_end = self._before.correction(label.shift)
        helmet = front_end.correct(
            0.05 * helmet_noise(3 * len(audio), 48_000, random), 48_000
        ).samples
        share = np.float32(random.uniform(0.2, 1))
        sound = share * levelled(helmet[: len(audio)]) + (1 - share) * levelled(background)
        return TrainingExample(sound, "", label.language)

    def _token_weights(self, labels: list[Label], card: Adapter) -> list[list[float]]:
        """By the adapter that wrote the labels. The first of each is the language's."""
        self._progress.stage("weighing the tokens")
        context, found = self._context, []
        learner = context.learner(card)

        def weigh(label: Label) -> list[float]:
            probabilities = learner.token_probabilities(self._example(label))
            return [1.0, *reliability.token_weights(probabilities).tolist()]

        for done, weights in resumed(context.scratch / "weights.jsonl", labels, weigh, list[float]):
            found.append(weights)
            self._progress.reach(_WEIGHTS, done)
        return found

    def _learn(self, labels: list[Label]) -> str:
        context, spec = self._context, self._context.spec
        count, random = self._count(len(labels)), np.random.default_rng(spec.seed)
        order = np.concatenate(
            [random.permutation(len(labels)) for _ in range(context.recipe.epochs)]
        )
        counts = Counter(label.language for label in labels)
        heard = {code for code in counts if counts[code] >= _STRAY * max(counts.values())}
        languages = context.start.languages if context.start else ()
        if languages:  # or it would leave a new one to the stock model
            languages = tuple(sorted({*languages, *(code.partition("-")[0] for code in heard)}))

        def example(index: int) -> TrainingExample:
            own, label = np.random.default_rng([spec.seed, index]), labels[order[index]]
            if self._is_plain:
                return self._example(label)
            if own.random() < context.recipe.non_speech:
                return self._noise(label, own)
            to = reliability.MASKED_WEIGHTS[spec.variant]
            return replace(
                self._example(label),
                weights=reliability.masked(np.array(weights[order[index]], np.float32), to, own),
                augmentation="perturbations" if context.recipe.augment else None,
                seed=int(own.integers(2**32)),
            )

        self._result.condition = self._dive(labels, next(iter(heard)) if len(heard) == 1 else None)
        correction = self._before.correction().version
        card = Adapter(context.local.model, self._result.condition, correction, context.windows)
        card = replace(card, held_back=tuple(c.row.line for c in self._test), languages=languages)
        (rate,) = context.recipe.learning_rates
        weights = [] if self._is_plain else self._token_weights(labels, card)
        return context.train_adapter(card, rate, count, example)

    def _dive(self, labels: list[Label], language: str | None) -> Condition:
        """That of the utterance in helium with the middle shift."""
        divers = [label for label in labels if not label.shift.is_air] or labels
        factor = statistics.median_low(label.shift.factor for label in divers)
        line = next(label.line for label in divers if label.shift.factor == factor)
        dive = next(clip.condition for clip in self._unlabelled if clip.row.line == line)
        dive = dive if dive.gas_shift() else Condition(shift=round(factor, 2))
        return replace(
            dive.with_front_end_of(self._before), language=language, task=self._before.task
        )

    def _score(self, version: str) -> None:
        context = self._context
        if not any(clip.is_heliox and clip.row.text for clip in self._test):
            self._result.notes.append(
                "There was no labelled heliox speech to score it on, so whether it is better is "
                "unknown, and promoting it needs --force or --manifest"
            )
            return
        scorer = Scorer(context)
        stages, after = {}, replace(self._before, adapter=version)
        for stage, setting in (
            ("before", self._before),
            ("adapted", after),
            ("air before", self._before),
            ("air after", after),
        ):
            in_air = stage.startswith("air")
            clips = [c for c in self._test if bool(c.row.text and not c.is_heliox) == in_air]
            stages[stage] = scorer.stage(stage, clips, setting)
        self._result.hypotheses[SERVED] = stages
