"""The pool's size: what an operator has asked for, and what the pool reports."""

from copy import replace
from dataclasses import dataclass

import redis

from helivox.errors import BadInput, Unavailable
from helivox.queue import protocol
from helivox.store import files
from helivox.store.location import Store, open_store

_KEY = "helivox:pool:size"
_TTL_S = 10


@dataclass(frozen=True)
class PoolSize:
    replicas: int = 0
    """Those that are ready."""
    wanted: int = 0
    least: int = 0
    most: int = 0
    backlog: int = 0
    by_hand: int | None = None


@dataclass(frozen=True)
class _Setting:
    replicas: int | None


class Sizing:
    """The setting is in the store, so that it outlasts Redis."""

    def __init__(self, store: Store, redis_url: str) -> None:
        self.setting, self._redis = open_store(store) / "pool.json", protocol.connect(redis_url)

    def by_hand(self) -> int | None:
        return (self.setting.find(_Setting) or _Setting(None)).replicas

    def backlog(self) -> int:
        return sum(self._redis.xlen(stream) for stream in (protocol.LIVE, protocol.BULK))

    def report(self, size: PoolSize) -> None:
        self._redis.set(_KEY, files.encode(size), ex=_TTL_S)

    def size(self) -> PoolSize:
        try:
            reported = self._redis.get(_KEY)
        except redis.RedisError as error:
            raise Unavailable("the queue cannot be reached") from error
        if not reported:
            raise Unavailable("no recognition pool is running")
        size: PoolSize = files.schema(PoolSize).validate_json(reported)
        return replace(size, by_hand=self.by_hand())

    def scale(self, replicas: int | None) -> PoolSize:
        """None leaves it to the backlog again."""
        size = self.size()
        if replicas is not None and not size.least <= replicas <= size.most:
            raise BadInput(
                f"the pool has {size.least} to {size.most} replicas; "
                "see HELIVOX_MIN_REPLICAS and HELIVOX_MAX_REPLICAS"
            )
        self.setting.save(_Setting(replicas))
        return replace(size, by_hand=replicas, wanted=replicas or size.wanted)
