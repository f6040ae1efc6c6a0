"""`helivox serve frontend`."""

import logging
from contextlib import closing

from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from helivox.cluster.producer import QueueRecogniser
from helivox.cluster.serving import grpc_server, serve_metrics, stop_signal
from helivox.cluster.settings import Settings
from helivox.pipeline import Pipeline
from helivox.v1 import speech_pb2, speech_pb2_grpc
from helivox_frontend import metrics
from helivox_frontend.speech import SpeechService

SERVICE = speech_pb2.DESCRIPTOR.services_by_name["SpeechService"].full_name
_GRACE_S = 5

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    stop = stop_signal()
    serve_metrics(settings, settings.http_port)
    server = grpc_server(settings, settings.speech_port)
    with closing(QueueRecogniser(settings.redis(), settings.queue_size)) as pool:
        metrics.UNANSWERED.set_function(lambda: pool.unanswered)
        metrics.POOL_UP.set_function(lambda: pool.pool_is_up)
        speech = SpeechService(Pipeline(pool), settings.max_calls)
        speech_pb2_grpc.add_SpeechServiceServicer_to_server(speech, server)
        # The empty name says that this process lives; SERVICE says that it can transcribe.
        status = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(status, server)
        names = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        server.start()
        log.info("The speech API is on %s.", settings.address(settings.speech_port))

        reported = None
        while not stop.wait(0.1):
            if (is_up := pool.pool_is_up) != reported:
                states = health_pb2.HealthCheckResponse
                status.set(SERVICE, states.SERVING if is_up else states.NOT_SERVING)
                reported = is_up
        status.enter_graceful_shutdown()
        server.stop(_GRACE_S).wait()
