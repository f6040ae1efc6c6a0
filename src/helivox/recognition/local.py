"""Batching: requests from any thread, for the models in this process or in a pool's replica."""

import bisect
import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from copy import replace
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from helivox.audio.samples import Seconds
from helivox.errors import BadInput, Cancelled, DeadlineExceeded
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.lora import Lora
from helivox.recognition.models import Models
from helivox.recognition.starters import STARTER
from helivox.recognition.types import DEFAULT_BEAM, Hypothesis, Model, Priority, Request
from helivox.runtime.capacity import Capacity
from helivox.runtime.threads import Threads

_PASSING = Capacity()
_LIVE_FOR: Seconds = 600.0
"""How long after fresh speech more of it is expected."""


@dataclass(order=True)
class _Job:
    rank: tuple[Priority, int]
    request: Request = field(compare=False)
    deadline: float | None = field(compare=False)
    model: Future[Model] = field(compare=False)
    answer: Future[Hypothesis] = field(compare=False, default_factory=Future)

    @cached_property
    def limits(self) -> tuple[str, int, int]:
        """Its model's name, workers and largest batch. The model must have loaded, or failed to."""
        model = None if self.model.exception() else self.model.result()
        return (model.name, model.workers, model.max_batch) if model else ("", 1, 1)

    @cached_property
    def kind(self) -> tuple[Priority, Future[Model], int | None]:
        """Only jobs of one kind are decoded together. The model must have loaded."""
        window = (
            None if self.model.exception() else self.model.result().window(self.request.samples)
        )
        return self.request.priority, self.model, window


def _no_adapters(version: str) -> Lora:
    raise BadInput(f"this recogniser has no registry in which to find adapter {version}")


class LocalRecogniser:
    """No request waits for company: a batch is the next in line, and those like it that wait.

    A batch cannot be interrupted. So while people are speaking, other work runs one utterance at a
    time, and leaves a worker free.
    """

    def __init__(self, models: Models) -> None:
        self.model, self.models = models.name, models
        self.workers = 0
        """As many as the loaded model that can use the most."""
        self._waiting: list[_Job] = []
        self._changed = threading.Condition()
        self._arrivals = itertools.count()
        self._threads = Threads()
        self._live_until = 0.0
        self._on_other_work = 0
        self._running = Counter[str]()

    @classmethod
    def load(
        cls,
        model: str = DEFAULT_MODEL,
        engine: str | None = None,
        threads: int | None = None,
        beam: int = DEFAULT_BEAM,
        adapters: Callable[[str], Lora] = _no_adapters,
        first: str | None = STARTER,
        capacity: Capacity = _PASSING,
        preferred: tuple[str, ...] = (),
    ) -> Self:
        """`adapters` finds a version, as `Registry.lora` does.

        The adapter `first` is loaded now, so that a model that cannot be is found at once. With the
        default, that is on the model that is `preferred`, or else on the one for English.
        """
        recogniser = cls(Models(model, engine, threads, beam, adapters, capacity))
        recogniser._staff(recogniser.models.get(first, preferred).result().workers)
        return recogniser

    def submit(self, request: Request, deadline: float | None = None) -> Future[Hypothesis]:
        if self._threads.stopping.is_set():
            raise Cancelled("the recogniser is closed")
        model = self.models.for_request(request)
        job = _Job((request.priority, next(self._arrivals)), request, deadline, model)
        model.add_done_callback(lambda _: self._enqueue(job))
        return job.answer

    def _staff(self, workers: int) -> None:
        while self.workers < workers:
            self.workers += 1
            self._threads.start("recogniser", self._work, restart=True)

    def _enqueue(self, job: _Job) -> None:
        with self._changed:
            if self._threads.stopping.is_set():
                job.answer.cancel()
                return
            if job.request.priority in (Priority.FRESH, Priority.INTERIM):
                self._live_until = time.monotonic() + _LIVE_FOR
            self._staff(job.limits[1])
            bisect.insort(self._waiting, job)
            self._changed.notify()

    def close(self) -> None:
        """Drop what is waiting, and let what is running finish."""
        with self._changed:
            self._threads.stopping.set()
            for job in self._waiting:
                job.answer.cancel()
            self._changed.notify_all()
        self._threads.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._threads.stopping.is_set() or self._batch())
                if self._threads.stopping.is_set():
                    return
                for job in (jobs := self._batch()):
                    self._waiting.remove(job)
                model, other = jobs[0].limits[0], jobs[0].request.priority != Priority.FRESH
                self._running[model] += 1
                self._on_other_work += other
                if self._batch():  # one at a time, since there may be a hundred
                    self._changed.notify()
            if jobs := [job for job in jobs if _begin(job)]:
                self._answer(jobs)
            with self._changed:
                self._running[model] -= 1
                self._on_other_work -= other

    def _batch(self) -> list[_Job]:
        """The jobs that a worker may take now."""
        free = (job for job in self._waiting if self._running[job.limits[0]] < job.limits[1])
        if not (first := next(free, None)):
            return []
        (_, workers, most), priority = first.limits, first.request.priority
        if priority != Priority.FRESH and time.monotonic() < self._live_until:
            return [first] if self._on_other_work < max(self.workers - 1, 1) else []
        peers = sum(job.request.priority == priority for job in self._waiting)
        alike = (job for job in self._waiting if job.kind == first.kind)
        return list(itertools.islice(alike, min(most, math.ceil(peers / workers))))

    def _answer(self, jobs: list[_Job]) -> None:
        began = time.monotonic()
        try:
            hypotheses = jobs[0].model.result().recognise([job.request for job in jobs])
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].answer.set_exception(error)
            else:  # a bad item must fail alone
                for job in jobs:
                    self._answer([job])
        else:
            busy = (time.monotonic() - began) / len(jobs)
            for job, hypothesis in zip(jobs, hypotheses, strict=True):
                job.answer.set_result(replace(hypothesis, busy=busy))


def _begin(job: _Job) -> bool:
    if not job.answer.set_running_or_notify_cancel():
        return False
    if job.deadline is not None and time.monotonic() > job.deadline:
        job.answer.set_exception(DeadlineExceeded("the deadline passed"))
        return False
    return True
