"""Jobs in the store, which alone knows their state. A job is a few tasks, each with a folder."""

import hashlib
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from helivox import storage
from helivox.errors import BadInput
from helivox.training import Job, JobSpec
from helivox_trainer import splits
from helivox_trainer.corpora import Corpora
from helivox_trainer.recipes import check_corpus
from helivox_trainer.results import Progress, Summary

FINAL, REPORT = "final", "report"
"""The task that makes the deployable adapter, and the one that comes after all others."""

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
    folder: Path

    @property
    def key(self) -> str:
        return f"{self.job}/{self.name}"

    @property
    def result(self) -> Path:
        return self.folder / "result.json"

    @property
    def heartbeat(self) -> Path:
        return self.folder / "heartbeat"

    @property
    def running(self) -> bool:
        try:
            return time.time() - self.heartbeat.stat().st_mtime < ALIVE_S
        except FileNotFoundError:
            return False

    @property
    def progress(self) -> Progress:
        if self.result.exists():
            return Progress("", 1.0, 0.0)
        try:
            return storage.load(self.folder / "progress.json", Progress)
        except FileNotFoundError:
            return Progress("starting", 0.0)

    def report(self, progress: Progress) -> None:
        storage.save(self.folder / "progress.json", progress)


class Jobs:
    def __init__(self, store: Path) -> None:
        self.store, self._root = store, store / "jobs"

    def submit(self, spec: JobSpec) -> str:
        """The job's id, which its spec decides. A job that was stopped carries on."""
        clips = Corpora(self.store).clips(spec.corpus)
        check_corpus(spec, clips)
        job = hashlib.sha256(storage.encode(spec)).hexdigest()[:12]
        if not (path := self._root / job / "job.json").exists():
            speakers = splits.speakers(clips) if spec.loso else []
            folds = {f"fold-{number}": name for number, name in enumerate(speakers, start=1)}
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            storage.save(path, Submission(spec, now, folds))
        self._stop_file(job).unlink(missing_ok=True)
        return job

    def submission(self, job: str) -> Submission:
        path = self._root / job / "job.json"
        if not (re.fullmatch("[0-9a-f]{12}", job) and path.exists()):
            raise BadInput(f"there is no job {job!r}; see `helivox jobs list`")
        return storage.load(path, Submission)

    def ids(self) -> list[str]:
        """The oldest first. One that cannot be read must not hold up the others."""
        submitted = {}
        for path in self._root.glob("*/job.json"):
            with suppress(BadInput):
                submitted[path.parent.name] = self.submission(path.parent.name).submitted
        return sorted(submitted, key=submitted.__getitem__)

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
        return self._stop_file(job).exists() or self.task(job, REPORT).result.exists()

    def stop(self, job: str, state: str, cause: str = "") -> None:
        self.submission(job)
        if not self.has_ended(job):
            storage.save(self._stop_file(job), _Stop(state, cause))

    def status(self, job: str) -> Job:
        entry, report = self.submission(job), self.task(job, REPORT)
        if report.result.exists():
            summary = storage.load(report.result, Summary)
            return Job(job, entry.spec, "done", entry.submitted, progress=1.0, **vars(summary))
        tasks = {task: task.progress for task in self.tasks(job)}
        share = sum(progress.share for progress in tasks.values()) / len(tasks)
        try:
            stop = storage.load(self._stop_file(job), _Stop)
            return Job(job, entry.spec, stop.state, entry.submitted, stop.cause, share)
        except FileNotFoundError:
            pass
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

    def _stop_file(self, job: str) -> Path:
        return self._root / job / "stopped.json"


def _seconds_left(running: list[Progress], tasks_left: float) -> float | None:
    """If the tasks that wait take as long as those that run, on as many workers."""
    known = [(now.seconds_left, 1 - now.share) for now in running if now.seconds_left is not None]
    if not known:
        return None
    per_task = sum(left for left, _ in known) / sum(share for _, share in known)
    return max(per_task * tasks_left / len(running), *(left for left, _ in known))
