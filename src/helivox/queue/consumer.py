"""The pool's side of the queue. Work stays in Redis until the moment that it is answered."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import redis.asyncio

from helivox.errors import HelivoxError
from helivox.queue import protocol
from helivox.recognition.types import Hypothesis, Request

STREAMS = protocol.LIVE, protocol.BULK
_ABANDONED_MS = 5_000
_POOL_TTL_S = 10
_ANSWERS_TTL_S = 60


def _queued_at(entry: bytes) -> float:
    return int(entry.partition(b"-")[0]) / 1000


@dataclass(frozen=True)
class Work:
    stream: str
    entry: bytes
    deliveries: int = field(compare=False)
    fields: dict[bytes, bytes] = field(compare=False, repr=False)

    @property
    def ticket(self) -> str:
        return self.fields.get(b"ticket", b"").decode()

    @property
    def queued_at(self) -> float:
        """In seconds since 1970, by Redis's clock."""
        return _queued_at(self.entry)

    def request(self) -> Request:
        return protocol.read_request(self.fields[b"settings"], self.fields[b"samples"])


class WorkQueue:
    """Any method may raise RedisError. After one, `prepare` before going on."""

    def __init__(self, redis_url: str) -> None:
        self._redis: Any = redis.asyncio.Redis.from_url(redis_url, **protocol.CONNECTION)
        self._name = uuid.uuid4().hex

    async def prepare(self) -> None:
        for stream in STREAMS:
            with suppress(redis.ResponseError):  # the group exists
                # From 0, or work that was queued before the pool started would be skipped.
                await self._redis.xgroup_create(stream, protocol.GROUP, id="0", mkstream=True)

    async def announce(self, model: str) -> None:
        await self._redis.set(protocol.POOL, model, ex=_POOL_TTL_S)

    async def take(self, stream: str, count: int) -> list[Work]:
        replies = await self._redis.xreadgroup(
            protocol.GROUP, self._name, {stream: ">"}, count, protocol.BLOCK_MS
        )
        return [
            Work(stream, entry, 1, fields) for _, entries in replies for entry, fields in entries
        ]

    async def take_abandoned(self) -> Work | None:
        """One entry that was taken, but is no longer held."""
        for stream in STREAMS:
            # Claiming one that its front end has deleted gives nothing, and takes it off the list.
            while found := await self._redis.xpending_range(
                stream, protocol.GROUP, "-", "+", count=1, idle=_ABANDONED_MS
            ):
                (stale,) = found
                for entry, fields in await self._redis.xclaim(
                    stream, protocol.GROUP, self._name, _ABANDONED_MS, [stale["message_id"]]
                ):
                    return Work(stream, entry, stale["times_delivered"] + 1, fields)
        return None

    async def hold(self, works: Sequence[Work]) -> list[Work]:
        """Keep others from taking `works` over, and return those that nobody wants any more."""
        async with self._redis.pipeline(transaction=False) as commands:
            for work in works:
                commands.exists(protocol.lease_key(work.ticket))
                commands.xclaim(
                    work.stream, protocol.GROUP, self._name, 0, [work.entry], justid=True
                )
            leased = (await commands.execute())[::2]
        return [work for work, is_leased in zip(works, leased, strict=True) if not is_leased]

    async def finish(self, work: Work, answer: Hypothesis | HelivoxError | None) -> None:
        """Answer, acknowledge and delete, all or nothing. Unwanted work has no answer."""
        async with self._redis.pipeline(transaction=True) as commands:
            if answer is not None:
                key = protocol.answers_key(work.fields[b"front_end"].decode())
                commands.xadd(key, {"ticket": work.ticket, "answer": protocol.write_answer(answer)})
                commands.expire(key, _ANSWERS_TTL_S)
            commands.xack(work.stream, protocol.GROUP, work.entry).xdel(work.stream, work.entry)
            await commands.execute()

    async def backlog(self, stream: str) -> tuple[int, float]:
        """The unanswered utterances, and how many seconds the oldest has waited."""
        info, (now, micro) = await self._redis.xinfo_stream(stream), await self._redis.time()
        first = info["first-entry"]
        return info["length"], now + micro / 1e6 - _queued_at(first[0]) if first else 0.0

    async def close(self) -> None:
        await self._redis.aclose()
