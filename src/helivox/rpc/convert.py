"""Between the library's dataclasses and the API's messages, in both directions."""

import itertools
import json
from dataclasses import asdict
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message

from helivox import errors
from helivox.acoustics.corrections.physspeed import Schedule
from helivox.audio.decoding import Encoding, RawFormat
from helivox.audio.samples import Seconds
from helivox.condition import Condition
from helivox.messages import Message as Reason
from helivox.recognition.types import Word
from helivox.transcript import AudioInfo, Event, Notice, Options, Segment
from helivox.v1 import speech_pb2 as pb
from helivox.v1.live_pb2 import SendAudioRequest

type Response = pb.RecognizeResponse | pb.StreamingRecognizeResponse

USER_HEADER, REQUEST_HEADER, ERROR_HEADER = "helivox-user-bin", "x-request-id", "helivox-error-bin"

STATUS: dict[type[errors.HelivoxError], grpc.StatusCode] = {
    errors.HelivoxError: grpc.StatusCode.INTERNAL,
    errors.BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.Unauthorised: grpc.StatusCode.UNAUTHENTICATED,
    errors.Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    errors.Cancelled: grpc.StatusCode.CANCELLED,
    errors.Overloaded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.DeadlineExceeded: grpc.StatusCode.DEADLINE_EXCEEDED,
}

_ENCODINGS: dict[Encoding, pb.ExplicitDecodingConfig.AudioEncoding.ValueType] = {
    "s16le": pb.ExplicitDecodingConfig.AUDIO_ENCODING_LINEAR16,
    "mulaw": pb.ExplicitDecodingConfig.AUDIO_ENCODING_MULAW,
    "alaw": pb.ExplicitDecodingConfig.AUDIO_ENCODING_ALAW,
    "f32le": pb.ExplicitDecodingConfig.AUDIO_ENCODING_FLOAT32,
}


def status_of(error: errors.HelivoxError) -> grpc.StatusCode:
    return next(STATUS[kind] for kind in type(error).__mro__ if kind in STATUS)


def write_error(error: errors.HelivoxError) -> bytes:
    """What goes with its status and its text."""
    details = {"code": error.reason.code, "fields": error.reason.fields, "field": error.field}
    return json.dumps(details).encode()


def read_error(status: grpc.StatusCode, text: str, data: str | bytes) -> errors.HelivoxError:
    kind = next((kind for kind in STATUS if STATUS[kind] == status), errors.HelivoxError)
    details = json.loads(data)
    return kind(Reason(text, details.get("code"), details.get("fields", {})), details.get("field"))


def write_config(condition: Condition, options: Options) -> pb.RecognitionConfig:
    schedule = None
    if condition.schedule:
        fields = asdict(condition.schedule)
        fields.update(start=_duration(fields["start"]), end=_duration(fields["end"]))
        schedule = pb.DasSchedule(**fields)
    return pb.RecognitionConfig(
        explicit_decoding_config=write_raw(options.raw),
        condition=pb.DiveCondition(
            depth_m=condition.depth_m,
            o2_pct=condition.o2_pct,
            n2_pct=condition.n2_pct,
            shift=condition.shift,
            front_end=condition.front_end or "",
            speed=condition.speed,
            schedule=schedule,
            air_channels=condition.air_channels,
        ),
        language_code=condition.language or "",
        model=options.model or "",
        channels=options.channels,
        vocabulary=condition.hints(),
        condition_name=condition.name or "",
        adapter=condition.adapter or "",
        task=condition.task or "",
        features=pb.RecognitionFeatures(enable_word_time_offsets=True),
    )


def read_config(config: pb.RecognitionConfig) -> tuple[Condition, Options]:
    fields = _set_fields(config.condition)
    if "schedule" in fields:
        fields["schedule"] = Schedule(**_set_fields(fields["schedule"]))
    fields["air_channels"] = tuple(config.condition.air_channels)
    condition = Condition(
        **fields,
        language=config.language_code or None,
        vocabulary=tuple(config.vocabulary),
        name=config.condition_name or None,
        adapter=config.adapter or None,
        task=config.task or None,
    )
    return condition, Options(tuple(config.channels), read_raw(config), model=config.model or None)


def write_raw(raw: RawFormat | None) -> pb.ExplicitDecodingConfig | None:
    if not raw:
        return None
    return pb.ExplicitDecodingConfig(
        encoding=_ENCODINGS[raw.encoding],
        sample_rate_hertz=raw.rate,
        audio_channel_count=raw.channels,
    )


def read_raw(holder: pb.RecognitionConfig | SendAudioRequest) -> RawFormat | None:
    if not holder.HasField("explicit_decoding_config"):
        return None
    given = holder.explicit_decoding_config
    encoding = next((name for name in _ENCODINGS if _ENCODINGS[name] == given.encoding), None)
    if encoding is None:
        raise errors.BadInput("explicit_decoding_config needs an encoding")
    return RawFormat(encoding, given.sample_rate_hertz, given.audio_channel_count or 1)


def write_event(event: Event, response: Response, with_words: bool) -> None:
    if isinstance(event, AudioInfo):
        response.metadata.sample_rate_hertz = event.rate
        response.metadata.audio_channel_count = event.channels
    elif isinstance(event, Notice):
        response.notices.append(event.message)
        response.notice_details.add(**asdict(event.reason), channel=event.channel, time=event.time)
    else:
        result = response.results.add(
            is_final=event.final,
            channel=event.channel,
            result_start_offset=_duration(event.start),
            result_end_offset=_duration(event.end),
            language_code=event.language,
            shift=event.shift,
            model=event.model,
            rejection=event.rejection,
            condition_name=event.condition,
            adapter=event.adapter,
        )
        best = result.alternatives.add(transcript=event.text, confidence=event.confidence)
        for word in event.words if with_words else ():
            best.words.add(
                start_offset=_duration(word.start),
                end_offset=_duration(word.end),
                word=word.text,
                confidence=word.confidence,
            )


def read_events(response: Response) -> list[Event]:
    events: list[Event] = []
    if response.HasField("metadata"):
        metadata = response.metadata
        events.append(AudioInfo(metadata.sample_rate_hertz, metadata.audio_channel_count))
    notices = itertools.zip_longest(
        response.notices, response.notice_details, fillvalue=pb.Notice()
    )
    return [*events, *map(_segment, response.results), *itertools.starmap(_notice, notices)]


def _notice(message: Any, details: Any) -> Notice:
    reason = Reason(details.text, details.code, dict(details.fields))
    time = details.time if details.HasField("time") else None
    return Notice(message, reason, details.channel, time)


def _segment(result: pb.SpeechRecognitionResult) -> Segment:
    best = result.alternatives[0]
    return Segment(
        result.channel,
        _seconds(result.result_start_offset),
        _seconds(result.result_end_offset),
        best.transcript,
        best.confidence,
        result.shift,
        result.language_code,
        result.model,
        tuple(
            Word(word.word, _seconds(word.start_offset), _seconds(word.end_offset), word.confidence)
            for word in best.words
        ),
        result.rejection or None,
        result.condition_name or None,
        result.adapter or None,
        result.is_final,
    )


def _set_fields(message: Message) -> dict[str, Any]:
    return {
        field.name: _seconds(value) if isinstance(value, Duration) else value
        for field, value in message.ListFields()
    }


def _duration(time: Seconds) -> Duration:
    duration = Duration()
    duration.FromMicroseconds(round(time * 1e6))
    return duration


def _seconds(duration: Duration) -> Seconds:
    return duration.ToMicroseconds() / 1e6
