"""A typed client for the speech service. It is a Transcriber, like the in-process pipeline."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import grpc

from helivox.audio.sources import Source, chunks_of
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.transcript import DEFAULT_OPTIONS, Event, Options
from helivox.v1 import convert
from helivox.v1 import speech_pb2 as pb
from helivox.v1.speech_pb2_grpc import SpeechServiceStub

DEFAULT_SERVER = "127.0.0.1:50051"

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # a machine's web proxy is no place for private speech
    ("grpc.keepalive_time_ms", 60_000),
]


class Client:
    def __init__(
        self,
        server: str = DEFAULT_SERVER,
        api_key: str | None = None,
        tls: bool = False,
        tls_ca: Path | None = None,
    ) -> None:
        """`tls` trusts the usual authorities; `tls_ca` turns TLS on and trusts that one instead."""
        self._server = server
        self._metadata = (("authorization", f"Bearer {api_key}"),) if api_key else ()
        if tls or tls_ca:
            try:
                trust = grpc.ssl_channel_credentials(tls_ca.read_bytes() if tls_ca else None)
            except OSError as error:
                raise BadInput.from_os_error(error, tls_ca) from error
            self._channel = grpc.secure_channel(server, trust, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(server, _CHANNEL_OPTIONS)
        self._stub = SpeechServiceStub(self._channel)

    def transcribe(
        self, source: Source, condition: Condition, options: Options = DEFAULT_OPTIONS
    ) -> "Call":
        """Streams both ways, so neither the recording nor its transcript has a size limit."""
        return Call(self, source, condition, options)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Call:
    def __init__(
        self, client: Client, source: Source, condition: Condition, options: Options
    ) -> None:
        self._server = client._server
        self._failure: Exception | None = None
        self._responses = client._stub.StreamingRecognize(
            self._requests(source, condition, options), options.timeout, client._metadata
        )

    def _requests(
        self, source: Source, condition: Condition, options: Options
    ) -> Iterator[pb.StreamingRecognizeRequest]:
        # gRPC would report an exception here only as UNKNOWN, so it ends the upload and is kept.
        try:
            config = convert.write_config(condition, options)
            first = pb.StreamingRecognitionConfig(config=config, live=options.live)
            yield pb.StreamingRecognizeRequest(streaming_config=first)
            for chunk in chunks_of(source):
                yield pb.StreamingRecognizeRequest(audio=chunk)
        except ValueError as error:  # a value that its field cannot hold
            self._failure = BadInput(str(error))
        except Exception as error:
            self._failure = error

    def __iter__(self) -> Iterator[Event]:
        try:
            for response in self._responses:
                yield from convert.read_events(response)
        except grpc.RpcError as error:
            message = error.details() or error.code().name
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                message = f"{self._server} is unavailable: {message}"
            raise self._failure or convert.error_of(error.code(), message) from None
        finally:
            self.cancel()
        if self._failure:
            raise self._failure

    def cancel(self) -> None:
        self._responses.cancel()
