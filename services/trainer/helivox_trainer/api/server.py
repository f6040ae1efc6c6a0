"""`helivox serve trainer`, `helivox serve worker`, and the trainer behind `--local`."""

import itertools
import logging
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache

import grpc
from prometheus_client import Gauge
from redis import RedisError

from helivox.errors import HelivoxError
from helivox.queue.producer import QueueRecogniser
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.types import Recogniser
from helivox.registry import Registry
from helivox.rpc.auth import Keys
from helivox.rpc.calls import CallInterceptor, CallMetrics
from helivox.rpc.serving import grpc_server, run_grpc, serve_metrics, stop_signal
from helivox.runtime.settings import Settings
from helivox.runtime.threads import Threads
from helivox.training import Job
from helivox.v1 import training_pb2
from helivox.v1.training_pb2_grpc import add_TrainingServiceServicer_to_server
from helivox_trainer.api.service import TrainingService
from helivox_trainer.jobs.queues import LocalQueue, RedisQueue
from helivox_trainer.jobs.store import Jobs
from helivox_trainer.jobs.worker import work

SERVICE = training_pb2.DESCRIPTOR.services_by_name["TrainingService"].full_name
CALLS = CallMetrics("trainer")
TASKS = Gauge("helivox_trainer_tasks", "Tasks of unfinished jobs.", ["state"])
JOBS = Gauge("helivox_trainer_jobs", "Jobs in the store.", ["state"])
_POLLS_REMEMBERED = 100
_STATES = "queued", "running", "done", "failed", "cancelled"

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """The API and, unless it is turned off, one worker."""
    stop, jobs = stop_signal(), _open_store(settings)
    serve_metrics(settings, settings.trainer_metrics_port)
    server = grpc_server(settings, settings.training_port, CALLS)
    queue, reachable = RedisQueue(settings.redis(), jobs), threading.Event()
    with (
        closing(QueueRecogniser(settings.redis(), settings.queue_size)) as pool,
        Threads(stop) as threads,
    ):
        threads.start("job queue", lambda: _refill(jobs, queue, reachable, stop), restart=True)
        if settings.worker:
            threads.start("worker", lambda: work(jobs, queue, stop), restart=True)
        service = TrainingService(settings, lambda: pool, _submitted, stop)
        add_TrainingServiceServicer_to_server(service, server)
        log.info("The training API is on %s.", settings.address(settings.training_port))
        run_grpc(server, {SERVICE: reachable.is_set}, stop, settings.drain_s)


def serve_worker(settings: Settings) -> None:
    jobs = _open_store(settings)
    work(jobs, RedisQueue(settings.redis(), jobs), stop_signal())


@contextmanager
def local_trainer(settings: Settings) -> Iterator[str]:
    """The same service and a worker in this process, with no Redis. Gives a private address."""
    jobs = _open_store(settings)
    queue, stop = LocalQueue(jobs), threading.Event()
    with ExitStack() as resources:

        @cache
        def recogniser() -> Recogniser:
            from helivox.recognition.local import LocalRecogniser

            model, adapters = settings.model or DEFAULT_MODEL, Registry(settings.store).lora
            local = LocalRecogniser.load(
                model, settings.engine, settings.threads, adapters=adapters
            )
            return resources.enter_context(local)

        calls = CallInterceptor(Keys([]), CALLS, settings.max_calls)
        server = grpc.server(ThreadPoolExecutor(4, "grpc"), interceptors=[calls])
        service = TrainingService(settings, recogniser, queue.added.append, stop)
        add_TrainingServiceServicer_to_server(service, server)
        # A socket in a folder that only this user can enter.
        address = f"unix:{resources.enter_context(tempfile.TemporaryDirectory())}/trainer"
        server.add_insecure_port(address)
        server.start()
        resources.callback(server.stop, None)
        with Threads(stop) as threads:
            threads.start("worker", lambda: work(jobs, queue, stop), restart=True)
            yield address


def _open_store(settings: Settings) -> Jobs:
    (jobs := Jobs(settings.store)).store.create()
    return jobs


def _submitted(job: str) -> None:
    log.info("A job is submitted.", extra={"job": job})


def _refill(
    jobs: Jobs, queue: RedisQueue, reachable: threading.Event, stop: threading.Event
) -> None:
    """Keep Redis's list equal to the store's, so that nothing is lost when Redis restarts."""
    known: list[Job] = []
    polls = itertools.count()
    while not stop.wait(jobs.store.poll_every_s):
        try:
            # An ended job may have been deleted and submitted again between two polls.
            known = jobs.statuses(known if next(polls) % _POLLS_REMEMBERED else ())
            states = Counter(job.state for job in known)
            for state in _STATES:
                JOBS.labels(state).set(states[state])
            tasks = [task for job in known if not job.ended for task in jobs.ready(job.id)]
            TASKS.labels("running").set(running := sum(task.running for task in tasks))
            TASKS.labels("queued").set(len(tasks) - running)
            queue.refill(tasks)
            reachable.set()
        except (RedisError, OSError, HelivoxError) as error:
            if reachable.is_set():
                log.warning("Cannot queue the tasks: %s", error)
            reachable.clear()
