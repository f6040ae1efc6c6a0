"""API keys, presented as `authorization: Bearer KEY`, and what each may do."""

import hmac
from collections.abc import Callable
from typing import Any

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import MethodOptions

from helivox.rpc.convert import USER_HEADER
from helivox.runtime.settings import Key, Settings

_ANYONE = Key("local", "operator", "")


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._keys = settings.all_keys

    def find(self, authorization: str | None) -> Key | None:
        if not self._keys:
            return _ANYONE
        scheme, _, token = (authorization or "").partition(" ")
        known = [k for k in self._keys if hmac.compare_digest(token.encode(), k.secret.encode())]
        return known[0] if known and scheme.lower() == "bearer" else None

    def who(self, context: grpc.ServicerContext) -> str:
        """For the log: the key's name, and the user's if the caller states one."""
        headers: dict[str, Any] = dict(context.invocation_metadata())
        key = self.find(headers.get("authorization")) or _ANYONE
        user = "".join(
            filter(str.isprintable, headers.get(USER_HEADER, b"").decode(errors="replace"))
        )
        return f"{key.name} ({user[:64]})" if user else key.name


class RequireKey(grpc.ServerInterceptor):
    """Guards every method but the health check, which probes call with no credentials."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def intercept_service(
        self, continuation: Callable[[Any], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        method = handler_call_details.method
        authorization = dict(handler_call_details.invocation_metadata).get("authorization")
        key = self._keys.find(str(authorization))
        if method == "/grpc.health.v1.Health/Check":
            return continuation(handler_call_details)
        if not key:
            return _refusal(grpc.StatusCode.UNAUTHENTICATED, "the API key is missing or wrong")
        if key.role == "monitor":
            return _refusal(grpc.StatusCode.PERMISSION_DENIED, "this key is for the metrics alone")
        if key.role != "operator" and not _only_reads(method):
            return _refusal(grpc.StatusCode.PERMISSION_DENIED, "this needs an operator's key")
        return continuation(handler_call_details)


def _only_reads(method: str) -> bool:
    """As its definition says. One that does not say so is for operators."""
    if method.startswith(("/grpc.health.", "/grpc.reflection.")):
        return True
    try:
        found = descriptor_pool.Default().FindMethodByName(method[1:].replace("/", "."))
    except KeyError:
        return False
    return bool(found.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS)


def _refusal(code: grpc.StatusCode, message: str) -> Any:
    return grpc.stream_stream_rpc_method_handler(lambda _, context: context.abort(code, message))
