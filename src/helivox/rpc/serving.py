"""How every service listens: gRPC and metrics, on the configured host, with its key and TLS."""

import logging
import signal
import ssl
import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import Gauge, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from helivox.errors import BadInput
from helivox.rpc.auth import Keys
from helivox.rpc.calls import CallInterceptor, CallMetrics
from helivox.runtime import sockets, threads
from helivox.runtime.settings import Settings

MAX_MESSAGE_BYTES = 65 * 2**20
_NEVER = 2**31 - 1
_SPARE_THREADS = 16  # so that probes and refusals are answered while every call slot is taken

Gauge("helivox_thread_failures", "Failures of background work since the start.").set_function(
    threads.failures.total
)

log = logging.getLogger(__name__)


def grpc_server(
    settings: Settings,
    port: int,
    metrics: CallMetrics,
    services: int = 1,
    apart: Collection[str] = (),
) -> grpc.Server:
    """A server that is bound, but has no services yet and is not started."""
    settings.check_exposure()
    tls_context(settings)  # which says what is wrong with them, as gRPC would not
    age = settings.max_connection_age_s
    workers = (services + bool(apart)) * settings.max_calls + _SPARE_THREADS
    server = grpc.server(
        ThreadPoolExecutor(workers, "grpc"),
        interceptors=[CallInterceptor(Keys(settings.all_keys), metrics, settings.max_calls, apart)],
        maximum_concurrent_rpcs=workers,
        options=[
            ("grpc.so_reuseport", 0),  # or a second server would silently take half the calls
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            ("grpc.keepalive_time_ms", 60_000),
            # Callers then connect anew, and so spread over front ends that came later.
            ("grpc.max_connection_age_ms", 1000 * age if age else _NEVER),
            ("grpc.http2.min_ping_interval_without_data_ms", 30_000),
        ],
    )
    address = settings.address(port)
    try:
        if settings.tls_cert and settings.tls_key:
            pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            server.add_insecure_port(address)
            if not settings.is_loopback:
                log.warning("Without TLS, the key and the speech cross the network in the clear.")
    except RuntimeError:
        raise BadInput(f"cannot listen on {address}; is it in use?") from None
    return server


def run_grpc(
    server: grpc.Server,
    services: dict[str, Callable[[], bool]],
    stop: threading.Event,
    drain_s: float,
) -> None:
    """Serve, with reflection and health, until `stop`. Calls under way may then finish."""
    # The empty name says that this process lives; a service's says that it can do its work.
    status, states = health.HealthServicer(), health_pb2.HealthCheckResponse
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    names = [*services, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    server.start()
    reported: dict[str, bool] = {}
    while not stop.wait(0.1):
        for service, is_up in services.items():
            if (up := is_up()) != reported.get(service):
                status.set(service, states.SERVING if up else states.NOT_SERVING)
                reported[service] = up
    status.enter_graceful_shutdown()
    log.info("Stopping, once the calls under way have ended.")
    server.stop(drain_s).wait()


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: Any) -> None:
        pass


def serve_metrics(settings: Settings, port: int) -> None:
    """Answer /metrics and /healthz from a background thread, for the rest of the process's life."""
    settings.check_exposure()
    metrics, keys = make_wsgi_app(), Keys(settings.all_keys)

    def application(environ: dict[str, Any], respond: Any) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/healthz":  # for probes, which have no key
            respond("200 OK", [])
        elif not keys.find(environ.get("HTTP_AUTHORIZATION")):
            respond("401 Unauthorized", [("WWW-Authenticate", "Bearer")])
        elif environ["PATH_INFO"] != "/metrics":
            respond("404 Not Found", [])
        else:
            return list(metrics(environ, respond))
        return []

    class Server(ThreadingWSGIServer):
        address_family = sockets.address_family(settings.host)

    tls = tls_context(settings)
    try:
        server = make_server(settings.host, port, application, Server, _Handler)
    except OSError as error:
        raise BadInput.from_os_error(error, f"cannot listen on {settings.address(port)}") from None
    if tls:
        # The handshake is left to each connection's thread, where a silent peer stalls no other.
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    threads.Threads().start("metrics", server.serve_forever, restart=True)


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError:
        files = f"{settings.tls_cert} and {settings.tls_key}"
        raise BadInput(f"{files} are not a PEM certificate and its unencrypted key") from None
    return context


def stop_signal() -> threading.Event:
    """An event that Ctrl-C, SIGTERM or a closed terminal sets."""
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, lambda *_: stop.set())
    return stop
