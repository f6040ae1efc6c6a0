"""Claims tasks, and runs each in a process of its own, which can be killed and frees its memory."""

import logging
import os
import sys
import threading
from contextlib import suppress

from redis import RedisError

from helivox.cluster.processes import Child
from helivox.errors import HelivoxError
from helivox_trainer.jobs import Jobs, Task
from helivox_trainer.queues import TaskQueue

MAX_DEATHS = 3
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
"""For glibc, which would have the kernel map and zero every large tensor anew."""
_BEAT_S = 0.5

log = logging.getLogger(__name__)


def work(jobs: Jobs, queue: TaskQueue, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            task = queue.claim()
            if task and task in jobs.ready(task.job):
                _run(task, jobs, queue, stop)
                continue
        except (RedisError, OSError, HelivoxError) as error:
            log.warning("Cannot take on a task: %s", error)
            stop.wait(2)
        stop.wait(_BEAT_S)


def _run(task: Task, jobs: Jobs, queue: TaskQueue, stop: threading.Event) -> None:
    task.folder.mkdir(exist_ok=True)
    command = [sys.executable, "-P", "-m", "helivox_trainer.task", str(jobs.store), task.key]
    env = KEEP_FREED_MEMORY | dict(os.environ)
    for _ in range(MAX_DEATHS):
        child, status = Child(task.key, command, task.folder / "log.txt", env), None
        try:
            while status is None:
                if stop.is_set() or jobs.has_ended(task.job) or not _holds(queue, task):
                    return
                task.heartbeat.touch()
                status = child.wait(_BEAT_S)
        finally:
            child.stop()
            task.heartbeat.unlink(missing_ok=True)
        if status >= 0:
            if status:
                jobs.stop(task.job, "failed", child.last_words())
            return
    cause = f"{task.name} was killed {MAX_DEATHS} times; is there enough memory for this model?"
    jobs.stop(task.job, "failed", cause)


def _holds(queue: TaskQueue, task: Task) -> bool:
    with suppress(RedisError):  # then nobody else can claim it either
        return queue.hold(task)
    return True
