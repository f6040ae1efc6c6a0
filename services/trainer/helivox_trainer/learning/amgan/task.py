"""The task of the recipes `amgan` and `amgan-paper`: a generator, scored by the stock model."""

import json
from copy import replace
from pathlib import Path

from helivox.acoustics.amgan.weights import AMGAN
from helivox.condition import NO_ADAPTER, Condition
from helivox.recognition.lora import CONFIG, WEIGHTS
from helivox.registry import Adapter
from helivox_trainer.corpora import typical_dive
from helivox_trainer.jobs import FINAL, Jobs, Task
from helivox_trainer.learning.amgan.contest import Contest
from helivox_trainer.learning.amgan.pairs import Pair, Pairs
from helivox_trainer.learning.pacing import Pacing
from helivox_trainer.learning.scorer import CLIPS, Remembering, Scorer
from helivox_trainer.learning.workshop import STEPS, Workshop
from helivox_trainer.results import SERVED, TaskResult
from helivox_trainer.splits import split

_STAGES = 3


class Voice:
    def __init__(self, jobs: Jobs, task: Task, scratch: Path) -> None:
        self._shop = shop = Workshop(jobs, task, scratch)
        speaker, self._deploys = shop.submission.folds.get(task.name), task.name == FINAL
        parts = split(shop.clips, speaker)
        self._train, self._held_back = parts.train + parts.dev, parts.test  # nothing is chosen
        is_scored = speaker or not shop.submission.folds
        self._test = [clip for clip in parts.test if clip.is_heliox and is_scored]
        self._result = TaskResult(
            speaker, {"train": len(self._train), "dev": 0, "test": len(parts.test)}
        )

        recipe = shop.recipe
        self._count = shop.spec.max_examples or recipe.fewest_steps * recipe.examples_per_step
        planned = {STEPS: recipe.steps_for(self._count), CLIPS: _STAGES * len(self._test)}
        self._pacing = Pacing(planned, {STEPS: 1, CLIPS: 1}, task.report)

    def run(self) -> TaskResult:
        shop = self._shop
        with shop.local:
            version = self._learn()
            scorer = Scorer(Remembering(shop.local, shop.scratch / SERVED), shop, self._pacing)
            stages = self._result.hypotheses[SERVED] = {}
            for stage, setting in {
                "raw": Condition(front_end="none", adapter=NO_ADAPTER),
                "corrected": Condition(front_end="envelope", adapter=NO_ADAPTER),
                "generated": Condition(adapter=version),
            }.items():
                stages[stage] = scorer.stage(stage, self._test, setting)
        if self._deploys:
            self._result.adapter = shop.deploy(version, self._result.condition)
        return self._result

    def _learn(self) -> str:
        shop, recipe = self._shop, self._shop.recipe
        is_causal, (rate,) = shop.spec.recipe == AMGAN, recipe.learning_rates
        simulates = is_causal and recipe.with_air
        pairs, size = (
            Pairs(self._train, shop.corpora, simulates, shop.spec.seed),
            recipe.examples_per_step,
        )

        def pairs_for(step: int) -> list[Pair]:
            self._pacing.reach(STEPS, step)
            return [
                pairs[index] for index in range(step * size, min((step + 1) * size, self._count))
            ]

        self._pacing.stage("training the generator")
        (folder := shop.scratch / "generator").mkdir(parents=True, exist_ok=True)
        contest, steps = (
            Contest(is_causal, shop.local.model, recipe, shop.spec.seed),
            recipe.steps_for(self._count),
        )
        self._result.runs.append(contest.train(rate, steps, pairs_for, folder / WEIGHTS))
        self._pacing.reach(STEPS, steps)
        (folder / CONFIG).write_text(json.dumps({"generator": shop.spec.recipe}))

        dive = Condition() if simulates else replace(typical_dive(shop.clips), language=None)
        self._result.condition = replace(dive, front_end=AMGAN)
        correction = (
            Condition(front_end=AMGAN, generator=folder / WEIGHTS).make_front_end().correction
        )
        held_back = tuple(clip.row.line for clip in self._held_back)
        card = Adapter(shop.local.model, self._result.condition, correction, held_back=held_back)
        return shop.register(folder, card)
