"""The trainer in a real stack: Redis, Ray Serve and whisper-tiny."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import replace

import psutil
import pytest

from helivox.client import Client
from helivox.condition import Condition
from helivox.corpus.folders import collect
from helivox.errors import BadInput
from helivox.recognition.starters import starter_for
from helivox.training import JobSpec
from helivox.training_client import TrainingClient
from tests.programs import wait_until
from tests.support import HELIVOX, MODEL, environment, segments, survivors
from tests.trainer.support import make_corpus

DIVE = Condition(100, 21, language="en")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return collect([make_corpus(tmp_path_factory.mktemp("corpus"))], DIVE)[0]


@pytest.fixture
def trainer(stack):
    with TrainingClient(stack.trainer) as client:
        yield client


def test_submit_kill_the_worker_finish_promote_and_hear_the_new_version(stack, trainer, rows):
    spec = JobSpec(
        trainer.upload(rows), max_examples=144, learning_rates=(3e-3,), front_end="envelope"
    )
    job = trainer.submit(spec)
    assert trainer.submit(replace(spec, corpus=trainer.upload(rows))).id == job.id

    with ThreadPoolExecutor() as threads:
        watched = threads.submit(lambda: list(trainer.watch(job.id)))
        wait_until(lambda: list(stack.store.glob("jobs/*/final/scratch/*/checkpoint.pt")), 400)
        task = stack.find("helivox_trainer.task")
        assert task.nice() > stack.find("ServeReplica:asr:Recogniser").nice()
        assert not trainer.jobs()[0].ended
        stack.find("serve trainer").kill()
        psutil.wait_procs([task])
        *before, done = watched.result()
    assert done.state == "done", done.detail
    assert any(update.seconds_left for update in before)
    assert [adapter.version for adapter in trainer.adapters()] == [done.adapter]

    answers, stop, starter = [], threading.Event(), starter_for(MODEL).version
    cold_water = next(row.audio for row in rows if row.domain == "heliox" and "Over" in row.text)

    def call_until_stopped():
        with Client(stack.address) as client:
            while not stop.wait(0.3):
                answers.extend(segments(client.transcribe(cold_water, DIVE)))

    def heard(adapter):
        return wait_until(lambda: traffic.done() or (answers and answers[-1].adapter == adapter))

    with ThreadPoolExecutor() as threads:
        traffic = threads.submit(call_until_stopped)
        try:
            heard(starter)
            promotion = trainer.promote(done.adapter)
            heard(done.adapter)
            trainer.roll_back(promotion.condition.name)
            heard(starter)
        finally:
            stop.set()
        traffic.result()
    assert promotion.rows == 1
    assert promotion.candidate_cer <= promotion.incumbent_cer
    taught = {(answer.adapter, answer.text.endswith("Over.")) for answer in answers}
    assert taught == {(starter, False), (done.adapter, True)}


def test_loso_folds_spread_over_the_workers_and_outlast_redis(stack, trainer, rows, tmp_path):
    env = environment(
        redis_url=stack.find("serve frontend").environ()["HELIVOX_REDIS_URL"],
        data_dir=stack.store.parent,
    )
    with subprocess.Popen([HELIVOX, "serve", "worker"], env=env) as worker:
        try:
            corpus = trainer.upload([row for row in rows if row.pair.startswith("0-")])  # one take
            spec = JobSpec(corpus, loso=True, max_examples=4, front_end="envelope")
            job = trainer.submit(spec)
            updates = trainer.watch(job.id)
            next(u for u in updates if "fold-1" in u.detail and "fold-2" in u.detail)
            stack.find("-server 127.0.0.1").kill()
            *_, done = updates
        finally:
            worker.terminate()
    assert done.state == "done", done.detail
    trainer.download_report(job.id, tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert [task["left_out"] for task in report["tasks"].values()] == ["anchor", "buoy", None]
    starter, adapted = report["protocols"]["served"][2:4]
    assert (starter["stage"], adapted["stage"]) == ("starter", "adapted")
    assert {name: totals["rows"] for name, totals in adapted["by_speaker"].items()} == {
        "anchor": 2,
        "buoy": 2,
    }


def test_cancelling_ends_the_process_and_leaves_no_report(stack, trainer, rows, tmp_path):
    job = trainer.submit(JobSpec(trainer.upload(rows), "prl-das"))
    wait_until(lambda: stack.find(job.id))
    assert trainer.cancel(job.id).state == "cancelled"
    wait_until(lambda: not stack.find(job.id))
    with pytest.raises(BadInput, match="no report"):
        trainer.download_report(job.id, tmp_path)


def test_a_job_that_fails_says_why(trainer, rows):
    wordy = [replace(rows[0], text="脐" * 200), *rows[1:]]
    *_, job = trainer.watch(trainer.submit(JobSpec(trainer.upload(wordy))).id)
    assert (job.state, job.detail) == (
        "failed",
        "line 2: its text is longer than the model can write at once",
    )


def test_callers_cannot_name_the_servers_paths(trainer, rows, tmp_path):
    corpus = trainer.upload(rows)
    for call in [
        lambda: trainer.submit(JobSpec(corpus, model=str(tmp_path))),
        lambda: trainer.submit(JobSpec(f"../corpora/{corpus}")),
        lambda: trainer.cancel("../jobs"),
        lambda: trainer.export_adapter("../corpora", tmp_path),
        lambda: trainer.save_condition("../escaped", DIVE),
    ]:
        with pytest.raises(BadInput):
            call()


def test_at_last_ctrl_c_leaves_no_process_behind(stack):
    processes = stack.descendants()
    assert len(processes) > 8
    assert stack.interrupt() == 0
    assert survivors(processes) == []
