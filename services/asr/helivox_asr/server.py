"""`helivox serve asr`."""

import logging
import os
from typing import Any

from helivox.errors import BadInput, Unavailable
from helivox.recognition.checkpoints import DEFAULT_MODEL, model_name
from helivox.recognition.devices import has_gpu
from helivox.recognition.families import engine_for
from helivox.recognition.preparation import prepare_first
from helivox.rpc.serving import stop_signal
from helivox.runtime.settings import Settings
from helivox.store.location import open_store
from helivox_asr.launcher import local_ray

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    # What can be wrong with the settings fails here, in one line, and not inside a replica.
    settings.check_exposure()
    settings.redis()
    open_store(settings.store)
    model = model_name(settings.model or DEFAULT_MODEL)
    prepare_first(model, engine := engine_for(model, settings.engine))
    gpus = settings.gpus_per_replica or (1 if engine == "torch" and has_gpu() else None)
    settled = {"model": model, "engine": engine, "gpus_per_replica": gpus}
    settings = settings.model_copy(update=settled)
    os.environ |= settings.environment()  # for the scaling policy

    with local_ray():
        from ray import serve as ray_serve

        from helivox_asr.application import build

        _check_room(settings)
        ray_serve.run(build(settings), name="asr", route_prefix=None)
        stop = stop_signal()  # only now, since Ray installs handlers of its own
        log.info("The pool is running %s on %s.", model, engine)
        while not stop.wait(1):
            if not _ray_is_whole():
                raise Unavailable("a process of Ray's has died")


def _check_room(settings: Settings) -> None:
    """Ray would wait for ever for what is missing."""
    import ray

    resources, most = ray.cluster_resources(), settings.max_replicas or settings.min_replicas
    room = resources["CPU"]
    if share := settings.gpus_per_replica:
        room = min(room, resources.get("GPU", 0) * int(1 / share + 1e-6))
    if most > room:
        raise BadInput(
            f"this machine has room for {room:g} replicas, not {most}: each takes a core and "
            f"{share or 0:g} of a GPU"
        )


def _ray_is_whole() -> bool:
    from ray._private.worker import _global_node

    node: Any = _global_node
    return bool(node.remaining_processes_alive())
