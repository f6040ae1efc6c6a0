"""Between the APIs' messages and the dataclasses whose fields have the same names."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import ValidationError

from helivox.audio.sources import chunks_of
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.rpc import convert
from helivox.store.files import schema
from helivox.transcript import DEFAULT_OPTIONS
from helivox.v1.speech_pb2 import RecognitionConfig
from helivox.v1.training_pb2 import FilePiece


def write(value: object) -> Any:
    """`value` as a message's constructor takes it."""
    if isinstance(value, Condition):
        return convert.write_config(value, DEFAULT_OPTIONS)
    if is_dataclass(value):
        return {field.name: write(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, tuple | list):
        return list(map(write, value))
    return str(value) if isinstance(value, Path) else value


def read[T](message: Message, kind: type[T], **defaults: object) -> T:
    try:
        value: T = schema(kind).validate_python(defaults | _plain(message))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join([message.DESCRIPTOR.name, *map(str, first["loc"][:1])])
        raise BadInput(f"{field}: {first['msg'].lower()}") from error
    return value


def moment(timestamp: Timestamp) -> datetime:
    try:
        return timestamp.ToDatetime(UTC)
    except ValueError, OverflowError:
        raise BadInput(f"{timestamp.seconds} s after 1970 is not a time") from None


def pieces(files: list[Path]) -> Iterator[FilePiece]:
    for file in files:
        yield from (FilePiece(name=file.name, data=chunk) for chunk in chunks_of(file))


def _repeated(content: Any) -> Any:
    return dict(content) if isinstance(content, Mapping) else list(map(_plain, content))


def _plain(value: Any) -> Any:
    if isinstance(value, RecognitionConfig):
        return convert.read_config(value)[0]
    if isinstance(value, Timestamp):
        return moment(value)
    if not isinstance(value, Message):
        return value
    return {
        field.name: _repeated(content) if field.is_repeated else _plain(content)
        for field, content in value.ListFields()
    }
