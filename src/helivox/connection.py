"""What the clients share: a channel, its key, and failures as HelivoxErrors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Generic, Self, TypeVar

import grpc

from helivox.errors import BadInput, HelivoxError
from helivox.v1 import convert

M = TypeVar("M")

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # a machine's web proxy is no place for private speech
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.max_reconnect_backoff_ms", 2_000),
]


class Connection:
    default_server: str

    def __init__(
        self,
        server: str | None = None,
        api_key: str | None = None,
        tls: bool = False,
        tls_ca: Path | None = None,
    ) -> None:
        """`tls` trusts the usual authorities; `tls_ca` turns TLS on and trusts that one instead."""
        self.server = server or self.default_server
        self.metadata = (("authorization", f"Bearer {api_key}"),) if api_key else ()
        if tls or tls_ca:
            try:
                trust = grpc.ssl_channel_credentials(tls_ca.read_bytes() if tls_ca else None)
            except OSError as error:
                raise BadInput.from_os_error(error, tls_ca) from error
            self.channel = grpc.secure_channel(self.server, trust, _CHANNEL_OPTIONS)
        else:
            self.channel = grpc.insecure_channel(self.server, _CHANNEL_OPTIONS)

    def explain(self, error: grpc.RpcError) -> HelivoxError:
        message = error.details() or error.code().name
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            message = f"{self.server} is unavailable: {message}"
        return convert.error_of(error.code(), message)

    def close(self) -> None:
        self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Upload(Generic[M]):
    """A stream of requests that keeps its failure, which gRPC would report only as UNKNOWN."""

    def __init__(self, messages: Iterator[M]) -> None:
        self._messages = messages
        self.failure: Exception | None = None

    def __iter__(self) -> Iterator[M]:
        try:
            yield from self._messages
        except ValueError as error:  # a value that its field cannot hold
            self.failure = BadInput(str(error))
        except Exception as error:
            self.failure = error
