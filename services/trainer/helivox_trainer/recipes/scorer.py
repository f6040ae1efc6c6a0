"""Scoring clips under many settings, by one of the two protocols."""

from collections.abc import Sequence
from copy import replace

from helivox.condition import NO_ADAPTER, Condition
from helivox.pipeline import Pipeline
from helivox.recognition.types import Recogniser
from helivox.scoring.error_rates import Errors
from helivox_trainer.data.corpora import Clip
from helivox_trainer.data.scoring import errors, transcribe_clips
from helivox_trainer.jobs.results import PAPER, SERVED
from helivox_trainer.recipes.caching import CachingRecogniser
from helivox_trainer.recipes.context import CLIPS, TaskContext


class Scorer:
    def __init__(self, context: TaskContext, protocol: str = SERVED) -> None:
        recogniser: Recogniser = context.local
        if protocol == PAPER:
            settings = context.candidates, context.threads, context.spec.seed
            recogniser = context.family.paper_recogniser(*settings)
        self._recogniser = CachingRecogniser(recogniser, context.scratch / protocol)
        self._pipeline = Pipeline(self._recogniser, context.candidates, whole=protocol == PAPER)
        self._corpora, self._progress = context.corpora, context.progress
        self._untrained = None if context.start else NO_ADAPTER

    def _texts(self, clips: Sequence[Clip], setting: Condition) -> list[str]:
        """A setting with no adapter gets what the job starts from."""
        texts, setting = [], replace(setting, adapter=setting.adapter or self._untrained)
        for text in transcribe_clips(self._pipeline, self._corpora, clips, setting):
            texts.append(text)
            self._progress.advance(CLIPS, recalled=self._recogniser.recalled)
        return texts

    def stage(self, name: str, clips: Sequence[Clip], setting: Condition) -> dict[int, str]:
        """The texts by line, for one stage of the report."""
        self._progress.stage(f"scoring ({name})")
        return dict(zip((c.row.line for c in clips), self._texts(clips, setting), strict=True))

    def errors(self, clips: Sequence[Clip], setting: Condition) -> list[Errors]:
        return errors(clips, self._texts(clips, setting))
