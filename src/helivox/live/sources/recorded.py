"""The sources that come as bytes: a file replayed in real time, and a caller's stream."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from helivox.audio.decoding import RawFormat, open_audio
from helivox.audio.samples import Seconds, to_samples
from helivox.audio.sources import Source
from helivox.errors import BadInput
from helivox.live.sources.timeline import Piece

_PIECE: Seconds = 0.04


@dataclass(frozen=True)
class Replay:
    path: Path

    def __str__(self) -> str:
        return f"file:{self.path}"

    def pieces(self, skipped: Counter[str]) -> Iterator[Piece]:
        if not self.path.is_file():
            raise BadInput(f"there is no file {self.path}")
        due = None
        for piece in Sent(self.path).pieces(skipped):
            due = (due or time.monotonic()) + piece.samples.shape[1] / piece.rate
            time.sleep(max(due - time.monotonic(), 0))
            yield piece


@dataclass(frozen=True)
class Sent:
    audio: Source = b""
    raw: RawFormat | None = None
    name: str = "grpc"

    def __str__(self) -> str:
        return self.name

    def pieces(self, skipped: Counter[str]) -> Iterator[Piece]:
        with open_audio(self.audio, self.raw, live=True) as audio:
            size = to_samples(_PIECE, audio.rate)
            for block in audio.blocks(0):
                for start in range(0, block.shape[1], size):
                    yield Piece(block[:, start : start + size], audio.rate)
