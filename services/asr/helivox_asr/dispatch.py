"""Moving work from Redis to the replicas, and their answers back."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol

from redis import RedisError

from helivox.audio.samples import SPEECH_RATE
from helivox.errors import HelivoxError
from helivox.queue.consumer import STREAMS, Work, WorkQueue
from helivox.recognition.types import Hypothesis, Priority, Request
from helivox.runtime import logs
from helivox_asr import metrics

MAX_DELIVERIES = 3

_UPKEEP_S = 0.1
_RETRY_S = 1.0
_PROBE_S = 5.0

type Step = Callable[[], Awaitable[None]]

log = logging.getLogger(__name__)


class Replicas(Protocol):
    async def model(self) -> str:
        """Returns only while a replica is able to work."""

    async def room(self) -> int:
        """What keeps their batches full. The rest stays in Redis, where live work can pass it.

        With no replica it is 0, so that another pool can have the work.
        """

    async def recognise(self, request: Request) -> Hypothesis | HelivoxError:
        """Raises if the replica itself failed."""


class Dispatch:
    def __init__(self, queue: WorkQueue, replicas: Replicas) -> None:
        self._queue, self._replicas = queue, replicas
        self._tasks = asyncio.TaskGroup()
        self._running: dict[Work, asyncio.Task[None]] = {}
        self._room, self._finished = 0, asyncio.Event()

    async def run(self) -> None:
        steps: list[Step] = [self._take_abandoned, self._hold, self._announce]
        steps += [partial(self._take, stream) for stream in STREAMS]
        async with self._tasks:
            for step in steps:
                self._tasks.create_task(self._repeat(step))

    async def _repeat(self, step: Step) -> None:
        while True:
            try:
                await self._queue.prepare()
                while True:
                    await step()
            except RedisError as error:
                log.warning("Redis failed: %s", error)
                await asyncio.sleep(_RETRY_S)

    async def _take(self, stream: str) -> None:
        room = self._room - sum(work.stream == stream for work in self._running)
        if room <= 0:
            self._finished.clear()
            await self._finished.wait()
        elif works := await self._queue.take(stream, room):
            for work in works:
                metrics.WAIT_SECONDS.observe(max(time.time() - work.queued_at, 0))
            await self._start(works)

    async def _take_abandoned(self) -> None:
        # One at a time, so that an utterance that kills its replica takes no others with it again.
        work = await self._queue.take_abandoned() if self._room else None
        if work is None or work in self._running:
            await asyncio.sleep(_RETRY_S)
        elif tasks := await self._start([work]):
            await asyncio.wait(tasks)

    async def _start(self, works: list[Work]) -> list[asyncio.Task[None]]:
        for work in (unwanted := await self._queue.hold(works)):
            await self._withdraw(work)
        started = {
            work: self._tasks.create_task(self._answer(work), name=work.ticket)
            for work in works
            if work not in unwanted
        }
        self._running |= started
        for work, task in started.items():
            task.add_done_callback(partial(self._forget, work))
        return list(started.values())

    def _forget(self, work: Work, task: asyncio.Task[None] | None) -> None:
        if self._running.get(work) is task:
            del self._running[work]
            self._finished.set()

    async def _answer(self, work: Work) -> None:
        logs.begin_request(logs.request_of(work.ticket))
        try:
            request, began = None, time.time()
            answer: Hypothesis | HelivoxError
            if work.deliveries > MAX_DELIVERIES:
                answer = HelivoxError(f"recognition failed {MAX_DELIVERIES} times on one utterance")
            else:
                with metrics.ANSWER_SECONDS.time():
                    answer = await self._replicas.recognise(request := work.request())
            # A front end that has its answer gives up the lease, which is no withdrawal.
            self._forget(work, asyncio.current_task())
            await self._queue.finish(work, answer)
        except Exception:
            # Not acknowledged and no longer held, so it will be taken again.
            log.exception("An utterance will be taken again.", extra={"utterance": work.ticket})
            metrics.UTTERANCES.labels("retried").inc()
        else:
            _account(work, request, answer, began)

    async def _hold(self) -> None:
        for work in await self._queue.hold(list(self._running)):
            if task := self._running.get(work):  # or it has been answered meanwhile
                task.cancel()
                await self._withdraw(work)
        await asyncio.sleep(_UPKEEP_S)

    async def _withdraw(self, work: Work) -> None:
        await self._queue.finish(work, None)
        metrics.UTTERANCES.labels("withdrawn").inc()

    async def _announce(self) -> None:
        for stream in STREAMS:
            length, age = await self._queue.backlog(stream)
            metrics.QUEUED.labels(priority := stream.rpartition(":")[2]).set(length)
            metrics.OLDEST.labels(priority).set(age)
        try:
            self._room = await self._replicas.room()
            self._finished.set()
            async with asyncio.timeout(_PROBE_S):
                model = await self._replicas.model() if self._room else None
        except Exception as error:
            log.warning("No replica answers: %r", error)
        else:
            if model:
                await self._queue.announce(model)
        for task in () if self._room else self._running.values():
            task.cancel()  # it is taken again, here or by another pool
        await asyncio.sleep(_RETRY_S)


def _account(
    work: Work, request: Request | None, answer: Hypothesis | HelivoxError, began: float
) -> None:
    facts = {
        "utterance": work.ticket,
        "wait_s": round(max(began - work.queued_at, 0), 3),
        "answer_s": round(time.time() - began, 3),
    }
    if isinstance(answer, HelivoxError) or not request:
        metrics.UTTERANCES.labels("failed").inc()
        log.warning("An utterance has failed.", extra=facts | {"cause": type(answer).__name__})
        return
    metrics.UTTERANCES.labels("answered").inc()
    metrics.BATCH_SIZE.observe(answer.batch_size)
    metrics.AUDIO_SECONDS.inc(len(request.samples) / SPEECH_RATE)
    metrics.BUSY_SECONDS.inc(answer.busy)
    if request.priority != Priority.INTERIM:
        facts |= {"batch_size": answer.batch_size, "adapter": answer.adapter}
        log.info("An utterance is answered.", extra=facts)
