"""The front end's side of the queue: a recogniser that asks the pool, through Redis."""

import logging
import time
import uuid
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import redis

from helivox.audio.samples import Seconds
from helivox.errors import DeadlineExceeded, HelivoxError, Overloaded, Unavailable
from helivox.queue import protocol
from helivox.recognition.types import PATIENCE, Hypothesis, Priority, Request
from helivox.runtime.threads import Threads

_LEASE: Seconds = 30.0
_RENEW_EVERY: Seconds = 1.0

# A script, so that two front ends cannot both take the last place. Nothing is ever trimmed.
_ADD = """
local stream, lease, pool = unpack(KEYS)
local limit, lease_ms = tonumber(ARGV[1]), ARGV[2]
if limit > 0 then
  if redis.call('EXISTS', pool) == 0 then return 'no pool' end
  if redis.call('XLEN', stream) >= limit then return 'full' end
end
redis.call('SET', lease, 1, 'PX', lease_ms)
return redis.call('XADD', stream, '*', unpack(ARGV, 3))
"""

log = logging.getLogger(__name__)


@dataclass
class _Sent:
    request: Request
    deadline: float | None
    entry: bytes | None = None
    answer: Future[Hypothesis] = field(default_factory=Future)

    @property
    def stream(self) -> str:
        return protocol.BULK if self.request.priority == Priority.BULK else protocol.LIVE

    @property
    def lease(self) -> str:
        return protocol.lease_key(protocol.ticket(self.request))

    @property
    def lease_ms(self) -> int:
        left = _LEASE if self.deadline is None else self.deadline - time.monotonic()
        return max(round(1000 * min(left, _LEASE)), 1)

    def settle(self, outcome: Hypothesis | HelivoxError) -> None:
        with suppress(InvalidStateError):  # it was cancelled, or answered twice
            if isinstance(outcome, Hypothesis):
                self.answer.set_result(outcome)
            else:
                self.answer.set_exception(outcome)


class QueueRecogniser:
    def __init__(self, redis_url: str, queue_size: int) -> None:
        self._redis: Any = protocol.connect(redis_url)
        self._add = self._redis.register_script(_ADD)
        self._queue_size = queue_size
        self._name = uuid.uuid4().hex
        self._sent: dict[str, _Sent] = {}
        self._pool_seen = time.monotonic()
        self._threads = Threads()
        self.pool_is_up = False
        self._model: str | None = None
        self._threads.start("answers", self._listen, restart=True)

    @property
    def unanswered(self) -> int:
        return len(self._sent)

    @property
    def model(self) -> str | None:
        with suppress(redis.RedisError):
            self._model = (self._redis.get(protocol.POOL) or b"").decode() or self._model
        return self._model

    def submit(self, request: Request, deadline: float | None = None) -> Future[Hypothesis]:
        sent, ticket = _Sent(request, deadline), protocol.ticket(request)
        self._sent[ticket] = sent  # first, since the answer may come before the script's reply
        try:
            sent.entry = self._send(sent, self._queue_size)
        except redis.RedisError as error:
            raise Unavailable("the queue cannot be reached") from error
        finally:
            if sent.entry is None:
                del self._sent[ticket]
        self._pool_seen = time.monotonic()
        return sent.answer

    def close(self) -> None:
        for sent in list(self._sent.values()):
            sent.answer.cancel()
        self._threads.stop()
        with suppress(redis.RedisError):
            self._withdraw_finished()
        self._redis.close()

    def _send(self, sent: _Sent, limit: int) -> bytes:
        settings, samples = protocol.write_request(sent.request)
        entry = ["ticket", protocol.ticket(sent.request), "front_end", self._name]
        entry += ["settings", settings, "samples"]
        reply: bytes = self._add(
            [sent.stream, sent.lease, protocol.POOL], [limit, sent.lease_ms, *entry, samples]
        )
        if reply == b"full":
            raise Overloaded("the queue is full; try again shortly")
        if reply == b"no pool":
            raise Unavailable("no recognition pool is running")
        return reply

    def _listen(self) -> None:
        renew_at = 0.0
        while not self._threads.stopping.is_set():
            try:
                self._withdraw_finished()
                if time.monotonic() >= renew_at:
                    renew_at = time.monotonic() + _RENEW_EVERY
                    self._expire()
                    self._renew()
                self._collect()
            except redis.RedisError as error:
                if self.pool_is_up:
                    log.warning("Redis cannot be reached: %s", error)
                self.pool_is_up = False
                self._threads.stopping.wait(_RENEW_EVERY)
                self._expire()

    def _collect(self) -> None:
        key = protocol.answers_key(self._name)
        for _, entries in self._redis.xread({key: 0}, block=protocol.BLOCK_MS):
            for _, entry in entries:
                if sent := self._sent.get(entry[b"ticket"].decode()):
                    sent.settle(protocol.read_answer(entry[b"answer"]))
            self._redis.xdel(key, *(entry_id for entry_id, _ in entries))

    def _queued(self) -> list[_Sent]:
        return [sent for sent in list(self._sent.values()) if sent.entry]

    def _withdraw_finished(self) -> None:
        with self._redis.pipeline(transaction=False) as commands:
            for sent in self._queued():
                if sent.answer.done():
                    del self._sent[protocol.ticket(sent.request)]
                    commands.delete(sent.lease).xdel(sent.stream, sent.entry)
            commands.execute()

    def _expire(self) -> None:
        now = time.monotonic()
        for sent in self._queued():
            if sent.deadline is not None and now >= sent.deadline:
                sent.settle(DeadlineExceeded("the deadline passed"))
            elif now - self._pool_seen > PATIENCE:
                sent.settle(Unavailable("the recognition pool has stopped answering"))

    def _renew(self) -> None:
        waiting = [sent for sent in self._queued() if not sent.answer.done()]
        with self._redis.pipeline(transaction=False) as commands:
            commands.exists(protocol.POOL)
            for sent in waiting:
                commands.pexpire(sent.lease, sent.lease_ms)
            pool, *leased = commands.execute()
        self.pool_is_up = bool(pool)
        if pool:
            self._pool_seen = time.monotonic()
        for sent, is_leased in zip(waiting, leased, strict=True):
            if not is_leased:
                sent.entry = self._send(sent, limit=0)  # it already had its place
