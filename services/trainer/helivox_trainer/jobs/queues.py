"""How workers get their tasks. Redis holds only the order and the claims, and may lose both."""

import uuid
from collections.abc import Sequence
from typing import Any, Protocol

from helivox.queue import protocol
from helivox_trainer.jobs.store import ALIVE_S, Jobs, Task

_WAITING, _CLAIM = "helivox:training:tasks", "helivox:training:claim:"

_TAKE = """
for _, task in ipairs(redis.call('LRANGE', KEYS[1], 0, -1)) do
  if redis.call('SET', ARGV[1] .. task, ARGV[2], 'NX', 'EX', ARGV[3]) then return task end
end
"""
_HOLD = """
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])
return 1
"""


class TaskQueue(Protocol):
    def claim(self) -> Task | None: ...

    def hold(self, task: Task) -> bool:
        """Renew the claim, unless another worker has it by now."""


class RedisQueue:
    """Any method may raise RedisError. A claim that is not renewed runs out."""

    def __init__(self, redis_url: str, jobs: Jobs) -> None:
        self._redis: Any = protocol.connect(redis_url)
        self._jobs, self._name = jobs, uuid.uuid4().hex

    def refill(self, tasks: Sequence[Task]) -> None:
        with self._redis.pipeline(transaction=True) as commands:
            commands.delete(_WAITING)
            if tasks:
                commands.rpush(_WAITING, *(task.key for task in tasks))
            commands.execute()

    def claim(self) -> Task | None:
        key = self._redis.eval(_TAKE, 1, _WAITING, _CLAIM, self._name, ALIVE_S)
        return self._jobs.task(*key.decode().split("/")) if key else None

    def hold(self, task: Task) -> bool:
        return bool(self._redis.eval(_HOLD, 1, _CLAIM + task.key, self._name, ALIVE_S))


class LocalQueue:
    """For one worker and no Redis. It runs only the jobs that are added to it."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self.added: list[str] = []

    def claim(self) -> Task | None:
        return next((task for job in self.added for task in self._jobs.ready(job)), None)

    def hold(self, task: Task) -> bool:
        return True
