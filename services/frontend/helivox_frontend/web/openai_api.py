"""POST /v1/audio/transcriptions and GET /v1/models, as OpenAI defines them."""

import math
import zlib
from collections.abc import Coroutine
from contextlib import aclosing
from typing import Any

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from helivox.audio.decoding import estimate_duration
from helivox.condition import TRANSLATE
from helivox.errors import BadInput
from helivox.formats.transcripts import word_fields
from helivox.registry import Registry
from helivox.transcript import AudioInfo, Segment
from helivox_frontend.web import uploads
from helivox_frontend.web.failures import NotFound
from helivox_frontend.web.transcribing import DEFAULT_MODEL, condition_of, events, subtitles

_FORMATS = "json", "text", "srt", "vtt", "verbose_json"
_LANGUAGES = {"en": "english", "zh": "chinese"}


async def models(request: Request) -> Response:
    return JSONResponse({"object": "list", "data": list(map(_model, await _names(request)))})


async def model(request: Request) -> Response:
    return JSONResponse(_model(await _known(request, request.path_params["name"])))


async def transcriptions(request: Request) -> Response:
    task = TRANSLATE if request.url.path.endswith("translations") else None
    async with uploads.form(request) as fields:
        if (form := uploads.text(fields, "response_format") or "json") not in _FORMATS:
            raise BadInput(f"response_format must be one of {', '.join(_FORMATS)}")
        wanted = {
            *fields.getlist("timestamp_granularities[]"),
            *fields.getlist("timestamp_granularities"),
        }
        if not wanted <= {"word", "segment"}:
            raise BadInput("timestamp_granularities are word and segment")
        recording, condition = await uploads.recording(fields), condition_of(fields, task)
        if condition.name:
            await _known(request, condition.name)
        segments, info = list[Segment](), list[AudioInfo]()

        async def listen() -> None:
            async with aclosing(events(request, recording, condition)) as heard:  # type: ignore[type-var]
                async for event in heard:
                    segments.extend([event] if isinstance(event, Segment) else [])
                    info.extend([event] if isinstance(event, AudioInfo) else [])

        if not await _while_connected(request, listen()):
            return Response(status_code=499)
        duration = await run_in_threadpool(estimate_duration, recording)

    if form in ("srt", "vtt"):
        return PlainTextResponse(subtitles(form, segments, info[0].channels))
    spoken = [segment for segment in segments if segment.text]
    text = " ".join(segment.text for segment in spoken)
    if form == "text":
        return PlainTextResponse(text + "\n")
    duration = duration or max((segment.end for segment in segments), default=0.0)
    body: dict[str, Any] = {
        "text": text,
        "usage": {"type": "duration", "seconds": math.ceil(duration)},
    }
    if form == "verbose_json":
        codes = [segment.language.partition("-")[0] for segment in spoken]
        language = max(codes, key=codes.count, default=condition.language or "en")
        body |= {"task": task or "transcribe", "language": _LANGUAGES.get(language, language)}
        body |= {"duration": duration, "segments": [_segment(*pair) for pair in enumerate(spoken)]}
        if "word" in wanted:
            body["words"] = [word_fields(word) for segment in spoken for word in segment.words]
    return JSONResponse(body)


async def _while_connected(request: Request, work: Coroutine[Any, Any, None]) -> bool:
    """Whether it was finished. If the caller leaves, the pool drops the rest."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()

    failure, finished = None, False
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        try:
            await work
            finished = True
        except Exception as error:  # which the group would wrap
            failure = error
        tasks.cancel_scope.cancel()
    if failure:
        raise failure
    return finished


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    data = segment.text.encode()
    return {
        "id": number,
        "seek": 0,
        "start": segment.start,
        "end": segment.end,
        "text": segment.text,
        "tokens": [],
        "temperature": 0.0,
        "avg_logprob": math.log(max(segment.confidence, 1e-9)),
        "compression_ratio": len(data) / len(zlib.compress(data)),
        "no_speech_prob": 0.0,  # what may not be speech has been left out
        "channel": segment.channel,
        "shift": segment.shift,
    }


async def _names(request: Request) -> list[str]:
    saved = await run_in_threadpool(Registry(request.app.state.settings.store).conditions)
    return [DEFAULT_MODEL, *(one.name for one in saved if one.name != DEFAULT_MODEL)]


async def _known(request: Request, name: str) -> str:
    if name not in (names := await _names(request)):
        raise NotFound(f"there is no model {name[:80]!r}; use one of {', '.join(names)}")
    return name


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "helivox"}
