"""The task of the recipes `amgan` and `amgan-paper`: a generator, scored by the stock model."""

from copy import replace

from helivox.acoustics.corrections.amgan.weights import AMGAN
from helivox.condition import NO_ADAPTER, Condition
from helivox.recognition.lora import WEIGHTS
from helivox.registry import Adapter
from helivox_trainer.data.corpora import typical_dive
from helivox_trainer.data.splits import split
from helivox_trainer.jobs.results import SERVED
from helivox_trainer.recipes.amgan.gan import GanTrainer
from helivox_trainer.recipes.amgan.pairs import Pairs
from helivox_trainer.recipes.context import CLIPS, STEPS, TaskContext
from helivox_trainer.recipes.scorer import Scorer

_STAGES = 3


class AmganTask:
    def __init__(self, context: TaskContext) -> None:
        self._context, self._result, self._progress = context, context.result, context.progress
        parts = split(context.clips, self._result.speaker)
        self._train, self._held_back = parts.train + parts.dev, parts.test  # nothing is chosen
        self._test = [clip for clip in parts.test if clip.is_heliox and context.is_scored]
        self._result.sizes = {"train": len(self._train), "dev": 0, "test": len(parts.test)}

        recipe = context.recipe
        self._count = context.spec.max_examples or recipe.fewest_steps * recipe.examples_per_step
        planned = {STEPS: recipe.steps_for(self._count), CLIPS: _STAGES * len(self._test)}
        self._progress.plan(planned, {STEPS: 1, CLIPS: 1})

    def run(self) -> None:
        version, scorer = self._learn(), Scorer(self._context)
        settings = {
            "raw": Condition(front_end="none", adapter=NO_ADAPTER),
            "corrected": Condition(front_end="envelope", adapter=NO_ADAPTER),
            "generated": Condition(adapter=version),
        }
        self._result.hypotheses[SERVED] = {
            stage: scorer.stage(stage, self._test, setting) for stage, setting in settings.items()
        }
        self._context.deploy(version)

    def _learn(self) -> str:
        context, recipe = self._context, self._context.recipe
        is_causal, (rate,) = context.spec.recipe == AMGAN, recipe.learning_rates
        simulates = is_causal and recipe.with_air
        pairs = Pairs(self._train, context.corpora, simulates, context.spec.seed)
        encoder = context.family.encoder_distance() if recipe.matching else None
        trainer = GanTrainer(is_causal, recipe, encoder, context.spec.seed)
        folder = context.scratch / "generator"
        context.train(trainer, rate, self._count, pairs.__getitem__, folder)
        dive = Condition() if simulates else replace(typical_dive(context.clips), language=None)
        self._result.condition = replace(dive, front_end=AMGAN)
        correction = Condition(front_end=AMGAN, generator=folder / WEIGHTS).correction().version
        held_back = tuple(clip.row.line for clip in self._held_back)
        card = Adapter(context.local.model, self._result.condition, correction, held_back=held_back)
        return context.register(folder, card)
