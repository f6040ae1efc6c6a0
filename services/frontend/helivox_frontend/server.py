"""`helivox serve frontend`."""

import logging
from contextlib import closing

from helivox.cluster.producer import QueueRecogniser
from helivox.cluster.serving import grpc_server, run_grpc, serve_metrics, stop_signal
from helivox.cluster.settings import Settings
from helivox.pipeline import Pipeline
from helivox.registry import Registry
from helivox.v1 import speech_pb2, speech_pb2_grpc
from helivox_frontend import metrics
from helivox_frontend.speech import SpeechService

SERVICE = speech_pb2.DESCRIPTOR.services_by_name["SpeechService"].full_name

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    stop = stop_signal()
    serve_metrics(settings, settings.http_port)
    server = grpc_server(settings, settings.speech_port)
    with closing(QueueRecogniser(settings.redis(), settings.queue_size)) as pool:
        metrics.UNANSWERED.set_function(lambda: pool.unanswered)
        metrics.POOL_UP.set_function(lambda: pool.pool_is_up)
        speech = SpeechService(Pipeline(pool, Registry(settings.store)), settings.max_calls)
        speech_pb2_grpc.add_SpeechServiceServicer_to_server(speech, server)
        log.info("The speech API is on %s.", settings.address(settings.speech_port))
        run_grpc(server, SERVICE, lambda: pool.pool_is_up, stop)
