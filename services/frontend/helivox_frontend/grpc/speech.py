"""The speech API: a thin edge over the pipeline."""

from collections.abc import Iterator
from copy import replace

import grpc

from helivox.audio.sources import Source
from helivox.errors import BadInput
from helivox.rpc import convert
from helivox.transcript import Event, Segment, Transcriber
from helivox.v1 import speech_pb2 as pb
from helivox.v1.speech_pb2_grpc import SpeechServiceServicer
from helivox_frontend import metrics

_NO_DEADLINE_S = 1e8  # gRPC reports a missing deadline as a very distant one


class SpeechService(SpeechServiceServicer):
    def __init__(self, transcriber: Transcriber) -> None:
        self._transcriber = transcriber

    def Recognize(
        self, request: pb.RecognizeRequest, context: grpc.ServicerContext
    ) -> pb.RecognizeResponse:
        response = pb.RecognizeResponse()
        streaming = pb.StreamingRecognitionConfig(config=request.config)
        with_words = request.config.features.enable_word_time_offsets
        for event in self._events(request.content, streaming, context):
            convert.write_event(event, response, with_words)
        return response

    def StreamingRecognize(
        self,
        request_iterator: Iterator[pb.StreamingRecognizeRequest],
        context: grpc.ServicerContext,
    ) -> Iterator[pb.StreamingRecognizeResponse]:
        first = next(request_iterator, pb.StreamingRecognizeRequest())
        if not first.HasField("streaming_config"):
            raise BadInput("the first message must hold streaming_config")
        config = first.streaming_config.config
        for event in self._events(_audio(request_iterator), first.streaming_config, context):
            response = pb.StreamingRecognizeResponse()
            convert.write_event(event, response, config.features.enable_word_time_offsets)
            yield response

    def _events(
        self,
        source: Source,
        streaming: pb.StreamingRecognitionConfig,
        context: grpc.ServicerContext,
    ) -> Iterator[Event]:
        condition, options = convert.read_config(streaming.config)
        left = context.time_remaining()
        options = replace(options, live=streaming.live, interims=streaming.interim_results)
        options = replace(options, timeout=left if left < _NO_DEADLINE_S else None)
        transcription = self._transcriber.transcribe(source, condition, options)
        if not context.add_callback(transcription.cancel):
            transcription.cancel()
        for event in transcription:
            if isinstance(event, Segment) and event.final:
                metrics.count(event)
            yield event


def _audio(requests: Iterator[pb.StreamingRecognizeRequest]) -> Iterator[bytes]:
    for request in requests:
        if request.HasField("streaming_config"):
            raise BadInput("only the first message may hold streaming_config")
        yield request.audio
