"""What every task that learns has at hand: its job, a recogniser, and a place for its adapters."""

from collections.abc import Callable
from copy import replace
from pathlib import Path
from typing import TYPE_CHECKING

from faster_whisper.tokenizer import Tokenizer

from helivox.condition import TRANSLATE, Condition
from helivox.errors import BadInput
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.starters import is_starter, starter_for
from helivox.registry import Adapter, Registry
from helivox.runtime.settings import Settings
from helivox_trainer.data.corpora import Corpora
from helivox_trainer.jobs.progress import ProgressMeter
from helivox_trainer.jobs.results import Run
from helivox_trainer.jobs.store import MERGED, Jobs, Task
from helivox_trainer.recipes.table import recipe_for

if TYPE_CHECKING:
    from helivox_trainer.models.whisper.network import TrainingExample

STEPS = "steps"
_LONGEST_TEXT_TOKENS = 224


class TaskContext:
    def __init__(self, jobs: Jobs, task: Task, scratch: Path) -> None:
        self.submission, self.scratch = jobs.submission(task.job), scratch
        self.spec, self.recipe = self.submission.spec, recipe_for(self.submission.spec)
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
        """With the front end that `start` runs with."""
        if (version := self.spec.start) and not is_starter(version):
            card = self._registry.adapter(version)
            self.start = self.candidates.lora(
                self.candidates.add_adapter(self._registry.folder(version), card).version
            )
            self.start_condition = Condition().with_front_end_of(card.condition)
        self._stock = self.local.models.get(None).result()
        self.mel_bands, self.workers = self._stock.engine.mel_bands, self._stock.engine.workers

    def tokenizer(self, language: str) -> Tokenizer:
        return self._stock.tokenizer(language, self.spec.task == TRANSLATE)

    def check_texts(self) -> None:
        for row in (clip.row for clip in self.clips if clip.row.text):
            if len(self.tokenizer(str(row.language)).encode(row.text)) > _LONGEST_TEXT_TOKENS:
                raise BadInput(
                    f"line {row.line}: its text is longer than Whisper can write at once"
                )

    def train(
        self,
        rate: float,
        count: int,
        lesson: Callable[[int], TrainingExample],
        card: Adapter,
        progress: ProgressMeter,
    ) -> tuple[str, Run]:
        """A candidate's version, after `count` lessons."""
        from helivox_trainer import loop

        size, before = self.recipe.examples_per_step, progress.done(STEPS)
        steps = self.recipe.steps_for(count)

        def lessons_for(step: int) -> list[TrainingExample]:
            progress.reach(STEPS, before + step)
            return list(map(lesson, range(step * size, min((step + 1) * size, count))))

        progress.stage(f"training at a learning rate of {rate:g}")
        folder, model = self.scratch / f"rate-{rate:g}", self.local.model
        start = self.start.folder if self.start else None
        run = loop.train(
            model, self.recipe, rate, self.spec.seed, steps, lessons_for, folder, start
        )
        progress.reach(STEPS, before + steps)
        return self.register(folder, card), run

    def register(self, folder: Path, card: Adapter) -> str:
        """As a candidate."""
        card = replace(card, recipe=self.spec.recipe, corpus=self.spec.corpus)
        return self.candidates.add_adapter(folder, card).version

    def deploy(self, candidate: str, condition: Condition) -> str:
        """Its version in the store's own registry."""
        card = replace(self.candidates.adapter(candidate), condition=condition)
        return self._registry.add_adapter(self.candidates.folder(candidate), card).version
