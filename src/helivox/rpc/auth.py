"""API keys, presented as `authorization: Bearer KEY`, and what each may do."""

import hmac
from typing import Any

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import MethodOptions

from helivox.errors import Forbidden, Unauthorised
from helivox.rpc.convert import USER_HEADER
from helivox.runtime.settings import Key

_ANYONE = Key("local", "operator", "")


class Keys:
    def __init__(self, keys: list[Key]) -> None:
        """With none, anyone is an operator."""
        self._keys = keys

    def find(self, authorization: str | None) -> Key | None:
        if not self._keys:
            return _ANYONE
        scheme, _, token = (authorization or "").partition(" ")
        known = [k for k in self._keys if hmac.compare_digest(token.encode(), k.secret.encode())]
        return known[0] if known and scheme.lower() == "bearer" else None

    def check(self, method: str, authorization: str | None) -> None:
        """Probes call the health check with no credentials."""
        if method == "/grpc.health.v1.Health/Check":
            return
        if not (key := self.find(authorization)):
            raise Unauthorised("the API key is missing or wrong")
        if key.role == "monitor":
            raise Forbidden("this key is for the metrics alone")
        if key.role != "operator" and not _only_reads(method):
            raise Forbidden("this needs an operator's key")

    def who(self, context: grpc.ServicerContext) -> str:
        """For the log: the key's name, and the user's if the caller states one."""
        headers: dict[str, Any] = dict(context.invocation_metadata())
        key = self.find(headers.get("authorization")) or _ANYONE
        user = "".join(
            filter(str.isprintable, headers.get(USER_HEADER, b"").decode(errors="replace"))
        )
        return f"{key.name} ({user[:64]})" if user else key.name


def _only_reads(method: str) -> bool:
    """As its definition says. One that does not say so is for operators."""
    if method.startswith(("/grpc.health.", "/grpc.reflection.")):
        return True
    try:
        found = descriptor_pool.Default().FindMethodByName(method[1:].replace("/", "."))
    except KeyError:
        return False
    return bool(found.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS)
