"""An uploaded recording's events, for the console and for OpenAI's API."""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing
from pathlib import Path

from starlette.datastructures import FormData
from starlette.requests import Request

from helivox.client import requests_for
from helivox.condition import Condition
from helivox.formats.transcripts import FORMATS
from helivox.rpc import convert
from helivox.transcript import DEFAULT_OPTIONS, Event, Segment
from helivox.v1 import speech_pb2
from helivox_frontend.web import uploads

DEFAULT_MODEL = "whisper-1"

_METHOD = speech_pb2.DESCRIPTOR.services_by_name["SpeechService"].methods_by_name[
    "StreamingRecognize"
]


def condition_of(fields: FormData, task: str | None = None) -> Condition:
    """`model` is a saved condition, and `prompt` the vocabulary."""
    model, language, prompt = (
        uploads.text(fields, name) for name in ("model", "language", "prompt")
    )
    return Condition(
        language=language or None,
        vocabulary=tuple(re.split("[,，、\n]", prompt)),
        name=None if model in ("", DEFAULT_MODEL) else model,
        task=task,
    )


async def events(request: Request, recording: Path, condition: Condition) -> AsyncIterator[Event]:
    messages = requests_for(recording, condition, DEFAULT_OPTIONS)
    async with aclosing(request.app.state.upstream.call(request.user, _METHOD, messages)) as call:
        async for response in call:
            for event in convert.read_events(response):
                yield event


def subtitles(form: str, segments: Iterable[Segment], channels: int) -> str:
    writer = FORMATS[form]("", False, channels > 1)
    return writer.header + "".join(map(writer.render, segments))
