"""Jobs over a long time, with no training."""

import itertools
import threading
import time
from types import SimpleNamespace

import pytest

from helivox import training_client
from helivox.condition import Condition
from helivox.errors import Unavailable
from helivox.recognition.types import PATIENCE
from helivox.rpc import mapping
from helivox.training import Job, JobSpec
from helivox.training_client import TrainingClient
from helivox.v1 import training_pb2
from helivox_trainer.api import server
from helivox_trainer.data.corpora import Corpora
from helivox_trainer.jobs import worker
from helivox_trainer.jobs.queues import LocalQueue, RedisQueue
from helivox_trainer.jobs.results import Summary
from helivox_trainer.jobs.store import FINAL, MERGED, REPORT, SCRATCH, Jobs
from tests.trainer.support import clips


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(Corpora, "clips", lambda *_: clips())
    return Jobs(tmp_path)


def finish(jobs, job):
    jobs.task(job, REPORT).result.save(Summary(None, Condition(), ()))


def states(found):
    return {job.id: job.state for job in found}


def test_ended_jobs_are_read_once_unless_they_are_submitted_again(jobs, monkeypatch):
    done, stopped, waiting, damaged = (jobs.submit(JobSpec(seed=seed)) for seed in range(4))
    finish(jobs, done)
    jobs.stop(stopped, "cancelled")
    (jobs.store / "jobs" / damaged / "job.json").write(b"?")
    known = jobs.statuses()
    assert states(known) == {done: "done", stopped: "cancelled", waiting: "queued"}

    read, status = set(), jobs.status
    monkeypatch.setattr(jobs, "status", lambda job: read.add(job) or status(job))
    assert (jobs.statuses(known), read) == (known, {waiting, damaged})
    jobs.submit(JobSpec(seed=1))
    assert states(jobs.statuses(known))[stopped] == "queued"


def test_a_finished_job_whose_folder_was_deleted_can_be_run_again(jobs):
    finish(jobs, job := jobs.submit(JobSpec()))
    assert not jobs.ready(job)
    (jobs.store / "jobs" / job).delete()
    assert jobs.ready(jobs.submit(JobSpec())) == [jobs.task(job, FINAL)]


def test_a_job_deleted_and_submitted_between_two_polls_is_queued_in_time(jobs, redis_server):
    finish(jobs, job := jobs.submit(JobSpec()))
    queue, polls = RedisQueue(redis_server.url, jobs), itertools.count()

    def wait(_):
        if (poll := next(polls)) == 1:
            (jobs.store / "jobs" / job).delete()
            jobs.submit(JobSpec())
        return poll > server._POLLS_REMEMBERED

    server._refill(jobs, queue, threading.Event(), SimpleNamespace(wait=wait))
    assert queue.claim() == jobs.task(job, FINAL)


def test_a_failed_task_keeps_its_checkpoint_but_no_whole_models(jobs, monkeypatch):
    task, stop, queue = (
        jobs.task(jobs.submit(JobSpec()), FINAL),
        threading.Event(),
        LocalQueue(jobs),
    )
    for name in "rate/checkpoint.pt", f"{MERGED}/tuned/model.bin":
        (task.folder / SCRATCH / name).write(b"")
    monkeypatch.setattr(worker, "_attempt", lambda *_: stop.set() or "it broke")
    queue.added.append(task.job)
    worker.work(jobs, queue, stop)
    assert jobs.status(task.job).state == "failed"
    assert [file.name for file in (task.folder / SCRATCH).path.glob("**/*.*")] == ["checkpoint.pt"]


def test_watching_outlasts_a_restart_after_a_long_quiet_but_not_a_long_outage(monkeypatch):
    began, waited = time.monotonic(), []
    clock = SimpleNamespace(monotonic=lambda: began + sum(waited), sleep=waited.append)
    monkeypatch.setattr(training_client, "time", clock)
    updates = iter(["queued", None, "running"])

    def stream(*_, **__):
        if state := next(updates, None):
            yield training_pb2.WatchJobResponse(job=mapping.write(Job("a", JobSpec(), state, "t")))
            waited.append(2 * PATIENCE)
        raise Unavailable("it is down")

    with TrainingClient("unix:unused") as client:
        monkeypatch.setattr(client, "_stream", stream)
        recorder = client.watch("a")
        assert [next(recorder).state, next(recorder).state] == ["queued", "running"]
        with pytest.raises(Unavailable):
            next(recorder)
