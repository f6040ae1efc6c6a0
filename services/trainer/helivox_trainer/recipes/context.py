"""What every task that learns has at hand: its job, a recogniser, and a place for its adapters."""

from collections.abc import Callable
from copy import replace
from pathlib import Path

from helivox.condition import TRANSLATE, Condition
from helivox.errors import BadInput
from helivox.recognition.families import family_name
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.starters import is_starter, starter_for
from helivox.registry import Adapter, Registry
from helivox.runtime.settings import Settings
from helivox_trainer.data.corpora import Corpora
from helivox_trainer.jobs.progress import ProgressMeter
from helivox_trainer.jobs.results import TaskResult
from helivox_trainer.jobs.store import FINAL, MERGED, Jobs, Task
from helivox_trainer.models.family import AdapterLearner, Learner, TrainingExample, TrainingFamily
from helivox_trainer.models.parakeet.family import ParakeetTraining
from helivox_trainer.models.whisper.family import WhisperTraining
from helivox_trainer.recipes.table import recipe_for

STEPS, CLIPS = "steps", "clips"
FAMILIES: dict[str, Callable[[LocalRecogniser, bool], TrainingFamily]] = {
    "parakeet": ParakeetTraining,
    "whisper": WhisperTraining,
}


class TaskContext:
    def __init__(self, jobs: Jobs, task: Task, scratch: Path) -> None:
        submission, self.scratch = jobs.submission(task.job), scratch
        self.spec, self.recipe = submission.spec, recipe_for(submission.spec)
        self.result = TaskResult(submission.folds.get(task.name), {})
        self.progress, self._is_final = ProgressMeter(task.report), task.name == FINAL
        self.is_scored = bool(self.result.speaker or not submission.folds)
        """Under LOSO the folds give the scores, and the held-back clips wait for the promotion."""
        self.corpora, self._registry = Corpora(jobs.store), Registry(jobs.store)
        self.clips = self.corpora.clips(self.spec.corpus)
        # Candidates are served from a registry of their own, by the same code as live adapters.
        self.candidates = Registry(scratch, scratch / MERGED)
        self.threads = (settings := Settings.load()).threads
        self.local = LocalRecogniser.load(
            str(self.spec.model),
            settings.engine,
            self.threads,
            adapters=self.candidates.lora,
            first=None,
        )
        self.start = starter_for(self.local.model) if self.recipe.from_starter else None
        self.start_condition = Condition()
        """With the correction that `start` runs with."""
        if (version := self.spec.start) and not is_starter(version):
            card = self._registry.adapter(version)
            self.start = self.candidates.lora(
                self.candidates.add_adapter(self._registry.folder(version), card).version
            )
            self.start_condition = Condition().with_front_end_of(card.condition)
        training = FAMILIES[family_name(self.local.model)]
        self.family = training(self.local, self.spec.task == TRANSLATE)
        self.windows = (
            self.start.windows if self.start else self.family.windows(self.recipe.short_windows)
        )

    def check_texts(self) -> None:
        for row in (clip.row for clip in self.clips if clip.row.text):
            if not self.family.fits(row.text, str(row.language)):
                raise BadInput(
                    f"line {row.line}: its text is longer than the model can write at once"
                )

    def learner(self, card: Adapter) -> AdapterLearner:
        start = self.start.folder if self.start else None
        return self.family.learner(self.recipe, card, start, self.spec.seed)

    def train_adapter(
        self, card: Adapter, rate: float, count: int, example: Callable[[int], TrainingExample]
    ) -> str:
        """A candidate's version."""
        self.train(
            self.learner(card), rate, count, example, folder := self.scratch / f"rate-{rate:g}"
        )
        return self.register(folder, card)

    def train[E](
        self,
        learner: Learner[E],
        rate: float,
        count: int,
        example: Callable[[int], E],
        folder: Path,
    ) -> None:
        from helivox_trainer import loop  # calibration alone needs no torch

        size, steps = self.recipe.examples_per_step, self.recipe.steps_for(count)
        progress, before = self.progress, self.progress.done(STEPS)

        def batch_for(step: int) -> list[E]:
            progress.reach(STEPS, before + step)
            return list(map(example, range(step * size, min((step + 1) * size, count))))

        progress.stage(f"training at a learning rate of {rate:g}")
        run = loop.train(learner, self.recipe, rate, self.spec.seed, steps, batch_for, folder)
        progress.reach(STEPS, before + steps)
        self.result.runs.append(run)

    def register(self, folder: Path, card: Adapter) -> str:
        """As a candidate."""
        card = replace(card, recipe=self.spec.recipe, corpus=self.spec.corpus)
        return self.candidates.add_adapter(folder, card).version

    def deploy(self, candidate: str | None) -> None:
        """Into the store's own registry, for the result's condition. A fold deploys nothing."""
        if candidate and self._is_final:
            card = replace(self.candidates.adapter(candidate), condition=self.result.condition)
            added = self._registry.add_adapter(self.candidates.folder(candidate), card)
            self.result.adapter = added.version
