"""What the console takes from the log as files: clips, their pictures, exports and corpora."""

import io
import itertools
import tempfile
import zipfile
from collections.abc import Generator
from contextlib import AsyncExitStack, closing
from pathlib import Path

import numpy as np
from PIL import Image
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from helivox.acoustics.stft import Transform
from helivox.acoustics.transfer import power
from helivox.audio.decoding import read_audio
from helivox.corpus.utterances import logged_rows
from helivox.errors import BadInput, Forbidden
from helivox.live.entries import SPEECH, Query
from helivox.rpc.mapping import read
from helivox.training import BadRows
from helivox.v1 import live_pb2
from helivox_frontend.web.failures import NotFound
from helivox_frontend.web.gateway import parsed
from helivox_frontend.web.streaming import Streaming
from helivox_frontend.web.uploads import check_room, small_body

TOP_HZ = 12_000
_RANGE_DB = 65
_COLOURS = (0, 0, 4), (66, 10, 104), (147, 38, 103), (221, 81, 58), (252, 165, 10), (252, 255, 164)
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def clip(request: Request) -> Response:
    number, (voice, _, form) = request.path_params["id"], request.path_params["name"].partition(".")
    if voice not in ("raw", "corrected") or form not in ("flac", "png"):
        raise NotFound("ask for raw or corrected, as .flac or .png")
    with request.app.state.upstream.live(request.user) as live:
        flac = live.clip(number, corrected=voice == "corrected")
    return Response(flac, media_type="audio/flac") if form == "flac" else _spectrogram(flac)


def _spectrogram(flac: bytes) -> Response:
    """From 0 to TOP_HZ whatever the rate, so that two can be compared."""
    (samples,), rate = read_audio(flac)
    transform = Transform(rate, 0.016)
    levels, rows = 10 * np.log10(power(transform.spectra(samples))), round(TOP_HZ / transform.hz[1])
    shades = np.clip((levels - levels.max()) / _RANGE_DB + 1, 0, 1)
    shades = np.pad(shades, ((0, 0), (0, rows)))[:, :rows].T[::-1]
    stops = np.linspace(0, 1, len(_COLOURS))
    pixels = np.stack([np.interp(shades, stops, part) for part in zip(*_COLOURS, strict=True)], -1)
    Image.fromarray(pixels.astype(np.uint8)).save(png := io.BytesIO(), "png", compress_level=1)
    return Response(png.getvalue(), media_type="image/png")


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.held: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.held.append(bytes(data))
        return len(data)

    def taken(self) -> bytes:
        data, self.held = b"".join(self.held), []
        return data


def export(request: Request) -> Response:
    """A ZIP file, made as it is sent."""
    query = read(parsed(request.query_params.get("query", ""), live_pb2.LogQuery), Query)

    def parts() -> Generator[bytes]:
        pipe = _Pipe()
        with (
            request.app.state.upstream.live(request.user) as live,
            closing(live.export(query)) as pieces,
        ):
            with zipfile.ZipFile(pipe, "w") as archive:
                for name, own in itertools.groupby(pieces, lambda piece: piece[0]):
                    with archive.open(name, "w", force_zip64=True) as file:
                        for _, data in own:
                            file.write(data)
                            yield pipe.taken()
            yield pipe.taken()

    first = next(rest := parts())  # so that a refusal is still an error
    (held := AsyncExitStack()).callback(rest.close)
    response = Streaming(itertools.chain([first], rest), "application/zip", held)
    response.headers["Content-Disposition"] = 'attachment; filename="helivox-export.zip"'
    return response


def report(request: Request) -> Response:
    with (
        request.app.state.upstream.trainer(request.user) as trainer,
        tempfile.TemporaryDirectory() as name,
    ):
        trainer.download_report(request.path_params["job"], Path(name))
        page = Path(name, "report.html").read_bytes()
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})


async def corpus(request: Request) -> Response:
    """Of the utterances that a LogQuery finds. Any that cannot be used is named and left out."""
    if request.user.key.role != "operator":
        raise Forbidden("this needs an operator's key")
    asked = parsed(await small_body(request), live_pb2.LogQuery)
    asked.kinds[:] = SPEECH
    return JSONResponse(await run_in_threadpool(_gather, request, read(asked, Query)))


def _gather(request: Request, query: Query) -> dict[str, object]:
    upstream, problems = request.app.state.upstream, list[str]()
    with (
        upstream.live(request.user) as live,
        upstream.trainer(request.user) as trainer,
        tempfile.TemporaryDirectory() as folder,
    ):
        rows = []
        for row in logged_rows(list(live.search(query)), live.clip, Path(folder)):
            check_room(request)
            rows.append(row)
        while rows:
            try:
                return {"corpus": trainer.upload(rows), "rows": len(rows), "problems": problems}
            except BadRows as error:
                problems += error.problems
                bad = set(error.lines)
                rows = [row for row in rows if bad and row.line not in bad]
    raise BadInput(problems[0] if problems else "the log has no such lines whose audio is kept")
