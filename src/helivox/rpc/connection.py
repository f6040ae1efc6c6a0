"""What the clients share: a channel, its key, and failures as HelivoxErrors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Self, cast

import grpc

from helivox.errors import BadInput, HelivoxError, Unavailable
from helivox.messages import Code
from helivox.rpc import convert, mapping

CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # a machine's web proxy is no place for private speech
    ("grpc.max_receive_message_length", -1),  # a clip at 192 kHz is over the usual 4 MB
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.max_reconnect_backoff_ms", 2_000),
]


def metadata_for(api_key: str | None, user: str | None) -> tuple[tuple[str, Any], ...]:
    headers = {
        "authorization": api_key and f"Bearer {api_key}",
        convert.USER_HEADER: user and user.encode(errors="replace"),
    }
    return tuple((name, value) for name, value in headers.items() if value)


def trust_in(authority: Path | None) -> grpc.ChannelCredentials:
    try:
        return grpc.ssl_channel_credentials(authority.read_bytes() if authority else None)
    except OSError as error:
        raise BadInput.from_os_error(error, authority) from error


def explained(error: grpc.RpcError, server: str) -> HelivoxError:
    text, metadata = error.details() or error.code().name, cast(Any, error.trailing_metadata())
    trailers = dict(iter(metadata or ()))
    if error.code() == grpc.StatusCode.UNAVAILABLE:
        if convert.REQUEST_HEADER not in trailers:  # which every answer of a server's has
            return Unavailable(Code.UNREACHABLE(server=server, cause=text))
        text = f"{server} is unavailable: {text}"
    return convert.read_error(error.code(), text, trailers.get(convert.ERROR_HEADER, "{}"))


class Connection:
    default_server: str
    _messages: ModuleType
    _stub: Any

    def __init__(
        self,
        server: str | None = None,
        api_key: str | None = None,
        tls: bool = False,
        tls_ca: Path | None = None,
        user: str | None = None,
    ) -> None:
        """`tls` trusts the usual authorities; `tls_ca` turns TLS on and trusts that one instead.

        The log names `user` beside the key.
        """
        self.server = server or self.default_server
        self.metadata = metadata_for(api_key, user)
        if tls or tls_ca:
            self.channel = grpc.secure_channel(self.server, trust_in(tls_ca), CHANNEL_OPTIONS)
        else:
            self.channel = grpc.insecure_channel(self.server, CHANNEL_OPTIONS)

    def explain(self, error: grpc.RpcError) -> HelivoxError:
        return explained(error, self.server)

    def close(self) -> None:
        self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: str, **fields: object) -> Any:
        try:
            request = getattr(self._messages, f"{method}Request")(
                **{name: mapping.write(value) for name, value in fields.items()}
            )
        except ValueError as error:  # a value that its field cannot hold
            raise BadInput(str(error)) from None
        return self._invoke(method, request)

    def _send(self, method: str, messages: Iterator[Any]) -> Any:
        upload = Upload(messages)
        try:
            return self._invoke(method, _broken_off_on_failure(upload))
        finally:
            if upload.failure:
                raise upload.failure

    def _invoke(self, method: str, request: object) -> Any:
        with self._explained():
            return getattr(self._stub(self.channel), method)(request, metadata=self.metadata)

    def _stream(self, method: str, **fields: object) -> Iterator[Any]:
        responses = self._call(method, **fields)
        try:
            with self._explained():
                yield from responses
        finally:
            responses.cancel()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self.explain(error) from None


class Upload[M]:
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


def _broken_off_on_failure(upload: Upload[Any]) -> Iterator[Any]:
    """An empty message tells the server that what it has got is not the whole."""
    message = None
    for message in upload:
        yield message
    if upload.failure and message is not None:
        yield type(message)()
