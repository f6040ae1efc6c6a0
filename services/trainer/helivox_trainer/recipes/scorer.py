"""Scoring clips under many settings, with no utterance recognised twice, even after a restart."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from copy import replace
from pathlib import Path

from helivox.condition import NO_ADAPTER, Condition
from helivox.pipeline import Pipeline
from helivox.queue import protocol
from helivox.recognition.types import Hypothesis, Recogniser, Request
from helivox.scoring.error_rates import Errors
from helivox_trainer.data.corpora import Clip
from helivox_trainer.data.scoring import errors, transcribe_clips
from helivox_trainer.jobs.progress import ProgressMeter
from helivox_trainer.recipes.context import TaskContext

CLIPS = "clips"


class CachingRecogniser:
    """A recogniser that keeps its answers in a folder."""

    def __init__(self, recogniser: Recogniser, folder: Path) -> None:
        self.model, self._recogniser, self._folder = recogniser.model, recogniser, folder
        self.recalled = False
        """Whether the last answer was known already."""
        folder.mkdir(parents=True, exist_ok=True)

    def submit(self, request: Request, deadline: float | None = None) -> Future[Hypothesis]:
        settings = repr(
            (request.language, request.adapter, request.vocabulary, request.translate)
        ).encode()
        path = self._folder / hashlib.sha256(settings + request.samples.tobytes()).hexdigest()
        with suppress(FileNotFoundError, ValueError):  # or it was cut short
            if isinstance(known := protocol.read_answer(path.read_bytes()), Hypothesis):
                answer: Future[Hypothesis] = Future()
                answer.set_result(known)
                self.recalled = True
                return answer

        def keep(answer: Future[Hypothesis]) -> None:
            if not answer.cancelled() and not answer.exception():
                with suppress(FileNotFoundError):  # the task has ended
                    path.write_text(protocol.write_answer(answer.result()))

        self.recalled = False
        answer = self._recogniser.submit(request, deadline)
        answer.add_done_callback(keep)
        return answer


class Scorer:
    def __init__(
        self,
        recogniser: CachingRecogniser,
        context: TaskContext,
        progress: ProgressMeter,
        whole: bool = False,
    ) -> None:
        self._recogniser, self._pipeline = (
            recogniser,
            Pipeline(recogniser, context.candidates, whole),
        )
        self._corpora, self._progress = context.corpora, progress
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
