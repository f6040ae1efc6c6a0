"""The Ray Serve application: one dispatcher in front of the batching replicas.

Import it only inside a Ray that `helivox_asr.launcher` has started.
"""

import asyncio
import logging
from typing import Any

from ray import serve
from ray.serve.handle import DeploymentHandle

from helivox.audio.samples import Seconds
from helivox.errors import HelivoxError, Overloaded, Unavailable
from helivox.queue.consumer import STREAMS, WorkQueue
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.types import PATIENCE, Hypothesis, Request
from helivox.registry import Registry
from helivox.rpc.serving import serve_metrics
from helivox.runtime import logs
from helivox.runtime.capacity import Capacity
from helivox.runtime.settings import Settings
from helivox.runtime.threads import Threads
from helivox_asr import metrics
from helivox_asr.dispatch import Dispatch
from helivox_asr.launcher import enter_replica

log = logging.getLogger(__name__)

type _Answer = tuple[Hypothesis | HelivoxError, list[Seconds]]
IN_FLIGHT = 24
"""For each stream and replica, on a CPU."""

_QUIET = {"enable_access_log": False}


class Recogniser:
    """Batches with the library's own batcher, which drops cancelled work and isolates bad items."""

    def __init__(self, settings: Settings) -> None:
        enter_replica("replica")
        sizes = settings.rows, settings.adapter_slots, settings.adapter_rank
        self._recogniser = LocalRecogniser.load(
            settings.model or DEFAULT_MODEL,
            settings.engine,
            settings.threads,
            adapters=Registry(settings.store).lora,
            capacity=Capacity(
                *sizes, settings.gpus_per_replica or 1, True, settings.model_memory_gb
            ),
        )
        (models := self._recogniser.models).serve()
        Threads().start("models", models.prepare_all)
        self._failure: Unavailable | None = None

    async def check_health(self) -> None:
        """A GPU that has failed stays so until its process is replaced."""
        if self._failure:
            raise self._failure

    async def model(self) -> str:
        return self._recogniser.model

    async def recognise(self, request: Request) -> _Answer:
        """With the time of each load since the last answer, for the dispatcher's metrics."""
        answer, loads = await self._answer(request), self._recogniser.models.loads
        return answer, [loads.popleft() for _ in range(len(loads))]

    async def _answer(self, request: Request) -> Hypothesis | HelivoxError:
        logs.begin_request(logs.request_of(request.id))
        try:
            return await asyncio.wrap_future(self._recogniser.submit(request))
        except Unavailable as error:
            self._failure = error
            raise  # so that the utterance is taken again
        except Overloaded:
            raise
        except HelivoxError as error:
            return error
        except Exception:
            log.exception("Recognition has failed.")
            return HelivoxError("recognition failed; see the pool's log")


class _Replicas:
    def __init__(self, handle: DeploymentHandle[Any], each: int) -> None:
        self._handle, self._each = handle, each
        self._application = serve.get_replica_context().app_name

    async def room(self) -> int:
        status = (await asyncio.to_thread(serve.status)).applications[self._application]
        states: Any = status.deployments["Recogniser"].replica_states
        metrics.REPLICAS.set(ready := int(states.get("RUNNING", 0)))
        return self._each * ready

    async def model(self) -> str:
        return str(await self._handle.model.remote())

    async def recognise(self, request: Request) -> Hypothesis | HelivoxError:
        response: Any = self._handle.recognise.remote(request)
        try:
            result: _Answer = await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        answer, loads = result
        for seconds in loads:
            metrics.ADAPTER_LOADS.observe(seconds)
        return answer


class Dispatcher:
    async def __init__(  # type: ignore[misc]  # Serve awaits it, on the replica's own loop
        self, settings: Settings, recogniser: DeploymentHandle[Any]
    ) -> None:
        enter_replica("dispatcher")
        serve_metrics(settings, settings.asr_metrics_port)
        dispatch = Dispatch(WorkQueue(settings.redis()), _Replicas(recogniser, _share(settings)))
        self._task = asyncio.create_task(dispatch.run(), name="dispatch")

    async def check_health(self) -> None:
        if self._task.done():
            raise RuntimeError("the dispatcher has stopped") from self._task.exception()


def _share(settings: Settings) -> int:
    """The utterances that keep one replica busy."""
    return max(settings.rows * 3 // 2, IN_FLIGHT) if settings.engine == "torch" else IN_FLIGHT


def build(settings: Settings) -> serve.Application:
    """`settings` must name the engine and the GPUs, since the replicas may run elsewhere."""
    shared: dict[str, Any] = {
        "logging_config": _QUIET,
        "health_check_period_s": 2,
        "graceful_shutdown_wait_loop_s": 0.1,
    }
    least, most = settings.min_replicas, settings.max_replicas or settings.min_replicas
    rule = {
        "least": least,
        "most": most,
        "each": min(_share(settings), max(settings.queue_size // most, 1)),  # a full queue gets all
        "shrink_after": settings.shrink_after_s,
    }
    recogniser = serve.deployment(
        Recogniser,
        # The default of 5 would cap the batch. Beyond the streams' work come a retry and a probe.
        max_ongoing_requests=_share(settings) * len(STREAMS) + 2,
        ray_actor_options={"num_gpus": settings.gpus_per_replica or 0},
        autoscaling_config={
            "min_replicas": least,
            "max_replicas": most,
            "upscale_delay_s": 0,
            "downscale_delay_s": 0,
            "policy": {
                "policy_function": "helivox_asr.scaling:BacklogPolicy",
                "policy_kwargs": rule,
            },
        },
        graceful_shutdown_timeout_s=PATIENCE,  # one that is let go first answers what it has
        **shared,
    )
    # Where Prometheus finds its metrics, and no worker that is let go takes it along.
    on_the_head = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}
    dispatcher = serve.deployment(
        Dispatcher, ray_actor_options=on_the_head, graceful_shutdown_timeout_s=2, **shared
    )
    application: serve.Application = dispatcher.bind(settings, recogniser.bind(settings))
    return application


def in_cluster(_: dict[str, str]) -> serve.Application:
    """What the chart's RayService imports. Its settings are in the pods' environment."""
    return build(Settings.load())
