"""Claims tasks, and runs each in a process of its own, which can be killed and frees its memory."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from redis import RedisError

from helivox.errors import HelivoxError, Unavailable
from helivox.runtime import logs
from helivox.runtime.processes import Child
from helivox_trainer.jobs.queues import TaskQueue
from helivox_trainer.jobs.store import MERGED, SCRATCH, Jobs, Task

MAX_DEATHS = 3
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
"""For glibc, which would have the kernel map and zero every large tensor anew."""
_BEAT_S = 0.5
_LOG = "log.txt"

log = logging.getLogger(__name__)
task_log = logging.getLogger(logs.CALLS)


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
    def is_wanted() -> bool:
        with suppress(RedisError):  # then nobody else can claim it either
            if not queue.hold(task):
                return False
        with suppress(Unavailable):
            if jobs.has_ended(task.job):
                return False
            task.heartbeat.touch()
        return not stop.is_set()

    task_log.info("A task starts.", extra={"job": task.job, "task": task.name})
    try:
        with task.folder.workspace(
            _LOG, f"{SCRATCH}/*/checkpoint.pt", f"{SCRATCH}/*.jsonl"
        ) as folder:
            cause = _attempt(task, jobs, folder, is_wanted)
    finally:
        task.heartbeat.delete()
    if task.result.exists():
        (task.folder / SCRATCH).delete()
        return
    if cause:
        task_log.info("A task has failed.", extra={"job": task.job, "task": task.name})
        jobs.stop(task.job, "failed", cause)
    if jobs.has_ended(task.job):  # it may never be resumed, and these are soon made again
        (task.folder / SCRATCH / MERGED).delete()


def _attempt(task: Task, jobs: Jobs, workspace: Path, is_wanted: Callable[[], bool]) -> str | None:
    """Why it failed, if it did."""
    arguments = str(jobs.store), task.key, str(workspace)
    command = [sys.executable, "-P", "-m", "helivox_trainer.task", *arguments]
    env = KEEP_FREED_MEMORY | dict(os.environ)
    for _ in range(MAX_DEATHS):
        child, status = Child(task.key, command, workspace / _LOG, env), None
        try:
            while status is None:
                if not is_wanted():
                    return None
                status = child.wait(_BEAT_S)
        finally:
            child.stop()
        if status >= 0 and status != os.EX_TEMPFAIL:
            return child.cause() if status else None
    if status == os.EX_TEMPFAIL:
        return child.cause()
    return f"{task.name} was killed {MAX_DEATHS} times; is there enough memory for this model?"
