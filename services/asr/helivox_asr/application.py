"""The Ray Serve application: one dispatcher in front of the batching replicas.

Import it only after `launcher.isolate`, or inside a cluster that is configured in the same way.
"""

import asyncio
import logging
from typing import Any

from ray import serve
from ray.serve.handle import DeploymentHandle

from helivox.cluster.consumer import STREAMS, WorkQueue
from helivox.cluster.serving import serve_metrics
from helivox.cluster.settings import Settings
from helivox.errors import HelivoxError
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.contract import Hypothesis, Request
from helivox.recognition.local import LocalRecogniser
from helivox.registry import Registry
from helivox_asr.dispatch import IN_FLIGHT, Dispatch
from helivox_asr.launcher import keep_replica_on_loopback

log = logging.getLogger("ray.serve")

_QUIET = {"enable_access_log": False}


class Recogniser:
    """Batches with the library's own batcher, which drops cancelled work and isolates bad items."""

    def __init__(self, settings: Settings) -> None:
        keep_replica_on_loopback()
        model = settings.model or DEFAULT_MODEL
        self._recogniser = LocalRecogniser.load(
            model, threads=settings.threads, adapters=Registry(settings.store).lora
        )

    async def model(self) -> str:
        return self._recogniser.model

    async def recognise(self, request: Request) -> Hypothesis | HelivoxError:
        try:
            return await asyncio.wrap_future(self._recogniser.submit(request))
        except HelivoxError as error:
            return error
        except Exception:
            log.exception("Utterance %s failed.", request.id)
            return HelivoxError("recognition failed; see the pool's log")


class _Replicas:
    def __init__(self, handle: DeploymentHandle[Any]) -> None:
        self._handle = handle

    async def model(self) -> str:
        return str(await self._handle.model.remote())

    async def recognise(self, request: Request) -> Hypothesis | HelivoxError:
        response: Any = self._handle.recognise.remote(request)
        try:
            answer: Hypothesis | HelivoxError = await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        return answer


class Dispatcher:
    async def __init__(  # type: ignore[misc]  # Serve awaits it, on the replica's own loop
        self, settings: Settings, recogniser: DeploymentHandle[Any]
    ) -> None:
        keep_replica_on_loopback()
        serve_metrics(settings, settings.asr_metrics_port)
        dispatch = Dispatch(WorkQueue(settings.redis()), _Replicas(recogniser))
        self._task = asyncio.create_task(dispatch.run(), name="dispatch")

    async def check_health(self) -> None:
        if self._task.done():
            raise RuntimeError("the dispatcher has stopped") from self._task.exception()


def build(settings: Settings) -> serve.Application:
    shared: dict[str, Any] = {
        "logging_config": _QUIET,
        "health_check_period_s": 2,
        "graceful_shutdown_wait_loop_s": 0.1,
        "graceful_shutdown_timeout_s": 2,
    }
    # The default of 5 requests would cap the batch. Beyond IN_FLIGHT come a retry and a probe.
    limit = IN_FLIGHT * len(STREAMS) + 2
    recogniser = serve.deployment(Recogniser, max_ongoing_requests=limit, **shared)
    dispatcher = serve.deployment(Dispatcher, ray_actor_options={"num_cpus": 0}, **shared)
    application: serve.Application = dispatcher.bind(settings, recogniser.bind(settings))
    return application
