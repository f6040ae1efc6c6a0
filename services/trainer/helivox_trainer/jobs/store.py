"""Jobs in the store, which alone knows their state. A job is a few tasks, each with a folder."""

import hashlib
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from helivox.errors import BadInput, Unavailable
from helivox.store import files
from helivox.store.location import Store, open_store
from helivox.store.paths import StorePath
from helivox.training import Job, JobSpec
from helivox_trainer.data import splits
from helivox_trainer.data.corpora import Corpora
from helivox_trainer.jobs.results import Progress, Summary

FINAL, REPORT = "final", "report"
"""The task that makes the deployable adapter, and the one that comes after all others."""

SCRATCH, MERGED = "scratch", ".merged"
"""A task's folder for its work, and the one in it for whole models with an adapter merged in."""

ALIVE_S = 10
"""A task whose worker has given no sign for this long is free for another."""


@dataclass(frozen=True)
class Submission:
    spec: JobSpec
    submitted: str
    folds: dict[str, str]
    """The speaker whom each LOSO task leaves out."""


@dataclass(frozen=True)
class _Stop:
    state: str
    cause: str


@dataclass(frozen=True)
class Task:
    job: str
    name: str
    folder: StorePath

    @property
    def key(self) -> str:
        return f"{self.job}/{self.name}"

    @property
    def result(self) -> StorePath:
        return self.folder / "result.json"

    @property
    def heartbeat(self) -> StorePath:
        return self.folder / "heartbeat"

    @property
    def running(self) -> bool:
        return time.time() - (self.heartbeat.modified() or 0) < ALIVE_S

    @property
    def progress(self) -> Progress:
        if self.result.exists():
            return Progress("", 1.0, 0.0)
        return (self.folder / "progress.json").find(Progress) or Progress("starting", 0.0)

    def report(self, progress: Progress) -> None:
        with suppress(Unavailable):
            (self.folder / "progress.json").save(progress)


class Jobs:
    def __init__(self, store: Store) -> None:
        self.store = open_store(store)
        self._root = self.store / "jobs"

    def submit(self, spec: JobSpec) -> str:
        """The job's id, which its spec decides. A job that was stopped carries on."""
        job = hashlib.sha256(files.encode(spec)).hexdigest()[:12]
        if not (place := self._root / job / "job.json").exists():
            speakers = splits.speakers(Corpora(self.store).clips(spec.corpus)) if spec.loso else []
            folds = {f"fold-{number}": name for number, name in enumerate(speakers, start=1)}
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            place.save(Submission(spec, now, folds))
        self._stop_file(job).delete()
        return job

    def submission(self, job: str) -> Submission:
        if re.fullmatch("[0-9a-f]{12}", job):
            with suppress(FileNotFoundError):
                return files.load((self._root / job / "job.json").local(), Submission)
        raise BadInput(f"there is no job {job!r}; see `helivox jobs list`")

    def statuses(self, known: Iterable[Job] = ()) -> list[Job]:
        """The oldest first. Given an earlier answer, it reads no job again that is still ended."""
        ended, found = {job.id: job for job in known if job.ended}, []
        for name in self._root.names():
            if (job := ended.get(name)) and (job.state == "done" or self._stop_file(name).exists()):
                found.append(job)
                continue
            with suppress(BadInput):  # one that cannot be read must not hold up the others
                found.append(self.status(name))
        return sorted(found, key=lambda job: job.submitted)

    def task(self, job: str, name: str) -> Task:
        return Task(job, name, self._root / job / name)

    def tasks(self, job: str) -> list[Task]:
        """All but the report."""
        return [self.task(job, name) for name in (*self.submission(job).folds, FINAL)]

    def ready(self, job: str) -> list[Task]:
        """Those that a worker should be doing now."""
        if self.has_ended(job):
            return []
        unfinished = [task for task in self.tasks(job) if not task.result.exists()]
        return unfinished or [self.task(job, REPORT)]

    def has_ended(self, job: str) -> bool:
        return self.task(job, REPORT).result.exists() or self._stop_file(job).exists()

    def stop(self, job: str, state: str, cause: str = "") -> None:
        self.submission(job)
        if not self.has_ended(job):
            self._stop_file(job).save(_Stop(state, cause))

    def status(self, job: str) -> Job:
        entry, report = self.submission(job), self.task(job, REPORT)
        if report.result.exists():
            summary = report.result.load(Summary)
            return Job(job, entry.spec, "done", entry.submitted, progress=1.0, **vars(summary))
        tasks = {task: task.progress for task in self.tasks(job)}
        share = sum(progress.share for progress in tasks.values()) / len(tasks)
        if stop := self._stop_file(job).find(_Stop):
            return Job(job, entry.spec, stop.state, entry.submitted, stop.cause, share)
        if share == 1:
            return Job(job, entry.spec, "running", entry.submitted, "writing the report", share)
        running = {task: now for task, now in tasks.items() if task.running and now.share < 1}
        if not running:
            return Job(job, entry.spec, "queued", entry.submitted, "waiting for a worker", share)
        detail = "; ".join(
            f"{task.name}: {now.stage}" if entry.folds else now.stage
            for task, now in running.items()
        )
        left = _seconds_left(list(running.values()), tasks_left=len(tasks) * (1 - share))
        return Job(job, entry.spec, "running", entry.submitted, detail, share, left)

    def _stop_file(self, job: str) -> StorePath:
        return self._root / job / "stopped.json"


def _seconds_left(running: list[Progress], tasks_left: float) -> float | None:
    """If the tasks that wait take as long as those that run, on as many workers."""
    known = [(now.seconds_left, 1 - now.share) for now in running if now.seconds_left is not None]
    if not known:
        return None
    per_task = sum(left for left, _ in known) / sum(share for _, share in known)
    return max(per_task * tasks_left / len(running), *(left for left, _ in known))
