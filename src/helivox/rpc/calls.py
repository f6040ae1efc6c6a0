"""What every gRPC call goes through: its key, limits, metrics and the status of a failure."""

import logging
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from prometheus_client import Counter, Gauge, Histogram

from helivox.errors import Cancelled, HelivoxError, Overloaded, Unavailable
from helivox.rpc import convert
from helivox.rpc.auth import Keys
from helivox.runtime import logs

MAX_CALLS_PER_S = 1000
_LONGEST_DETAILS = 2_000  # bytes, since a client refuses long trailers
_SECONDS = (0.25, 0.5, 1, 2, 5, 15, 60, 300, 1800)

log = logging.getLogger(__name__)
call_log = logging.getLogger(logs.CALLS)


class CallMetrics:
    """Make one for each service, when its module loads."""

    def __init__(self, service: str) -> None:
        name = f"helivox_{service}"
        self.finished = Counter(f"{name}_calls", "Finished calls.", ["method", "code"])
        self.active = Gauge(f"{name}_active_calls", "Calls under way.")
        self.seconds = Histogram(
            f"{name}_call_seconds", "Duration of calls.", ["method"], buckets=_SECONDS
        )


class _Limit:
    def __init__(self, max_calls: int) -> None:
        self._slots = threading.Semaphore(max_calls)
        self._admitted = deque([-math.inf], MAX_CALLS_PER_S)

    def __enter__(self) -> None:
        if (now := time.monotonic()) - self._admitted[0] < 1:
            raise Overloaded(f"more than {MAX_CALLS_PER_S} calls a second; try again shortly")
        if not self._slots.acquire(blocking=False):
            raise Overloaded("too many calls at once; try again shortly")
        self._admitted.append(now)

    def __exit__(self, *_: object) -> None:
        self._slots.release()


class CallInterceptor(grpc.ServerInterceptor):
    """Each service has `max_calls`. The methods that are `apart` have as many again."""

    def __init__(
        self, keys: Keys, metrics: CallMetrics, max_calls: int, apart: Collection[str] = ()
    ) -> None:
        self._keys, self._metrics, self._apart = keys, metrics, apart
        self._limits = defaultdict[tuple[str, bool], _Limit](lambda: _Limit(max_calls))

    def intercept_service(
        self, continuation: Callable[[Any], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        path, headers = handler_call_details.method, dict(handler_call_details.invocation_metadata)
        try:
            self._keys.check(path, str(headers.get("authorization")))
        except HelivoxError as error:
            refusal = convert.status_of(error), str(error)
            return grpc.stream_stream_rpc_method_handler(lambda _, call: call.abort(*refusal))
        if not (handler := continuation(handler_call_details)) or path.startswith("/grpc."):
            return handler
        service, _, method = path.rpartition("/")
        limit = self._limits[service, method in self._apart]
        sides = handler.request_streaming, handler.response_streaming
        kind = "_".join("stream" if streams else "unary" for streams in sides)

        def unary(request: Any, context: grpc.ServicerContext) -> Any:
            with self._call(method, limit, context):
                return getattr(handler, kind)(request, context)

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._call(method, limit, context):
                yield from getattr(handler, kind)(request, context)

        return handler._replace(**{kind: stream if handler.response_streaming else unary})

    @contextmanager
    def _call(self, method: str, limit: _Limit, context: grpc.ServicerContext) -> Iterator[None]:
        code, metrics = grpc.StatusCode.CANCELLED, self._metrics  # unless it gets further
        began, request = time.monotonic(), (convert.REQUEST_HEADER, logs.begin_request())
        context.set_trailing_metadata((request,))
        try:
            with limit, metrics.active.track_inprogress(), metrics.seconds.labels(method).time():
                yield
            code = grpc.StatusCode.OK
        except Exception as error:
            failure = _explained(error)
            timed_out = context.time_remaining() == 0
            code = grpc.StatusCode.DEADLINE_EXCEEDED if timed_out else convert.status_of(failure)
            if len(details := convert.write_error(failure)) < _LONGEST_DETAILS:
                context.set_trailing_metadata((request, (convert.ERROR_HEADER, details)))
            context.abort(code, str(failure)[:1000])
        finally:
            metrics.finished.labels(method, code.name).inc()
            facts = {"method": method, "code": code.name}
            call_log.info(
                "A call has ended.", extra=facts | {"seconds": round(time.monotonic() - began, 3)}
            )


def check_running(stop: threading.Event) -> None:
    """For a stream with no end of its own, which would hold up the stop."""
    if stop.is_set():
        raise Unavailable("the service is stopping")


def _explained(error: Exception) -> HelivoxError:
    if isinstance(error, HelivoxError):
        return error
    if isinstance(error, grpc.RpcError):  # from reading the requests of a caller who has gone
        return Cancelled("the caller has gone")
    log.error("A call failed.", exc_info=error)
    if isinstance(error, OSError) and error.strerror:
        return HelivoxError(f"the server failed: {error.strerror.lower()}")
    return HelivoxError(f"internal error; see request {logs.request_id.get()} in the log")
