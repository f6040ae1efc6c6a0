"""The routes of the HTTP port, and its server."""

import logging
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from helivox.errors import BadInput, Cancelled, HelivoxError
from helivox.runtime import sockets
from helivox.runtime.cache import cache_dir
from helivox.runtime.settings import Settings
from helivox.runtime.threads import Threads
from helivox_frontend.web import downloads, files, gateway, openai_api
from helivox_frontend.web.access import Guard
from helivox_frontend.web.failures import NotFound, response_for
from helivox_frontend.web.sessions import login, logout, session
from helivox_frontend.web.upstream import Upstream

STATIC = Path(__file__).with_name("static")
_LEFT_OVER_S = 3600
"""Other front ends may share the cache."""

log = logging.getLogger(__name__)


async def _failed(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = NotFound("there is no such page, or not for that method")
    elif isinstance(error, ClientDisconnect):
        error = Cancelled("the caller has gone")
    elif isinstance(error, OSError):
        error = HelivoxError(f"the server failed: {error.strerror}".lower())
    return response_for(
        error if isinstance(error, HelivoxError) else HelivoxError("internal error")
    )


ROUTES = [
    Route("/", lambda _: FileResponse(STATIC / "index.html")),
    Mount("/static", StaticFiles(directory=STATIC)),
    Route("/healthz", lambda _: Response()),
    Route("/metrics", lambda _: Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)),
    Route("/v1/models", openai_api.models),
    Route("/v1/models/{name}", openai_api.model),
    Route("/v1/audio/transcriptions", openai_api.transcriptions, methods=["POST"]),
    Route("/v1/audio/translations", openai_api.transcriptions, methods=["POST"]),
    Route("/api/login", login, methods=["POST"]),
    Route("/api/logout", logout, methods=["POST"]),
    Route("/api/session", session),
    Route("/api/transcribe", files.transcribe, methods=["POST"]),
    Route("/api/unscramble", files.unscramble, methods=["POST"]),
    Route("/api/clips/{id:int}/{name}", downloads.clip),
    Route("/api/export", downloads.export),
    Route("/api/reports/{job}", downloads.report),
    Route("/api/corpus", downloads.corpus, methods=["POST"]),
    Route("/api/{method}", gateway.call, methods=["POST"]),
    WebSocketRoute("/api/{method}", gateway.stream),
]


def _use_scratch() -> None:
    """In the cache, since /tmp may be memory. What a crash has left there is private speech."""
    for old in (scratch := cache_dir("uploads")).iterdir():
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _LEFT_OVER_S:
                shutil.rmtree(old)
    tempfile.tempdir = str(scratch)


@contextmanager
def serving_http(settings: Settings, own: str, stop: threading.Event) -> Iterator[None]:
    """`own` is where this process's gRPC server will answer. If this one fails, it sets `stop`."""
    expected: Any = HelivoxError, HTTPException, ClientDisconnect, OSError, Exception
    application = Starlette(
        routes=ROUTES,
        middleware=[Middleware(Guard, settings)],
        exception_handlers=dict.fromkeys(expected, _failed),
    )
    application.state.settings, application.state.upstream = settings, Upstream(settings, own)
    application.state.uploads = anyio.Semaphore(settings.max_calls, fast_acquire=True)
    _use_scratch()
    try:
        family = sockets.address_family(settings.host)
        listener = socket.create_server((settings.host, settings.http_port), family=family)
    except OSError as error:
        subject = f"cannot listen on {settings.address(settings.http_port)}"
        raise BadInput.from_os_error(error, subject) from None
    # Or a reply's body would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        application,
        loop="asyncio",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws_max_size=2**20,
        timeout_graceful_shutdown=3,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    server = uvicorn.Server(config)

    def run() -> None:
        try:
            server.run([listener])
        finally:
            stop.set()  # a front end with no console must be restarted

    with Threads() as threads:
        threads.start("http", run)
        try:
            yield
        finally:
            server.should_exit = True
