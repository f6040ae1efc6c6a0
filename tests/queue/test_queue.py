"""The producer, real Redis and the dispatcher, with replicas that a test can stall or break."""

import asyncio
import json
import threading
import time
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest
from prometheus_client import REGISTRY

from helivox.errors import BadInput, DeadlineExceeded, HelivoxError, Overloaded, Unavailable
from helivox.queue import consumer, protocol
from helivox.queue.consumer import WorkQueue
from helivox.queue.producer import QueueRecogniser
from helivox.recognition.types import Hypothesis, Priority, Request, Word
from helivox_asr.dispatch import MAX_DELIVERIES, Dispatch
from tests.programs import wait_until
from tests.support import noise


def utterance(name, **settings):
    return Request(name, noise(0.1), **settings)


def answer_to(name):
    return Hypothesis(name, (Word("停", 0.1, 0.2, 0.3),), 0.5, "zh", 0.9, "model")


class Pool:
    """A dispatcher on its own thread. Leaving it is a crash: it says nothing to Redis."""

    def __init__(self, url, stalled=False, replicas=1):
        self.replicas = replicas
        self.seen, self.cancelled, self.stalled = [], [], stalled
        self._url, self._alive = url, True
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()))
        self._thread.start()

    async def _run(self):
        queue = WorkQueue(self._url)
        task = asyncio.create_task(Dispatch(queue, self).run())
        while self._alive:
            await asyncio.sleep(0.02)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await queue.close()

    def close(self):
        self._alive = False
        self._thread.join()

    async def model(self):
        return "model"

    async def room(self):
        return 24 * self.replicas

    async def recognise(self, request):
        self.seen.append(request)
        try:
            while self.stalled:
                await asyncio.sleep(0.01)
        except asyncio.CancelledError:
            self.cancelled.append(request.id)
            raise
        if request.id == "poison":
            raise RuntimeError("the replica died")
        return BadInput("no good") if request.id == "bad" else answer_to(request.id)


@pytest.fixture
def front_end(redis_server):
    with closing(QueueRecogniser(redis_server.url, queue_size=4)) as recogniser:
        yield recogniser


@pytest.fixture
def start_pool(redis_server, monkeypatch):
    monkeypatch.setattr(consumer, "_ABANDONED_MS", 1000)
    with ExitStack() as pools:

        def start(**settings):
            pool = pools.enter_context(closing(Pool(redis_server.url, **settings)))
            wait_until(lambda: redis_server.client.exists(protocol.POOL))
            return pool

        yield start


def queued(redis_server):
    return redis_server.client.xlen(protocol.BULK)


@pytest.mark.parametrize("is_readable", [True, False])
def test_an_answer_from_another_release_hangs_nothing(
    front_end, start_pool, monkeypatch, is_readable
):
    def later(answer, write=protocol.write_answer):
        values = json.loads(write(answer)) | {"coverage": 1}
        values["words"][0]["speaker"] = 2
        return json.dumps(values if is_readable else {"alternatives": []})

    start_pool()
    with monkeypatch.context() as patch:
        patch.setattr(protocol, "write_answer", later)
        failure = (answer := front_end.submit(utterance("a"))).exception(20)
    assert answer.result() == answer_to("a") if is_readable else "another release" in str(failure)
    assert front_end.submit(utterance("b")).result(20) == answer_to("b")


def test_a_request_from_a_later_release_is_read():
    settings, samples = protocol.write_request(utterance("a", language="zh"))
    later = json.dumps(json.loads(settings) | {"speaker": 2}).encode()
    assert protocol.read_request(later, samples).language == "zh"


def test_an_utterance_and_its_answer_cross_whole_and_leave_nothing(
    front_end, start_pool, redis_server
):
    pool = start_pool()
    sent = utterance(
        "a", language="zh-Hant", vocabulary=("脐带",), priority=Priority.LATE, revision=1
    )
    assert front_end.submit(sent).result() == answer_to("a")
    np.testing.assert_array_equal(pool.seen[0].samples, sent.samples)
    assert protocol.write_request(pool.seen[0]) == protocol.write_request(sent)
    redis = redis_server.client
    wait_until(lambda: not redis.keys("helivox:lease:*"))
    assert [redis.xlen(key) for key in redis.scan_iter(_type="stream")] == [0, 0, 0]
    assert redis.xpending(protocol.LIVE, protocol.GROUP)["pending"] == 0


def test_a_refusal_keeps_its_kind(front_end, start_pool):
    start_pool()
    with pytest.raises(BadInput, match="no good"):
        front_end.submit(utterance("bad")).result()


def test_with_no_pool_or_no_redis_a_new_caller_is_told_at_once(front_end, redis_server):
    with pytest.raises(Unavailable, match="no recognition pool"):
        front_end.submit(utterance("a"))
    redis_server.child.stop()
    with pytest.raises(Unavailable, match="cannot be reached"):
        front_end.submit(utterance("a"))
    assert front_end.unanswered == 0


def test_a_full_queue_refuses_more_and_trims_nothing(front_end, start_pool):
    pool = start_pool(stalled=True)
    answers = [front_end.submit(utterance(name)) for name in "abcd"]
    with pytest.raises(Overloaded):
        front_end.submit(utterance("e"))
    answers.append(front_end.submit(utterance("l", priority=Priority.FRESH)))
    pool.stalled = False
    assert [answer.result().text for answer in answers] == list("abcdl")


def test_work_queued_before_the_pool_first_starts_is_done(front_end, start_pool, redis_server):
    redis_server.client.set(protocol.POOL, "model")
    answer = front_end.submit(utterance("early"))
    start_pool()
    assert answer.result().text == "early"


