"""`helivox serve frontend`."""

import logging
import tempfile
from contextlib import ExitStack, closing, suppress

from prometheus_client import REGISTRY

from helivox.errors import BadInput, Unavailable
from helivox.pipeline import Pipeline
from helivox.queue.producer import QueueRecogniser
from helivox.recognition.types import Recogniser
from helivox.registry import Registry
from helivox.rpc.auth import Keys
from helivox.rpc.serving import grpc_server, run_grpc, stop_signal
from helivox.runtime.settings import Settings
from helivox.v1 import live_pb2, live_pb2_grpc, speech_pb2, speech_pb2_grpc
from helivox_frontend import metrics
from helivox_frontend.grpc.live import LISTENERS, LiveService
from helivox_frontend.grpc.speech import SpeechService
from helivox_frontend.records.records import Records
from helivox_frontend.vessel import Vessel
from helivox_frontend.web.application import serving_http

SPEECH = speech_pb2.DESCRIPTOR.services_by_name["SpeechService"].full_name
LIVE = live_pb2.DESCRIPTOR.services_by_name["LiveService"].full_name

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    stop = stop_signal()
    server = grpc_server(settings, settings.speech_port, metrics.CALLS, services=2, apart=LISTENERS)
    with ExitStack() as resources:
        # For the HTTP port, in a folder that only this user can enter.
        own = f"unix:{resources.enter_context(tempfile.TemporaryDirectory())}/grpc"
        server.add_insecure_port(own)
        pool = QueueRecogniser(settings.redis(), settings.queue_size)
        resources.callback(pool.close)
        metrics.UNANSWERED.set_function(lambda: pool.unanswered)
        metrics.POOL_UP.set_function(lambda: pool.pool_is_up)
        speech = SpeechService(Pipeline(pool, Registry(settings.store)))
        speech_pb2_grpc.add_SpeechServiceServicer_to_server(speech, server)

        owner = _Owner(settings, pool, resources)
        if settings.live and not owner.claim():
            log.warning("Another process has the live channels. This one takes over when it stops.")
        live = LiveService(owner.vessel, Keys(settings.all_keys), stop)
        live_pb2_grpc.add_LiveServiceServicer_to_server(live, server)
        log.info("The speech API is on %s.", settings.address(settings.speech_port))
        services = {SPEECH: lambda: pool.pool_is_up, LIVE: owner.claim}
        with serving_http(settings, own, stop):
            run_grpc(server, services, stop, settings.drain_s)


class _Owner:
    """Of the front ends on a data folder, one at a time has the live channels."""

    def __init__(self, settings: Settings, recogniser: Recogniser, resources: ExitStack) -> None:
        self._settings, self._recogniser, self._resources = settings, recogniser, resources
        self._vessel: Vessel | None = None

    def claim(self) -> bool:
        if not self._vessel and self._settings.live:
            with suppress(Unavailable):
                records = self._resources.enter_context(closing(Records(self._settings.vessel)))
                vessel = Vessel(records, self._settings, self._recogniser)
                self._vessel = self._resources.enter_context(closing(vessel))
                REGISTRY.register(metrics.VesselMetrics(vessel.statuses, self._settings.vessel))
        return bool(self._vessel)

    def vessel(self) -> Vessel:
        if not self._settings.live:
            raise BadInput("this front end has no live channels; ask the live one")
        if not self._vessel:
            raise Unavailable("another process has the live channels")
        return self._vessel
