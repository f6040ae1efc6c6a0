"""`helivox serve asr`."""

import logging
from typing import Any

from helivox.cluster.serving import stop_signal
from helivox.cluster.settings import Settings
from helivox.errors import Unavailable
from helivox.recognition.checkpoints import DEFAULT_MODEL, model_name, prepare_model
from helivox_asr.launcher import local_ray

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    # What can be wrong with the settings fails here, in one line, and not inside a replica.
    settings.check_exposure()
    settings.redis()
    model = model_name(settings.model or DEFAULT_MODEL)
    prepare_model(model)

    with local_ray():
        from ray import serve as ray_serve

        from helivox_asr.application import build

        application = build(
            settings.model_copy(update={"model": model, "data_dir": settings.data_dir.resolve()})
        )
        ray_serve.run(application, name="asr", route_prefix=None)
        stop = stop_signal()  # only now, since Ray installs handlers of its own
        log.info("The pool is running %s.", model)
        while not stop.wait(1):
            if not _ray_is_whole():
                raise Unavailable("a process of Ray's has died")


def _ray_is_whole() -> bool:
    from ray._private.worker import _global_node

    node: Any = _global_node
    return bool(node.remaining_processes_alive())
