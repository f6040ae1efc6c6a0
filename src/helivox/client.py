"""A typed client for the speech service. It is a Transcriber, like the in-process pipeline."""

from collections.abc import Iterator

import grpc

from helivox.audio.sources import Source, chunks_of
from helivox.condition import Condition
from helivox.rpc import convert
from helivox.rpc.connection import Connection, Upload
from helivox.transcript import DEFAULT_OPTIONS, Event, Options
from helivox.v1 import speech_pb2 as pb
from helivox.v1.speech_pb2_grpc import SpeechServiceStub


class Client(Connection):
    default_server = "127.0.0.1:50051"

    def transcribe(
        self, source: Source, condition: Condition, options: Options = DEFAULT_OPTIONS
    ) -> Call:
        """Streams both ways, so neither the recording nor its transcript has a size limit."""
        return Call(self, source, condition, options)


class Call:
    def __init__(
        self, client: Client, source: Source, condition: Condition, options: Options
    ) -> None:
        self._client, self._upload = client, Upload(requests_for(source, condition, options))
        self._responses = SpeechServiceStub(client.channel).StreamingRecognize(
            iter(self._upload), options.timeout, client.metadata
        )

    def __iter__(self) -> Iterator[Event]:
        try:
            for response in self._responses:
                yield from convert.read_events(response)
        except grpc.RpcError as error:
            raise self._upload.failure or self._client.explain(error) from None
        finally:
            self.cancel()
        if self._upload.failure:
            raise self._upload.failure

    def cancel(self) -> None:
        self._responses.cancel()


def requests_for(
    source: Source, condition: Condition, options: Options
) -> Iterator[pb.StreamingRecognizeRequest]:
    config = convert.write_config(condition, options)
    first = pb.StreamingRecognitionConfig(
        config=config, live=options.live, interim_results=options.interims
    )
    yield pb.StreamingRecognizeRequest(streaming_config=first)
    for chunk in chunks_of(source):
        yield pb.StreamingRecognizeRequest(audio=chunk)
