"""How many replicas the pool should have, by the backlog in Redis."""

import logging
import math
import time
from collections import deque
from typing import Any

from redis import RedisError

from helivox.audio.samples import Seconds
from helivox.errors import HelivoxError
from helivox.queue.sizing import PoolSize, Sizing
from helivox.runtime.settings import Settings
from helivox.runtime.threads import Threads

_GROW_AFTER: Seconds = 2.0

log = logging.getLogger("ray.serve")


class Demand:
    """It grows once the backlog has lasted a moment, and shrinks once it has long been gone."""

    def __init__(self, least: int, most: int, each: int, shrink_after: Seconds) -> None:
        """A replica is good for `each` utterances."""
        self._least, self._most, self._each, self._memory = least, most, each, shrink_after
        self._needs: deque[tuple[Seconds, int]] = deque()
        self._lasting: deque[tuple[Seconds, int]] = deque()
        self.wanted = least

    def update(self, now: Seconds, backlog: int, by_hand: int | None) -> int:
        if not self._needs:
            self._needs.append((now, self.wanted))
            self._lasting.append((now, self.wanted))
        lately = min(_recent(self._needs, now, math.ceil(backlog / self._each), _GROW_AFTER))
        ever = max(_recent(self._lasting, now, lately, self._memory))
        wanted = by_hand or min(max(self.wanted, lately), ever)
        self.wanted = min(max(wanted, self._least), self._most)
        return self.wanted


def _recent(past: deque[tuple[Seconds, int]], now: Seconds, new: int, span: Seconds) -> list[int]:
    past.append((now, new))
    while past[0][0] < now - span:
        past.popleft()
    return [value for _, value in past]


class BacklogPolicy:
    """Ray Serve's controller calls it. A thread asks Redis, so that the controller never waits.

    The URL comes from the environment, since Ray logs a policy's arguments.
    """

    def __init__(self, least: int, most: int, each: int, shrink_after: Seconds) -> None:
        self._demand, self._range = Demand(least, most, each, shrink_after), (least, most)
        self._ready, self._called = 0, time.monotonic()
        self._threads: Threads | None = None

    def __call__(self, context: Any) -> tuple[int, dict[str, Any]]:
        self._ready, self._called = context.current_num_replicas, time.monotonic()
        if not self._threads:
            self._demand.wanted = max(context.target_num_replicas, self._range[0])
            self._threads = Threads()
            self._threads.start("scaling", self._watch)
        return self._demand.wanted, {}

    def _watch(self) -> None:
        settings, told = Settings.load(), None
        sizing = Sizing(settings.store, settings.redis())
        while time.monotonic() - self._called < 10:  # until another policy has replaced this one
            try:
                backlog = sizing.backlog()
                wanted = self._demand.update(time.monotonic(), backlog, sizing.by_hand())
                sizing.report(PoolSize(self._ready, wanted, *self._range, backlog))
                told = None
            except (RedisError, OSError, HelivoxError) as error:
                if told != (told := str(error)):
                    log.warning("The pool keeps its size: %s", error)
            time.sleep(sizing.setting.poll_every_s)
