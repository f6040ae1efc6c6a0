"""Recognising no utterance twice, even after a restart."""

import hashlib
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from helivox.queue import protocol
from helivox.recognition.types import Hypothesis, Recogniser, Request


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
