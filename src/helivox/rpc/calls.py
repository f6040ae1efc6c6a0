"""What every gRPC call goes through: admission, metrics, and the right status for a failure."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from prometheus_client import Counter, Gauge, Histogram

from helivox.errors import Cancelled, HelivoxError, Overloaded, Unavailable
from helivox.rpc import convert
from helivox.runtime import logs

REQUEST_HEADER = "x-request-id"
MAX_CALLS_PER_S = 1000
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


class Calls:
    def __init__(self, metrics: CallMetrics, max_calls: int) -> None:
        self._metrics, self._slots = metrics, threading.Semaphore(max_calls)
        self._admitted = deque([-math.inf], MAX_CALLS_PER_S)

    @contextmanager
    def __call__(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        code, metrics = grpc.StatusCode.CANCELLED, self._metrics  # unless it gets further
        began = time.monotonic()
        context.set_trailing_metadata(((REQUEST_HEADER, logs.begin_request()),))
        try:
            if began - self._admitted[0] < 1:
                raise Overloaded(f"more than {MAX_CALLS_PER_S} calls a second; try again shortly")
            if not self._slots.acquire(blocking=False):
                raise Overloaded("too many calls at once; try again shortly")
            self._admitted.append(began)
            try:
                with metrics.active.track_inprogress(), metrics.seconds.labels(method).time():
                    yield
            finally:
                self._slots.release()
            code = grpc.StatusCode.OK
        except Exception as error:
            failure = _explained(error)
            timed_out = context.time_remaining() == 0
            code = grpc.StatusCode.DEADLINE_EXCEEDED if timed_out else convert.status_of(failure)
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
