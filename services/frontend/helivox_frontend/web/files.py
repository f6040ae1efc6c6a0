"""The console's Files view. Nothing is kept, so any front end can answer each request."""

import json
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from dataclasses import asdict
from functools import partial
from pathlib import Path

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from helivox.audio.decoding import estimate_duration
from helivox.condition import Condition
from helivox.errors import Cancelled, DamagedAudio, HelivoxError, Overloaded
from helivox.formats.transcripts import JsonLines
from helivox.pipeline import conversion
from helivox.pipeline.routing import for_listeners
from helivox.registry import Registry
from helivox.transcript import AudioInfo, Notice, Segment
from helivox_frontend.web import uploads
from helivox_frontend.web.failures import described
from helivox_frontend.web.streaming import Streaming
from helivox_frontend.web.transcribing import condition_of, events, subtitles

_CORRECTING = anyio.Semaphore(2)
"""It runs beside the live channels, which must not starve."""


async def transcribe(request: Request) -> Response:
    """JSON Lines as they come: the duration, segments and notices, any error, and the subtitles."""

    async def lines() -> AsyncIterator[dict[str, object]]:
        segments, channels, fields_of = [], 1, JsonLines("", False, False).fields
        try:
            async with aclosing(events(request, recording, condition)) as heard:  # type: ignore[type-var]
                async for event in heard:
                    if isinstance(event, AudioInfo):
                        yield {"duration": duration, "channels": (channels := event.channels)}
                    elif isinstance(event, Notice):
                        yield {"notice": event.message, "details": asdict(event)}
                    elif isinstance(event, Segment):
                        segments.append(event)
                        yield {"segment": fields_of(event)}
        except HelivoxError as error:
            yield described(error)[1]
        yield {
            "subtitles": {
                form: subtitles(form, segments, channels) for form in ("srt", "vtt", "text")
            }
        }

    async with AsyncExitStack() as held:
        fields = await held.enter_async_context(uploads.form(request))
        recording, condition = await uploads.recording(fields), condition_of(fields)
        duration = await run_in_threadpool(estimate_duration, recording)
        made = await held.enter_async_context(aclosing(lines()))  # type: ignore[type-var]
        return Streaming(
            (json.dumps(line).encode() + b"\n" async for line in made), "application/jsonl", held
        )


async def unscramble(request: Request) -> Response:
    def correct(recording: Path, given: Condition, target: Path) -> None:
        def go_on(_: float) -> None:
            uploads.check_room(request)
            if anyio.from_thread.run(request.is_disconnected):
                raise Cancelled("the caller has gone")

        condition = for_listeners(given, Registry(request.app.state.settings.store))
        try:
            conversion.unscramble(recording, target, condition, go_on)
        except DamagedAudio:  # which the transcript has reported
            if not target.exists():
                raise

    async def chunks() -> AsyncIterator[bytes]:
        while chunk := await file.read(2**20):
            yield chunk

    async with AsyncExitStack() as held, uploads.form(request) as fields:
        work = partial(correct, await uploads.recording(fields), condition_of(fields))
        if not _CORRECTING.value:
            raise Overloaded("other recordings are being corrected; try again shortly")
        with tempfile.TemporaryDirectory() as folder:
            async with _CORRECTING:
                await run_in_threadpool(work, target := Path(folder, "corrected.flac"))
            file = await held.enter_async_context(await anyio.open_file(target, "rb"))
        return Streaming(chunks(), "audio/flac", held)
