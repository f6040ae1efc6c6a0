"""The task of the recipes `amgan` and `amgan-paper`: a generator, scored by the stock model."""

import json
from copy import replace
from pathlib import Path

from helivox.acoustics.corrections.amgan.weights import AMGAN
from helivox.condition import NO_ADAPTER, Condition
from helivox.recognition.lora import CONFIG, WEIGHTS
from helivox.registry import Adapter
from helivox_trainer.data.corpora import typical_dive
from helivox_trainer.data.splits import split
from helivox_trainer.jobs.progress import ProgressMeter
from helivox_trainer.jobs.results import SERVED, TaskResult
from helivox_trainer.jobs.store import FINAL, Jobs, Task
from helivox_trainer.recipes.amgan.gan import GanTrainer
from helivox_trainer.recipes.amgan.pairs import Pair, Pairs
from helivox_trainer.recipes.context import STEPS, TaskContext
from helivox_trainer.recipes.scorer import CLIPS, CachingRecogniser, Scorer

_STAGES = 3


class AmganTask:
    def __init__(self, jobs: Jobs, task: Task, scratch: Path) -> None:
        self._context = context = TaskContext(jobs, task, scratch)
        speaker, self._deploys = context.submission.folds.get(task.name), task.name == FINAL
        parts = split(context.clips, speaker)
        self._train, self._held_back = parts.train + parts.dev, parts.test  # nothing is chosen
        is_scored = speaker or not context.submission.folds
        self._test = [clip for clip in parts.test if clip.is_heliox and is_scored]
        self._result = TaskResult(
            speaker, {"train": len(self._train), "dev": 0, "test": len(parts.test)}
        )

        recipe = context.recipe
        self._count = context.spec.max_examples or recipe.fewest_steps * recipe.examples_per_step
        planned = {STEPS: recipe.steps_for(self._count), CLIPS: _STAGES * len(self._test)}
        self._progress = ProgressMeter(planned, {STEPS: 1, CLIPS: 1}, task.report)

    def run(self) -> TaskResult:
        context = self._context
        with context.local:
            version = self._learn()
            scorer = Scorer(
                CachingRecogniser(context.local, context.scratch / SERVED), context, self._progress
            )
            stages = self._result.hypotheses[SERVED] = {}
            for stage, setting in {
                "raw": Condition(front_end="none", adapter=NO_ADAPTER),
                "corrected": Condition(front_end="envelope", adapter=NO_ADAPTER),
                "generated": Condition(adapter=version),
            }.items():
                stages[stage] = scorer.stage(stage, self._test, setting)
        if self._deploys:
            self._result.adapter = context.deploy(version, self._result.condition)
        return self._result

    def _learn(self) -> str:
        context, recipe = self._context, self._context.recipe
        is_causal, (rate,) = context.spec.recipe == AMGAN, recipe.learning_rates
        simulates = is_causal and recipe.with_air
        pairs, size = (
            Pairs(self._train, context.corpora, simulates, context.spec.seed),
            recipe.examples_per_step,
        )

        def pairs_for(step: int) -> list[Pair]:
            self._progress.reach(STEPS, step)
            return [
                pairs[index] for index in range(step * size, min((step + 1) * size, self._count))
            ]

        self._progress.stage("training the generator")
        (folder := context.scratch / "generator").mkdir(parents=True, exist_ok=True)
        trainer, steps = (
            GanTrainer(is_causal, context.local.model, recipe, context.spec.seed),
            recipe.steps_for(self._count),
        )
        self._result.runs.append(trainer.train(rate, steps, pairs_for, folder / WEIGHTS))
        self._progress.reach(STEPS, steps)
        (folder / CONFIG).write_text(json.dumps({"generator": context.spec.recipe}))

        dive = Condition() if simulates else replace(typical_dive(context.clips), language=None)
        self._result.condition = replace(dive, front_end=AMGAN)
        correction = Condition(front_end=AMGAN, generator=folder / WEIGHTS).correction().version
        held_back = tuple(clip.row.line for clip in self._held_back)
        card = Adapter(context.local.model, self._result.condition, correction, held_back=held_back)
        return context.register(folder, card)