def test_a_dead_pools_work_was_not_acknowledged_and_goes_to_the_next(
    front_end, start_pool, redis_server
):
    first = start_pool(stalled=True)
    answer = front_end.submit(utterance("a"))
    wait_until(lambda: first.seen)
    first.close()
    assert redis_server.client.xpending(protocol.BULK, protocol.GROUP)["pending"] == 1
    start_pool()
    assert answer.result().text == "a"


def test_slow_work_is_not_taken_twice(front_end, start_pool):
    slow = start_pool(stalled=True)
    answer = front_end.submit(utterance("a"))
    wait_until(lambda: slow.seen)
    idle = start_pool()
    time.sleep(3)  # well past the time after which work counts as abandoned
    slow.stalled = False
    assert answer.result().text == "a"
    assert (len(slow.seen), idle.seen) == (1, [])


def test_work_that_always_kills_its_replica_is_given_up(front_end, start_pool, redis_server):
    pool = start_pool()
    poison, fine = front_end.submit(utterance("poison")), front_end.submit(utterance("fine"))
    assert fine.result().text == "fine"
    with pytest.raises(HelivoxError, match="failed 3 times"):
        poison.result()
    assert [request.id for request in pool.seen].count("poison") == MAX_DELIVERIES
    assert queued(redis_server) == 0


def test_cancellation_and_deadlines_reach_the_replica(front_end, start_pool, redis_server):
    pool = start_pool(stalled=True)
    cancelled, wanted = front_end.submit(utterance("gone")), front_end.submit(utterance("wanted"))
    late = front_end.submit(utterance("late"), deadline=time.monotonic() + 2)
    wait_until(lambda: len(pool.seen) == 3)
    cancelled.cancel()
    wait_until(lambda: sorted(pool.cancelled) == ["gone", "late"])
    assert isinstance(late.exception(), DeadlineExceeded)
    pool.stalled = False
    assert wanted.result().text == "wanted"
    wait_until(lambda: queued(redis_server) == 0)


def test_work_that_expires_in_the_queue_is_never_started(front_end, start_pool, redis_server):
    redis_server.client.set(protocol.POOL, "model")
    front_end.submit(utterance("late"), deadline=time.monotonic()).exception()
    pool = start_pool()
    front_end.submit(utterance("fresh")).result()
    assert [request.id for request in pool.seen] == ["fresh"]


def test_when_redis_loses_everything_the_work_is_sent_again(front_end, start_pool, redis_server):
    pool = start_pool(stalled=True)
    answer = front_end.submit(utterance("a"))
    wait_until(lambda: pool.seen)
    redis_server.restart()
    wait_until(lambda: len(pool.seen) == 2)
    pool.stalled = False
    assert answer.result().text == "a"


def test_a_pool_with_no_replica_leaves_the_work_to_another(redis_server, front_end, start_pool):
    failing = start_pool(stalled=True)
    first = front_end.submit(utterance("first"))
    wait_until(lambda: failing.seen)
    failing.replicas = 0
    wait_until(lambda: failing.cancelled)
    with closing(Pool(redis_server.url, replicas=0)) as starting:
        start_pool()
        assert first.result(60).text == "first"
        assert [front_end.submit(utterance(n)).result(60).text for n in "abcdef"] == list("abcdef")
    assert (len(failing.seen), starting.seen) == (1, [])


def test_an_answer_that_its_front_end_takes_at_once_counts_as_answered(
    front_end, start_pool, redis_server, monkeypatch
):
    """The front end gives its lease up before the pool has heard that the answer was sent."""

    async def slowly(queue, work, answer):
        await finish(queue, work, answer)
        await asyncio.sleep(0.5)

    def counts():
        name = "helivox_asr_utterances_total"
        outcomes = ({"outcome": outcome} for outcome in ("answered", "withdrawn"))
        return np.array([REGISTRY.get_sample_value(name, labels) or 0 for labels in outcomes])

    finish, before = WorkQueue.finish, counts()
    monkeypatch.setattr(WorkQueue, "finish", slowly)
    start_pool()
    assert front_end.submit(utterance("a")).result().text == "a"
    wait_until(lambda: (counts() - before).any())
    assert list(counts() - before) == [1, 0]


def test_hundreds_of_answers_may_be_sent_at_once(redis_server):
    async def run():
        queue = WorkQueue(redis_server.url)
        await queue.prepare()
        for _ in range(200):
            redis_server.client.xadd(protocol.BULK, {"front_end": "a"})
        works = await queue.take(protocol.BULK, 200)
        async with asyncio.TaskGroup() as tasks:
            for work in works:
                tasks.create_task(queue.finish(work, answer_to("a")))
        await queue.close()

    asyncio.run(run())
    assert (queued(redis_server), redis_server.client.xlen(protocol.answers_key("a"))) == (0, 200)


def test_a_dead_pools_withdrawn_work_does_not_delay_the_rest(redis_server, monkeypatch):
    monkeypatch.setattr(consumer, "_ABANDONED_MS", 1)

    async def run():
        queue = WorkQueue(redis_server.url)
        await queue.prepare()
        for _ in range(5):
            redis_server.client.xadd(protocol.LIVE, {"front_end": "a"})
        *withdrawn, wanted = await queue.take(protocol.LIVE, 5)
        redis_server.client.xdel(protocol.LIVE, *(work.entry for work in withdrawn))
        await asyncio.sleep(0.02)
        taken = await queue.take_abandoned()
        await queue.close()
        assert (taken, taken and taken.deliveries) == (wanted, 2)

    asyncio.run(run())
