"""API keys, presented as `authorization: Bearer KEY`."""

import hmac
from collections.abc import Callable
from typing import Any

import grpc


def admits(key: str | None, authorization: str | None) -> bool:
    if key is None:
        return True
    scheme, _, token = (authorization or "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), key.encode())


class RequireKey(grpc.ServerInterceptor):
    """Guards every method but the health check, which probes call with no credentials."""

    def __init__(self, key: str | None) -> None:
        self._key = key

    def intercept_service(
        self, continuation: Callable[[Any], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        authorization = dict(handler_call_details.invocation_metadata).get("authorization")
        is_probe = handler_call_details.method == "/grpc.health.v1.Health/Check"
        if is_probe or admits(self._key, str(authorization)):
            return continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


def _refuse(_: object, context: grpc.ServicerContext) -> Any:
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "the API key is missing or wrong")
